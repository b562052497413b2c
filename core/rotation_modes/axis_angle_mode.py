"""Channels (angle in radians, x, y, z). Negating all four gives the same pose."""

import numpy as np

from ..arithmetic.fixed import ONE
from ..arithmetic.quaternion import Quaternion, from_axis_angle
from ..arithmetic.trig import TURN, atan2, from_radians, to_radians
from ..arithmetic.vector import Vector, dot, normalise_with_length
from ..batching.ragged_layout import RaggedLayout, gather_components
from ..model.arrays import MaskArray, Q30Array
from .base import (
    QUARTER_TURN_DOT,
    AffineMap,
    AngleMode,
    EquivalentEnds,
    fit_angle_offset,
    fit_vector_gain,
    unwrap_angles,
)

_DEFAULT_AXIS = np.array([[0], [ONE], [0]], np.int64)


class AxisAngleMode(AngleMode):
    channel_count, angle_count = 4, 1
    wraps_after_equivalent = False

    def to_poses(self, values: Vector | Q30Array) -> Quaternion:
        return from_axis_angle(tuple(values[1:]), from_radians(values[0]))

    def to_values(
        self, layout: RaggedLayout, poses: Quaternion, guide: Q30Array, noise: int
    ) -> Vector:
        guide_axis, guide_length = normalise_with_length(tuple(guide[1:]))
        axis, sine = normalise_with_length(poses[1:])
        fallback_axis = np.where(guide_length > 0, guide_axis, _DEFAULT_AXIS)
        axis = tuple(np.where(sine < noise, fallback_axis, axis))
        previous_axis = np.array(gather_components(axis, layout.previous_indices))
        previous_axis[:, layout.first_rows] = fallback_axis[:, layout.first_rows]
        is_reversed = dot(axis, tuple(previous_axis)) < 0
        sign = 1 - 2 * ((layout.sum_preceding(is_reversed) + is_reversed) & 1)
        guide_angle = from_radians(guide[0])
        guide_sign = np.where(dot(axis, guide_axis) < 0, -sign, sign)
        # Where the keyed axis reverses, the keyed angle does not say how far the step rotates.
        guide_sign *= guide_sign == guide_sign[layout.next_indices]
        angle = unwrap_angles(
            layout, 2 * atan2(sine, poses[0]) * sign, guide_angle, guide_sign, TURN
        )
        return guide[0] + to_radians(angle - guide_angle), *(sign * component for component in axis)

    def find_equivalent_ends(
        self, start: Q30Array, end: Q30Array, next_values: Q30Array, is_small_step: MaskArray
    ) -> EquivalentEnds:
        axes = (normalise_with_length(tuple(values[1:]))[0] for values in (start, next_values))
        return EquivalentEnds(np.ones((4, 1), bool), -end, dot(*axes) < -QUARTER_TURN_DOT)

    def fit_affine_map(self, keyed: Q30Array, baked: Q30Array) -> AffineMap:
        sign, axis_gain = fit_vector_gain(keyed[1:], baked[1:])
        gain, offset = np.stack((sign * ONE, *[axis_gain] * 3)), np.zeros_like(keyed)
        offset[0] = fit_angle_offset(keyed[0], baked[0], gain[0])
        return AffineMap(gain, offset)
