"""Solves automatic and vector handles in integers, to match Blender's two smoothing settings."""

from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import BITS, ONE, div, div_ratio, mul, mul_long, mul_wide
from ..arithmetic.vector import normalise_with_length
from ..batching.ragged_layout import RaggedLayout, make_indices
from ..model.arrays import IndexArray, IntArray, MaskArray, Q30Array, TickArray
from ..model.channel import HandleType
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME, TIME_BITS
from .evaluation import MAX_SLOPE, compute_slope
from .keyframe_table import LEFT, RIGHT, KeyframeBatch, KeyframeTable

LOCAL_HANDLE_SHARE = div(10_000, 25_614)  # the fraction of a gap that an unsmoothed handle spans
JACOBI_ITERATIONS = 22  # each at least halves the error


class _Neighbours(NamedTuple):
    """What lies to each key's sides, as (2, key). An open end mirrors its inner side."""

    rows: IndexArray
    gap: TickArray
    rise: Q30Array
    secant: IntArray
    is_missing: MaskArray
    loop_partner: IndexArray  # (key,): the other end of its cycle, or else itself


def solve_handles(keyframes: KeyframeBatch, is_selected: MaskArray) -> KeyframeBatch:
    """Solve the curves that `is_selected`, of shape (curve,), marks. Placed handles are kept."""
    is_selected = is_selected & (keyframes.layout.lengths > 1)
    if not is_selected.any():
        return keyframes
    rows = np.flatnonzero(keyframes.layout.repeat_per_row(is_selected))
    layout = RaggedLayout.from_lengths(keyframes.layout.lengths[is_selected])
    table, stored = keyframes.table.select_rows(rows), keyframes.stored
    is_smooth = layout.repeat_per_row(stored.uses_smoothing[is_selected])
    types = table.handle_type
    is_auto = (types == HandleType.AUTO) | (types == HandleType.AUTO_CLAMPED)
    is_vector, is_auto_key = types == HandleType.VECTOR, is_auto.all(axis=0)
    is_cyclic = stored.has_cyclic_handles[is_selected]
    is_cyclic = is_cyclic & is_auto_key[layout.first_rows] & is_auto_key[layout.last_rows]
    neighbours = _find_neighbours(layout, table, is_cyclic)
    is_end = neighbours.is_missing.any(axis=0)
    is_flat_end = is_auto_key & is_end & ~layout.repeat_per_row(stored.extrapolates[is_selected])

    width, slopes, is_locked = _apply_local_rule(table, neighbours, is_auto, is_smooth, is_flat_end)
    is_solved = is_auto | is_vector
    width = np.where(is_solved, width, table.handle_width)
    height = np.where(is_solved, mul_long(slopes, width), table.handle_height)
    is_realigned = (types == HandleType.ALIGNED) & is_solved[::-1]
    width, height = _align_handles(width, height, is_realigned)
    if is_smooth.any():
        is_free = is_smooth & is_auto_key & ~is_locked & ~is_end
        is_inner_end_handle = is_auto & ~is_locked & neighbours.is_missing[::-1]
        is_natural = is_smooth & ~neighbours.is_missing & (is_inner_end_handle | is_vector)
        slopes = _solve_spline_slopes(table, neighbours, width, height, is_free, is_natural)
        is_mirrored = is_natural[::-1] & neighbours.is_missing & is_solved
        slopes = np.where(is_mirrored, slopes[::-1], slopes)
        height = np.where(is_free | is_natural | is_mirrored, mul_long(slopes, width), height)
        width, height = _align_handles(width, height, is_realigned)

    widths, heights = keyframes.table.handle_width.copy(), keyframes.table.handle_height.copy()
    widths[:, rows], heights[:, rows] = width, height
    return keyframes.replace_columns(handle_width=widths, handle_height=heights)


def _align_handles(
    width: TickArray, height: Q30Array, is_realigned: MaskArray
) -> tuple[TickArray, Q30Array]:
    """Aim each marked handle opposite its partner, keeping its length in frames and values."""
    if not is_realigned.any():
        return width, height
    direction, length = normalise_with_length((width << BITS - TIME_BITS, height))
    new_width, new_height = (mul_wide(length, component[::-1]) for component in direction)
    return (
        np.where(is_realigned, new_width >> BITS - TIME_BITS, width),
        np.where(is_realigned, new_height, height),
    )


def _find_neighbours(
    layout: RaggedLayout, table: KeyframeTable, is_cyclic: MaskArray
) -> _Neighbours:
    first, last, rows = layout.first_rows, layout.last_rows, make_indices(layout.row_count)
    segments = np.stack((layout.previous_indices, rows))
    segments[LEFT, first] = np.where(is_cyclic, last - 1, first)
    segments[RIGHT, last] = np.where(is_cyclic, first, last - 1)
    is_missing, loop_partner = np.zeros(segments.shape, bool), rows.copy()
    is_missing[LEFT, first] = is_missing[RIGHT, last] = ~is_cyclic
    loop_partner[first[is_cyclic]], loop_partner[last[is_cyclic]] = (
        last[is_cyclic],
        first[is_cyclic],
    )
    gap = table.time[layout.next_indices] - table.time
    rise = table.value[layout.next_indices] - table.value
    secant = compute_slope(rise, np.where(gap > KEY_MERGE_THRESHOLD_TICKS, gap, TICKS_PER_FRAME))
    neighbour_rows = np.stack((segments[LEFT], segments[RIGHT] + 1))
    return _Neighbours(
        neighbour_rows, gap[segments], rise[segments], secant[segments], is_missing, loop_partner
    )


