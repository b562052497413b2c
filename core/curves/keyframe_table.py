"""A batch's keyframes as integer columns: converted from stored channels, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from ..arithmetic.fixed import BITS, round_shift
from ..batching.ragged_layout import RaggedLayout, make_indices
from ..model.arrays import CodeArray, Float32Array, IndexArray, MaskArray, Q30Array, TickArray
from ..model.channel import (
    EASE_COLUMNS,
    HANDLE_COLUMNS,
    Channel,
    HandleType,
    Interpolation,
)
from ..model.float_conversion import to_fixed, update_float32
from ..model.track import Track
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, KEY_SNAP_TICKS, TICKS_PER_FRAME, TIME_BITS
from ..rotation_modes.base import RotationMode
from ..rotation_modes.registry import MODES_BY_NAME
from .channel_batch import ChannelBatch

LEFT, RIGHT = 0, 1


@dataclass(frozen=True)
class KeyframeTable:
    """A row for each key.

    Handle columns have shape (2, key), indexed by LEFT and RIGHT, and are measured from the key.
    Widths are never negative, and a left height is negated, so both have the sign of the slope.
    """

    time: TickArray  # strictly ascending within a curve
    stored_time: TickArray  # before keys were snapped to whole frames and separated
    value: Q30Array
    interpolation: CodeArray
    handle_width: TickArray
    handle_height: Q30Array
    handle_type: CodeArray
    easing: CodeArray
    key_type: CodeArray
    stored_row: IndexArray  # the stored key that this one is, or takes its settings from

    def select_rows(self, rows: IndexArray) -> "KeyframeTable":
        return KeyframeTable(*(getattr(self, f.name).take(rows, axis=-1) for f in fields(self)))

    def concatenate(self, other: "KeyframeTable") -> "KeyframeTable":
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return KeyframeTable(*(np.concatenate(pair, axis=-1) for pair in pairs))


@dataclass(frozen=True)
class KeyframeBatch:
    """Each curve of `stored` is one sequence of `layout`, over the rows of `table`."""

    stored: ChannelBatch
    layout: RaggedLayout
    table: KeyframeTable

    @property
    def tracks(self) -> Sequence[Track]:
        return self.stored.tracks

    @property
    def mode(self) -> RotationMode:
        return MODES_BY_NAME[self.tracks[0].mode]

    @cached_property
    def curve_grid(self) -> IndexArray:
        """Curve indices, with shape (channel, track)."""
        return make_indices(len(self.layout)).reshape(-1, len(self.tracks))

    @cached_property
    def track_indices(self) -> IndexArray:
        """Per key."""
        return self.layout.repeat_per_row(self.curve_grid.ravel() % len(self.tracks))

    def replace_columns(self, **columns: np.ndarray) -> "KeyframeBatch":
        return replace(self, table=replace(self.table, **columns))

    def merge_rows(
        self, kept_rows: IndexArray, added: KeyframeTable, added_curves: IndexArray
    ) -> "KeyframeBatch":
        """Return the `kept_rows` and the `added` keys. `added_curves` has a row per added key."""
        table = self.table.select_rows(kept_rows).concatenate(added)
        curves = np.concatenate((self.layout.sequence_indices[kept_rows], added_curves))
        order = np.lexsort((table.time, curves))
        layout = RaggedLayout.from_sequence_indices(curves[order], len(self.layout))
        return KeyframeBatch(self.stored, layout, table.select_rows(order))

    def get_ease_parameter(self, name: str, rows: IndexArray) -> Q30Array:
        """Return one of EASE_COLUMNS at `rows`."""
        return to_fixed(self.stored.get_column(name)[self.table.stored_row[rows]], BITS)


def read_keyframes(stored: ChannelBatch) -> KeyframeBatch:
    """Convert channels that have passed validation."""
    stored_time, value = _to_fixed_points(stored.co)
    width, height = np.zeros((2, 2, len(value)), np.int64)
    handle_type = np.full((2, len(value)), HandleType.AUTO_CLAMPED, np.uint8)
    if HANDLE_COLUMNS[LEFT] in stored.column_names:
        for side, (name, sign) in enumerate(zip(HANDLE_COLUMNS, (-1, 1))):
            handle_time, handle_value = _to_fixed_points(stored.get_column(name))
            width[side] = np.maximum(sign * (handle_time - stored_time), 0)
            height[side] = sign * (handle_value - value)
            handle_type[side] = stored.get_column(f"{name}_type")
    interpolation = np.concatenate([channel.interpolation for channel in stored.channels])
    time, duplicate_rows = _snap_times(stored.layout, stored_time, interpolation)
    interpolation[duplicate_rows] = Interpolation.CONSTANT
    rows = make_indices(len(value))
    easing, key_type = (
        stored.get_column(name) if name in stored.column_names else np.zeros(len(value), np.uint8)
        for name in ("easing", "type")
    )
    table = KeyframeTable(
        time, stored_time, value, interpolation, width, height, handle_type, easing, key_type, rows
    )
    return KeyframeBatch(stored, stored.layout, table)


def write_keyframes(
    keyframes: KeyframeBatch, ease_parameters: Mapping[str, Q30Array] | None = None
) -> list[Channel]:
    """Return every curve with all its columns. Unchanged numbers keep their stored bits."""
    table, stored = keyframes.table, keyframes.stored

    def update_points(column: Float32Array, time: TickArray, value: Q30Array) -> Float32Array:
        frames, values = column.reshape(-1, 2)[table.stored_row].T
        updated = update_float32(frames, time, TIME_BITS), update_float32(values, value, BITS)
        return np.stack(updated, axis=1)

    co = update_points(stored.co, table.stored_time, table.value)
    columns = {n: stored.get_column(n)[table.stored_row] for n in EASE_COLUMNS}
    columns |= {"easing": table.easing, "type": table.key_type}
    for name, parameter in (ease_parameters or {}).items():
        columns[name] = update_float32(columns[name], parameter, BITS)
    for side, (name, sign) in enumerate(zip(HANDLE_COLUMNS, (-1, 1))):
        handle_time = table.stored_time + sign * table.handle_width[side]
        handle_value = table.value + sign * table.handle_height[side]
        columns[name] = update_points(stored.get_column(name), handle_time, handle_value)
        columns[f"{name}_type"] = table.handle_type[side]
    return [
        replace(
            channel,
            co=co[rows].ravel(),
            interpolation=table.interpolation[rows],
            columns={name: column[rows].ravel() for name, column in columns.items()},
        )
        for channel, rows in zip(stored.channels, keyframes.layout.list_slices())
    ]


def _to_fixed_points(points: Float32Array) -> tuple[TickArray, Q30Array]:
    return to_fixed(points[0::2], TIME_BITS), to_fixed(points[1::2], BITS)


def _snap_times(
    layout: RaggedLayout, stored_time: TickArray, interpolation: CodeArray
) -> tuple[TickArray, IndexArray]:
    """Move keys onto the whole frames that they stand for, and set duplicates a tick apart.

    The duplicate that Blender shows on a whole frame stays on it.

    A curve's ends and jumps show their pose on the frame that they are near. Other keys move only
    as far as Blender's evaluation moves them, so whole frames evaluate as they did. Also return the
    rows of the keys that share a frame with the next.
    """
    whole_frames = round_shift(stored_time, TIME_BITS) * TICKS_PER_FRAME
    time, distance = stored_time.copy(), abs(stored_time - whole_frames)
    if distance.any():
        is_held = (interpolation == Interpolation.CONSTANT) | _mask_duplicates(layout, time)
        is_boundary = is_held | is_held[layout.previous_indices]
        is_boundary[layout.first_rows] = is_boundary[layout.last_rows] = True
        threshold = np.where(is_boundary, KEY_MERGE_THRESHOLD_TICKS, KEY_SNAP_TICKS)
        time = np.where(distance <= threshold, whole_frames, time)
    is_duplicate = _mask_duplicates(layout, time)
    rows = np.flatnonzero(is_duplicate)
    if rows.size:
        distinct_rows = np.flatnonzero(~is_duplicate)
        final_rows = distinct_rows[np.searchsorted(distinct_rows, rows)]
        time[rows] = time[final_rows] - (final_rows - rows)
        for final_row, first_row in dict(
            zip(final_rows[::-1].tolist(), rows[::-1].tolist())
        ).items():
            if time[final_row] == whole_frames[final_row]:
                curve = layout.sequence_indices[final_row]
                start, stop = layout.offsets[curve : curve + 2].tolist()
                shown_row = start + _find_evaluated_key(
                    stored_time[start:stop], int(time[final_row])
                )
                time[first_row : final_row + 1] += final_row - min(
                    max(shown_row, first_row), final_row
                )
    return time, rows


def _find_evaluated_key(key_times: TickArray, time: int) -> int:
    """Return the key that Blender shows at `time`. Among duplicates, its bisection decides."""
    low, high = 0, len(key_times)
    if key_times[-1] <= time and time > key_times[0]:
        return high - 1
    if key_times[0] >= time - KEY_SNAP_TICKS:
        return 0
    if key_times[-1] <= time + KEY_SNAP_TICKS:
        return high - 1
    while low <= high:
        middle = (low + high) // 2
        if abs(key_times[middle] - time) <= KEY_SNAP_TICKS:
            return middle
        low, high = (middle + 1, high) if key_times[middle] < time else (low, middle - 1)
    return low - 1


def _mask_duplicates(layout: RaggedLayout, time: TickArray) -> MaskArray:
    is_duplicate = time[layout.next_indices] - time <= KEY_MERGE_THRESHOLD_TICKS
    is_duplicate[layout.last_rows] = False
    return is_duplicate
