"""A knot is a time at which any of a track's channels has a key. A segment joins two knots."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arithmetic.quaternion import Quaternion, mask_opposed
from ..batching.ragged_layout import (
    RaggedLayout,
    find_preceding_rows,
    gather_components,
    make_indices,
    pack_sort_key,
    unpack_sort_key,
)
from ..model.arrays import IndexArray, IntArray, MaskArray, Q30Array, TickArray
from ..model.channel import Interpolation
from ..model.constraints import Constraints
from .evaluation import CurveEvaluator
from .keyframe_table import KeyframeBatch
from .track_constraints import resolve_constraints


class SegmentTable:
    """A row for each knot, which also describes the segment that starts there.

    Each track is one sequence of `layout`, and its last segment has no duration. Two-dimensional
    arrays have shape (channel, knot).
    """

    def __init__(self, keyframes: KeyframeBatch, extra_knots: IntArray | None = None) -> None:
        """`extra_knots` are further (track, time) pairs, from `pack_sort_key`."""
        self.keyframes, self.tracks, self.mode = keyframes, keyframes.tracks, keyframes.mode
        self.curves = CurveEvaluator(keyframes)
        channel_count, track_count = keyframes.curve_grid.shape
        lengths = keyframes.layout.lengths.reshape(channel_count, track_count)
        key_times = keyframes.table.time
        first_channel_times = key_times[: len(key_times) // channel_count]
        are_channels_aligned = (
            extra_knots is None
            and (lengths == lengths[0]).all()
            and (key_times.reshape(channel_count, -1) == first_channel_times).all()
        )
        self.time: TickArray
        self.key_rows: IndexArray  # the curve segment that each channel is in
        if are_channels_aligned:
            self.layout, self.time = RaggedLayout.from_lengths(lengths[0]), first_channel_times
            self.key_rows = make_indices(len(key_times)).reshape(channel_count, -1)
        else:
            knots = pack_sort_key(keyframes.track_indices, key_times)
            knots = knots if extra_knots is None else np.append(knots, extra_knots)
            knots = np.sort(knots, kind="stable")
            tracks, self.time = unpack_sort_key(knots[np.append(True, knots[1:] != knots[:-1])])
            self.layout = RaggedLayout.from_sequence_indices(tracks, track_count)
            curves = self.layout.repeat_per_row(keyframes.curve_grid)
            self.key_rows = self.curves.find_rows(curves, self.time)
        self.track_indices, self.next_rows = self.layout.sequence_indices, self.layout.next_indices
        self.duration: TickArray = self.time[self.next_rows] - self.time
        self.is_keyed: MaskArray = key_times[self.key_rows] == self.time
        self.values: Q30Array = keyframes.table.value[self.key_rows]
        if not are_channels_aligned:
            channels, rows = np.nonzero(~self.is_keyed)
            key_rows = self.key_rows[channels, rows]
            self.values[channels, rows] = self.curves.evaluate(key_rows, self.time[rows])

    def find_rows(self, track_indices: IndexArray, times: TickArray) -> IndexArray:
        """Return the segment that each time falls in."""
        return find_preceding_rows(self.layout, self.time, track_indices, times)

    def mask_in_range(self, tick_range: tuple[int, int] | None) -> MaskArray:
        """Return the segments that have a duration, and reach into `tick_range` if there is one."""
        has_duration = self.duration > 0
        if tick_range is None:
            return has_duration
        start, end = tick_range
        return has_duration & (self.time < end) & (self.time + self.duration > start)

    def mask_tracks(self, predicate: Callable[[Constraints], bool]) -> MaskArray:
        """Return, per track, whether its resolved constraints satisfy `predicate`."""
        return np.array(list(map(predicate, self.constraints)), bool)

    @cached_property
    def constraints(self) -> list[Constraints]:
        return list(map(resolve_constraints, self.tracks))

    @property
    def first_times(self) -> TickArray:
        """Per track."""
        return self.time[self.layout.first_rows]

    @property
    def last_times(self) -> TickArray:
        """Per track."""
        return self.time[self.layout.last_rows]

    @cached_property
    def poses(self) -> Quaternion:
        """Four Q30 arrays of shape (knot,)."""
        return self.mode.to_poses(self.values)

    @cached_property
    def next_poses(self) -> Quaternion:
        return gather_components(self.poses, self.next_rows)

    @cached_property
    def next_values(self) -> Q30Array:
        return self.values.take(self.next_rows, axis=1)

    @cached_property
    def is_opposed(self) -> MaskArray:
        """The segments whose end poses, with their signs as keyed, are over a half turn apart."""
        return mask_opposed(self.poses, self.next_poses) != 0

    @cached_property
    def is_between_keys(self) -> MaskArray:
        """Where a channel is between two of its own keys."""
        has_started = self.keyframes.table.time[self.key_rows] <= self.time
        return has_started & (self.curves.duration[self.key_rows] > 0)

    @cached_property
    def is_stepped(self) -> MaskArray:
        """Where a channel is held by a key with constant interpolation."""
        is_constant = self.curves.interpolation[self.key_rows] == Interpolation.CONSTANT
        return is_constant & self.is_between_keys if is_constant.any() else is_constant

    @cached_property
    def is_hold(self) -> MaskArray:
        """The segments where constant keys keep the whole pose unchanged."""
        is_stepped = self.is_stepped.any(axis=0)
        if not is_stepped.any():
            return is_stepped
        is_constant = np.where(
            self.is_between_keys,
            self.curves.is_constant[self.key_rows],
            self.next_values == self.values,
        )
        return is_stepped & (is_constant.all(axis=0) | (self.duration == 1))

    @cached_property
    def is_linear(self) -> MaskArray:
        """The segments where the channels move in a straight line at constant speed."""
        is_uncurved = self.curves.interpolation <= Interpolation.LINEAR
        has_cycles = self.keyframes.stored.has_cycles
        if is_uncurved.all() and not has_cycles.any():
            return np.ones(len(self.time), bool)
        is_uncurved |= self.curves.is_constant
        repeats = has_cycles[self.keyframes.layout.sequence_indices[self.key_rows]]
        is_linear = np.where(self.is_between_keys, is_uncurved[self.key_rows], ~repeats)
        return is_linear.all(axis=0) | (self.duration == 0)
