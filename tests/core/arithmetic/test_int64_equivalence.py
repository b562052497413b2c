"""Python ints cannot overflow, so equal results show that int64 arrays do not either."""

import numpy as np
import pytest

from slerp_bake.core.arithmetic import easing, euler, fixed, quaternion, trig, vector
from slerp_bake.core.arithmetic.fixed import ONE
from slerp_bake.core.arithmetic.interpolation import nlerp, slerp
from slerp_bake.core.curves.evaluation import _EASING_CURVES, _EASING_DIRECTIONS
from support import oracle
from support.integers import generate_integers, generate_quaternions

PROGRESS = generate_integers(40, ONE, low=0)
WIDE_VECTORS = [list(zip(*(generate_integers(41 + i, (1 << 61) - 1) for i in range(4))))]
QUATERNION_PAIRS = [
    generate_quaternions(50),
    generate_quaternions(50)[:20]
    + [oracle.negate_quaternion(q) for q in generate_quaternions(50)[20:40]]
    + generate_quaternions(60)[40:],
]
EASING_PARAMETERS = [
    generate_integers(70, 1 << 48),
    generate_integers(71, 1 << 51, low=64),
    generate_integers(72, 1 << 40),
    generate_integers(73, 1 << 47, low=0),
    generate_integers(74, 1 << 47),
]
FORMULAS = {
    "mul_wide": (
        fixed.mul_wide,
        [generate_integers(1, 1 << 59), generate_integers(2, 8 * ONE - 1)],
    ),
    "div": (fixed.div, [generate_integers(1, 7 * ONE), generate_integers(2, 4 * ONE, low=1)]),
    "div_long": (
        fixed.div_long,
        [generate_integers(1, 1 << 50), generate_integers(2, 1 << 61, low=1 << 18)],
    ),
    "isqrt": (fixed.isqrt, [generate_integers(1, (1 << 62) - 1, low=0)]),
    "sin_cos": (trig.sin_cos, [generate_integers(1, 1 << 60)]),
    "atan2": (trig.atan2, [generate_integers(1, 4 * ONE - 1), generate_integers(2, 4 * ONE - 1)]),
    "acos": (trig.acos, [generate_integers(1, ONE)]),
    "radians": (lambda x: trig.to_radians(trig.from_radians(x)), [generate_integers(1, 1 << 58)]),
    "length": (lambda v: vector.normalise_with_length(v)[1], WIDE_VECTORS),
    "normalise": (quaternion.normalise_quaternion, WIDE_VECTORS),
    "measure_angle": (quaternion.measure_angle, QUATERNION_PAIRS),
    "slerp": (slerp, [*QUATERNION_PAIRS, PROGRESS]),
    "nlerp": (nlerp, [*QUATERNION_PAIRS, PROGRESS]),
    "long slerp": (lambda a, b, t: slerp(a, b, t, long_way=True), [*QUATERNION_PAIRS, PROGRESS]),
    "euler": (
        lambda q: euler.to_quaternion(
            "YXZ", euler.from_half_angles("YXZ", euler.extract_half_angles("YXZ", q)[0])
        ),
        QUATERNION_PAIRS[:1],
    ),
} | {
    f"{kind.name} {direction.name}": (
        lambda t, *ease, f=f, curve=curve: f(curve, easing.EasedSegment(*ease), t),
        [PROGRESS, *EASING_PARAMETERS],
    )
    for kind, (curve, _) in _EASING_CURVES.items()
    for direction, f in _EASING_DIRECTIONS.items()
}


@pytest.mark.parametrize("name", FORMULAS)
def test_python_ints_and_int64_arrays_give_the_same_bits(name):
    formula, columns = FORMULAS[name]
    scalar_results = [formula(*row) for row in zip(*columns)]
    arrays = [np.array(column, np.int64) for column in columns]
    array_results = np.array(formula(*(tuple(a.T) if a.ndim == 2 else a for a in arrays)))
    assert array_results.dtype == np.int64
    assert array_results.T.tolist() == [
        list(x) if isinstance(x, tuple) else x for x in scalar_results
    ]
