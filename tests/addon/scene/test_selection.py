"""Which bones, objects and actions a command processes, and its errors when there are none."""

import math

import bpy
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.bakes import (
    assert_fails,
    assert_intact,
    count_keys,
    inject_write_failure,
    snapshot_rotation,
)
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.scenes import (
    enter_pose_mode,
    get_action,
    get_digest,
    get_last_report,
    get_rotation_curves,
    get_skip_messages,
    insert_rotation_keys,
    list_action_names,
    list_strips,
    make_keyed_rig,
    make_linked_rig,
    make_rig,
    measure_path_degrees,
    ops,
    push_down,
    save_and_reopen,
    select_bones,
    select_objects,
    snapshot_action,
    snapshot_file,
    to_radians,
)

FLIPPED = {0: IDENTITY, 10: negate_quaternion(make_rotation(40))}
COMMANDS = pytest.mark.parametrize("command", ["analyze", "fix_flips", "bake"])
REQUIRES_SLOTS = pytest.mark.skipif(not compat.HAS_SLOTS, reason="slots arrived in Blender 4.4")


@COMMANDS
def test_command_reports_missing_selection_action_or_keys(command):
    assert_fails(command, "Nothing is selected")
    rig = make_rig()
    assert_fails(command, 'no rotation keys in "Act"')
    insert_rotation_keys(rig, FLIPPED)
    select_bones(rig, "nothing")
    assert_fails(command, "No bones are selected")
    rig.animation_data.action = None
    assert_fails(command, '"Rig" has no action')


@pytest.mark.parametrize("command", ["play", "restore", "apply", "verify"])
def test_command_reports_a_missing_bake(command):
    make_keyed_rig(FLIPPED)
    assert_fails(command, "Nothing has been baked")
    ops.bake()
    make_keyed_rig(FLIPPED)
    assert_fails(command, '"Act.001" has not been baked')


@COMMANDS
@pytest.mark.parametrize("column", ["co", "handle_right"])
@pytest.mark.parametrize("invalid_value", [math.nan, math.inf, -1e30])
def test_invalid_key_value_is_reported_with_bone_and_frame(command, column, invalid_value):
    rig = make_keyed_rig(FLIPPED, "BEZIER")
    get_rotation_curves(rig)[1].keyframe_points.foreach_set(column, [0, 0, 10, invalid_value])
    field = "value" if column == "co" else column
    assert_fails(command, rf'"Bone".*frame 10 has {field} \S+; expected a finite value')


@COMMANDS
@pytest.mark.parametrize("frames", [(10, 0), (0, math.nan), (0, 3e9)])
def test_invalid_key_frame_is_reported_with_its_bone(command, frames):
    rig = make_keyed_rig(FLIPPED)
    get_rotation_curves(rig)[0].keyframe_points.foreach_set("co", [frames[0], 1, frames[1], 1])
    assert_fails(command, r'"Bone".*its keyframe at frame \S+ is (out of order|outside frames)')


def test_key_limit_error_names_the_bone_and_frame_of_the_outlier():
    rig = make_rig(*(f"b{index}" for index in range(30)))
    for bone in rig.pose.bones.keys():
        insert_rotation_keys(rig, {**FLIPPED, 1_000_000: IDENTITY}, bone=bone)
    assert_fails("bake", r'limit is 20,000,000.*"b0" has a key at frame 1000000')
    assert ops.analyze() == ops.bake(use_range=True, frame_start=0, frame_end=10) == {"FINISHED"}


@pytest.mark.parametrize(
    "name", ['a"b', "a\\", 'x"].location', "=1+1", "骨 é", "a\nb", "[0]", "%s"]
)
def test_bone_name_with_special_characters_is_baked(name):
    rig = make_rig(name)
    insert_rotation_keys(rig, FLIPPED, bone=name, channels=(0, 2))
    ops.bake()
    assert measure_path_degrees(rig, 0, 10, name) == approx(40, abs=0.01)
    assert all(rig.path_resolve(curve.data_path) for curve in get_rotation_curves(rig, name))
    assert ops.verify() == {"FINISHED"}


def test_skipped_bones_are_reported_with_reasons():
    rig = make_rig("Bone", "Muted", "Group", "Euler", "Bare")
    for bone in ("Bone", "Muted", "Group", "Euler"):
        insert_rotation_keys(rig, FLIPPED, bone=bone)
    for curve in get_rotation_curves(rig, "Muted"):
        curve.mute = True
    get_rotation_curves(rig, "Group")[0].group.mute = True
    rig.pose.bones["Euler"].rotation_mode = "XYZ"
    ops.bake()
    messages = get_skip_messages()
    assert messages.keys() == {"Muted", "Group", "Euler", "Bare"}
    assert "muted" in messages["Muted"]
    assert "muted" in messages["Group"]
    assert "another rotation mode" in messages["Euler"]


