"""The metrics that the panel shows."""

import numpy as np
import pytest
from pytest import approx

from slerp_bake.core.metrics.angular_steps import compare_methods
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.model.units import to_bam, to_degrees, to_float
from support.oracle import IDENTITY, make_rotation, measure_degrees, negate_quaternion
from support.tracks import make_linear_track


def compare_keys(keys, **settings):
    (comparison,) = compare_methods([make_linear_track(keys)], Settings(**settings))
    return comparison


@pytest.mark.parametrize(("precision", "limit"), [("Q24", 1.00002), ("Q16", 1.004)])
def test_170_degree_metrics_match_the_analytic_values(precision, limit):
    comparison = compare_keys({0: IDENTITY, 32: make_rotation(170)}, precision=precision)
    assert 1 <= to_float(comparison.slerp.uniformity) < limit
    assert to_float(comparison.nlerp.uniformity) == approx(1.786, abs=0.002)
    assert to_float(comparison.source.uniformity) == approx(1.786, abs=0.001)
    assert (to_bam(comparison.source.min_step), to_bam(comparison.source.max_step)) == approx(
        (668.3, 1193.4), 1e-4
    )
    t = np.arange(33)[:, None] / 32
    gaps = measure_degrees(
        (1 - t) * IDENTITY + t * make_rotation(170),
        [make_rotation(170 * progress) for (progress,) in t],
    )
    assert to_degrees(comparison.nlerp_slerp_gap) == approx(gaps.max(), abs=0.003)


def test_segments_of_different_speeds_are_each_uniform():
    comparison = compare_keys({0: IDENTITY, 10: make_rotation(20), 20: make_rotation(120)})
    assert to_float(comparison.slerp.uniformity) == approx(1, abs=1e-4)
    assert (to_degrees(comparison.slerp.min_step), to_degrees(comparison.slerp.max_step)) == approx(
        (2, 10), 1e-4
    )


def test_source_profile_measures_the_long_path_of_a_flip():
    comparison = compare_keys({0: IDENTITY, 10: negate_quaternion(make_rotation(40))})
    assert [to_degrees(profile.steps.sum()) for profile in comparison.profiles] == approx(
        [320, 40, 40], 1e-4
    )


def test_dense_keys_have_no_ratio_but_a_largest_change_of_step():
    profile = compare_keys(
        {0: IDENTITY, 1: make_rotation(5), 2: make_rotation(12), 3: make_rotation(30)}
    ).slerp
    assert (profile.uniformity, profile.raw_ratio) == (None, None)
    assert to_degrees(profile.max_step_change) == approx(11, abs=1e-4)


@pytest.mark.parametrize(
    "keys", [{3: IDENTITY}, {0: IDENTITY, 9: IDENTITY}, {0.2: IDENTITY, 0.6: make_rotation(10)}]
)
def test_track_without_measurable_steps_has_zero_metrics(keys):
    profile = compare_keys(keys).slerp
    assert (profile.uniformity, profile.min_step, profile.max_step, profile.max_step_change) == (
        None,
        0,
        0,
        0,
    )
