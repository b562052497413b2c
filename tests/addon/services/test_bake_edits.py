"""Bake after the baked keys, the source, the bone names or the rotation mode have changed."""

from itertools import pairwise

import bpy
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.bakes import (
    assert_fails,
    assert_intact,
    count_keys,
    find_location_curve,
    insert_pose_key,
    make_flipped_rig,
    retime_keys,
    show_source,
    snapshot_rotation,
    swap_bone_names,
)
from support.oracle import make_rotation, measure_degrees
from support.scenes import (
    evaluate_curve_poses,
    get_action,
    get_digest,
    get_rotation_curves,
    get_slot,
    get_track_records,
    insert_rotation_keys,
    list_action_names,
    list_key_frames,
    make_keyed_rig,
    make_subframes,
    measure_path_degrees,
    ops,
    save_and_reopen,
    select_bones,
    snapshot_action,
    to_radians,
)

POSE = make_rotation(30, (0, 0, 1))
RETIMINGS = pytest.mark.parametrize(
    ("scale", "offset"), [(1, 5), (1, -0.25), (2, 0), (0.5, 3), (1.3, -7)]
)


@pytest.fixture
def rig():
    return make_flipped_rig()


def test_baking_an_edited_bone_needs_keep_edits_or_discard_edits(rig):
    ops.bake()
    insert_pose_key(rig, 4, POSE)
    assert_fails("bake", r'(?s)"Bone".*"Act".*discard_edits=True')
    assert_fails("bake", "keep_edits=True")
    ops.play(baked=False)
    assert_fails("bake", "discard_edits=True")


def test_bake_of_other_bones_leaves_an_edited_bone_unchanged(rig):
    ops.bake()
    insert_pose_key(rig, 4, POSE)
    edited = snapshot_rotation(rig)
    select_bones(rig, "Other")
    ops.bake(discard_edits=True)
    assert snapshot_rotation(rig) == edited
    assert_fails("verify", '"Bone" at frame 4: baked keys edited')


def test_discard_edits_gives_the_unedited_bake_and_source(rig):
    source = snapshot_action(get_action(rig))
    ops.bake()
    baked = snapshot_action(get_action(rig))
    insert_pose_key(rig, 4, POSE)
    get_rotation_curves(rig)[1].modifiers.new("NOISE")
    ops.bake(discard_edits=True)
    assert snapshot_action(get_action(rig)) == baked
    ops.restore()
    assert (snapshot_action(get_action(rig)), list_action_names()) == (source, ["Act"])


@pytest.mark.parametrize("shows_bake", [True, False])
@pytest.mark.parametrize("frame", [4, 10, 12.5, 26, -3])
def test_keep_edits_converts_a_keyed_pose_into_a_source_key(rig, frame, shows_bake):
    other_source = snapshot_rotation(rig, "Other")
    other_frames = sorted({0, 10, 20} - {frame})
    other_poses = evaluate_curve_poses(rig, other_frames)
    ops.bake()
    insert_pose_key(rig, frame, POSE)
    ops.play(baked=shows_bake)
    ops.bake(keep_edits=True)
    assert count_keys(rig) >= 21
    assert measure_degrees(evaluate_curve_poses(rig, [frame]), POSE) < 0.01
    assert measure_path_degrees(rig, -3, 26) < 180
    assert_intact()
    ops.restore()
    assert [list_key_frames(curve) for curve in get_rotation_curves(rig)] == [
        sorted([frame, *other_frames])
    ] * 4
    assert measure_degrees(evaluate_curve_poses(rig, [frame]), POSE) < 0.01
    assert measure_degrees(evaluate_curve_poses(rig, other_frames), other_poses).max() < 0.01
    assert (snapshot_rotation(rig, "Other"), list_action_names()) == (other_source, ["Act"])


