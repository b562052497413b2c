"""Applies a correction plan to the keys: new values, handles solved again, and poses kept."""

from dataclasses import replace

import numpy as np

from ..arithmetic.fixed import ONE
from ..batching.ragged_layout import make_indices
from ..curves.evaluation import CurveEvaluator
from ..curves.handle_solver import solve_handles
from ..curves.keyframe_table import KeyframeBatch
from ..curves.segment_table import SegmentTable
from ..model.arrays import MaskArray, Q30Array
from ..model.channel import HandleType, Interpolation
from .correction_plan import CorrectionPlan

VALUE_TOLERANCE = ONE >> 16  # about 0.002 degrees
_ATTEMPT_COUNT = 4


def apply_corrections(segments: SegmentTable, plan: CorrectionPlan) -> KeyframeBatch:
    """Return the corrected keys; the same object if nothing changes."""
    keyframes = segments.keyframes
    if not plan.is_reshaped.any():
        return keyframes
    # A flat channel would start to move if it changed sign in the middle of a hold.
    interpolation = keyframes.table.interpolation.copy()
    changes_sign = plan.key_signs != plan.key_signs[keyframes.layout.next_indices]
    held_rows = segments.key_rows[segments.is_keyed & segments.is_hold]
    interpolation[held_rows[changes_sign[held_rows]]] = Interpolation.CONSTANT
    corrected = keyframes.replace_columns(
        value=plan.key_values,
        handle_height=keyframes.table.handle_height * plan.key_signs,
        interpolation=interpolation,
    )
    is_reshaped = plan.is_reshaped.reshape(keyframes.curve_grid.shape)
    is_pinned = plan.is_pinned & segments.layout.repeat_per_row(is_reshaped)
    is_added = np.zeros_like(segments.is_keyed)
    return insert_keys_to_match(
        segments, corrected, plan.knot_values, is_pinned, is_added, plan.is_reshaped
    )


def insert_keys_to_match(
    segments: SegmentTable,
    keyframes: KeyframeBatch,
    knot_values: Q30Array,
    is_pinned: MaskArray,
    is_added: MaskArray,
    is_reshaped: MaskArray,
) -> KeyframeBatch:
    """Key the `is_added` knots, and as few more as bring each pinned knot to its `knot_values`.

    `is_reshaped` marks the curves whose handles are solved again; the other arrays have shape
    (channel, knot). A new key moves its neighbours' handles, which can make further knots miss.
    Keys go first where a sign changes, then on the knots that still miss, and last on all.
    """
    layout = segments.layout
    is_unkeyed = is_pinned & ~segments.is_keyed
    is_negated = (knot_values ^ segments.values) < 0
    is_at_sign_change = is_negated != is_negated[:, layout.next_indices]
    is_at_sign_change |= is_negated != is_negated[:, layout.previous_indices]
    result = _insert_keys(segments, keyframes, knot_values, is_added, is_reshaped)
    for attempt in range(_ATTEMPT_COUNT):
        is_missed = _mask_missed_knots(segments, result, knot_values, is_unkeyed & ~is_added)
        if not is_missed.any():
            break
        if attempt == 0:
            is_missed &= is_at_sign_change
        elif attempt == _ATTEMPT_COUNT - 1:
            is_missed = is_unkeyed & layout.repeat_per_row(layout.reduce_any(is_missed))
        is_added = is_added | is_missed
        result = _insert_keys(segments, keyframes, knot_values, is_added, is_reshaped)
    return result


def _mask_missed_knots(
    segments: SegmentTable, keyframes: KeyframeBatch, knot_values: Q30Array, is_checked: MaskArray
) -> MaskArray:
    channels, knots = np.nonzero(is_checked)
    is_missed = np.zeros_like(is_checked)
    if knots.size:
        evaluator, times = CurveEvaluator(keyframes), segments.time[knots]
        curves = keyframes.curve_grid[channels, segments.track_indices[knots]]
        values = evaluator.evaluate(evaluator.find_rows(curves, times), times)
        is_missed[channels, knots] = abs(values - knot_values[channels, knots]) > VALUE_TOLERANCE
    return is_missed


def _insert_keys(
    segments: SegmentTable,
    keyframes: KeyframeBatch,
    knot_values: Q30Array,
    is_added: MaskArray,
    is_reshaped: MaskArray,
) -> KeyframeBatch:
    channels, knots = np.nonzero(is_added)
    if knots.size:
        rows, codes = segments.key_rows[channels, knots], segments.curves.interpolation
        # Outside its own keys, a channel is interpolated like one that is keyed there.
        keyed_rows = segments.key_rows[segments.is_keyed[:, knots].argmax(axis=0), knots]
        interpolation = np.where(
            segments.is_between_keys[channels, knots],
            codes[rows],
            np.minimum(codes[keyed_rows], np.uint8(Interpolation.BEZIER)),
        )
        interpolation[segments.is_hold[knots]] = Interpolation.CONSTANT
        added = replace(
            keyframes.table.select_rows(rows),
            time=segments.time[knots],
            stored_time=segments.time[knots],
            value=knot_values[channels, knots],
            interpolation=interpolation,
            handle_type=np.full((2, knots.size), HandleType.AUTO_CLAMPED, np.uint8),
        )
        layout = keyframes.layout
        keyframes = keyframes.merge_rows(
            make_indices(layout.row_count), added, layout.sequence_indices[rows]
        )
    has_bezier = keyframes.layout.reduce_any(keyframes.table.interpolation == Interpolation.BEZIER)
    return solve_handles(keyframes, is_reshaped & (has_bezier | keyframes.stored.extrapolates))
