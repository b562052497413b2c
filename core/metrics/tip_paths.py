"""The paths that a bone's tip takes, for drawing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import ONE
from ..arithmetic.quaternion import rotate_point
from ..curves.validation import require_valid_segments
from ..model.arrays import FloatArray, TickArray
from ..model.settings import Settings
from ..model.track import Track
from ..model.units import MAX_FRAME, TICKS_PER_FRAME, to_float
from .evaluated_samples import compute_time_grid, evaluate_all_methods

SAMPLES_PER_FRAME = 8  # enough to show the rotation direction between two adjacent frames


class TipPath(NamedTuple):
    """Unit vectors in the bone's unrotated space, with shape (time, 3)."""

    tip: FloatArray
    side: FloatArray  # perpendicular to the tip, so that it shows a twist


def compute_tip_paths(
    track: Track, settings: Settings, frame_range: tuple[int, int], tip_axis: tuple[int, int, int]
) -> tuple[TickArray, list[TipPath]]:
    """Return times in `frame_range`, and the source, nlerp and slerp paths of a valid track.

    `tip_axis` is a coordinate axis in whole numbers, such as (0, 1, 0).
    """
    source = require_valid_segments(track)
    start, end = (max(-MAX_FRAME, min(frame, MAX_FRAME)) for frame in frame_range)
    spacing_ticks = TICKS_PER_FRAME // SAMPLES_PER_FRAME
    layout, times = compute_time_grid(
        source, replace(settings, frame_range=(start, end)), spacing_ticks
    )
    points = (tuple(ONE * component for component in tip_axis), (ONE, 0, 0))
    return times, [
        TipPath(*(to_float(np.array(rotate_point(samples.poses, point)).T) for point in points))
        for samples in evaluate_all_methods(source, settings, layout.sequence_indices, times)
    ]
