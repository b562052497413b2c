"""Setting a segment's rotation direction, fixing one finding, and repairing a range."""

import bpy
import numpy as np
import pytest
from pytest import approx

from support.bakes import (
    assert_fails,
    assert_intact,
    count_keys,
    insert_pose_key,
    retime_keys,
    snapshot_rotation,
)
from support.oracle import (
    IDENTITY,
    X,
    compute_exact_slerp,
    make_rotation,
    measure_degrees,
    negate_quaternion,
)
from support.random_tracks import generate_frames, generate_rotations, insert_unaligned_keys
from support.rig_clips import load_rig
from support.scenes import (
    evaluate_curve_poses,
    evaluate_scene_poses,
    get_last_report,
    get_rotation_curves,
    insert_rotation_keys,
    list_findings,
    list_key_frames,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_path_degrees,
    measure_step_degrees,
    ops,
    push_down,
    select_bones,
    to_radians,
)

MODES = pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "AXIS_ANGLE"])


def to_values(mode, degrees):
    """A rotation about X."""
    if mode == "QUATERNION":
        return make_rotation(degrees, X)
    return to_radians(degrees) if mode == "XYZ" else (np.radians(degrees), *X)


def make_hinge(mode, degrees_by_frame, interpolation="LINEAR", **options):
    keys = {frame: to_values(mode, degrees) for frame, degrees in degrees_by_frame.items()}
    return make_keyed_rig(keys, interpolation, mode, **options)


def measure_step_ratio(rig, start, end):
    steps = measure_step_degrees(evaluate_curve_poses(rig, range(start, end + 1)))
    return steps.max() / steps.min()


@MODES
def test_long_way_at_the_playhead_plays_evenly_and_survives_fix_flips(mode):
    rig = make_hinge(mode, {0: 0, 24: -10, 30: -40})
    bpy.context.scene.frame_set(7)
    ops.long_way()
    for command in (lambda: None, ops.fix_flips, ops.bake):
        command()
        assert measure_path_degrees(rig, 0, 24) == approx(350, abs=0.01)
        assert measure_path_degrees(rig, 24, 30) == approx(30, abs=0.01)
        assert measure_step_ratio(rig, 0, 24) < 1.02
    assert list_findings() == []


@MODES
@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER", "SINE", "BOUNCE"])
def test_direction_can_be_set_back(mode, interpolation):
    rig = make_hinge(mode, {0: 0, 20: 40, 30: 100, 45: 10}, interpolation)
    frames = make_subframes(0, 45)
    source = evaluate_curve_poses(rig, frames)
    for options, degrees in (
        ({}, 300),
        ({"extra_turns": 2}, 1020),
        ({"enable": False, "extra_turns": 1}, 420),
    ):
        ops.long_way(frame=24, **options)
        assert measure_path_degrees(rig, 20, 30) == approx(
            degrees, rel=0.1 if interpolation == "BOUNCE" else 0.01
        )
    ops.long_way(frame=29, enable=False)
    assert count_keys(rig) == 4
    assert measure_degrees(source, evaluate_curve_poses(rig, frames)).max() < 0.01


@MODES
@pytest.mark.parametrize(
    "options", [{"interpolation": "BEZIER"}, {"interpolation": "QUAD", "easing": "EASE_IN_OUT"}]
)
def test_long_way_follows_the_segments_timing(mode, options):
    rig = make_hinge(mode, {0: 0, 40: 20}, **options)
    progress = np.cumsum(measure_step_degrees(evaluate_curve_poses(rig, range(41)))) / 20
    ops.long_way(frame=0)
    steps = measure_step_degrees(evaluate_curve_poses(rig, range(41)))
    assert abs(np.cumsum(steps) / 340 - progress).max() < 0.01
    assert {p.type for p in get_rotation_curves(rig)[0].keyframe_points[1:-1]} == {"BREAKDOWN"}


@MODES
def test_half_turn_and_back_can_become_a_full_turn(mode):
    rig = make_hinge(mode, {0: 0, 12: 180, 24: 0})
    for enable, degrees in ((True, 270), (True, 270), (False, 90)):
        ops.long_way(frame=15, enable=enable)
        assert measure_degrees(evaluate_curve_poses(rig, [18]), make_rotation(degrees, X)) < 0.01


@MODES
def test_long_way_survives_shifting_the_keys(mode):
    rig = make_hinge(mode, {0: 0, 24: -10})
    ops.long_way(frame=0)
    retime_keys(get_rotation_curves(rig), offset=1)
    ops.bake()
    assert measure_path_degrees(rig, 1, 25) == approx(350, abs=0.01)


def test_own_breakdown_is_not_taken_for_a_direction_key():
    rig = make_hinge("QUATERNION", {0: 0, 12: -10, 24: 50})
    for curve in get_rotation_curves(rig):
        curve.keyframe_points[1].type = "BREAKDOWN"
    ops.long_way(frame=3)
    ops.long_way(frame=3, enable=False)
    assert list_key_frames(get_rotation_curves(rig)[0]) == [0, 12, 24]


