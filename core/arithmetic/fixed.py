"""Fixed-point numbers with 30 fraction bits (Q30).

Conditions are masks, -1 for true and 0 for false, so that no bool or default-width integer ever
enters an array. `>>` and `//` round towards minus infinity, on ints and arrays alike. Augmented
assignments reuse a new array's memory, which is faster.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

Int: TypeAlias = Any
"""A Python int or a NumPy int64 array."""

BITS = 30
ONE = 1 << BITS
HALF = ONE >> 1


def mask_less_than(a: Int, b: Int) -> Int:
    """Return the mask of a < b."""
    mask = a - b
    mask >>= 63
    return mask


def select(mask: Int, if_true: Int, if_false: Int) -> Int:
    """Return `if_true` where `mask` is -1, and `if_false` where it is 0."""
    return if_false + ((if_true - if_false) & mask)


def negate_if(mask: Int, value: Int) -> Int:
    result = value ^ mask
    result -= mask
    return result


def minimum(a: Int, b: Int) -> Int:
    return select(mask_less_than(a, b), a, b)


def maximum(a: Int, b: Int) -> Int:
    return select(mask_less_than(a, b), b, a)


def clamp(value: Int, low: Int, high: Int) -> Int:
    return minimum(maximum(value, low), high)


def bit_length(value: Int) -> Int:
    """As `int.bit_length`, for 0 <= value < 2**63."""
    length = 0
    for width in (32, 16, 8, 4, 2, 1):
        shift = mask_less_than((1 << width) - 1, value)
        shift &= width
        value = value >> shift
        length += shift
    return length + value


def round_shift(value: Int, bits: Int) -> Int:
    """Return value / 2**bits to the nearest integer, halves rounding up."""
    return (value + ((1 << bits) >> 1)) >> bits


def round_product(product: Int) -> Int:
    """Round Q60 to Q30, halves rounding up. It overwrites `product`, which must be new."""
    product += HALF
    product >>= BITS
    return product


def mul(a: Int, b: Int) -> Int:
    """Return a * b in Q30, for a product under 8."""
    return round_product(a * b)


def mul_wide(a: Int, b: Int) -> Int:
    """Return the bits of `mul`, for any a and |b| < 8."""
    return (a >> BITS) * b + mul(a & (ONE - 1), b)


def mul_long(a: Int, b: Int) -> Int:
    """Return the bits of `mul`, wherever the result fits."""
    return a * (b >> BITS) + mul_wide(a, b & (ONE - 1))


def div(a: Int, b: Int) -> Int:
    """Return a / b in Q30 to the nearest, for |a| < 8 and b > 0."""
    return ((a << BITS) + (b >> 1)) // b


def count_excess_bits(value: Int) -> Int:
    """Return the right shift that brings a divisor, and numbers as large, within range of `div`."""
    return maximum(bit_length(value) - 32, 0)


def div_ratio(part: Int, whole: Int) -> Int:
    """Return part / whole in Q30, for |part| <= whole of any size. Zero over zero is zero."""
    shift = count_excess_bits(whole)
    return div(part >> shift, maximum(whole >> shift, 1))


def div_long(a: Int, b: Int) -> Int:
    """Return a / b in Q30 for b > 0, wherever the result fits."""
    return ((a // b) << BITS) + div_ratio(a % b, b)


def isqrt_large(square: Int) -> Int:
    """Return floor(sqrt(square)) for 2**58 <= square <= 2**62."""
    root = ((square >> BITS) + ONE) * 229 >> 9  # within 12%, so three steps leave under one unit
    for _ in range(3):
        root += square // root
        root >>= 1
    return root + mask_less_than(square, root * root)


def isqrt(square: Int) -> Int:
    """Return floor(sqrt(square)) for 0 <= square < 2**62."""
    shift = (62 - bit_length(square)) >> 1
    return isqrt_large((square << 2 * shift) | (mask_less_than(square, 1) & (1 << 58))) >> shift


def sqrt(value: Int) -> Int:
    """Return the Q30 square root, rounded down, for 0 <= value < 4."""
    return isqrt(value << BITS)


def evaluate_polynomial(coefficients: Sequence[int], x: Int) -> Int:
    """Apply Horner's rule in Q30, lowest power first, rounding each product down."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total *= x
        total >>= BITS
        total += coefficient
    return total