def _apply_local_rule(
    table: KeyframeTable,
    neighbours: _Neighbours,
    is_auto: MaskArray,
    is_smooth: MaskArray,
    is_flat_end: MaskArray,
) -> tuple[TickArray, IntArray, MaskArray]:
    """Return widths and slopes from each key's neighbours alone, and the keys they are final on."""
    is_distinct = neighbours.gap > KEY_MERGE_THRESHOLD_TICKS
    side_count = np.maximum(is_distinct.sum(axis=0, dtype=np.int64), 1)
    gap = np.where(is_distinct, neighbours.gap, TICKS_PER_FRAME)
    local_width = mul_wide(np.minimum(gap, 5 * gap[::-1]), LOCAL_HANDLE_SHARE)
    width = np.where(is_smooth, gap * side_count // 6, local_width)
    mean_slope = neighbours.secant.sum(axis=0) // side_count

    is_clamped = (table.handle_type == HandleType.AUTO_CLAMPED) & ~neighbours.is_missing.any(axis=0)
    direction = np.sign(neighbours.rise)
    is_extremum = is_clamped & (direction[LEFT] * direction[RIGHT] <= 0)
    # An extremum on any side of a cycle's two end keys flattens all four handles.
    is_loop_end = neighbours.loop_partner != make_indices(len(table.time))
    is_flat_key = is_extremum.any(axis=0)
    is_extremum |= is_loop_end & (is_flat_key | is_flat_key[neighbours.loop_partner])
    limit = compute_slope(neighbours.rise, width)  # at which a handle reaches its neighbour's value
    overshoots = is_clamped & ~is_extremum & (abs(mean_slope) > abs(limit))
    shared_slope = np.where(
        overshoots[LEFT], limit[LEFT], np.where(overshoots[RIGHT], limit[RIGHT], mean_slope)
    )
    slopes = np.where(is_auto, shared_slope * ~(is_extremum | is_flat_end), neighbours.secant)
    is_locked = is_extremum.any(axis=0) | is_flat_end | ~is_distinct.all(axis=0)
    return np.where(is_auto, width, neighbours.gap // 3), slopes, is_locked


def _solve_spline_slopes(
    table: KeyframeTable,
    neighbours: _Neighbours,
    width: TickArray,
    height: Q30Array,
    is_free: MaskArray,
    is_natural: MaskArray,
) -> IntArray:
    """Return slopes with continuous acceleration at free keys, and none at natural handles.

    With weights w that favour the nearer neighbour, whose facing handle has slope m, each slope is

        sum(w * (3 * secant - m)) / (2 + sum(w * slack))

    where slack is how much shorter than a third of the gap that handle is. Auto-clamped slopes
    stay between zero and three secants. Jacobi iteration over all keys converges.
    """
    key_count = len(table.time)
    # A placed handle counts as a third of the gap long, and is shortened if it crosses that.
    span = np.maximum(neighbours.gap, width + neighbours.gap // 3)
    slack = ONE - 3 * div_ratio(width, span)
    slopes = compute_slope(3 * height, span).ravel()
    unknowns = make_indices(2 * key_count).reshape(2, key_count)
    unknowns[LEFT, is_free] = unknowns[RIGHT, is_free]  # both handles of a free key share one

    sides, keys = np.nonzero(is_natural | (is_free & np.array([[False], [True]])))
    gap, secant = neighbours.gap[:, keys], neighbours.secant[:, keys]
    free_weight = div_ratio(gap[RIGHT], gap.sum(axis=0))
    left_weight = np.where(is_free[keys], free_weight, ONE * (sides == LEFT))
    weight = np.stack((left_weight, ONE - left_weight)).astype(np.int64)
    facing = unknowns[[[RIGHT], [LEFT]], neighbours.rows[:, keys]]
    diagonal = 2 * ONE + mul(weight, slack.ravel()[facing]).sum(axis=0)
    coefficient = div(weight, np.maximum(diagonal, ONE // 7))  # `mul_wide` needs it under 8
    constant = mul_wide(3 * secant, coefficient).sum(axis=0)

    is_clamped = (table.handle_type == HandleType.AUTO_CLAMPED).any(axis=0)
    is_bounded = (is_clamped | is_clamped[neighbours.loop_partner])[keys] & (weight > 0)
    low = np.where(is_bounded, np.minimum(3 * secant, 0), -MAX_SLOPE).max(axis=0)
    high = np.where(is_bounded, np.maximum(3 * secant, 0), MAX_SLOPE).min(axis=0)
    solved = unknowns[sides, keys]
    for _ in range(JACOBI_ITERATIONS):
        terms = mul_wide(slopes[facing], coefficient)
        slopes[solved] = np.minimum(np.maximum(constant - terms[LEFT] - terms[RIGHT], low), high)
    return slopes[unknowns]