def test_keep_edits_keeps_the_whole_pose_when_one_channel_was_edited(rig):
    ops.bake()
    get_rotation_curves(rig)[1].keyframe_points[14].co.y = 0.3
    expected = evaluate_curve_poses(rig, [14])
    ops.bake(keep_edits=True)
    assert measure_degrees(evaluate_curve_poses(rig, [14]), expected) < 0.01
    assert_intact()


def test_keep_edits_adds_no_revolution_to_an_euler_track_with_a_wrap():
    rig = make_keyed_rig({0: to_radians(z=170), 10: to_radians(z=-170)}, mode="XYZ")
    ops.bake()
    insert_pose_key(rig, 6, to_radians(z=185))
    ops.bake(keep_edits=True)
    assert (measure_path_degrees(rig, 0, 6), measure_path_degrees(rig, 6, 10)) == approx(
        (15, 5), abs=0.01
    )


def test_keep_edits_combines_the_edits_of_both_versions(rig):
    ops.bake()
    insert_pose_key(rig, 4, POSE)
    with show_source():
        insert_pose_key(rig, 20, make_rotation(25))
    ops.bake(keep_edits=True)
    assert (
        measure_degrees(evaluate_curve_poses(rig, [4, 20]), [POSE, make_rotation(25)]).max() < 0.01
    )
    assert_intact()
    ops.play(baked=False)
    assert list_key_frames(get_rotation_curves(rig)[0]) == [0, 4, 10, 20]


def test_keep_edits_changes_no_source_key_of_an_unedited_bake(rig):
    source = snapshot_action(get_action(rig))
    ops.bake()
    ops.bake(keep_edits=True, step=2)
    ops.restore()
    assert snapshot_action(get_action(rig)) == source


@RETIMINGS
@pytest.mark.parametrize("commands", [["restore"], ["bake", "restore"], ["play"]], ids="+".join)
def test_source_follows_baked_keys_that_are_shifted_or_scaled(rig, scale, offset, commands):
    frames = make_subframes(0, 20)
    source_poses, other_source = evaluate_curve_poses(rig, frames), snapshot_rotation(rig, "Other")
    ops.bake()
    retime_keys(get_rotation_curves(rig), scale, offset)
    for command in commands:
        getattr(ops, command)(**({"baked": False} if command == "play" else {}))
    assert list_key_frames(get_rotation_curves(rig)[0]) == approx(
        [f * scale + offset for f in (0, 10, 20)], abs=1e-4
    )
    assert (
        measure_degrees(evaluate_curve_poses(rig, frames * scale + offset), source_poses).max()
        < 0.01
    )
    assert (snapshot_rotation(rig, "Other"), list_action_names()) == (other_source, ["Act"])


@RETIMINGS
def test_retimed_bake_is_baked_again_at_its_new_time(rig, scale, offset):
    ops.bake()
    retime_keys(get_rotation_curves(rig), scale, offset)
    ops.bake()
    frames = list_key_frames(get_rotation_curves(rig)[0])
    assert (frames[0], frames[-1]) == approx((offset, 20 * scale + offset), abs=1e-4)
    assert max(b - a for a, b in pairwise(frames)) <= 1
    assert measure_path_degrees(rig, frames[0], frames[-1]) == approx(70, abs=0.5)
    assert_intact()


def test_bake_shifted_by_whole_frames_is_intact(rig):
    ops.bake()
    retime_keys(get_rotation_curves(rig), offset=5)
    assert_intact()


def test_shift_of_only_some_baked_keys_is_an_edit(rig):
    ops.bake()
    retime_keys(get_rotation_curves(rig)[2:3], offset=5)
    assert_fails("bake", "discard_edits=True")
    ops.bake(discard_edits=True)
    for curve in get_rotation_curves(rig):
        curve.keyframe_points[-1].co.x += 5
    assert_fails("bake", "discard_edits=True")


def test_shift_together_with_a_changed_value_is_an_edit(rig):
    ops.bake()
    retime_keys(get_rotation_curves(rig), offset=5)
    get_rotation_curves(rig)[1].keyframe_points[7].co.y = 0.3
    assert_fails("bake", "discard_edits=True")


