"""Trigonometry on binary angles: 65,536 BAM to the turn, with 16 more fraction bits.

A quarter turn is therefore ONE, and an angle doubles as a Q30 count of quarter turns.
"""

from . import constants
from .fixed import (
    BITS,
    HALF,
    ONE,
    Int,
    div,
    evaluate_polynomial,
    isqrt,
    mask_less_than,
    maximum,
    mul,
    mul_wide,
    negate_if,
    round_shift,
    select,
)

BAM = 1 << 16
QUARTER_TURN = ONE
HALF_TURN = 2 * ONE
TURN = 4 * ONE


def from_degrees(degrees: Int) -> Int:
    """Convert whole degrees to a binary angle."""
    return (degrees * TURN + 180) // 360


def from_radians(radians: Int) -> Int:
    """Convert Q30 radians to a binary angle."""
    return mul_wide(radians, constants.TWO_OVER_PI)


def to_radians(angle: Int) -> Int:
    """Convert a binary angle to Q30 radians."""
    return round_shift(mul_wide(angle, constants.PI), 1)


def wrap_to_period(value: Int, period: int) -> Int:
    """Return `value` less the whole periods that bring it nearest to zero."""
    return value - (value + period // 2) // period * period


def sin_cos(angle: Int) -> tuple[Int, Int]:
    """Return the Q30 sine and cosine of a binary angle."""
    quadrant = round_shift(angle, BITS)
    x = angle - (quadrant << BITS)  # within an eighth of a turn
    x_squared = x * x >> BITS
    sine = mul(x, evaluate_polynomial(constants.SINE, x_squared))
    cosine = evaluate_polynomial(constants.COSINE, x_squared)
    odd, opposite = -(quadrant & 1), -(quadrant >> 1 & 1)
    swap = (sine ^ cosine) & odd
    return negate_if(opposite, sine ^ swap), negate_if(opposite ^ odd, cosine ^ swap)


def atan2(y: Int, x: Int) -> Int:
    """Return the binary angle of Q30 (x, y), for |x|, |y| < 4. It is zero at the origin."""
    rise, run = abs(y), abs(x)
    steep = mask_less_than(run, rise)
    small = select(steep, run, rise)
    large = rise + run - small
    # Past 22.5 degrees, measure from the diagonal, so that the series converges quickly.
    far = mask_less_than(mul(large, constants.TAN_EIGHTH_PI), small)
    tangent = div(small - (large & far), maximum(large + (small & far), 1))
    series = evaluate_polynomial(constants.ARCTANGENT, tangent * tangent >> BITS)
    angle = mul(tangent, series) + (HALF & far)
    angle = select(steep, QUARTER_TURN - angle, angle)
    angle = select(mask_less_than(x, 0), HALF_TURN - angle, angle)
    return negate_if(mask_less_than(y, 0), angle)


def acos(cosine: Int) -> Int:
    """Return the binary angle from zero to a half turn, for Q30 |cosine| <= 1."""
    return atan2(isqrt(ONE * ONE - cosine * cosine), cosine)
