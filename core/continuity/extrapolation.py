"""Keeps linear extrapolation as it was, when a correction changes a curve's end segments."""

import numpy as np

from ..arithmetic.fixed import mul_long
from ..curves.evaluation import SLOPE_HANDLE_TICKS, CurveEvaluator
from ..curves.keyframe_table import LEFT, RIGHT, KeyframeBatch
from ..curves.segment_table import SegmentTable
from ..model.arrays import IntArray
from ..model.channel import HandleType, Interpolation
from .correction import VALUE_TOLERANCE


def restore_extrapolation(
    source: SegmentTable,
    knot_signs: IntArray,
    corrected: KeyframeBatch,
    *,
    within_tracks: bool = False,
) -> KeyframeBatch:
    """Give each end key whose slope changed a free outer handle with the source's slope.

    `knot_signs`, as (channel, knot), say where the correction negated the source.
    `within_tracks` limits the change to the curves that end before their track does.
    """
    if corrected is source.keyframes or not corrected.stored.extrapolates.any():
        return corrected
    table, layout, curves = corrected.table, corrected.layout, CurveEvaluator(corrected)
    width, height = table.handle_width.copy(), table.handle_height.copy()
    handle_type, interpolation = table.handle_type.copy(), table.interpolation.copy()
    for side, end_rows, end_knots in (
        (LEFT, layout.first_rows, source.layout.first_rows),
        (RIGHT, layout.last_rows, source.layout.last_rows),
    ):
        slopes = source.curves.extrapolation_slopes[side] * knot_signs[:, end_knots].ravel()
        rise, new_rise = (
            mul_long(s, np.int64(SLOPE_HANDLE_TICKS))
            for s in (slopes, curves.extrapolation_slopes[side])
        )
        is_changed = abs(new_rise - rise) > VALUE_TOLERANCE
        if within_tracks:
            is_changed &= (
                table.time[end_rows] != source.time[end_knots][corrected.track_indices[end_rows]]
            )
        rows = end_rows[is_changed]
        width[side, rows], height[side, rows] = SLOPE_HANDLE_TICKS, rise[is_changed]
        handle_type[:, rows] = HandleType.FREE
        # A linear key extrapolates its segment, so that becomes a straight Bezier.
        rows = rows[interpolation[rows] == Interpolation.LINEAR]
        interpolation[rows] = Interpolation.BEZIER
        rows = rows[curves.duration[rows] > 0]
        for handle in ((RIGHT, rows), (LEFT, rows + 1)):
            width[handle], height[handle] = curves.duration[rows] // 3, curves.change[rows] // 3
        handle_type[:, rows + 1] = HandleType.FREE
    return corrected.replace_columns(
        handle_width=width,
        handle_height=height,
        handle_type=handle_type,
        interpolation=interpolation,
    )
