"""Vectors of up to four fixed-point components."""

from collections.abc import Iterable
from functools import reduce
from operator import add, or_
from typing import TypeAlias

from .fixed import (
    Int,
    bit_length,
    isqrt_large,
    mask_less_than,
    mul_wide,
    negate_if,
    round_product,
    select,
)

Vector: TypeAlias = tuple[Int, ...]


def sum_components(components: Iterable[Int]) -> Int:
    return reduce(add, components)


def dot(a: Vector, b: Vector) -> Int:
    """Return the Q30 dot product, for vectors no longer than 2."""
    return round_product(sum_components(x * y for x, y in zip(a, b)))


def negate_vector_if(mask: Int, vector: Vector) -> Vector:
    return tuple(negate_if(mask, x) for x in vector)


def select_vector(mask: Int, if_true: Vector, if_false: Vector) -> Vector:
    return tuple(select(mask, a, b) for a, b in zip(if_true, if_false))


def lerp(start: Vector, end: Vector, t: Int) -> Vector:
    """Return start + (end - start) * t, for Q30 t."""
    return tuple(a + mul_wide(b - a, t) for a, b in zip(start, end))


def normalise_with_length(vector: Vector) -> tuple[Vector, Int]:
    """Return the Q30 unit vector, and the length in the input's units. Zero gives zeros.

    Components must be under 2**61. They are scaled to 30 bits first, so short vectors lose nothing.
    """
    size = bit_length(reduce(or_, map(abs, vector)))
    headroom = 61 - size
    scaled = [(x << headroom) >> 31 for x in vector]
    length = isqrt_large(
        sum_components(x * x for x in scaled) | (mask_less_than(size, 1) & (1 << 58))
    )
    reciprocal = (1 << 61) // length
    for index in range(len(scaled)):
        scaled[index] *= reciprocal
        scaled[index] += 1 << 30
        scaled[index] >>= 31
    return tuple(scaled), (length << 31) >> headroom
