"""Slerp and nlerp between unit quaternions, for t from 0 to ONE."""

from typing import NamedTuple

from .fixed import BITS, ONE, Int, mask_less_than, mul, round_product, round_shift
from .quaternion import (
    Quaternion,
    conjugate,
    mask_opposed,
    multiply_exact,
    multiply_quaternions,
    normalise_quaternion,
)
from .trig import atan2, sin_cos
from .vector import lerp, negate_vector_if, normalise_with_length, select_vector


class Arc(NamedTuple):
    """A great arc: start * cos(t * span) + tangent * sin(t * span).

    Nothing is divided by a sine, so equal, nearly equal and opposite ends need no special case.
    """

    start: Quaternion
    tangent: Quaternion
    span: Int  # half the rotation angle, as a binary angle


def build_arc(start: Quaternion, end: Quaternion) -> Arc:
    """Return the arc with the signs as given. From q to -q it twists about Y, a bone's own axis."""
    cosine, *axis = multiply_exact(conjugate(start), end)  # Q60 keeps a tiny rotation's axis
    (x, y, z), sine = normalise_with_length(tuple(axis))
    tangent = multiply_quaternions(start, (0, x, y + (mask_less_than(sine, 1) & ONE), z))
    return Arc(start, tangent, atan2(round_shift(sine, BITS), round_shift(cosine, BITS)))


def evaluate_arc(arc: Arc, t: Int) -> Quaternion:
    """Return the unit quaternion at Q30 progress `t` along the arc."""
    sine, cosine = sin_cos(mul(arc.span, t))
    return tuple(round_product(a * cosine + b * sine) for a, b in zip(arc.start, arc.tangent))


def evaluate_chord(start: Quaternion, end: Quaternion, t: Int) -> Quaternion:
    """Return the normalised point at Q30 progress `t` along the straight line."""
    return normalise_quaternion(lerp(start, end, t))


def slerp(start: Quaternion, end: Quaternion, t: Int, *, long_way: bool = False) -> Quaternion:
    """Interpolate at constant speed. At t = ONE, return `end` with the sign of the path."""
    end = _choose_end_sign(start, end, long_way)
    return _snap_to_ends(start, end, t, evaluate_arc(build_arc(start, end), t))


def nlerp(start: Quaternion, end: Quaternion, t: Int, *, long_way: bool = False) -> Quaternion:
    """Interpolate on the path of `slerp`, but faster in the middle than at the ends."""
    end = _choose_end_sign(start, end, long_way)
    return _snap_to_ends(start, end, t, evaluate_chord(start, end, t))


def _choose_end_sign(start: Quaternion, end: Quaternion, long_way: bool) -> Quaternion:
    return negate_vector_if(mask_opposed(start, end) ^ -int(long_way), end)


def _snap_to_ends(start: Quaternion, end: Quaternion, t: Int, between: Quaternion) -> Quaternion:
    return select_vector(
        mask_less_than(t, 1), start, select_vector(mask_less_than(t, ONE), between, end)
    )
