"""Quaternions as (w, x, y, z) in Q30. Arguments are of unit length unless a function says not."""

from typing import TypeAlias

from .fixed import BITS, ONE, Int, isqrt, mask_less_than, mul, round_product
from .trig import atan2, sin_cos
from .vector import Vector, dot, normalise_with_length, sum_components

Quaternion: TypeAlias = Vector

IDENTITY: Quaternion = (ONE, 0, 0, 0)

# A dot product this near zero is a half turn to within 0.007 degrees, and its sign is noise.
DEAD_BAND = ONE >> 14


def conjugate(q: Quaternion) -> Quaternion:
    w, x, y, z = q
    return w, -x, -y, -z


def multiply_exact(a: Quaternion, b: Quaternion) -> Quaternion:
    """Return the Hamilton product in Q60."""
    aw, ax, ay, az = a
    bw, bx, by, bz = b
    return (
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    )


def multiply_quaternions(a: Quaternion, b: Quaternion) -> Quaternion:
    """Return the Hamilton product in Q30."""
    return tuple(map(round_product, multiply_exact(a, b)))


def normalise_quaternion(q: Quaternion) -> Quaternion:
    """Normalise `q` of any length. Zero becomes a half turn about X, as Blender evaluates it."""
    (w, x, y, z), length = normalise_with_length(q)
    return w, x + (mask_less_than(length, 1) & ONE), y, z


def from_axis_angle(axis: Vector, angle: Int) -> Quaternion:
    """Return the rotation by a binary `angle` about an `axis` of any length; none if it is zero."""
    direction, length = normalise_with_length(axis)
    sine, cosine = sin_cos((angle >> 1) & mask_less_than(0, length))
    return cosine, *(mul(x, sine) for x in direction)


def mask_opposed(a: Quaternion, b: Quaternion) -> Int:
    """Return the mask of pairs whose shortest path needs one of them negated."""
    return mask_less_than(dot(a, b), -DEAD_BAND)


def measure_angle(a: Quaternion, b: Quaternion) -> Int:
    """Return the binary angle from a to b with their signs as given: from zero to a full turn."""
    cosine, *axis = multiply_quaternions(conjugate(a), b)
    return 2 * atan2(isqrt(sum_components(x * x for x in axis)), cosine)


def rotate_point(q: Quaternion, point: Vector) -> Vector:
    """Rotate a Q30 `point` no further than 2 from the origin."""
    return multiply_quaternions(multiply_quaternions(q, (0, *point)), conjugate(q))[1:]


def quantise(q: Quaternion, bits: int) -> Quaternion:
    """Round to a grid with fewer fraction bits, halves rounding up."""
    shift = BITS - bits
    return tuple((x + (1 << shift - 1)) >> shift for x in q)
