"""Apply: an up-to-date bake becomes an ordinary action."""

import bpy
import pytest
from pytest import approx

from support.bakes import (
    assert_fails,
    count_keys,
    insert_pose_key,
    make_flipped_rig,
    retime_keys,
    snapshot_rotation,
)
from support.oracle import make_rotation, measure_degrees
from support.scenes import (
    evaluate_curve_poses,
    get_action,
    get_rotation_curves,
    list_action_names,
    measure_path_degrees,
    ops,
    save_and_reopen,
    select_bones,
    snapshot_action,
)

POSE = make_rotation(30, (0, 0, 1))


@pytest.fixture
def rig():
    return make_flipped_rig()


@pytest.mark.parametrize("shows_bake", [True, False])
@pytest.mark.parametrize("edited", [True, False])
def test_apply_keeps_the_baked_curves_and_drops_the_record_and_store(rig, edited, shows_bake):
    action = get_action(rig)
    ops.bake()
    if edited:
        insert_pose_key(rig, 4, POSE)
    baked = snapshot_action(action)
    ops.play(baked=shows_bake)
    select_bones(rig, "Other")
    ops.apply()
    assert (bpy.data.actions.keys(), get_action(rig)) == (["Act"], action)
    assert (snapshot_action(action), list(action.keys()), action.use_fake_user) == (
        baked,
        [],
        False,
    )
    assert_fails("restore", "has been baked|has not been baked")


def test_apply_updates_an_outdated_bone_with_its_recorded_settings(rig):
    ops.bake(step=2)
    ops.play(baked=False)
    insert_pose_key(rig, 20, make_rotation(25))
    ops.apply()
    assert (count_keys(rig), measure_path_degrees(rig, 0, 20)) == (11, approx(55, abs=0.5))
    assert bpy.data.actions.keys() == ["Act"]


def test_apply_keeps_the_edits_of_different_bones_in_different_versions(rig):
    ops.bake()
    insert_pose_key(rig, 4, POSE)
    edited = snapshot_rotation(rig)
    ops.play(baked=False)
    insert_pose_key(rig, 20, POSE, "Other")
    ops.apply()
    assert (snapshot_rotation(rig), count_keys(rig, "Other")) == (edited, 21)
    assert measure_degrees(evaluate_curve_poses(rig, [20], "Other"), POSE) < 0.01
    assert bpy.data.actions.keys() == ["Act"]


@pytest.mark.parametrize("shows_bake", [True, False])
def test_apply_keeps_the_source_of_a_bone_edited_in_both_versions(rig, shows_bake, tmp_path):
    ops.bake()
    insert_pose_key(rig, 4, POSE)
    edited_bake = snapshot_action(get_action(rig))
    ops.play(baked=False)
    insert_pose_key(rig, 20, make_rotation(25))
    edited_source = snapshot_action(get_action(rig))
    ops.play(baked=shows_bake)
    ops.apply()
    save_and_reopen(tmp_path / "shot.blend")
    assert bpy.data.actions.keys() == ["Act", "Act.source"]
    assert snapshot_action(get_action(bpy.data.objects["Rig"])) == edited_bake
    assert snapshot_action(bpy.data.actions["Act.source"]) == edited_source


def test_apply_keeps_a_retimed_bake_at_its_new_time(rig):
    ops.bake()
    expected = evaluate_curve_poses(rig, range(21))
    retime_keys(get_rotation_curves(rig), 2, 5)
    ops.apply()
    assert measure_degrees(evaluate_curve_poses(rig, range(5, 46, 2)), expected).max() < 0.01
    assert list_action_names() == ["Act"]


@pytest.mark.parametrize("shows_bake", [True, False])
@pytest.mark.parametrize("command", ["apply", "restore"])
def test_markers_ranges_and_properties_set_after_a_bake_are_kept(rig, command, shows_bake):
    ops.bake()
    ops.play(baked=shows_bake)
    get_action(rig).pose_markers.new("step")
    get_action(rig).use_frame_range = True
    get_action(rig)["event"] = {"frames": [3, 4], "name": "hit"}
    getattr(ops, command)()
    (action,) = bpy.data.actions
    assert (action.pose_markers.keys(), action.use_frame_range) == (["step"], True)
    assert action["event"].to_dict() == {"frames": [3, 4], "name": "hit"}
