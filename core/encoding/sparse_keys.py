"""Turns dense samples into few Bezier keys that play them within a tolerance."""

from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import BITS, ONE, isqrt, mul_long, mul_wide
from ..arithmetic.trig import from_radians, to_radians
from ..batching.ragged_layout import RaggedLayout, make_indices
from ..continuity.correction_plan import ADJACENT_FRAME_TICKS
from ..curves.evaluation import UNIFORM_HANDLE_SHARE, compute_slope
from ..curves.keyframe_table import LEFT, RIGHT, KeyframeTable
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import has_uneven_cycles
from ..model.arrays import AngleArray, CodeArray, IndexArray, MaskArray, Q30Array, TickArray
from ..model.channel import Easing, HandleType, Interpolation, KeyType
from ..model.float_conversion import round_to_float32
from ..model.units import KEY_MERGE_THRESHOLD_TICKS
from ..rotation_modes.base import RotationMode
from ..sampling.sample_times import SampleTimes
from ..sampling.sampling_plan import SamplingPlan
from .bezier_fit import BezierFitter
from .fit_targets import ERROR_BITS, ChannelTarget, DirectionTarget, FitTarget
from .key_selection import select_added_keys

STILL_TOLERANCE = ONE >> 18  # a channel that varies less does not move
MIN_HOLD_STEPS = 4  # equal samples in dense keys that count as a hold
ROUNDING_MARGIN = ONE >> 20  # of the error, for float32 keys and Blender's evaluation of them


class SparseKeys(NamedTuple):
    """Curve `channel * track_count + track` is one sequence of `layout`."""

    layout: RaggedLayout
    table: KeyframeTable  # `stored_row` is for the caller to set
    max_errors: AngleArray  # per track


def fit_sparse_keys(
    plan: SamplingPlan,
    source: SegmentTable,
    times: SampleTimes,
    mode: RotationMode,
    values: Q30Array,
    tolerance: int,
) -> SparseKeys:
    """Fit (channel, sample) `values` in `mode`, to within the binary angle `tolerance`.

    Quaternion tracks must agree on whether their values are read as numbers.
    """
    layout, first_rows = times.layout, times.layout.first_rows
    spread = np.maximum.reduceat(values, first_rows, axis=1)
    is_moving = spread - np.minimum.reduceat(values, first_rows, axis=1) > STILL_TOLERANCE
    is_uneven = np.array(list(map(has_uneven_cycles, source.tracks)))
    is_moving |= is_uneven  # each channel is later cut to its own cycle
    first_values = layout.repeat_per_row(values[:, first_rows])
    values = np.where(layout.repeat_per_row(is_moving), values, first_values)

    target = _create_target(source, mode, times, values)
    max_error = to_radians(tolerance - (tolerance >> 8)) // 2 - ROUNDING_MARGIN
    is_key = _mask_required_keys(plan, times, values, is_uneven)
    fitter = BezierFitter(target, target.compute_squared_limits(max_error), is_moving)
    is_spin = plan.is_spin[times.segment_rows] & bool(source.mode.angle_count and mode.angle_count)

    def can_join(starts: IndexArray, ends: IndexArray) -> MaskArray:
        is_short = is_spin[starts] | ~target.mask_long_way(starts, ends)
        return (
            is_short
            & fitter.fit_segments(
                starts, ends, _get_handle_shares(plan, times, starts, ends)
            ).is_within_tolerance
        )

    def list_curved_spans() -> tuple[IndexArray, IndexArray]:
        keys = np.flatnonzero(is_key)
        is_curved = (layout.next_indices[keys] != keys)[:-1] & ~times.is_hold[keys[:-1]]
        return keys[:-1][is_curved], keys[1:][is_curved]

    is_key[select_added_keys(can_join, *list_curved_spans())] = True
    starts, ends = list_curved_spans()
    heights = np.zeros((2, *values.shape), np.int64)
    shares = np.full((2, len(is_key)), UNIFORM_HANDLE_SHARE, np.int64)
    squared_errors = np.zeros_like(first_rows)
    if starts.size:
        fit = fitter.fit_segments(starts, ends, _get_handle_shares(plan, times, starts, ends))
        shares[RIGHT, starts], shares[LEFT, ends] = fit.shares
        thirds = (values[:, ends] - values[:, starts]) // 3
        heights[RIGHT, :, starts] = (thirds + fit.offsets[0]).T
        heights[LEFT, :, ends] = (thirds - fit.offsets[1]).T
        np.maximum.at(squared_errors, layout.sequence_indices[starts], fit.max_squared_errors)

    is_written = is_key & layout.repeat_per_row(is_moving)
    is_written[:, first_rows] = is_written[:, layout.last_rows] = True
    channels, rows = np.nonzero(is_written)
    curves = channels * len(layout) + layout.sequence_indices[rows]
    key_layout = RaggedLayout.from_sequence_indices(curves, is_moving.size)
    key_times = times.key_time[rows]
    table = KeyframeTable(
        key_times,
        key_times,
        values[channels, rows],
        np.where(
            times.is_hold[rows], np.uint8(Interpolation.CONSTANT), np.uint8(Interpolation.BEZIER)
        ),
        *_compute_handles(key_layout, key_times, shares[:, rows], heights[:, channels, rows]),
        np.full((2, len(rows)), HandleType.FREE, np.uint8),
        np.full(len(rows), Easing.AUTO, np.uint8),
        _get_key_types(source, layout.sequence_indices[rows], key_times),
        np.zeros_like(rows),
    )
    return SparseKeys(
        key_layout, table, from_radians(2 * isqrt(squared_errors) << BITS - ERROR_BITS)
    )


