"""Channels (x, y, z) in radians. Each pose has two triples, besides whole turns."""

import numpy as np

from ..arithmetic import euler
from ..arithmetic.constants import PI
from ..arithmetic.fixed import BITS, ONE, round_shift
from ..arithmetic.quaternion import Quaternion
from ..arithmetic.trig import HALF_TURN, from_radians, to_radians, wrap_to_period
from ..arithmetic.vector import Vector, sum_components
from ..batching.ragged_layout import RaggedLayout, make_indices
from ..model.arrays import AngleArray, IntArray, MaskArray, Q30Array
from .base import (
    ANGLE_DEAD_BAND,
    AffineMap,
    AngleMode,
    EquivalentEnds,
    fit_angle_offset,
    unwrap_angles,
)


class EulerMode(AngleMode):
    channel_count, angle_count = 3, 3
    wraps_after_equivalent = True

    def __init__(self, order: str) -> None:
        self.order = order
        self.first_axis, self.middle_axis, self.last_axis = euler.get_axes(order)

    def to_poses(self, values: Vector | Q30Array) -> Quaternion:
        return euler.to_quaternion(self.order, tuple(map(from_radians, values)))

    def to_values(
        self, layout: RaggedLayout, poses: Quaternion, guide: Q30Array, noise: int
    ) -> Vector:
        guide_angles = euler.to_half_angles(self.order, tuple(from_radians(guide)))
        angles, sum_weight, difference_weight = euler.extract_half_angles(self.order, poses)
        half_sum = _unwrap_half_angle(
            layout, angles.half_sum, guide_angles.half_sum, sum_weight < noise
        )
        half_difference = _unwrap_half_angle(
            layout, angles.half_difference, guide_angles.half_difference, difference_weight < noise
        )

        def compute_tilt_sign(other: euler.HalfAngles) -> IntArray:
            """Return -1 where the unwrapped half angles are on the other triple from `other`."""
            moves = (half_sum - other.half_sum, half_difference - other.half_difference)
            return 1 - 2 * (sum_components(round_shift(move, BITS + 1) for move in moves) & 1)

        tilt = angles.tilt * compute_tilt_sign(angles)
        guide_sign = compute_tilt_sign(guide_angles)
        tilt = unwrap_angles(layout, tilt, guide_angles.tilt, guide_sign, HALF_TURN)
        result = euler.from_half_angles(
            self.order, euler.HalfAngles(half_sum, half_difference, tilt)
        )
        # Only the difference is converted, so large angles lose nothing to the rounding of pi.
        difference = np.array(result) - euler.from_half_angles(self.order, guide_angles)
        return tuple(guide + to_radians(difference))

    def find_equivalent_ends(
        self, start: Q30Array, end: Q30Array, next_values: Q30Array, is_small_step: MaskArray
    ) -> EquivalentEnds:
        is_negated = make_indices(3)[:, None] == self.middle_axis
        other = PI + np.where(is_negated, -end, end)
        distance, other_distance = (
            abs(wrap_to_period(values - start, 2 * PI)).sum(axis=0) for values in (end, other)
        )
        is_nearer = other_distance + ANGLE_DEAD_BAND < distance
        return EquivalentEnds(is_negated, other, is_small_step & is_nearer)

    def fit_affine_map(self, keyed: Q30Array, baked: Q30Array) -> AffineMap:
        gain = np.full_like(keyed, ONE)
        half_turns = fit_angle_offset(keyed, baked, gain)[self.first_axis] // PI
        gain[self.middle_axis] *= 1 - 2 * (half_turns & 1)
        return AffineMap(gain, fit_angle_offset(keyed, baked, gain))


def _unwrap_half_angle(
    layout: RaggedLayout, angles: AngleArray, guide: AngleArray, is_gimbal_locked: MaskArray
) -> AngleArray:
    """In gimbal lock the angle keeps its last distance from `guide`; at a track's end, none."""
    if is_gimbal_locked.any():
        is_known = ~is_gimbal_locked
        is_known[layout.first_rows] = is_known[layout.last_rows] = True
        last_known = np.maximum.accumulate(make_indices(len(angles)) * is_known)
        angles = guide + ((angles - guide) * ~is_gimbal_locked)[last_known]
    return unwrap_angles(layout, angles, guide, np.int64(1), HALF_TURN)
