"""The spline method, measured on what Blender evaluates."""

import numpy as np
import pytest

from support.bakes import assert_intact
from support.oracle import IDENTITY, make_rotation, measure_degrees, multiply_quaternions
from support.random_tracks import generate_rotations
from support.scenes import (
    evaluate_curve_poses,
    get_rotation_curves,
    insert_rotation_keys,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_path_degrees,
    measure_step_degrees,
    ops,
    to_radians,
)

STEP = 1 / 16
KEY_FRAMES = (0, 14, 40, 52, 85, 100)


def measure_velocity(rig, frame, direction):
    """Return the body-frame half angles per frame on one side, to third order in STEP."""
    origin, *others = evaluate_curve_poses(rig, frame + direction * STEP * np.arange(4))
    rotations = np.array([multiply_quaternions(origin * (1, -1, -1, -1), q) for q in others])
    return (
        direction * np.dot((3, -3 / 2, 1 / 3), rotations[:, 1:] * np.sign(rotations[:, :1])) / STEP
    )


def measure_velocity_jump(rig, frame):
    """Return the jump at `frame`, as a fraction of the speed there."""
    before, after = (measure_velocity(rig, frame, direction) for direction in (-1, 1))
    return np.linalg.norm(after - before) / np.linalg.norm(after)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "AXIS_ANGLE"])
def test_spline_passes_through_the_keys_with_continuous_velocity(rng, mode):
    rig = make_keyed_rig(dict(zip(KEY_FRAMES, generate_rotations(rng, mode, 6, 70))), mode=mode)
    key_poses = evaluate_curve_poses(rig, KEY_FRAMES)
    ops.bake(method="SPLINE", step=STEP)
    assert measure_degrees(key_poses, evaluate_curve_poses(rig, KEY_FRAMES)).max() < 0.001
    assert max(measure_velocity_jump(rig, frame) for frame in KEY_FRAMES[1:-1]) < 0.002
    assert_intact()


def test_spline_ignores_handles(rng):
    keys, results = dict(zip(KEY_FRAMES, generate_rotations(rng, "QUATERNION", 6))), []
    for interpolation in ("LINEAR", "BEZIER", "BOUNCE"):
        rig = make_keyed_rig(keys, interpolation)
        ops.bake(method="SPLINE")
        results.append(evaluate_curve_poses(rig, range(101)).tolist())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("interpolation", ["BEZIER", "CONSTANT"])
def test_holds_stay_still(interpolation):
    held = make_rotation(80, (1, 1, 0))
    rig = make_keyed_rig({0: IDENTITY, 5: held, 30: held, 34: make_rotation(-60)}, interpolation)
    ops.bake(method="SPLINE", step=0.25)
    assert measure_degrees(evaluate_curve_poses(rig, make_subframes(5, 30)), held).max() < 0.001


def test_steady_rotation_on_uneven_keys_has_even_steps():
    rig = make_keyed_rig({f: make_rotation(4 * f, (1, 2, 2)) for f in KEY_FRAMES}, "BEZIER")
    ops.bake(method="SPLINE")
    steps = measure_step_degrees(evaluate_curve_poses(rig, range(101)))
    assert steps.max() / steps.min() < 1.001


def test_cycle_is_continuous_across_its_ends(rng):
    first, *others = generate_rotations(rng, "QUATERNION", 5)
    rig = make_keyed_rig(dict(zip(KEY_FRAMES, (first, *others, first))))
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("CYCLES")
    ops.bake(method="SPLINE", step=STEP)
    assert measure_velocity_jump(rig, 100) < 0.002


@pytest.mark.parametrize("channels", [[2], [0, 1, 2]])
def test_steady_euler_spin_on_uneven_keys_has_even_steps(channels):
    rig = make_rig(mode="XYZ")
    insert_rotation_keys(
        rig, {f: to_radians(z=9 * f) for f in KEY_FRAMES}, "BEZIER", channels=channels
    )
    ops.bake(method="SPLINE")
    steps = measure_step_degrees(evaluate_curve_poses(rig, range(101)))
    assert steps.max() / steps.min() < 1.001


def test_spin_is_kept_and_joined_smoothly():
    rig = make_keyed_rig(
        {0: to_radians(), 40: to_radians(360), 60: to_radians(450, 30)}, mode="XYZ"
    )
    ops.bake(method="SPLINE", step=STEP)
    assert measure_path_degrees(rig, 0, 40) == pytest.approx(360, abs=0.1)
    assert measure_velocity_jump(rig, 40) < 0.002