def test_locked_channels_are_baked_but_not_edited():
    rig = make_keyed_rig(FLIPPED)
    get_rotation_curves(rig)[0].lock = True
    assert_fails("fix_flips", "locked")
    ops.bake()
    assert measure_path_degrees(rig, 0, 10) == approx(40, abs=0.01)
    assert get_rotation_curves(rig)[0].lock


def test_sampled_curves_are_baked():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(40)})
    for curve in get_rotation_curves(rig):
        curve.convert_to_samples(0, 11)
    ops.bake()
    assert measure_path_degrees(rig, 0, 10) == approx(40, abs=0.01)
    assert ops.verify() == {"FINISHED"}


def test_constraints_and_drivers_are_reported():
    rig = make_rig("Bone", "Driven", "Free")
    for bone in rig.pose.bones.keys():
        insert_rotation_keys(rig, FLIPPED, bone=bone)
    rig.pose.bones["Bone"].constraints.new("DAMPED_TRACK").name = "Aim"
    rig.pose.bones["Free"].constraints.new("COPY_LOCATION")
    rig.pose.bones["Driven"].driver_add("rotation_quaternion", 1)
    ops.analyze()
    assert [entry.influences for entry in get_last_report().entries] == [
        ('constraint "Aim"',),
        ("a driver",),
        (),
    ]


def test_all_bones_includes_the_unselected():
    rig = make_rig("Bone", "Other")
    insert_rotation_keys(rig, FLIPPED, bone="Other")
    select_bones(rig, "Bone")
    ops.bake(bones="ALL")
    assert measure_path_degrees(rig, 0, 10, "Other") == approx(40, abs=0.01)


def test_bake_processes_every_armature_in_pose_mode():
    rigs = [
        make_keyed_rig(FLIPPED),
        make_keyed_rig({0: IDENTITY, 10: negate_quaternion(make_rotation(70))}),
    ]
    enter_pose_mode(*rigs)
    ops.bake()
    assert [measure_path_degrees(rig, 0, 10) for rig in rigs] == approx([40, 70], abs=0.01)


def test_bake_processes_selected_objects_in_object_mode():
    rig = make_keyed_rig(FLIPPED)
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.camera_add()
    camera = bpy.context.object
    compat.create_action("Pan", camera)
    insert_rotation_keys(camera, {0: to_radians(90, 0, 170), 10: to_radians(90, 0, -170)}, bone="")
    ops.bake()
    assert (measure_path_degrees(camera, 0, 10, ""), measure_path_degrees(rig, 0, 10)) == approx(
        (20, 320), abs=0.01
    )
    select_objects(rig, camera)
    ops.bake()
    assert measure_path_degrees(rig, 0, 10) == approx(40, abs=0.01)


def list_baked_action_names():
    return [name for name in list_action_names() if "slerp_bake" in bpy.data.actions[name]]


def test_all_actions_excludes_actions_of_other_rigs():
    other_rig = make_rig("Wing", name="Bird")
    insert_rotation_keys(other_rig, FLIPPED, bone="Wing")
    get_action(other_rig).name, get_action(other_rig).use_fake_user = "Fly", True
    other_rig.animation_data.action = None
    rig = make_keyed_rig(FLIPPED)
    push_down(rig)
    for name in ("Spare", "Active"):
        compat.create_action(name, rig)
        insert_rotation_keys(rig, FLIPPED)
    for _ in range(2):
        ops.bake(actions="ALL")
        assert list_baked_action_names() == ["Act", "Active", "Spare"]
    assert (get_action(rig).name, list_strips(rig)[0].action.name) == ("Active", "Act")
    ops.apply(actions="ALL")
    assert sorted(bpy.data.actions.keys()) == ["Act", "Active", "Fly", "Spare"]


def test_unkeyed_channel_does_not_take_another_actions_current_value():
    rig = make_keyed_rig(FLIPPED, channels=(0, 2))
    compat.create_action("Full", rig)
    insert_rotation_keys(rig, {0: IDENTITY, 10: make_rotation(90, (1, 0, 1))})
    digests = set()
    for frame in (3, 8):
        bpy.context.scene.frame_set(frame)
        ops.bake(actions="ALL")
        digests.add(get_digest(rig, bpy.data.actions["Act"]))
        ops.restore(actions="ALL")
    assert len(digests) == 1


def make_rigs_sharing_action():
    first, second = make_keyed_rig(FLIPPED), make_rig(name="Second")
    bpy.data.actions.remove(get_action(second))
    action = get_action(first)
    second_slot = action.slots.new("OBJECT", "Second")
    action.layers[0].strips[0].channelbags.new(second_slot)
    compat.assign_action(second.animation_data, action, second_slot.handle)
    insert_rotation_keys(second, {0: IDENTITY, 10: negate_quaternion(make_rotation(70))})
    return first, second