def test_renaming_the_action_and_the_rig_keeps_the_source(rig):
    source = snapshot_action(get_action(rig))
    ops.bake()
    get_action(rig).name, rig.name = "Walk", "Hero"
    assert_intact()
    ops.bake()
    ops.restore()
    assert (bpy.data.actions.keys(), snapshot_action(get_action(rig))) == (["Walk"], source)


@pytest.mark.parametrize("shows_bake", [True, False])
def test_renamed_bone_keeps_its_source(rig, shows_bake):
    source = snapshot_rotation(rig)
    ops.bake()
    expected_digest = get_digest(rig)
    for name in ("Arm", 'Arm "L"'):
        ops.play(baked=shows_bake)
        rig.pose.bones[0].name = name
        assert_intact()
        ops.bake()
        assert get_digest(rig) == expected_digest
        assert measure_path_degrees(rig, 0, 20, name) == approx(70, abs=0.5)
    ops.restore()
    assert (snapshot_rotation(rig, 'Arm "L"'), list_action_names()) == (source, ["Act"])
    assert find_location_curve(rig, 'Arm "L"').evaluate(20) == 1


@pytest.mark.parametrize("shows_bake", [True, False])
def test_bones_that_are_both_renamed_and_edited_keep_their_sources(rig, shows_bake, tmp_path):
    ops.bake()
    ops.play(baked=shows_bake)
    insert_pose_key(rig, 4, POSE)
    swap_bone_names(rig, "Bone", "Other")
    save_and_reopen(tmp_path / "shot.blend")
    rig = bpy.data.objects["Rig"]
    ops.bake(keep_edits=True)
    assert (
        measure_degrees(
            evaluate_curve_poses(rig, [4, 10], "Other"), [POSE, make_rotation(40)]
        ).max()
        < 0.01
    )
    assert measure_path_degrees(rig, 0, 20, "Bone") == approx(200, abs=0.5)
    ops.restore()
    assert (count_keys(rig, "Other"), count_keys(rig, "Bone")) == (4, 3)


def test_bone_whose_source_was_deleted_is_left_unbaked(rig):
    ops.bake()
    ops.play(baked=False)
    for curve in get_rotation_curves(rig, "Other"):
        compat.remove_fcurve(get_action(rig), get_slot(rig), curve)
    ops.bake()
    assert (get_rotation_curves(rig, "Other"), list(get_track_records(rig))) == (
        [None] * 4,
        ["Bone"],
    )
    assert_intact()
    ops.restore()
    assert (get_rotation_curves(rig, "Other"), count_keys(rig)) == ([None] * 4, 3)


@pytest.mark.parametrize("shows_bake", [True, False])
def test_bake_in_a_new_rotation_mode_drops_the_old_bake(rig, shows_bake):
    source = snapshot_rotation(rig)
    ops.bake()
    ops.play(baked=shows_bake)
    rig.pose.bones["Bone"].rotation_mode = "XYZ"
    insert_rotation_keys(rig, {0: to_radians(), 5: to_radians(x=60)})
    ops.bake()
    assert (count_keys(rig), get_track_records(rig)["Bone"]["mode"]) == (6, "XYZ")
    assert_intact()
    rig.pose.bones["Bone"].rotation_mode = "QUATERNION"
    kept = [bpy.data.actions[name] for name in list_action_names()]
    assert source in [snapshot_rotation(rig, action=action) for action in kept]
    assert snapshot_rotation(rig) in (source, [None] * 4)


def test_changed_euler_order_outdates_the_bake_until_the_next_one():
    rig = make_keyed_rig({0: to_radians(), 10: to_radians(40, 50, 60)}, mode="XYZ")
    ops.bake()
    rig.pose.bones["Bone"].rotation_mode = "ZYX"
    assert_fails("verify", '"Bone": source changed')
    ops.bake()
    assert get_track_records(rig)["Bone"]["mode"] == "ZYX"
    assert_intact()
