"""Adds keys to curves without changing their shape."""

from dataclasses import replace

import numpy as np

from ..batching.ragged_layout import make_indices
from ..model.channel import HandleType, Interpolation, KeyType
from ..model.errors import SlerpBakeError
from ..model.units import format_frame
from .evaluation import CurveEvaluator
from .keyframe_table import LEFT, RIGHT, KeyframeBatch


def split_curves(keyframes: KeyframeBatch, time: int) -> KeyframeBatch:
    """Key every curve at `time`, in ticks. Raises SlerpBakeError inside an eased segment."""
    evaluator, table, layout = CurveEvaluator(keyframes), keyframes.table, keyframes.layout
    rows = evaluator.find_rows(make_indices(len(layout)), np.array([time], np.int64))
    rows = rows[table.time[rows] != time]
    if not rows.size:
        return keyframes
    times = np.full_like(rows, time)
    is_inside = (table.time[rows] < time) & (evaluator.duration[rows] > 0)
    codes = np.where(is_inside, table.interpolation[rows], np.uint8(Interpolation.LINEAR))
    if ((codes > Interpolation.BEZIER) & ~evaluator.is_constant[rows]).any():
        raise SlerpBakeError(
            f"frame {format_frame(time)} lies inside an easing, which cannot be split. Key all its "
            "rotation channels on that frame first"
        )
    widths, heights = evaluator.split_handles(rows, times)
    added = replace(
        table.select_rows(rows),
        time=times,
        stored_time=times,
        value=evaluator.evaluate(rows, times),
        interpolation=codes,
        handle_width=widths[1:3],
        handle_height=heights[1:3],
        handle_type=np.full((2, len(rows)), HandleType.FREE, np.uint8),
        key_type=np.full(len(rows), KeyType.KEYFRAME, np.uint8),
    )
    width, height = table.handle_width.copy(), table.handle_height.copy()
    handle_type, interpolation = table.handle_type.copy(), table.interpolation.copy()
    is_bezier = codes == Interpolation.BEZIER
    for side, keys, index in ((RIGHT, rows[is_bezier], 0), (LEFT, rows[is_bezier] + 1, 3)):
        width[side, keys], height[side, keys] = widths[index, is_bezier], heights[index, is_bezier]
        handle_type[:, keys] = HandleType.FREE  # automatic ones would be solved again
    interpolation[rows[~is_inside & (table.time[rows] < time)]] = Interpolation.LINEAR
    keyframes = keyframes.replace_columns(
        handle_width=width,
        handle_height=height,
        handle_type=handle_type,
        interpolation=interpolation,
    )
    return keyframes.merge_rows(
        make_indices(layout.row_count), added, layout.sequence_indices[rows]
    )