@REQUIRES_SLOTS
def test_bake_leaves_other_slots_unchanged():
    first, second = make_rigs_sharing_action()
    before = snapshot_file()
    ops.bake()
    assert (measure_path_degrees(first, 0, 10), measure_path_degrees(second, 0, 10)) == approx(
        (320, 70), abs=0.01
    )
    assert get_action(first).name == "Act"
    ops.restore()
    assert snapshot_file() == before


@REQUIRES_SLOTS
def test_slots_of_one_action_are_baked_restored_and_applied_together():
    rigs = make_rigs_sharing_action()
    before = snapshot_file()
    enter_pose_mode(*rigs)
    ops.bake()
    assert ops.verify() == ops.restore() == {"FINISHED"}
    assert snapshot_file() == before
    ops.bake()
    ops.apply()
    assert bpy.data.actions.keys() == ["Act"]
    assert [measure_path_degrees(rig, 0, 10) for rig in rigs] == approx([40, 70], abs=0.01)


@REQUIRES_SLOTS
@pytest.mark.parametrize("baked_before", [False, True])
def test_failure_on_the_second_slot_changes_nothing(baked_before, monkeypatch):
    enter_pose_mode(*make_rigs_sharing_action())
    if baked_before:
        ops.bake()
    before = snapshot_file()
    with monkeypatch.context() as patch:
        calls = inject_write_failure(patch, None)
        ops.bake(method="NLERP")
    assert snapshot_file() != before
    (ops.bake if baked_before else ops.restore)()
    inject_write_failure(monkeypatch, calls[-1])
    before = snapshot_file()
    with pytest.raises(RuntimeError, match="MemoryError"):
        ops.bake(method="NLERP")
    assert snapshot_file() == before


@REQUIRES_SLOTS
def test_apply_does_not_split_an_action_with_unbaked_slots():
    first, second = make_rigs_sharing_action()
    ops.bake()
    ops.apply()
    assert bpy.data.actions.keys() == ["Act"]
    assert (measure_path_degrees(first, 0, 10), measure_path_degrees(second, 0, 10)) == approx(
        (320, 70), abs=0.01
    )


@REQUIRES_SLOTS
@pytest.mark.parametrize("command", ["play", "restore", "apply"])
def test_command_on_one_slot_keeps_the_bake_and_source_of_another(command):
    first, second = make_rigs_sharing_action()
    source = snapshot_rotation(first)
    enter_pose_mode(first, second)
    ops.bake()
    baked = snapshot_rotation(first)
    enter_pose_mode(second)
    getattr(ops, command)(**({"baked": False} if command == "play" else {}))
    assert count_keys(second) == (11 if command == "apply" else 2)
    assert snapshot_rotation(first) == baked
    enter_pose_mode(first)
    assert_intact()
    ops.restore()
    assert (snapshot_rotation(first), list_action_names()) == (source, ["Act"])


@REQUIRES_SLOTS
def test_action_without_an_assigned_slot_is_rejected():
    rig = make_keyed_rig(FLIPPED)
    rig.animation_data.action_slot = None
    assert_fails("bake", "choose its slot")


def test_linked_rig_is_rejected(tmp_path):
    make_linked_rig(FLIPPED, tmp_path)
    assert ops.analyze() == {"FINISHED"}
    assert_fails("bake", "library override")
    assert_fails("fix_flips", "linked from another file")


def test_overridden_rig_keeps_its_bake_and_directions(tmp_path):
    linked = make_linked_rig(FLIPPED, tmp_path)
    layer = bpy.context.view_layer
    rig = linked.override_hierarchy_create(bpy.context.scene, layer, do_fully_editable=True)
    select_objects(rig)
    source = snapshot_action(get_action(rig))
    assert_fails("fix_flips", "linked from another file")
    ops.bake()
    shortest_path_digest = get_digest(rig)
    ops.long_way(bone="Bone", frame=0)
    save_and_reopen(tmp_path / "shot.blend")
    rig = bpy.context.object
    assert measure_path_degrees(rig, 0, 10) == approx(320, abs=0.01)
    ops.bake()
    assert get_digest(rig) != shortest_path_digest
    ops.restore()
    assert snapshot_action(get_action(rig)) == source


def test_baking_all_actions_leaves_out_pose_assets_and_constraint_actions():
    rig = make_keyed_rig(FLIPPED)
    pose, driven = get_action(rig).copy(), get_action(rig).copy()
    pose.name, driven.name = "Fist", "Blink"
    pose.asset_mark()
    for curve in get_rotation_curves(rig, action=pose):
        curve.keyframe_points.remove(curve.keyframe_points[1])
    rig.pose.bones["Bone"].constraints.new("ACTION").action = driven
    ops.bake(actions="ALL")
    assert list_baked_action_names() == ["Act"]
    ops.apply(actions="ALL")
    assert bpy.data.actions.keys() == ["Act", "Blink", "Fist"]
    ops.fix_flips(actions="ALL")
    assert [entry.action for entry in get_last_report().entries if entry.fixed_findings] == [
        "Blink"
    ]
