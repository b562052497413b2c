"""Recognises baked keys that were shifted or scaled in time, and moves their source likewise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import BITS, ONE, mul_long, round_shift
from ..model.arrays import Float32Array, IndexArray, MaskArray, TickArray
from ..model.channel import EASE_COLUMNS, HANDLE_COLUMNS, Channel, Interpolation
from ..model.float_conversion import to_fixed, update_float32
from ..model.units import (
    KEY_MERGE_THRESHOLD_TICKS,
    KEY_SNAP_TICKS,
    MAX_FRAME,
    TICKS_PER_FRAME,
    TIME_BITS,
)

# How far snapping to whole frames can leave scaled keys from the line through the end keys.
MAX_SNAP_ERROR_TICKS = 3 * TICKS_PER_FRAME // 4
# Drawing a scaled NLA strip changes the last bits of key times, which is no retime.
MIN_MOVE_TICKS = KEY_MERGE_THRESHOLD_TICKS
MAX_MERGED_KEYS = 64
# The Graph Editor converts values to degrees and back, and Blender solves handles again.
VALUE_TOLERANCE_BITS, HANDLE_TOLERANCE_BITS = 20, 13


@dataclass(frozen=True)
class TimeMap:
    """Takes each of `old_times` to its row of `new_times`, and other times along `scale`."""

    old_times: TickArray  # ascending
    new_times: TickArray
    scale: int  # Q30

    def map_times(self, times: TickArray) -> TickArray:
        """Map times, from the nearest listed time that is not after each."""
        rows = np.maximum(
            np.searchsorted(self.old_times, times + KEY_MERGE_THRESHOLD_TICKS, side="right") - 1, 0
        )
        mapped = self.new_times[rows] + mul_long(times - self.old_times[rows], np.int64(self.scale))
        whole_frames = round_shift(mapped, TIME_BITS) * TICKS_PER_FRAME
        return np.where(abs(mapped - whole_frames) <= KEY_SNAP_TICKS, whole_frames, mapped)

    def map_time(self, time: int) -> int:
        """Map one time in ticks."""
        return int(self.map_times(np.array([time], np.int64))[0])

    def map_frame(self, frame: int) -> int:
        """Map a whole frame to the nearest whole frame within Blender's timeline."""
        return max(
            -MAX_FRAME,
            min(round_shift(self.map_time(frame * TICKS_PER_FRAME), TIME_BITS), MAX_FRAME),
        )


class Retime(NamedTuple):
    time_map: TimeMap
    is_exact: bool  # no key was edited as well


def detect_retime(original: Sequence[Channel], moved: Sequence[Channel]) -> Retime | None:
    """Return the shift and scale that take most keys of `original` to `moved`, if there is one."""
    if not all((abs(c.co) <= MAX_FRAME).all() for c in moved):
        return None
    old, new = (
        np.unique(np.concatenate([channel.key_times for channel in channels]))
        for channels in (original, moved)
    )
    old_span, new_span = int(old[-1] - old[0]), int(new[-1] - new[0])
    if abs(old[[0, -1]] - new[[0, -1]]).max() <= MIN_MOVE_TICKS or bool(old_span) > bool(new_span):
        return None
    scale = (new_span << BITS) // old_span if old_span else ONE
    time_map, identity = TimeMap(old[:1], new[:1], scale), TimeMap(old[:1], old[:1], ONE)
    tolerance = KEY_MERGE_THRESHOLD_TICKS if (new % TICKS_PER_FRAME).any() else MAX_SNAP_ERROR_TICKS
    matched, unmoved = (
        sum(_count_matching_keys(*pair, candidate, tolerance) for pair in zip(original, moved))
        for candidate in (time_map, identity)
    )
    old_count, new_count = (sum(c.key_count for c in cs) for cs in (original, moved))
    # Scaling down merges the keys that snap to one frame, which is no deletion.
    is_merged = scale < ONE and new_span <= (len(new) - 1) * TICKS_PER_FRAME and unmoved < new_count
    is_exact = matched == new_count and (new_count == old_count or is_merged)
    if not is_exact and matched <= max(new_count // 2, unmoved):
        return None
    return Retime(TimeMap(old, new, scale) if len(old) == len(new) else time_map, is_exact)


def _count_matching_keys(
    original: Channel, moved: Channel, time_map: TimeMap, tolerance: int
) -> int:
    """Return how many keys of `moved` equal a key that `time_map` takes to within `tolerance`."""
    mapped_times, times = time_map.map_times(original.key_times), moved.key_times
    first, stop = (np.searchsorted(mapped_times, times + e) for e in (-tolerance, tolerance + 1))
    is_matched = np.zeros(len(times), bool)
    for offset in range(min((stop - first).max(), MAX_MERGED_KEYS)):
        rows = np.minimum(first + offset, len(mapped_times) - 1)
        is_matched |= (first + offset < stop) & _mask_equal_keys(original, rows, moved)
    return int(is_matched.sum())


def _mask_equal_keys(original: Channel, rows: IndexArray, moved: Channel) -> MaskArray:
    """Compare each key of `moved` with that of `rows` in `original`, in all but time."""

    def mask_close(
        old_points: Float32Array, new_points: Float32Array, tolerance_bits: int
    ) -> MaskArray:
        old, new = old_points[1::2][rows], new_points[1::2]
        return abs(new - old) * (1 << tolerance_bits) <= np.maximum(abs(old), 1)

    is_equal = mask_close(original.co, moved.co, VALUE_TOLERANCE_BITS)
    is_equal &= original.interpolation[rows] == moved.interpolation
    shared_columns = original.columns.keys() & moved.columns.keys()
    for name, is_used in zip(HANDLE_COLUMNS, moved.mask_used_handles()):
        if name in shared_columns:
            handles = original.columns[name], moved.columns[name]
            is_equal &= ~is_used | mask_close(*handles, HANDLE_TOLERANCE_BITS)
    for name in shared_columns.intersection(("easing", *EASE_COLUMNS)):
        is_eased = moved.interpolation > Interpolation.BEZIER
        is_equal &= ~is_eased | (original.columns[name][rows] == moved.columns[name])
    return is_equal


def retime_channel(channel: Channel, time_map: TimeMap) -> Channel:
    """Return `channel` with its keys and handles moved in time. Values keep their bits."""
    key_times = channel.key_times
    new_key_times = time_map.map_times(key_times)

    def move_points(points: Float32Array) -> Float32Array:
        offsets = mul_long(to_fixed(points[0::2], TIME_BITS) - key_times, np.int64(time_map.scale))
        moved = points.copy()
        moved[0::2] = update_float32(points[0::2], new_key_times + offsets, TIME_BITS)
        return moved

    columns = {
        name: move_points(column) if name in HANDLE_COLUMNS else column
        for name, column in channel.columns.items()
    }
    return replace(channel, co=move_points(channel.co), columns=columns)
