import math

import pytest

from slerp_bake.core.arithmetic import euler, trig
from slerp_bake.core.model.track import EULER_ORDERS
from support import oracle
from support.integers import generate_integers


@pytest.mark.parametrize("order", EULER_ORDERS)
def test_euler_angles_match_the_oracle_and_round_trip(order):
    for angles in zip(*(generate_integers(30 + i, trig.TURN, count=60) for i in range(3))):
        q = euler.to_quaternion(order, angles)
        expected = oracle.to_pose(order, [angle / trig.TURN * math.tau for angle in angles])
        assert oracle.measure_signed_degrees(q, expected) < 1e-6
        recovered = euler.from_half_angles(order, euler.extract_half_angles(order, q)[0])
        assert oracle.measure_degrees(euler.to_quaternion(order, recovered), q) < 2e-6
