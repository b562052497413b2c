"""Where a bake's keys go: on every step and every knot, and just before every jump."""

from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import round_shift
from ..batching.ragged_layout import RaggedLayout, find_preceding_rows, make_indices, pack_sort_key
from ..continuity.sign_changes import compute_jump_gap, list_sign_changes
from ..curves.segment_table import SegmentTable
from ..model.arrays import IndexArray, MaskArray, TickArray
from ..model.float_conversion import round_to_float32
from ..model.settings import Settings
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME, TIME_BITS
from .sampling_plan import SamplingPlan

MAX_DUPLICATE_COUNT = 64


class BakeRange(NamedTuple):
    """The times of each track's first and last baked key."""

    start: TickArray
    end: TickArray


class SampleTimes(NamedTuple):
    """A row for each sample. Each track is one sequence of `layout`."""

    layout: RaggedLayout
    segment_rows: IndexArray
    sample_time: TickArray
    key_time: TickArray  # where the key is written; differs from `sample_time` only at a jump
    is_hold: MaskArray

    def find_rows(self, track_indices: IndexArray, times: TickArray) -> IndexArray:
        """Return the last key at or before each time."""
        return find_preceding_rows(self.layout, self.key_time, track_indices, times)


def compute_bake_range(segments: SegmentTable, settings: Settings) -> BakeRange:
    """A frame range grows outwards to knots at which the source's curves can be cut."""
    if settings.tick_range is None:
        return BakeRange(segments.first_times, segments.last_times)
    (start, end), layout, time = settings.tick_range, segments.layout, segments.time
    keyframes = segments.keyframes
    extrapolates = keyframes.stored.extrapolates[
        keyframes.layout.sequence_indices[segments.key_rows]
    ]
    can_cut = (segments.is_keyed | ~(segments.is_between_keys | extrapolates)).all(axis=0)
    starts = np.where(can_cut & (time <= start), time, layout.repeat_per_row(segments.first_times))
    ends = np.where(can_cut & (time >= end), time, layout.repeat_per_row(segments.last_times))
    return BakeRange(
        np.maximum.reduceat(starts, layout.first_rows), np.minimum.reduceat(ends, layout.first_rows)
    )


def compute_sample_times(plan: SamplingPlan, bake_range: BakeRange) -> SampleTimes:
    segments = plan.segments
    layout, rows, time = _compute_step_times(segments, plan.settings.step, bake_range)
    is_hold = segments.is_hold[rows]
    jump_tracks, jump_times = _list_jumps(plan, bake_range)
    if jump_times.size:
        # The pose one tick before the jump, held until the pose on it.
        added_tracks, added_times = np.tile(jump_tracks, 2), np.append(jump_times - 1, jump_times)
        added_rows = segments.find_rows(added_tracks, added_times)
        is_before_jump = make_indices(len(added_times)) < len(jump_times)
        tracks = np.append(layout.sequence_indices, added_tracks)
        rows, time = np.append(rows, added_rows), np.append(time, added_times)
        is_hold = np.append(is_hold, segments.is_hold[added_rows] | is_before_jump)
        order = np.argsort(pack_sort_key(tracks, time), kind="stable")
        layout = RaggedLayout.from_sequence_indices(tracks[order], len(layout))
        rows, time, is_hold = rows[order], time[order], is_hold[order]
    return _separate_close_keys(
        _delay_trailing_keys(SampleTimes(layout, rows, time, time, is_hold))
    )


