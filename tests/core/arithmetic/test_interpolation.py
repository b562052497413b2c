from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from slerp_bake.core.arithmetic.fixed import ONE
from slerp_bake.core.arithmetic.interpolation import nlerp, slerp
from slerp_bake.core.arithmetic.quaternion import (
    IDENTITY,
    from_axis_angle,
    measure_angle,
    normalise_quaternion,
    quantise,
)
from slerp_bake.core.arithmetic.trig import BAM, from_degrees
from support.oracle import (
    compute_exact_slerp,
    make_rotation,
    measure_degrees,
    measure_signed_degrees,
    multiply_quaternions,
    negate_quaternion,
    normalise_vectors,
)

METHODS = pytest.mark.parametrize("method", [slerp, nlerp])


def make_y_rotation(degrees):
    return from_axis_angle((0, 1, 0), from_degrees(degrees))


def to_fixed_quaternion(q):
    return normalise_quaternion(tuple(round(x * 2**50) for x in q))


def sample_path(method, end, bits=24, **options):
    samples = (quantise(method(IDENTITY, end, i * ONE // 32, **options), bits) for i in range(33))
    return [tuple(x << 30 - bits for x in q) for q in samples]


def measure_steps_bam(samples):
    return [measure_angle(a, b) / BAM for a, b in pairwise(samples)]


@METHODS
def test_endpoints_equal_the_keys_bit_for_bit(method):
    rng = np.random.default_rng(1)
    for _ in range(200):
        a, b = (to_fixed_quaternion(normalise_vectors(rng.normal(size=4))) for _ in range(2))
        assert method(a, b, 0) == a
        assert method(a, b, ONE) == (
            b if measure_signed_degrees(a, b) < 180 else negate_quaternion(b)
        )


@METHODS
def test_angle_increases_strictly_over_170_degrees(method):
    angles = [measure_angle(IDENTITY, q) for q in sample_path(method, make_y_rotation(170))]
    assert all(earlier < later for earlier, later in pairwise(angles))


@pytest.mark.parametrize(("bits", "limit"), [(24, 1.00002), (16, 1.004)])
def test_slerp_steps_are_uniform(bits, limit):
    steps = measure_steps_bam(sample_path(slerp, make_y_rotation(170), bits))
    assert np.mean(steps) == approx(967.1, abs=0.05)
    assert max(steps) / min(steps) < limit


def test_nlerp_steps_vary_by_the_analytic_ratio():
    steps = measure_steps_bam(sample_path(nlerp, make_y_rotation(170)))
    assert (min(steps), max(steps)) == approx((668.3, 1193.4), abs=0.05)
    assert max(steps) / min(steps) == approx(1.786, abs=0.0005)


@METHODS
def test_350_degree_rotation_takes_the_short_path_unless_long_way_is_set(method):
    short, long = (
        sample_path(method, make_y_rotation(350)),
        sample_path(method, make_y_rotation(350), long_way=True),
    )
    assert sum(measure_steps_bam(short)) * 360 / 65536 == approx(10, abs=1e-4)
    assert sum(measure_steps_bam(long)) * 360 / 65536 == approx(350, abs=1e-4)
    assert measure_degrees(short[-1], long[-1]) < 1e-5


def test_nlerp_midpoint_of_90_degrees_is_45_degrees_in_q16():
    assert quantise(nlerp(IDENTITY, make_y_rotation(90), ONE // 2), 16) == approx(
        (60548, 0, 25079, 0), abs=1
    )


def test_slerp_is_within_a_hundred_thousandth_of_a_degree():
    rng = np.random.default_rng(2)
    for degrees in [*np.geomspace(0.0001, 180, 400), *rng.uniform(90, 180, 200)]:
        a = tuple(normalise_vectors(rng.normal(size=4)))
        b, t = (
            multiply_quaternions(a, make_rotation(degrees, rng.normal(size=3))),
            int(rng.integers(ONE)),
        )
        actual = quantise(slerp(to_fixed_quaternion(a), to_fixed_quaternion(b), t), 24)
        assert measure_signed_degrees(actual, compute_exact_slerp(a, b, t / ONE)) < 1e-5


@METHODS
def test_equal_and_opposite_keys_give_a_constant_pose(method):
    q = to_fixed_quaternion(make_rotation(77, (1, 2, 3)))
    for end in (q, negate_quaternion(q)):
        assert measure_signed_degrees(method(q, end, ONE // 3), q) < 1e-6


def test_the_long_way_from_a_pose_to_itself_is_a_full_twist():
    assert (
        measure_signed_degrees(
            sample_path(slerp, IDENTITY, long_way=True),
            [make_rotation(i * 11.25) for i in range(33)],
        ).max()
        < 1e-5
    )


@pytest.mark.parametrize("degrees", [180, -180, 180.005, -180.005])
def test_a_half_turn_keeps_its_authored_direction(degrees):
    assert (
        measure_signed_degrees(
            slerp(IDENTITY, to_fixed_quaternion(make_rotation(degrees)), ONE // 2),
            make_rotation(degrees / 2),
        )
        < 1e-5
    )
