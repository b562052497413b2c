"""Keeps the motion outside the baked keys as it was: sparse keys and extrapolation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import ONE, mul_long
from ..batching.ragged_layout import RaggedLayout, make_indices
from ..curves.evaluation import SLOPE_HANDLE_TICKS
from ..curves.keyframe_table import LEFT, KeyframeTable, write_keyframes
from ..curves.segment_table import SegmentTable
from ..model.arrays import IndexArray, MaskArray, Q30Array, TickArray
from ..model.channel import Channel, HandleType, Interpolation
from ..sampling.sample_times import BakeRange


class _Boundary(NamedTuple):
    """One end of each track's bake, where source values map to baked: value * gain + offset."""

    knots: IndexArray  # (track,)
    gain: Q30Array  # (channel, track)
    offset: Q30Array


def mask_spliced_tracks(source: SegmentTable, bake_range: BakeRange) -> MaskArray:
    """Return the tracks that move outside `bake_range`, and so need more than their samples."""
    keyframes, (start, end) = source.keyframes, bake_range
    extrapolates = keyframes.stored.extrapolates.reshape(keyframes.curve_grid.shape).any(axis=0)
    return (start > source.first_times) | (end < source.last_times) | extrapolates


def splice_into_source(
    source: SegmentTable, bake_range: BakeRange, baked_layout: RaggedLayout, baked: KeyframeTable
) -> list[tuple[Channel, ...]]:
    """Return each track's whole curves. `baked_layout` has a sequence for each source curve."""
    keyframes, (start, end) = source.keyframes, bake_range
    layout, table, tracks = keyframes.layout, keyframes.table, keyframes.track_indices
    head, tail = (
        _fit_boundary(source, times, baked.value[rows].reshape(keyframes.curve_grid.shape))
        for times, rows in ((start, baked_layout.first_rows), (end, baked_layout.last_rows))
    )

    is_before = table.time < start[tracks]
    gain, offset = (
        np.where(
            is_before,
            layout.repeat_per_row(head_values.ravel()),
            layout.repeat_per_row(tail_values.ravel()),
        )
        for head_values, tail_values in ((head.gain, tail.gain), (head.offset, tail.offset))
    )
    interpolation, handle_type = table.interpolation.copy(), table.handle_type.copy()
    interpolation[layout.last_rows[is_before[layout.last_rows]]] = Interpolation.CONSTANT
    for end_rows in (layout.first_rows, layout.last_rows):  # the ends may now differ in sign
        handle_type[:, end_rows[keyframes.stored.has_cyclic_handles]] = HandleType.FREE
    mapped = keyframes.replace_columns(
        value=mul_long(table.value, gain) + offset,
        handle_height=mul_long(table.handle_height, gain),
        interpolation=interpolation,
        handle_type=handle_type,
    )
    baked = _continue_source(source, baked_layout, baked, head, tail)
    kept_rows = np.flatnonzero(is_before | (table.time > end[tracks]))
    spliced = mapped.merge_rows(kept_rows, baked, baked_layout.sequence_indices)
    amplitude = spliced.get_ease_parameter("amplitude", make_indices(spliced.layout.row_count))
    amplitude = mul_long(amplitude, abs(gain[spliced.table.stored_row]))
    channels = write_keyframes(spliced, {"amplitude": amplitude})
    return [tuple(channels[curve] for curve in curves) for curves in keyframes.curve_grid.T]


def _fit_boundary(source: SegmentTable, times: TickArray, baked: Q30Array) -> _Boundary:
    """Baked values are normalised, and may be negated or whole turns away from the source's."""
    knots = source.find_rows(make_indices(len(times)), times)
    gain, offset = source.mode.fit_affine_map(source.values[:, knots], baked)
    keeps_length = source.mask_tracks(lambda c: c.is_raw)
    return _Boundary(knots, np.where(keeps_length, np.sign(gain) * ONE, gain), offset)


def _continue_source(
    source: SegmentTable,
    layout: RaggedLayout,
    baked: KeyframeTable,
    head: _Boundary,
    tail: _Boundary,
) -> KeyframeTable:
    """Return the `baked` keys, with outermost handles that continue the source's curves."""
    keyframes, first, last = source.keyframes, layout.first_rows, layout.last_rows
    source_table, interpolation = keyframes.table, baked.interpolation.copy()
    width, height = baked.handle_width.copy(), baked.handle_height.copy()
    handle_type = baked.handle_type.copy()
    handle_type[:, [first, layout.next_indices[first], last]] = HandleType.FREE
    stored_rows = layout.repeat_per_row(source.key_rows[:, tail.knots].ravel())

    source_ends = keyframes.layout.first_rows, keyframes.layout.last_rows
    for side, (boundary, end_rows) in enumerate(((head, first), (tail, last))):
        rows = source.key_rows[:, boundary.knots].ravel()
        is_outermost = rows == source_ends[side]
        is_sloped = is_outermost & keyframes.stored.extrapolates
        has_handle = source.is_keyed[:, boundary.knots].ravel() & ~is_outermost
        slope_rise = mul_long(
            source.curves.extrapolation_slopes[side], np.int64(SLOPE_HANDLE_TICKS)
        )
        source_width = source_table.handle_width[side, rows] * has_handle
        rise = np.where(is_sloped, slope_rise, source_table.handle_height[side, rows] * has_handle)
        is_used = is_sloped | ~is_outermost
        width[side, end_rows[is_used]] = np.where(is_sloped, SLOPE_HANDLE_TICKS, source_width)[
            is_used
        ]
        height[side, end_rows[is_used]] = mul_long(rise, boundary.gain.ravel())[is_used]
        if side == LEFT:
            is_sloped &= interpolation[end_rows] == Interpolation.LINEAR
        else:
            continues = source.is_between_keys[:, boundary.knots].ravel()
            interpolation[end_rows[continues]] = source_table.interpolation[rows[continues]]
            interpolation[end_rows[~continues & ~is_outermost]] = Interpolation.CONSTANT
        interpolation[end_rows[is_sloped]] = Interpolation.BEZIER  # these extrapolate by handle
    return replace(
        baked,
        interpolation=interpolation,
        handle_width=width,
        handle_height=height,
        handle_type=handle_type,
        easing=source_table.easing[stored_rows],
        stored_row=stored_rows,
    )
