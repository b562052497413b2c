"""A linked action is baked in a local copy."""

import bpy
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.bakes import FLIPPED, assert_fails, assert_intact, insert_pose_key, make_override_rig
from support.oracle import make_rotation
from support.scenes import (
    assign_action,
    get_action,
    insert_channel_keys,
    list_strips,
    make_rig,
    measure_path_degrees,
    ops,
    push_down,
    save_and_reopen,
    snapshot_action,
)


@pytest.fixture
def rig(tmp_path):
    return make_override_rig(FLIPPED, tmp_path)


def list_local_action_names():
    return [action.name for action in bpy.data.actions if not action.library]


def test_bake_gives_the_rig_a_local_copy_and_restore_the_linked_action(rig, tmp_path):
    linked, source = get_action(rig), snapshot_action(get_action(rig))
    ops.bake()
    assert (get_action(rig).name, get_action(rig).library) == ("Act", None)
    assert snapshot_action(linked) == source
    save_and_reopen(tmp_path / "shot.blend")
    rig = bpy.context.object
    assert measure_path_degrees(rig, 0, 20) == approx(70, abs=0.01)
    assert_intact()
    ops.restore()
    assert get_action(rig).library.name == "library.blend"
    assert (snapshot_action(get_action(rig)), list_local_action_names()) == (source, [])


@pytest.mark.parametrize("actions", ["ACTIVE", "ALL"])
def test_second_bake_makes_no_second_copy(rig, actions):
    ops.bake(actions=actions)
    copy = get_action(rig)
    ops.bake(actions=actions, method="NLERP")
    assert (get_action(rig), len(list_local_action_names())) == (copy, 2)


@pytest.mark.parametrize("edit", ["baked rotation", "source rotation", "location"])
def test_restore_keeps_an_edited_local_copy(rig, edit, tmp_path):
    ops.bake()
    ops.play(baked=edit != "source rotation")
    if edit == "location":
        insert_channel_keys(rig, "Bone", "location", 0, {0: 0, 20: 1})
    else:
        insert_pose_key(rig, 4, make_rotation(30, (0, 0, 1)))
    path = "location" if edit == "location" else "rotation"

    def snapshot_edited_curves(action):
        return {
            name: snapshot for name, snapshot in snapshot_action(action).items() if path in name[1]
        }

    edited = snapshot_edited_curves(get_action(rig))
    ops.restore()
    save_and_reopen(tmp_path / "shot.blend")
    assert get_action(bpy.context.object).library.name == "library.blend"
    assert snapshot_edited_curves(bpy.data.actions["Act.edited"]) == edited


def test_apply_leaves_an_ordinary_local_action(rig, tmp_path):
    ops.bake()
    ops.apply()
    save_and_reopen(tmp_path / "shot.blend")
    rig = bpy.context.object
    assert (list_local_action_names(), "slerp_bake" in get_action(rig)) == (["Act"], False)
    assert measure_path_degrees(rig, 0, 20) == approx(70, abs=0.01)


def test_verify_reports_a_changed_library_and_the_copy_does_not_follow_it(rig, tmp_path):
    ops.bake()
    baked = snapshot_action(get_action(rig))
    save_and_reopen(tmp_path / "shot.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "library.blend"))
    insert_pose_key(bpy.data.objects["Rig"], 20, make_rotation(25))
    changed = snapshot_action(bpy.data.actions["Act"])
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    rig = bpy.context.object
    assert snapshot_action(get_action(rig)) == baked
    assert_fails("verify", '"Act".*changed')
    ops.restore()
    assert (snapshot_action(get_action(rig)), list_local_action_names()) == (changed, [])


def test_local_strip_uses_the_copy_after_bake_and_the_linked_action_after_restore(rig):
    linked = get_action(rig)
    local_rig = make_rig(name="Local")
    bpy.data.actions.remove(get_action(local_rig))
    assign_action(local_rig, linked)
    handle = compat.get_slot_handle(push_down(local_rig, start=100))
    ops.bake()
    (strip,) = list_strips(local_rig)
    assert (strip.action.library, compat.get_slot_handle(strip)) == (None, handle)
    assert get_action(rig) == linked
    ops.restore()
    assert (strip.action, strip.frame_start, strip.frame_end) == (linked, 100, 120)
    assert list_local_action_names() == []
