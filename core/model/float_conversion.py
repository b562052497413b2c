"""Where stored floats become integers, and integers become stored floats."""

import numpy as np

from ..arithmetic.fixed import bit_length, maximum, round_shift
from .arrays import Float32Array, IntArray


def to_fixed(stored: Float32Array, fraction_bits: int) -> IntArray:
    """Scale by 2**fraction_bits, which is exact, and round to the nearest, halves to even."""
    return np.rint(stored * np.float32(1 << fraction_bits)).astype(np.int64)


def to_float32(fixed: np.ndarray, fraction_bits: int) -> Float32Array:
    """Convert integers; exactly, for those that `round_to_float32` leaves unchanged."""
    return fixed.astype(np.float32) * np.float32(1 / (1 << fraction_bits))


def count_lost_bits(fixed: IntArray) -> IntArray:
    """Return how many low bits of each integer float32 cannot hold."""
    return maximum(bit_length(abs(fixed)) - 24, 0)


def round_to_float32(fixed: IntArray) -> IntArray:
    """Round to 24 significant bits, halves rounding up."""
    shift = count_lost_bits(fixed)
    return round_shift(fixed, shift) << shift


def update_float32(stored: Float32Array, fixed: IntArray, fraction_bits: int) -> Float32Array:
    """Convert `fixed`, keeping the bits of `stored` where it is unchanged or only negated."""
    previous = to_fixed(stored, fraction_bits)
    converted = to_float32(round_to_float32(fixed), fraction_bits)
    return np.where(fixed == previous, stored, np.where(fixed == -previous, -stored, converted))
