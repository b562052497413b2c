import math

from pytest import approx

from slerp_bake.core.arithmetic import trig
from slerp_bake.core.arithmetic.fixed import ONE
from support.integers import generate_integers


def test_trigonometry_is_within_three_units_of_math():
    for angle in generate_integers(6, 3 * trig.TURN):
        radians = angle / trig.TURN * math.tau
        assert trig.sin_cos(angle) == approx(
            (math.sin(radians) * ONE, math.cos(radians) * ONE), abs=3
        )
    for y, x in zip(generate_integers(7, 2 * ONE), generate_integers(8, 2 * ONE)[::-1]):
        assert trig.atan2(y, x) == approx(math.atan2(y, x) / math.tau * trig.TURN, abs=3)
    for cosine in generate_integers(9, ONE):
        assert trig.acos(cosine) == approx(math.acos(cosine / ONE) / math.tau * trig.TURN, abs=3)
    assert [trig.sin_cos(k * ONE) for k in range(4)] == [(0, ONE), (ONE, 0), (0, -ONE), (-ONE, 0)]
    assert trig.atan2(0, 0) == 0
