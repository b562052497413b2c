"""Fix Flips, and the rules of rotation direction that it shares with Bake."""

import numpy as np
import pytest
from pytest import approx

from support.oracle import IDENTITY, X, make_rotation, measure_degrees, negate_quaternion
from support.random_tracks import (
    generate_frames,
    generate_rotations,
    insert_unaligned_keys,
    negate_random_keys,
    randomize_key_styles,
)
from support.scenes import (
    evaluate_channels,
    evaluate_curve_poses,
    get_action,
    get_rotation_curves,
    insert_channel_keys,
    list_findings,
    list_key_frames,
    make_keyed_rig,
    make_rig,
    measure_path_degrees,
    ops,
    snapshot_action,
    snapshot_file,
    to_radians,
)

BONES = [f"b{index}" for index in range(25)]
FIXING_COMMANDS = pytest.mark.parametrize("command", ["bake", "fix_flips"])


@FIXING_COMMANDS
@pytest.mark.parametrize("style", ["BEZIER", "LINEAR", "mixed"])
def test_random_flips_on_unaligned_channels_are_fixed_idempotently(command, style, rng):
    rig, key_frames = make_rig(*BONES), {}
    for bone in BONES:
        rows = negate_random_keys(rng, generate_rotations(rng, "QUATERNION", 9))
        insert_unaligned_keys(
            rng, rig, bone, rows, generate_frames(rng, 9), style.replace("mixed", "LINEAR")
        )
        if style == "mixed":
            randomize_key_styles(rng, get_rotation_curves(rig, bone))
        key_frames[bone] = sorted(
            {frame for curve in get_rotation_curves(rig, bone) for frame in list_key_frames(curve)}
        )
    before = {bone: evaluate_curve_poses(rig, key_frames[bone], bone) for bone in BONES}
    getattr(ops, command)()
    assert len(list_findings(fixed=True)) > len(BONES)
    for bone in BONES:
        after = evaluate_curve_poses(rig, key_frames[bone], bone)
        assert measure_degrees(after, before[bone]).max() < 0.01
        assert (after[:-1] * after[1:]).sum(axis=1).min() > -1e-4
    fixed_snapshot = snapshot_file()
    getattr(ops, command)()
    assert snapshot_file() == fixed_snapshot


def test_negated_key_keeps_its_type_and_negates_its_free_handles():
    rig = make_keyed_rig(
        {0: IDENTITY, 10: negate_quaternion(make_rotation(40)), 20: make_rotation(60)}, "BEZIER"
    )
    point = get_rotation_curves(rig)[2].keyframe_points[1]
    point.handle_left_type = point.handle_right_type = "FREE"
    point.handle_left, point.handle_right, point.type = (7, -0.125), (12, -0.75), "BREAKDOWN"
    value = point.co[1]
    ops.fix_flips()
    point = get_rotation_curves(rig)[2].keyframe_points[1]
    assert (point.co[1], point.handle_left[:], point.handle_right[:]) == (
        -value,
        (7, 0.125),
        (12, 0.75),
    )
    assert (point.type, get_rotation_curves(rig)[0].keyframe_points[1].handle_left_type) == (
        "BREAKDOWN",
        "AUTO_CLAMPED",
    )


def test_unkeyed_channel_that_must_change_sign_gets_keys():
    rig = make_keyed_rig({0: IDENTITY, 10: negate_quaternion(make_rotation(40))}, channels=(0, 2))
    rig.pose.bones[0].rotation_quaternion[1] = 0.2
    before = evaluate_curve_poses(rig, [0, 10])
    ops.fix_flips()
    assert measure_degrees(evaluate_curve_poses(rig, [0, 10]), before).max() < 1e-4
    assert [curve is None for curve in get_rotation_curves(rig)] == [False, False, False, True]


def test_muted_channel_keeps_its_poses_for_when_it_is_unmuted():
    keys = {0: IDENTITY, 10: negate_quaternion(make_rotation(40, (1, 1, 0)))}
    rig = make_keyed_rig(keys)
    get_rotation_curves(rig)[1].mute = True
    ops.fix_flips()
    get_rotation_curves(rig)[1].mute = False
    assert measure_path_degrees(rig, 0, 10) == approx(40, abs=0.01)
    assert measure_degrees(evaluate_curve_poses(rig, [10]), keys[10]) < 1e-4


def test_sign_change_across_a_constant_segment_is_unchanged():
    make_keyed_rig({0: IDENTITY, 10: negate_quaternion(make_rotation(40))}, "CONSTANT")
    before = snapshot_file()
    ops.fix_flips()
    assert (snapshot_file(), list_findings(fixed=True)) == (before, [])


@FIXING_COMMANDS
def test_wrap_is_detected_from_the_keys_of_its_channel(command):
    rig = make_rig(mode="XYZ")
    insert_channel_keys(
        rig, "Bone", "rotation_euler", 0, {0: to_radians(170)[0], 10: to_radians(-170)[0]}
    )
    insert_channel_keys(rig, "Bone", "rotation_euler", 1, {0: 0, 5: 0.01, 10: 0})
    insert_channel_keys(rig, "Bone", "rotation_euler", 2, {20: 0, 30: to_radians(3600)[0]})
    getattr(ops, command)()
    assert np.degrees(evaluate_channels(rig, [5, 10, 25])[:, ::2]) == approx(
        np.array([[180, 0], [190, 0], [190, 1800]]), abs=1e-3
    )
    assert list_findings(fixed=True) == [("Bone", "wrap", 0, 10, 340)]


@FIXING_COMMANDS
def test_reversed_axis_is_a_wrap(command):
    angle = to_radians(170)[0]
    rig = make_keyed_rig(
        {0: (angle, *X), 10: (angle, *negate_quaternion(X))}, "BEZIER", "AXIS_ANGLE"
    )
    getattr(ops, command)()
    assert measure_path_degrees(rig, 0, 10) == approx(20, abs=0.01)


def test_fix_flips_on_a_bake_corrects_the_stored_source():
    rig = make_keyed_rig({0: IDENTITY, 10: negate_quaternion(make_rotation(40))})
    ops.bake()
    baked = snapshot_action(get_action(rig))
    ops.fix_flips()
    assert snapshot_action(get_action(rig)) == baked
    ops.restore()
    assert measure_path_degrees(rig, 0, 10) == approx(40, abs=0.01)


def test_one_spin_can_be_shortened():
    rig = make_keyed_rig({0: to_radians(0), 10: to_radians(350), 20: to_radians(700)}, mode="XYZ")
    ops.long_way(bone="Bone", frame=10, enable=False)
    ops.bake()
    assert (measure_path_degrees(rig, 0, 10), measure_path_degrees(rig, 10, 20)) == approx(
        (350, 10), abs=0.01
    )
