"""Euler angles in any of the six orders. Order "XYZ" rotates about X first: qz * qy * qx."""

from typing import NamedTuple

from .fixed import HALF, Int, isqrt, mul
from .quaternion import Quaternion
from .trig import atan2, sin_cos
from .vector import Vector


class HalfAngles(NamedTuple):
    """Euler angles in a form where each number repeats every half turn, independently.

    The first and last angles appear as half their sum and half their difference. Moving either by
    a half turn selects the other Euler triple of the same pose, and mirrors `tilt`. In gimbal lock
    one of the two is arbitrary while the other still fixes the pose exactly.
    """

    half_sum: Int
    half_difference: Int
    tilt: Int  # half the middle angle, plus 45 degrees


def get_axes(order: str) -> tuple[int, int, int]:
    """Return the channel indices of the first, middle and last rotation."""
    first, middle, last = ("XYZ".index(letter) for letter in order)
    return first, middle, last


def to_quaternion(order: str, angles: Vector) -> Quaternion:
    """Convert binary `angles` about X, Y and Z, whatever the order, to a unit quaternion."""
    i, j, k = get_axes(order)
    parity = _get_parity(order)
    (si, ci), (sj, cj), (sk, ck) = (sin_cos(angles[axis] >> 1) for axis in (i, j, k))
    cc, cs, sc, ss = mul(ci, ck), mul(ci, sk), mul(si, ck), mul(si, sk)
    signed_sj = parity * sj
    vector = {
        i: mul(cj, sc) - mul(signed_sj, cs),
        j: mul(sj, cc) + mul(parity * cj, ss),
        k: mul(cj, cs) - mul(signed_sj, sc),
    }
    return mul(cj, cc) + mul(signed_sj, ss), vector[0], vector[1], vector[2]


def extract_half_angles(order: str, q: Quaternion) -> tuple[HalfAngles, Int, Int]:
    """Return the binary half angles of `q`, and the Q30 weights of the half sum and difference."""
    w, (qi, qj, qk) = q[0], (q[1 + axis] for axis in get_axes(order))
    qk = _get_parity(order) * qk
    a, b, c, d = w - qj, qi + qk, w + qj, qi - qk
    sum_weight, difference_weight = isqrt(a * a + b * b), isqrt(c * c + d * d)
    angles = HalfAngles(atan2(b, a), atan2(d, c), atan2(difference_weight, sum_weight))
    return angles, sum_weight, difference_weight


def compute_middle_sine(order: str, q: Quaternion) -> Int:
    """Return the Q30 sine of the middle angle of `q`. It is ±ONE in gimbal lock."""
    w, (qi, qj, qk) = q[0], (q[1 + axis] for axis in get_axes(order))
    return 2 * (mul(w, qj) - _get_parity(order) * mul(qi, qk))


def to_half_angles(order: str, angles: Vector) -> HalfAngles:
    """Convert binary `angles` about X, Y and Z."""
    first, middle, last = (angles[axis] for axis in get_axes(order))
    last = _get_parity(order) * last
    return HalfAngles((first + last) >> 1, (first - last) >> 1, (middle >> 1) + HALF)


def from_half_angles(order: str, half: HalfAngles) -> Vector:
    """Invert `to_half_angles`."""
    first = half.half_sum + half.half_difference
    last = _get_parity(order) * (half.half_sum - half.half_difference)
    by_axis = dict(zip(get_axes(order), (first, 2 * (half.tilt - HALF), last)))
    return by_axis[0], by_axis[1], by_axis[2]


def _get_parity(order: str) -> int:
    return 1 if order in "XYZXY" else -1
