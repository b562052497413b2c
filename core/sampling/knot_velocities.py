"""Measures angular velocity at the ends of segments."""

import numpy as np

from ..arithmetic.fixed import ONE, div_long, mul_long
from ..arithmetic.quaternion import Quaternion, conjugate, multiply_quaternions
from ..arithmetic.vector import dot
from ..batching.ragged_layout import gather_components
from ..curves.segment_table import SegmentTable
from ..model.arrays import IndexArray, MaskArray, Q30Array
from ..model.units import TICKS_PER_FRAME
from .sampling_plan import SamplingPlan
from .segment_points import SegmentPoints

PROBE_SHIFT = 13  # velocities are measured over 2**-13 of a segment
CLOSED_LOOP_DOT = ONE - (ONE >> 20)


class VelocityProbe:
    """A point just inside the start, or the end, of each segment in `rows`."""

    def __init__(self, plan: SamplingPlan, rows: IndexArray, *, at_end: MaskArray | bool) -> None:
        segments = plan.segments
        interval = segments.duration[rows] >> PROBE_SHIFT
        knots: IndexArray = np.where(at_end, segments.next_rows[rows], rows)
        offset = np.where(at_end, -interval, interval)
        times = segments.time[knots] + offset
        self.points = SegmentPoints(plan, rows, times, is_eased=True)
        self._inverse = conjugate(gather_components(segments.poses, knots))
        self._per_frame = np.sign(offset) * div_long(np.int64(TICKS_PER_FRAME), interval)

    def measure(self, poses: Quaternion) -> Q30Array:
        """Return half angles in radians per frame, as (3, row), given the poses at `points`."""
        w, *vector = multiply_quaternions(self._inverse, poses)
        return mul_long(np.array(vector) * np.sign(w), self._per_frame)


def mask_closed_tracks(segments: SegmentTable) -> MaskArray:
    """Return, per track, whether its last pose is its first."""
    ends = segments.layout.first_rows, segments.layout.last_rows
    return abs(dot(*(gather_components(segments.poses, rows) for rows in ends))) > CLOSED_LOOP_DOT
