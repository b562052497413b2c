"""Direction keys: breakdowns that divide a rotation into equal steps, and so fix its direction.

Their equal steps identify them, so they need no stored state. The functions take one track.
"""

from dataclasses import replace

import numpy as np

from ..arithmetic.fixed import ONE, mul_long
from ..arithmetic.quaternion import conjugate, measure_angle, multiply_quaternions
from ..arithmetic.trig import HALF_TURN, from_degrees, from_radians
from ..batching.ragged_layout import make_indices
from ..curves.evaluation import get_easing_direction
from ..curves.keyframe_table import KeyframeBatch
from ..curves.segment_table import SegmentTable
from ..model.arrays import CodeArray, Q30Array, TickArray
from ..model.channel import Easing, HandleType, Interpolation, KeyType

MAX_STEP_ANGLE = from_degrees(30)  # over which Blender's own interpolation is even to 2%
STEP_TOLERANCE = ONE >> 14


def find_direction_span(segments: SegmentTable, row: int) -> tuple[int, int]:
    """Return the knots that end the segment `row`, or the rotation that direction keys divide."""
    if segments.mode.angle_count:
        steps = segments.next_values - segments.values
        angles = from_radians(abs(steps[: segments.mode.angle_count]).max(axis=0))
    else:
        steps = np.array(multiply_quaternions(conjugate(segments.poses), segments.next_poses))
        angles = measure_angle(segments.poses, segments.next_poses)
    is_breakdown = segments.keyframes.table.key_type[segments.key_rows] == KeyType.BREAKDOWN
    is_even = abs(steps - steps[:, segments.layout.previous_indices]).max(axis=0) <= STEP_TOLERANCE
    is_inner = is_even & (is_breakdown & segments.is_keyed).any(axis=0)
    is_inner[[0, -1]] = False
    ends = np.flatnonzero(~is_inner)
    first, last = int(ends[ends <= row][-1]), int(ends[ends > row][0])
    return (
        (first, last) if angles[first:last].sum() > HALF_TURN - from_degrees(1) else (row, row + 1)
    )


def remove_inner_keys(keyframes: KeyframeBatch, start: int, end: int) -> KeyframeBatch:
    """Remove the keys between two times at which every curve is keyed."""
    table = keyframes.table
    rows = np.flatnonzero((table.time <= start) | (table.time >= end))
    return keyframes.merge_rows(rows, table.select_rows(rows[:0]), rows[:0])


def remove_direction_keys(keyframes: KeyframeBatch, start: int, end: int) -> KeyframeBatch:
    """Invert `insert_direction_keys`, which moves an ease-out to the last step."""
    table = keyframes.table
    first, last = np.flatnonzero(table.time == start), np.flatnonzero(table.time == end) - 1
    is_moved = (table.interpolation[last] > Interpolation.BEZIER) & (last > first)
    first, last = first[is_moved], last[is_moved]
    interpolation, easing = table.interpolation.copy(), table.easing.copy()
    has_ease_in = interpolation[first] > Interpolation.BEZIER
    easing[first] = np.where(has_ease_in, Easing.EASE_IN_OUT, Easing.EASE_OUT)
    interpolation[first] = interpolation[last]
    restored = keyframes.replace_columns(interpolation=interpolation, easing=easing)
    return remove_inner_keys(restored, start, end)


def insert_direction_keys(
    keyframes: KeyframeBatch, times: TickArray, values: Q30Array, rates: Q30Array
) -> KeyframeBatch:
    """Key (channel, step) `values` at `times`, whose first and last are keyed already.

    `rates` are the steps per tick at the inner times, as `compute_slope` gives them.
    """
    table, count = keyframes.table, len(times) - 2
    first = np.flatnonzero(table.time == times[0])
    added = table.select_rows(first.repeat(count))
    widths = np.stack((times[1:-1] - times[:-2], times[2:] - times[1:-1])) // 3
    step_changes = values[:, 2:] - values[:, :-2] >> 1
    heights = mul_long(step_changes, mul_long(rates, widths)[:, None])
    interpolation, easing = table.interpolation.copy(), table.easing.copy()
    added_codes = np.minimum(added.interpolation, np.uint8(Interpolation.BEZIER))
    # An easing keeps its start on the first step and its end on the last.
    for curve, row in enumerate(first.tolist()):
        if (code := interpolation[row]) > Interpolation.BEZIER:
            direction = get_easing_direction(code, easing[row])
            if direction != Easing.EASE_IN:
                added_codes[(curve + 1) * count - 1], easing[row] = code, Easing.EASE_IN
            if direction == Easing.EASE_OUT:
                interpolation[row] = Interpolation.BEZIER

    def repeat_code(code: int, *shape: int) -> CodeArray:
        return np.full((*shape, len(added_codes)), code, np.uint8)

    added = replace(
        added,
        time=np.tile(times[1:-1], len(first)),
        stored_time=np.tile(times[1:-1], len(first)),
        value=values[:, 1:-1].ravel(),
        interpolation=added_codes,
        handle_width=np.tile(widths, len(first)),
        handle_height=heights.reshape(2, -1),
        handle_type=repeat_code(HandleType.ALIGNED, 2),
        easing=repeat_code(Easing.EASE_OUT),
        key_type=repeat_code(KeyType.BREAKDOWN),
    )
    keyframes = keyframes.replace_columns(interpolation=interpolation, easing=easing)
    return keyframes.merge_rows(
        make_indices(len(easing)), added, make_indices(len(first)).repeat(count)
    )
