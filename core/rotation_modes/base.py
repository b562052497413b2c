"""The interface of a rotation mode. Channel values have shape (channel, row), in Q30."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.fixed import BITS, ONE, div_long, mul_long, round_shift, sqrt
from ..arithmetic.quaternion import DEAD_BAND, Quaternion
from ..arithmetic.trig import wrap_to_period
from ..arithmetic.vector import Vector, dot, normalise_with_length
from ..batching.ragged_layout import RaggedLayout
from ..model.arrays import AngleArray, Float32Array, IntArray, MaskArray, Q30Array, SampleArray
from ..model.float_conversion import round_to_float32, to_float32

ANGLE_DEAD_BAND = 2 * DEAD_BAND  # the quaternion dead band, in radians
QUARTER_TURN_DOT = sqrt(ONE // 2)  # the dot product of poses 90 degrees apart
ANGLE_FRACTION_BITS = 24  # of baked angles and axes


class AffineMap(NamedTuple):
    """Takes source values to baked ones: value * gain + offset. Both are (channel, row)."""

    gain: Q30Array
    offset: Q30Array


class EquivalentEnds(NamedTuple):
    """The other representation of each segment's end pose."""

    is_negated: MaskArray  # (channel, 1): the channels that change sign
    values: Q30Array
    is_intended: MaskArray  # (row,): the keys switched representation, and meant no rotation by it


class RotationMode(ABC):
    channel_count: ClassVar[int]
    angle_count: ClassVar[int]  # how many leading channels are angles

    @abstractmethod
    def to_poses(self, values: Vector | Q30Array) -> Quaternion:
        """Return the unit quaternions that the channel values stand for."""

    @abstractmethod
    def encode_samples(
        self, layout: RaggedLayout, samples: SampleArray, fraction_bits: int, guide: Q30Array
    ) -> Float32Array:
        """Return continuous channel values for each track's samples, as (channel, sample).

        A pose has many representations. `guide`, the channels as keyed, settles which one a track
        starts on, and how many whole turns each step makes.
        """

    @abstractmethod
    def fit_affine_map(self, keyed: Q30Array, baked: Q30Array) -> AffineMap:
        """Return the pose-preserving map between two representations of the same poses."""


class AngleMode(RotationMode):
    """A mode whose channels can express rotations of more than a half turn."""

    wraps_after_equivalent: ClassVar[bool]  # the other representation has arbitrary whole turns

    def encode_samples(
        self, layout: RaggedLayout, samples: SampleArray, fraction_bits: int, guide: Q30Array
    ) -> Float32Array:
        poses = tuple(samples.astype(np.int64) << BITS - fraction_bits)
        noise = max(2 * ONE >> fraction_bits, ONE >> 18)
        values = np.array(self.to_values(layout, poses, guide, noise))
        rounded = round_to_float32(round_shift(values, BITS - ANGLE_FRACTION_BITS))
        return to_float32(rounded, ANGLE_FRACTION_BITS)

    @abstractmethod
    def to_values(
        self, layout: RaggedLayout, poses: Quaternion, guide: Q30Array, noise: int
    ) -> Vector:
        """As `encode_samples`, in Q30. A direction shorter than `noise` is only rounding."""

    @abstractmethod
    def find_equivalent_ends(
        self, start: Q30Array, end: Q30Array, next_values: Q30Array, is_small_step: MaskArray
    ) -> EquivalentEnds:
        """Classify segments from `start` to `end`. `next_values` are those at the next knot."""


def fit_vector_gain(keyed: Q30Array, baked: Q30Array) -> tuple[IntArray, Q30Array]:
    """Return, per row, the sign and the factor that take `keyed` to the unit vectors `baked`."""
    direction, length = normalise_with_length(tuple(keyed))
    sign = np.where(
        dot(direction, normalise_with_length(tuple(baked))[0]) < 0, np.int64(-1), np.int64(1)
    )
    is_unit_or_zero = (abs(length - ONE) < ONE >> 16) | (length < ONE >> 14)
    return sign, sign * div_long(np.int64(ONE), np.where(is_unit_or_zero, ONE, length))


def fit_angle_offset(keyed: Q30Array, baked: Q30Array, gain: Q30Array) -> Q30Array:
    """Return baked - keyed * gain, rounded to whole half turns. All are Q30 radians."""
    difference = baked - mul_long(keyed, gain)
    return difference - wrap_to_period(difference, PI)


def unwrap_angles(
    layout: RaggedLayout,
    angles: AngleArray,
    guide: AngleArray,
    sign: IntArray | np.int64,
    period: int,
) -> AngleArray:
    """Add whole periods, to start nearest `guide` and step most nearly as `sign * guide` does."""
    first, following = layout.first_rows, layout.next_indices
    expected_steps = (guide[following] - guide) * sign
    steps = expected_steps + wrap_to_period(angles[following] - angles - expected_steps, period)
    start = guide[first] + wrap_to_period(angles[first] - guide[first], period)
    return layout.repeat_per_row(start) + layout.sum_preceding(steps)
