import math
from fractions import Fraction

from slerp_bake.core.arithmetic import fixed
from slerp_bake.core.arithmetic.fixed import ONE
from support.integers import generate_integers


def test_mul_and_div_round_to_nearest():
    for a, b in zip(generate_integers(1, 2 * ONE), generate_integers(2, 2 * ONE, low=1)):
        assert fixed.mul(a, b) == math.floor(Fraction(a * b, ONE) + Fraction(1, 2))
        assert abs(fixed.div(a, b) - Fraction(a * ONE, b)) <= Fraction(1, 2)
    for a, b in zip(generate_integers(3, 1 << 45), generate_integers(4, 1 << 45, low=1 << 20)):
        assert fixed.mul_long(a, b) == fixed.mul(a, b)
        assert abs(fixed.div_long(a, b) - Fraction(a * ONE, b)) <= 1


def test_square_roots_and_bit_lengths_are_exact():
    roots = generate_integers(5, (1 << 31) - 1, low=1, count=3000)
    for square in [0, *(root * root + offset for root in roots for offset in (-1, 0, 2 * root))]:
        assert fixed.isqrt(square) == math.isqrt(square)
        assert fixed.bit_length(square) == square.bit_length()
    assert fixed.sqrt(ONE // 4) == ONE // 2
