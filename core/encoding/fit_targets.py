"""The dense samples that Bezier segments are fitted to, and how far a curve is from them.

An error is half the rotation angle, in radians. Squared errors have 2 * ERROR_BITS fraction bits.
"""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.fixed import BITS, ONE, div, isqrt, mul
from ..arithmetic.quaternion import mask_opposed, normalise_quaternion
from ..arithmetic.trig import acos, sin_cos, to_radians
from ..arithmetic.vector import dot, normalise_with_length
from ..batching.ragged_layout import RaggedLayout, gather_components, make_indices
from ..model.arrays import IndexArray, IntArray, MaskArray, Q30Array, TickArray
from ..rotation_modes.base import RotationMode

ERROR_BITS = 26
MAX_SQUARED_ERROR = 1 << 48  # about 29 degrees; larger errors are not told apart
MAX_LENGTH_CHANGE = ONE // 21  # of a fitted quaternion, so that NLA blends weigh it as before
MAX_SLERP_LENGTH_CHANGE = ONE // 16  # what an exact slerp of a half turn needs
MAX_SLERP_SQUARED_ERROR = 1 << 20  # about 0.002 degrees
MIN_RAW_LENGTH = ONE >> 4
SLERP_TABLE_BITS = 8


class FitTarget(ABC):
    """Each track is one sequence of `layout`, and `values` has shape (channel, sample).

    Row `sample_count + i` of the other arrays is the midpoint after sample i. A curve may miss a
    midpoint by the tolerance and a fifth of the nearby steps, which bounds its overshoot.
    """

    def __init__(
        self, mode: RotationMode, layout: RaggedLayout, times: TickArray, values: Q30Array
    ) -> None:
        self.mode, self.layout, self.sample_count = mode, layout, len(times)
        self.times, self.values = (
            np.concatenate((column, column + column[..., layout.next_indices] >> 1), axis=-1)
            for column in (times, values)
        )

    def compute_squared_limits(self, tolerance: int) -> IntArray:
        """Return each row's largest allowed squared error, for a Q30 error `tolerance`."""
        layout = self.layout
        next_values = self.values[:, layout.next_indices]
        steps = isqrt(self.measure_squared_errors(next_values, make_indices(self.sample_count)))
        nearby = np.maximum(steps[layout.previous_indices], steps[layout.next_indices])
        slack = np.append(np.zeros_like(steps), np.maximum(steps, nearby) // 5)
        limits = (tolerance >> BITS - ERROR_BITS) + slack
        return limits * limits

    def estimate_offsets(self, starts: IndexArray, ends: IndexArray) -> Q30Array:
        """Return the first guess of `SegmentFit.offsets`: a straight line."""
        return np.zeros((2, len(self.values), len(starts)), np.int64)

    def compute_residuals(self, fitted: Q30Array, rows: IndexArray) -> Q30Array:
        """Return the change that would remove the error of each `fitted` column."""
        return self.values.take(rows, axis=1) - fitted

    @abstractmethod
    def measure_squared_errors(self, fitted: Q30Array, rows: IndexArray) -> IntArray:
        """Return each squared error, up to MAX_SQUARED_ERROR."""

    @abstractmethod
    def mask_long_way(self, starts: IndexArray, ends: IndexArray) -> MaskArray:
        """Return the pairs of samples that, as adjacent keys, could be taken for a flip."""


class DirectionTarget(FitTarget):
    """Unit quaternions. Blender normalises after interpolating, so only direction counts."""

    def __init__(
        self, mode: RotationMode, layout: RaggedLayout, times: TickArray, values: Q30Array
    ) -> None:
        super().__init__(mode, layout, times, values)
        self.values[:, len(times) :] = normalise_quaternion(tuple(self.values[:, len(times) :]))

    def estimate_offsets(self, starts: IndexArray, ends: IndexArray) -> Q30Array:
        """Return the offsets with which Blender plays a slerp."""
        poses = self.values[:, np.stack((starts, ends))].swapaxes(0, 1)
        position = np.clip(ONE - _dot_columns(*poses), 0, ONE - 1) << SLERP_TABLE_BITS
        table, index = _build_slerp_table(), position >> BITS
        low, high = table[:, index], table[:, index + 1]
        near, other = low + mul(high - low, position & ONE - 1)
        return mul(poses, near) + mul(poses[::-1], other)

    def compute_residuals(self, fitted: Q30Array, rows: IndexArray) -> Q30Array:
        return self._split_residuals(fitted, rows)[0]

    def measure_squared_errors(self, fitted: Q30Array, rows: IndexArray) -> IntArray:
        residuals, lengths = self._split_residuals(fitted, rows)
        squares = (_sum_squares(residuals) << 14) // np.maximum(lengths * lengths >> 46, 1)
        limits = np.where(
            squares < MAX_SLERP_SQUARED_ERROR, MAX_SLERP_LENGTH_CHANGE, MAX_LENGTH_CHANGE
        )
        return np.where(abs(lengths - ONE) > limits, MAX_SQUARED_ERROR, squares)

    def mask_long_way(self, starts: IndexArray, ends: IndexArray) -> MaskArray:
        return mask_opposed(*(tuple(self.values[:, rows]) for rows in (starts, ends))) != 0

    def _split_residuals(self, fitted: Q30Array, rows: IndexArray) -> tuple[Q30Array, Q30Array]:
        """Return the residuals perpendicular to the samples, and the lengths along them."""
        directions = self.values.take(rows, axis=1)
        fitted = np.minimum(np.maximum(fitted, -ONE * 5 // 4), ONE * 5 // 4)
        lengths = _dot_columns(directions, fitted)
        return (directions * lengths >> BITS) - fitted, lengths


class ChannelTarget(FitTarget):
    """Channels that are fitted as numbers. Where `is_raw`, per track, their errors count too."""

    def __init__(
        self,
        mode: RotationMode,
        layout: RaggedLayout,
        times: TickArray,
        values: Q30Array,
        is_raw: MaskArray,
    ) -> None:
        super().__init__(mode, layout, times, values)
        self._poses = mode.to_poses(self.values)
        self._is_raw = np.tile(layout.repeat_per_row(is_raw), 2)
        self._has_pose = np.ones_like(self._is_raw)
        if not mode.angle_count:
            self._has_pose = normalise_with_length(tuple(self.values))[1] > MIN_RAW_LENGTH

    def measure_squared_errors(self, fitted: Q30Array, rows: IndexArray) -> IntArray:
        differences = np.array(self.mode.to_poses(fitted)) - gather_components(self._poses, rows)
        squares = _sum_squares(differences) * self._has_pose[rows]
        if (is_raw := self._is_raw[rows]).any():
            residuals = np.clip(self.compute_residuals(fitted, rows), -ONE, ONE)
            residuals[: self.mode.angle_count] >>= 1
            squares = np.maximum(squares, _sum_squares(residuals) * is_raw)
        return squares

    def mask_long_way(self, starts: IndexArray, ends: IndexArray) -> MaskArray:
        angles = self.values[: self.mode.angle_count]
        is_opposed = mask_opposed(*(gather_components(self._poses, r) for r in (starts, ends))) != 0
        return is_opposed | (abs(angles[:, ends] - angles[:, starts]) > PI + (ONE >> 14)).any(
            axis=0
        )


def _dot_columns(a: Q30Array, b: Q30Array) -> Q30Array:
    return dot(tuple(a), tuple(b))


def _sum_squares(residuals: Q30Array) -> IntArray:
    residuals = residuals >> BITS - ERROR_BITS
    return np.minimum((residuals * residuals).sum(axis=0), MAX_SQUARED_ERROR)


@cache
def _build_slerp_table() -> Q30Array:
    """Return a handle's offset as multiples of its own key and of the other, by 1 - cos(a).

    With a half the rotation angle and n the unit tangent, the handle of key q lies at
    q * (1 - a²/30 - a⁴/4950) + n * a/3.
    """
    cosine = ONE - (make_indices((1 << SLERP_TABLE_BITS) + 1) << BITS - SLERP_TABLE_BITS)
    angle = acos(cosine)
    radians, sine = to_radians(angle), sin_cos(angle)[0]
    other = np.where(sine > 0, div(radians, np.maximum(sine, 1)), ONE) // 3
    square = mul(radians, radians)
    near = ONE - square // 30 - mul(square, square) // 4950 - mul(cosine, other)
    return np.stack((near - (ONE - ONE // 3), other - ONE // 3))