def _create_target(
    source: SegmentTable, mode: RotationMode, times: SampleTimes, values: Q30Array
) -> FitTarget:
    is_raw = source.mask_tracks(lambda constraints: constraints.is_raw) & (mode is source.mode)
    if mode.angle_count or is_raw.any():
        return ChannelTarget(mode, times.layout, times.key_time, values, is_raw)
    return DirectionTarget(mode, times.layout, times.key_time, values)


def _mask_required_keys(
    plan: SamplingPlan, times: SampleTimes, values: Q30Array, is_uneven: MaskArray
) -> MaskArray:
    """Return the samples on the animator's own keys, and on the ends of tracks, holds and jumps."""
    segments, layout, is_hold = plan.segments, times.layout, times.is_hold
    is_dense = segments.duration <= ADJACENT_FRAME_TICKS
    is_source_key = ~(is_dense & is_dense[segments.layout.previous_indices])
    is_source_key |= segments.layout.repeat_per_row(is_uneven)
    knots, previous = np.flatnonzero(is_source_key), layout.previous_indices
    knot_times = segments.time[knots] + KEY_MERGE_THRESHOLD_TICKS
    is_required = np.zeros_like(is_hold)
    is_required[times.find_rows(segments.track_indices[knots], knot_times)] = True
    is_required[layout.first_rows] = is_required[layout.last_rows] = True

    is_changed = (values != values[:, previous]).any(axis=0)
    is_required |= (is_hold != is_hold[previous]) | (is_hold[previous] & is_changed)
    is_changed[layout.first_rows] = True
    run_starts = np.flatnonzero(is_changed)
    run_ends = np.append(run_starts[1:], len(is_changed)) - 1
    is_held = (run_ends - run_starts >= MIN_HOLD_STEPS) & is_dense[times.segment_rows[run_starts]]
    is_held &= ~is_hold[run_starts]
    is_required[run_starts[is_held]] = is_required[run_ends[is_held]] = True
    return is_required


def _get_handle_shares(
    plan: SamplingPlan, times: SampleTimes, starts: IndexArray, ends: IndexArray
) -> Q30Array:
    """A span that is one eased segment of the source keeps the timing of that one's handles."""
    rows, segments = times.segment_rows[starts], plan.segments
    is_whole = (times.sample_time[starts] == segments.time[rows]) & plan.is_eased[rows]
    is_whole &= times.sample_time[ends] - times.sample_time[starts] == segments.duration[rows]
    is_whole &= plan.follows_channels[rows] | (plan.settings.method != "SPLINE")
    shares = np.stack([column[plan.lead_rows[rows]] for column in segments.curves.handle_shares])
    is_whole &= segments.curves.duration[plan.lead_rows[rows]] == segments.duration[rows]
    return np.where(is_whole, shares, UNIFORM_HANDLE_SHARE)


def _compute_handles(
    layout: RaggedLayout, times: TickArray, shares: Q30Array, heights: Q30Array
) -> tuple[TickArray, Q30Array]:
    """Return widths that float32 can store, and heights that keep each handle's slope.

    A curve's outer handles mirror its inner ones.
    """
    gaps = abs(times[np.stack((layout.previous_indices, layout.next_indices))] - times)
    exact_widths = mul_wide(gaps, shares)
    for side, rows in ((LEFT, layout.first_rows), (RIGHT, layout.last_rows)):
        for column in (exact_widths, heights):
            column[side, rows] = column[1 - side, rows]
    signs = 2 * make_indices(2)[:, None] - 1
    widths = signs * (round_to_float32(times + signs * exact_widths) - times)
    return widths, heights + mul_long(compute_slope(heights, exact_widths), widths - exact_widths)


def _get_key_types(source: SegmentTable, track_indices: IndexArray, times: TickArray) -> CodeArray:
    """A key on one of the source's has its type, and any other is a breakdown."""
    knots = source.find_rows(track_indices, times + KEY_MERGE_THRESHOLD_TICKS)
    key_rows = source.key_rows[source.is_keyed[:, knots].argmax(axis=0), knots]
    is_source_key = times - source.time[knots] <= KEY_MERGE_THRESHOLD_TICKS
    return np.where(
        is_source_key, source.keyframes.table.key_type[key_rows], np.uint8(KeyType.BREAKDOWN)
    )
