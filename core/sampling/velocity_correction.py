"""Keeps angular velocity continuous at the knots where the source's is.

Slerp changes each segment's end speeds by a different factor. Multiplying each sample by

    exp(duration * (u (1 - u)² dv0 - u² (1 - u) dv1))

takes both sides of a knot to their mean velocity, and moves no knot.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arithmetic.fixed import BITS, ONE, mul, mul_long
from ..arithmetic.quaternion import Quaternion
from ..arithmetic.vector import sum_components
from ..batching.ragged_layout import gather_rows, make_indices
from ..continuity.correction_plan import ADJACENT_FRAME_TICKS, MAX_JUMP_GAP_TICKS
from ..model.arrays import IndexArray, MaskArray, Q30Array
from ..model.units import TIME_BITS
from .knot_velocities import VelocityProbe, mask_closed_tracks
from .sampling_plan import SamplingPlan
from .segment_points import SegmentPoints

CONTINUITY_SHIFT = 6  # a source whose velocity changes by under 2**-6 is continuous
NEGLIGIBLE_SHIFT = 10  # a jump under 2**-10 of the speed is measurement noise


@dataclass(frozen=True)
class VelocityCorrection:
    """duration * dv at each segment's ends, as body-frame half angles with shape (3, segment)."""

    start: Q30Array
    end: Q30Array

    def compute_rotations(self, points: SegmentPoints) -> Quaternion:
        """Return the unit quaternions to multiply the points' poses by."""
        u = points.time_fraction
        bump = mul(u, ONE - u)
        end_weight = mul(bump, u)
        start_weight = bump - end_weight
        vector = tuple(
            gather_rows(start, points.rows) * start_weight
            - gather_rows(end, points.rows) * end_weight
            >> BITS
            for start, end in zip(self.start, self.end)
        )
        half_square = sum_components(component * component for component in vector) >> BITS + 1
        return ONE - half_square - (half_square * half_square >> BITS + 1), *vector


def compute_velocity_correction(
    plan: SamplingPlan, interpolate: Callable[[SegmentPoints], Quaternion]
) -> VelocityCorrection | None:
    """Return the correction for the poses that `interpolate` gives, or None if none is needed."""
    if plan.settings.timing == "EVEN" or not plan.is_eased.any():
        return None
    left, right = _list_candidate_knots(plan)
    if not left.size:
        return None
    (source_left, source_right), (baked_left, baked_right) = (
        (velocities[:, : len(left)], velocities[:, len(left) :])
        for velocities in _measure_velocities(plan, interpolate, left, right)
    )
    speed = (abs(source_left) + abs(source_right)).sum(axis=0)
    source_jump = source_right - source_left
    jump = baked_right - baked_left - source_jump  # which cancels the probe's own error
    is_corrected = abs(source_jump).sum(axis=0) <= speed >> CONTINUITY_SHIFT
    is_corrected &= abs(jump).sum(axis=0) > speed >> NEGLIGIBLE_SHIFT
    if not is_corrected.any():
        return None

    follows, frames = plan.follows_channels, plan.segments.duration << BITS - TIME_BITS
    start, end = np.zeros((2, 3, len(frames)), np.int64)
    for output, rows, other_rows, sign in ((end, left, right, 1), (start, right, left, -1)):
        change = np.where(follows[other_rows], jump, jump >> 1) * is_corrected
        output[:, rows] = np.clip(sign * mul_long(change, frames[rows]), -ONE, ONE)
    return VelocityCorrection(start, end)


def _list_candidate_knots(plan: SamplingPlan) -> tuple[IndexArray, IndexArray]:
    """Return the segments on either side of each knot that may need it, loop boundaries too."""
    segments, layout = plan.segments, plan.segments.layout
    right = np.flatnonzero(segments.duration > 0)
    previous = layout.previous_indices.copy()
    is_closed = mask_closed_tracks(segments)
    is_closed &= [
        any(c.cycles and c.cycles.affects_handles for c in t.keyed_channels)
        for t in segments.tracks
    ]
    previous[layout.first_rows] = np.where(is_closed, previous[layout.last_rows], layout.last_rows)
    left = previous[right]

    def mask_either(mask: MaskArray) -> MaskArray:
        return mask[left] | mask[right]

    is_unsuitable = segments.is_hold | plan.ends_in_jump | (segments.duration <= MAX_JUMP_GAP_TICKS)
    is_candidate = mask_either(plan.is_eased) & mask_either(~plan.follows_channels)
    is_candidate &= mask_either(segments.duration > ADJACENT_FRAME_TICKS) & ~mask_either(
        is_unsuitable
    )
    return left[is_candidate], right[is_candidate]


def _measure_velocities(
    plan: SamplingPlan,
    interpolate: Callable[[SegmentPoints], Quaternion],
    left: IndexArray,
    right: IndexArray,
) -> tuple[Q30Array, Q30Array]:
    """Return the source's and the bake's half angles per frame, each with shape (3, row).

    The rows are the ends of the `left` segments, and then the starts of the `right` ones.
    """
    rows = np.append(left, right)
    probe = VelocityProbe(plan, rows, at_end=make_indices(len(rows)) < len(left))
    source, baked = map(probe.measure, (probe.points.channel_poses, interpolate(probe.points)))
    return source, np.where(plan.follows_channels[rows], source, baked)
