"""Blender's easing equations. Each returns the Q30 change from the key's value at Q30 time t."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from . import constants
from .fixed import (
    BITS,
    HALF,
    ONE,
    Int,
    div_long,
    div_ratio,
    evaluate_polynomial,
    isqrt,
    mask_less_than,
    maximum,
    minimum,
    mul,
    mul_long,
    mul_wide,
    negate_if,
    select,
)
from .trig import QUARTER_TURN, acos, sin_cos


class EasedSegment(NamedTuple):
    """One eased segment of a channel, all in Q30."""

    change: Int
    frames: Int
    back: Int
    amplitude: Int
    period: Int  # in frames; zero means 0.3 of the segment


EaseInCurve: TypeAlias = Callable[[EasedSegment, Int], Int]


def apply_ease_in(curve: EaseInCurve, ease: EasedSegment, t: Int) -> Int:
    return curve(ease, t) & mask_less_than(0, t)


def apply_ease_out(curve: EaseInCurve, ease: EasedSegment, t: Int) -> Int:
    return (ease.change - curve(ease, ONE - t)) & mask_less_than(0, t)


def apply_ease_in_out(curve: EaseInCurve, ease: EasedSegment, t: Int) -> Int:
    # Blender overshoots 1.525 times as far here, and oscillates 1.5 times as slowly by default.
    period = select(mask_less_than(0, abs(ease.period)), ease.period, ease.frames * 9 // 20)
    ease = ease._replace(back=ease.back * 61 // 40, period=period)
    first_half = mask_less_than(t, HALF)
    half = curve(ease, 2 * select(first_half, t, ONE - t)) >> 1
    return select(first_half, half, ease.change - half) & mask_less_than(0, t)


def make_power_curve(exponent: int) -> EaseInCurve:
    """Return the ease-in curve t ** exponent."""

    def evaluate_power(ease: EasedSegment, t: Int) -> Int:
        shape = t
        for _ in range(exponent - 1):
            shape = mul(shape, t)
        return mul_wide(ease.change, shape)

    return evaluate_power


def evaluate_sine(ease: EasedSegment, t: Int) -> Int:
    return mul_wide(ease.change, ONE - sin_cos(t)[1])


def evaluate_circular(ease: EasedSegment, t: Int) -> Int:
    return mul_wide(ease.change, ONE - isqrt(ONE * ONE - t * t))


def evaluate_exponential(ease: EasedSegment, t: Int) -> Int:
    return mul_wide(ease.change, (_compute_decay(ONE - t) * 1024 - ONE) // 1023)


def evaluate_back(ease: EasedSegment, t: Int) -> Int:
    square = mul(t, t)
    cube = mul(square, t)
    return mul_long(ease.change, cube + mul_wide(ease.back, cube - square))


def evaluate_bounce(ease: EasedSegment, t: Int) -> Int:
    """Return the highest of four parabolas, with time counted in elevenths from the end."""
    elevenths = 11 * (ONE - t)
    height = 0
    for peak_time, peak_height in ((0, ONE), (12, ONE // 4), (18, ONE // 16), (21, ONE // 64)):
        distance = minimum(abs(elevenths - peak_time * HALF) >> 2, ONE)
        height = maximum(height, peak_height - mul(distance, distance))
    return mul_wide(ease.change, height)


def evaluate_elastic(ease: EasedSegment, t: Int) -> Int:
    period = select(mask_less_than(0, abs(ease.period)), ease.period, ease.frames * 3 // 10)
    periods = div_long(mul_wide(ease.frames, ONE - t), maximum(abs(period), ONE >> 10))
    size = abs(ease.change)
    # An amplitude smaller than the change fades up to it over the last quarter period.
    is_amplitude_small = mask_less_than(ease.amplitude, size)
    faded = size + mul_wide(ease.amplitude - size, 4 * minimum(periods, ONE >> 2))
    amplitude = select(
        is_amplitude_small, negate_if(mask_less_than(ease.change, 0), faded), ease.amplitude
    )
    amplitude_ratio = div_ratio(
        select(is_amplitude_small, size, ease.change), maximum(ease.amplitude, size)
    )
    phase = (
        4 * negate_if(mask_less_than(period, 0), periods)
        + QUARTER_TURN
        - acos(maximum(amplitude_ratio, -ONE))
    )
    return mul_wide(amplitude, mul(_compute_decay(ONE - t), sin_cos(phase)[0]))


def _compute_decay(t: Int) -> Int:
    """Return 2 ** (-10 t)."""
    exponent = 10 * t
    return evaluate_polynomial(constants.HALVING, exponent & (ONE - 1)) >> (exponent >> BITS)