def _compute_step_times(
    segments: SegmentTable, step: tuple[int, int], bake_range: BakeRange
) -> tuple[RaggedLayout, IndexArray, TickArray]:
    """Return each knot, then the steps clear of it and of the next. Steps count from a frame."""
    step_ticks, denominator = step[0] * TICKS_PER_FRAME, step[1]
    repeat_per_knot, knot_time = segments.layout.repeat_per_row, segments.time
    origin = repeat_per_knot(segments.first_times // TICKS_PER_FRAME * TICKS_PER_FRAME)
    elapsed, margin = knot_time - origin, KEY_MERGE_THRESHOLD_TICKS
    steps_before = (elapsed + margin) * denominator // step_ticks
    last_step = (elapsed + segments.duration - margin - 1) * denominator // step_ticks
    steps_within = np.maximum(last_step - steps_before, 0)
    start, end = repeat_per_knot(bake_range.start), repeat_per_knot(bake_range.end)
    counts = (knot_time >= start) * ((knot_time <= end) + steps_within * (knot_time < end))
    by_segment = RaggedLayout.from_lengths(counts)
    rows = by_segment.sequence_indices
    step_indices = make_indices(len(rows)) + (steps_before - by_segment.first_rows)[rows]
    time = step_indices * step_ticks + origin[rows] * denominator
    if denominator > 1:
        time = np.minimum(
            round_to_float32(time // denominator), (knot_time + segments.duration)[rows]
        )
        time = np.maximum(time, knot_time[rows])

    # A knot that Blender would merge with a whole frame is baked on it, unless it leads to a jump.
    is_baked = counts > 0
    knot_samples, baked_times = by_segment.first_rows[is_baked], knot_time[is_baked]
    whole_frames = round_shift(baked_times, TIME_BITS) * TICKS_PER_FRAME
    is_snapped = (abs(baked_times - whole_frames) <= margin) & ~segments.is_hold[is_baked]
    is_snapped &= ~_mask_trailing_duplicates(baked_times)
    time[knot_samples] = np.where(is_snapped, whole_frames, baked_times)
    moved = knot_samples[time[knot_samples] != baked_times]
    if moved.size:
        rows = rows.copy()
        rows[moved] = segments.find_rows(segments.track_indices[rows[moved]], time[moved])
    return RaggedLayout(by_segment.offsets[segments.layout.offsets]), rows, time


def _list_jumps(plan: SamplingPlan, bake_range: BakeRange) -> tuple[IndexArray, TickArray]:
    """Return the tracks and times of jumps that no hold leads to, and of hidden sign changes."""
    segments = plan.segments
    change_tracks, change_times = list_sign_changes(segments.tracks)
    tracks = np.append(segments.track_indices[plan.ends_in_jump], change_tracks)
    times = np.append((segments.time + segments.duration)[plan.ends_in_jump], change_times)
    is_baked = (bake_range.start[tracks] < times) & (times <= bake_range.end[tracks])
    return tracks[is_baked], times[is_baked]


def _mask_trailing_duplicates(times: TickArray) -> MaskArray:
    """Return the times of keys that share a frame with an earlier one, which is shown on it."""
    return (times - 1) & (TICKS_PER_FRAME - 1) < MAX_DUPLICATE_COUNT


def _delay_trailing_keys(times: SampleTimes) -> SampleTimes:
    """Keep the last trailing duplicate of each frame, far enough after it not to be merged."""
    is_trailing = _mask_trailing_duplicates(times.key_time)
    if not is_trailing.any():
        return times
    layout, frames = times.layout, times.key_time >> TIME_BITS << TIME_BITS
    is_superseded = is_trailing & is_trailing[layout.next_indices]
    is_superseded &= frames == frames[layout.next_indices]
    is_superseded[layout.last_rows] = False
    key_time = np.where(is_trailing, frames + compute_jump_gap(frames), times.key_time)
    return _select_samples(times._replace(key_time=key_time), np.flatnonzero(~is_superseded))


def _select_samples(times: SampleTimes, rows: IndexArray) -> SampleTimes:
    layout, *columns = times
    layout = RaggedLayout.from_sequence_indices(layout.sequence_indices[rows], len(layout))
    return SampleTimes(layout, *(column[rows] for column in columns))


def _separate_close_keys(times: SampleTimes) -> SampleTimes:
    """Of keys that Blender would merge, keep the last, and move the first hold earlier."""
    layout, key_time, is_hold = times.layout, times.key_time, times.is_hold
    is_merged = np.append(np.diff(key_time) <= KEY_MERGE_THRESHOLD_TICKS, False)
    is_merged[layout.last_rows] = False
    if not is_merged.any():
        return times
    kept_rows, hold_rows = np.flatnonzero(~is_merged), np.flatnonzero(is_merged & is_hold)
    clusters, first_holds = np.unique(np.searchsorted(kept_rows, hold_rows), return_index=True)
    hold_rows, jump_times = hold_rows[first_holds], key_time[kept_rows[clusters]]
    key_time = key_time.copy()
    key_time[hold_rows] = round_to_float32(jump_times - compute_jump_gap(jump_times))
    rows = np.union1d(kept_rows, hold_rows)
    gaps = np.diff(pack_sort_key(layout.sequence_indices[rows], key_time[rows]))
    rows = rows[np.append(gaps > KEY_MERGE_THRESHOLD_TICKS, True)]
    return _select_samples(times._replace(key_time=key_time), rows)
