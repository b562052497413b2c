import math
from fractions import Fraction

from slerp_bake.core.arithmetic import constants
from slerp_bake.core.arithmetic.fixed import ONE


def test_constants_follow_from_integer_series():
    def sum_arctangent_series(n, sign):  # of 1/n; the hyperbolic one with sign 1
        return sum(Fraction(sign**k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(40))

    def to_q30(values):
        return tuple(round(value * ONE) for value in values)

    pi, ln2 = (
        16 * sum_arctangent_series(5, -1) - 4 * sum_arctangent_series(239, -1),
        2 * sum_arctangent_series(3, 1),
    )
    terms = [(-1) ** (n // 2) * (pi / 2) ** n / math.factorial(n) for n in range(12)]
    assert to_q30((pi, 2 / pi)) == (constants.PI, constants.TWO_OVER_PI)
    assert (math.isqrt(8 * ONE * ONE) + 1) // 2 - ONE == constants.TAN_EIGHTH_PI
    assert (to_q30(terms[1::2]), to_q30(terms[0::2])) == (constants.SINE, constants.COSINE)
    assert to_q30((-1) ** k * 2 / pi / (2 * k + 1) for k in range(11)) == constants.ARCTANGENT
    assert to_q30((-ln2) ** k / math.factorial(k) for k in range(11)) == constants.HALVING
