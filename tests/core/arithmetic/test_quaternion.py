import math

from pytest import approx

from slerp_bake.core.arithmetic import quaternion, trig
from slerp_bake.core.arithmetic.fixed import ONE
from support import oracle
from support.integers import generate_quaternions


def test_quaternion_operations_agree_with_the_oracle():
    for a, b in zip(generate_quaternions(10), generate_quaternions(20)[::-1]):
        assert math.hypot(*a) == approx(ONE, abs=4)
        expected = oracle.multiply_quaternions(
            oracle.normalise_vectors(a), oracle.normalise_vectors(b)
        )
        assert oracle.measure_signed_degrees(quaternion.multiply_quaternions(a, b), expected) < 1e-6
        angle = quaternion.measure_angle(a, b) * 360 / trig.TURN
        assert angle == approx(oracle.measure_signed_degrees(a, b), abs=1e-6)
    rotation = quaternion.from_axis_angle((3, 0, 4), trig.from_degrees(200))
    assert oracle.measure_signed_degrees(rotation, oracle.make_rotation(200, (3, 0, 4))) < 1e-6
    assert quaternion.from_axis_angle((0, 0, 0), ONE) == quaternion.IDENTITY
    assert quaternion.normalise_quaternion((0, 0, 0, 0)) == (0, ONE, 0, 0)
