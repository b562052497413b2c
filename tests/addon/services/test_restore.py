"""Restore: the source comes back bit for bit, and no edit is lost."""

import bpy
import pytest

from slerp_bake.addon.blender import compat
from support.bakes import (
    assert_fails,
    assert_intact,
    count_keys,
    insert_pose_key,
    make_flipped_rig,
    snapshot_rotation,
)
from support.oracle import IDENTITY, make_rotation, measure_degrees
from support.random_tracks import MODES, insert_random_keys, randomize_key_styles
from support.scenes import (
    evaluate_curve_poses,
    get_action,
    get_rotation_curves,
    get_slot,
    insert_rotation_keys,
    list_action_names,
    list_key_frames,
    make_keyed_rig,
    make_rig,
    ops,
    save_and_reopen,
    select_bones,
    snapshot_action,
    snapshot_file,
    to_radians,
)

POSE = make_rotation(30, (0, 0, 1))


@pytest.fixture
def rig():
    return make_flipped_rig()


@pytest.mark.parametrize("shows_bake", [True, False])
def test_restore_reverts_the_file_regardless_of_bone_selection(rig, shows_bake):
    def list_paths():
        return [
            (c.data_path, c.array_index)
            for c in compat.list_fcurves(get_action(rig), get_slot(rig))
        ]

    before = snapshot_file(), list_paths()
    ops.bake()
    ops.play(baked=shows_bake)
    select_bones(rig, "Other")
    ops.restore()
    assert (snapshot_file(), list_paths()) == before


@pytest.mark.parametrize("mode", MODES)
def test_restore_keeps_handles_easing_modifiers_and_curve_settings(rng, mode, tmp_path):
    rig = make_rig(mode=mode)
    keyed = insert_random_keys(rng, rig, "Bone")
    randomize_key_styles(rng, keyed)
    keyed[0].lock, keyed[1].extrapolation, keyed[2].mute = True, "LINEAR", True
    keyed[0].keyframe_points[2].type = "EXTREME"
    keyed[1].modifiers.new("NOISE").strength = 0.02
    before = snapshot_file()
    ops.bake()
    assert count_keys(rig) > 8
    save_and_reopen(tmp_path / "shot.blend")
    ops.restore()
    assert snapshot_file() == before


def test_restore_preserves_sampled_curves():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(40)})
    for curve in get_rotation_curves(rig):
        curve.convert_to_samples(0, 11)
    before = snapshot_file()
    ops.bake()
    assert count_keys(rig) == 11
    ops.restore()
    assert snapshot_file() == before


def test_restore_removes_the_channels_that_the_bake_added():
    rig = make_rig()
    insert_rotation_keys(rig, {0: IDENTITY, 10: make_rotation(90)}, channels=(0, 2))
    rig.pose.bones["Bone"].rotation_quaternion.x = 0.25
    before = snapshot_file()
    ops.bake()
    bpy.context.scene.frame_set(5)
    ops.restore()
    assert snapshot_file() == before
    assert rig.pose.bones["Bone"].rotation_quaternion.x == 0.25


@pytest.mark.parametrize("shows_bake", [True, False])
def test_restore_keeps_an_edited_bake_as_a_copy_that_survives_saving(rig, shows_bake, tmp_path):
    source = snapshot_action(get_action(rig))
    ops.bake()
    insert_pose_key(rig, 4, POSE)
    edited = snapshot_action(get_action(rig))
    ops.play(baked=shows_bake)
    ops.restore()
    save_and_reopen(tmp_path / "shot.blend")
    rig = bpy.data.objects["Rig"]
    assert list_action_names() == ["Act", "Act.edited"]
    assert (get_action(rig).name, snapshot_action(get_action(rig))) == ("Act", source)
    assert snapshot_action(bpy.data.actions["Act.edited"]) == edited
    ops.bake()
    assert_intact()


def test_second_restore_does_not_overwrite_the_first_edited_copy(rig):
    expected = []
    for frame in (4, 7):
        ops.bake()
        insert_pose_key(rig, frame, POSE)
        expected.append(snapshot_action(get_action(rig)))
        ops.restore()
    copies = [name for name in list_action_names() if name != "Act"]
    assert [snapshot_action(bpy.data.actions[name]) for name in copies] == expected


def test_restore_keeps_source_edits_and_makes_no_copy_of_an_outdated_bake(rig):
    ops.bake()
    ops.play(baked=False)
    insert_pose_key(rig, 4, POSE)
    edited = snapshot_action(get_action(rig))
    ops.restore()
    assert (bpy.data.actions.keys(), snapshot_action(get_action(rig))) == (["Act"], edited)
    assert_fails("verify", "has been baked|has not been baked")


@pytest.mark.parametrize(
    ("old_mode", "new_mode"),
    [("QUATERNION", "XYZ"), ("QUATERNION", "AXIS_ANGLE"), ("YZX", "QUATERNION")],
)
def test_restore_keys_the_source_motion_in_a_new_rotation_mode(rng, old_mode, new_mode):
    rig = make_rig(mode=old_mode)
    insert_random_keys(rng, rig, "Bone")
    frames = list(range(1, int(get_action(rig).frame_range[1]) + 1))
    source, source_poses = snapshot_rotation(rig), evaluate_curve_poses(rig, frames)
    ops.bake(timing="EVEN")
    rig.pose.bones["Bone"].rotation_mode = new_mode
    ops.restore()
    assert list_key_frames(get_rotation_curves(rig)[0]) == frames
    assert measure_degrees(evaluate_curve_poses(rig, frames), source_poses).max() < 0.01
    assert list_action_names() == ["Act", "Act.source"]
    rig.pose.bones["Bone"].rotation_mode = old_mode
    assert set(get_rotation_curves(rig)) == {None}
    kept = bpy.data.actions["Act.source"]
    assert (snapshot_rotation(rig, action=kept), kept.use_fake_user) == (source, True)


def test_restore_leaves_the_keys_made_in_a_new_rotation_mode(rig):
    source = snapshot_rotation(rig)
    ops.bake()
    rig.pose.bones["Bone"].rotation_mode = "XYZ"
    insert_rotation_keys(rig, {0: to_radians(), 5: to_radians(x=60)})
    euler_keys = snapshot_rotation(rig)
    ops.restore()
    assert (snapshot_rotation(rig), count_keys(rig, "Other")) == (euler_keys, 3)
    rig.pose.bones["Bone"].rotation_mode = "QUATERNION"
    assert get_rotation_curves(rig) == [None] * 4
    assert snapshot_rotation(rig, action=bpy.data.actions["Act.source"]) == source