def test_long_way_keeps_the_key_poses_of_channels_keyed_apart(rng):
    rig, frames = make_rig(), generate_frames(rng, 7)
    insert_unaligned_keys(
        rng, rig, "Bone", generate_rotations(rng, "QUATERNION", 7), frames, "LINEAR"
    )
    poses = evaluate_curve_poses(rig, frames)
    ops.long_way(frame=frames[3])
    assert measure_degrees(poses, evaluate_curve_poses(rig, frames)).max() < 0.01
    short_degrees = measure_degrees(poses[3], poses[4])
    assert measure_path_degrees(rig, frames[3], frames[4]) == approx(360 - short_degrees, abs=0.01)


def test_long_way_adds_no_channel_to_an_euler_bone():
    rig = make_rig(mode="XYZ")
    insert_rotation_keys(rig, {0: to_radians(), 10: to_radians(z=30)}, channels=[2])
    ops.long_way(frame=5)
    assert get_rotation_curves(rig)[:2] == [None, None]
    assert measure_path_degrees(rig, 0, 10) == approx(330, abs=0.01)


def test_playhead_is_mapped_through_the_strip():
    rig = make_hinge("QUATERNION", {0: 0, 10: 20, 20: 50})
    push_down(rig, start=100)
    bpy.context.scene.frame_set(115)
    ops.long_way()
    steps = measure_step_degrees(evaluate_scene_poses(rig, range(100, 121)))
    assert (steps[:10].sum(), steps[10:].sum()) == approx((20, 330), abs=0.01)


def test_direction_updates_a_bake_at_once_but_not_an_edited_one():
    rig = make_hinge("QUATERNION", {0: 0, 24: -10})
    ops.bake()
    ops.long_way(frame=5)
    assert measure_path_degrees(rig, 0, 24) == approx(350, abs=0.01)
    assert_intact()
    insert_pose_key(rig, 3, IDENTITY)
    assert_fails("long_way", "bake has been edited", frame=5, enable=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": 31}, "frame 31 is not between two"),
        ({"frame": 12}, "holds its pose"),
        ({"frame": 1, "bone": "Nose"}, 'no bone "Nose"'),
        ({"frame": 1, "extra_turns": 100}, "too close"),
    ],
)
def test_impossible_direction_is_refused(options, message):
    rig = make_hinge("QUATERNION", {0: 0, 10: 20, 20: 50})
    for curve in get_rotation_curves(rig):
        curve.keyframe_points[1].interpolation = "CONSTANT"
    assert_fails("long_way", message, **options)


def test_one_finding_is_fixed_and_the_others_stay():
    rig = make_rig("Bone", "Other")
    keys = {0: IDENTITY, 10: negate_quaternion(make_rotation(40)), 20: make_rotation(10)}
    for bone in ("Bone", "Other"):
        insert_rotation_keys(rig, keys, bone=bone)
    ops.fix_finding(object="Rig", action="Act", bone="Bone", frame=10)
    ops.analyze()
    assert [finding[:3] for finding in list_findings()] == [
        ("Bone", "flip", 0), ("Other", "flip", 0), ("Other", "flip", 10),
    ]  # fmt: skip


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY", "AXIS_ANGLE"])
def test_repair_gives_slerp_inside_the_range_and_changes_nothing_outside(rng, mode):
    rig = make_rig("Bone", "Other", mode=mode)
    keys = dict(zip(range(0, 70, 10), generate_rotations(rng, mode, 7, 40)))
    for bone in ("Bone", "Other"):
        insert_rotation_keys(rig, keys, "BEZIER", bone)
    select_bones(rig, "Bone")
    outside, other = (
        [*make_subframes(0, 14), *make_subframes(46, 60)],
        snapshot_rotation(rig, "Other"),
    )
    source, (start, end) = evaluate_curve_poses(rig, outside), evaluate_curve_poses(rig, (14, 46))
    ops.repair_range(frame_start=14, frame_end=46)
    expected = [compute_exact_slerp(start, end * np.sign(start @ end), t / 32) for t in range(33)]
    assert measure_degrees(evaluate_curve_poses(rig, range(14, 47)), expected).max() < 0.001
    assert measure_degrees(source, evaluate_curve_poses(rig, outside)).max() < 0.01
    assert snapshot_rotation(rig, "Other") == other


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ((30, 40), "no rotation keys from frame 30"),
        ((5, 5), "is empty"),
        ((4, 15), "inside an easing"),
    ],
)
def test_impossible_repair_is_refused(frames, message):
    make_hinge("QUATERNION", {0: 0, 10: 20, 20: 50}, "SINE")
    assert_fails("repair_range", message, frame_start=frames[0], frame_end=frames[1])


def test_thumbs_that_jump_and_return_in_motion_capture_are_repairable():
    rig = load_rig("131_03.bvh")
    ops.analyze()
    repairs = {
        (entry.bone, finding.repair_range)
        for entry in get_last_report().entries
        for finding in entry.findings
        if finding.repair_range
    }
    assert repairs
    for bone, (start, end) in repairs:
        ops.repair_range(bone=bone, frame_start=start, frame_end=end)
        assert (
            measure_step_degrees(evaluate_curve_poses(rig, range(start, end + 1), bone)).max() < 45
        )
    ops.analyze()
    assert not any(f.repair_range for entry in get_last_report().entries for f in entry.findings)
