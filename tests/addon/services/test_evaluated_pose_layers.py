"""Bake and Fix Flips under NLA layers and drivers, measured on the pose that Blender evaluates."""

import bpy
import numpy as np
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.oracle import IDENTITY, X, make_rotation, measure_degrees, negate_quaternion
from support.scenes import (
    evaluate_scene_poses,
    get_action,
    get_last_report,
    get_rotation_curves,
    insert_rotation_keys,
    list_findings,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_change_degrees,
    measure_step_degrees,
    ops,
    push_down,
    to_radians,
)

FIXING_COMMANDS = pytest.mark.parametrize("command", ["bake", "fix_flips"])
ACTION_SCOPES = pytest.mark.parametrize("actions", ["ACTIVE", "ALL"])
TOLERANCE_DEGREES = 0.01
WRAP = {0: to_radians(z=170), 20: to_radians(z=-170)}
FLIPPED = {0: IDENTITY, 10: negate_quaternion(make_rotation(40)), 20: make_rotation(90)}
PAST_GIMBAL_LOCK = {0: to_radians(), 20: to_radians(30, 120, 20)}


def measure_scene_path_degrees(rig, start, end):
    return measure_step_degrees(evaluate_scene_poses(rig, make_subframes(start, end, 16))).sum()


def make_rig_with_strip(keys, mode="QUATERNION", **options):
    rig = make_keyed_rig(keys, mode=mode)
    push_down(rig, **options)
    return rig


def add_active_layer(rig, keys, blend_type="REPLACE", influence=1, channels=None):
    compat.create_action("Top", rig)
    insert_rotation_keys(rig, keys, channels=channels)
    rig.animation_data.action_blend_type = blend_type
    rig.animation_data.action_influence = influence


def add_strip_layer(rig, keys, **options):
    add_active_layer(rig, keys)
    return push_down(rig, **options)


def make_hold(value, start=0, end=30):
    return {start: value, end: value}


def add_driver(rig, source_bone="Bone", channel="rotation_euler[1]"):
    """Drive the X angle of the bone "Driven" by `channel` of `source_bone`."""
    driver = rig.pose.bones["Driven"].driver_add("rotation_euler", 0).driver
    driver.type = "SUM"
    variable = driver.variables.new()
    variable.targets[0].id = rig
    variable.targets[0].data_path = f'pose.bones["{source_bone}"].{channel}'


def make_rig_with_driven_bone(keys, mode="XYZ"):
    rig = make_rig("Bone", "Driven", mode="XYZ")
    rig.pose.bones["Bone"].rotation_mode = mode
    insert_rotation_keys(rig, keys)
    return rig


def run_nla_operator(operator):
    area = bpy.context.window_manager.windows[0].screen.areas[0]
    area.type = "NLA_EDITOR"
    with bpy.context.temp_override(area=area):
        operator()


def get_note(action="Act"):
    (note,) = (e.note for e in get_last_report().entries if (e.action, e.bone) == (action, "Bone"))
    return note


def assert_no_findings():
    assert list_findings() == list_findings(fixed=True) == []


@FIXING_COMMANDS
@ACTION_SCOPES
def test_layer_that_keys_only_z_keeps_x_of_the_strip_below(command, actions):
    rig = make_rig_with_strip({0: to_radians(), 20: to_radians(x=60)}, mode="XYZ")
    add_active_layer(rig, {0: to_radians(), 20: to_radians(z=40)}, channels=[2])
    assert measure_change_degrees(rig, range(21), command, actions=actions) < TOLERANCE_DEGREES


@FIXING_COMMANDS
@ACTION_SCOPES
@pytest.mark.parametrize("blend_type", ["ADD", "SUBTRACT"])
def test_quaternion_offset_layer_is_unchanged_and_has_no_finding(command, actions, blend_type):
    rig = make_rig_with_strip({0: make_rotation(20, X), 20: make_rotation(70, X)})
    compat.create_action("Top", rig)
    rig.animation_data.action_blend_type = blend_type
    bone = rig.pose.bones["Bone"]
    for frame, degrees in {0: 30, 10: 10, 20: 110}.items():
        bpy.context.scene.frame_set(frame)
        bone.rotation_quaternion = make_rotation(degrees, X)
        bone.keyframe_insert("rotation_quaternion", frame=frame)  # stores the layer's offset
    assert measure_change_degrees(rig, [0, 10, 20], command, actions=actions) < TOLERANCE_DEGREES
    assert_no_findings()


@FIXING_COMMANDS
@ACTION_SCOPES
def test_replace_layer_keyed_at_partial_influence_keeps_key_poses(command, actions):
    rig = make_rig_with_strip({0: make_rotation(20, X), 20: make_rotation(70, X)})
    compat.create_action("Top", rig)
    rig.animation_data.action_influence = 0.3
    bone = rig.pose.bones["Bone"]
    for frame, degrees in {0: 40, 10: 60, 20: 50}.items():
        bpy.context.scene.frame_set(frame)
        bone.rotation_quaternion = make_rotation(degrees, (3, 0, 1))
        bone.keyframe_insert("rotation_quaternion", frame=frame)  # stores a non-unit value
    assert measure_change_degrees(rig, [0, 10, 20], command, actions=actions) < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_fade_between_non_unit_keys_is_unchanged(command):
    rig = make_rig_with_strip(make_hold(IDENTITY))
    add_strip_layer(rig, make_hold(2 * np.array(make_rotation(90))), blend_in=10, blend_out=10)
    assert measure_change_degrees(rig, range(31), command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_flip_under_an_add_layer_keeps_key_poses_and_has_a_note(command):
    rig = make_rig_with_strip(FLIPPED)
    add_active_layer(rig, make_hold((0, 0.3, 0, 0), end=20), "ADD")
    assert measure_change_degrees(rig, list(FLIPPED), command, actions="ALL") < TOLERANCE_DEGREES
    assert list_findings(fixed=True) == []
    assert "a flip stays" in get_note()
    assert "NLA" in get_note()


@FIXING_COMMANDS
@pytest.mark.parametrize("keep_spins", [True, False])
def test_wrap_in_a_combine_layer_at_half_influence_keeps_key_poses(command, keep_spins):
    rig = make_rig_with_strip(make_hold(to_radians(x=10), end=20), mode="XYZ")
    add_active_layer(rig, WRAP, "COMBINE", 0.5)
    change = measure_change_degrees(rig, list(WRAP), command, keep_spins=keep_spins)
    assert change < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_bone_driven_by_an_euler_channel_keeps_key_poses(command):
    rig = make_rig_with_driven_bone(PAST_GIMBAL_LOCK)
    add_driver(rig)
    before = evaluate_scene_poses(rig, range(21), "Driven")
    assert measure_degrees(before[-1], make_rotation(120, X)) < TOLERANCE_DEGREES
    getattr(ops, command)()
    after = evaluate_scene_poses(rig, range(21), "Driven")
    assert measure_degrees(before, after).max() < TOLERANCE_DEGREES
    assert command == "fix_flips" or "driver" in get_note()


@FIXING_COMMANDS
@pytest.mark.parametrize("space", ["WORLD_SPACE", "LOCAL_SPACE", "TRANSFORM_SPACE"])
def test_transform_channel_driver_keeps_its_value_at_a_wrap(command, space):
    rig = make_rig_with_driven_bone({0: to_radians(x=170), 20: to_radians(x=-170)})
    driven = rig.pose.bones["Driven"]
    driver = driven.driver_add("location", 0).driver
    driver.type = "SUM"
    variable = driver.variables.new()
    variable.type = "TRANSFORMS"
    target = variable.targets[0]
    target.id, target.bone_target = rig, "Bone"
    target.transform_type, target.transform_space = "ROT_X", space
    bpy.context.scene.frame_set(20)
    before = driven.location.x
    getattr(ops, command)()
    bpy.context.scene.frame_set(20)
    assert abs(before) > 1
    assert driven.location.x == approx(before, abs=1e-4)


@FIXING_COMMANDS
def test_flip_that_a_driver_reads_stays_and_has_a_note(command):
    rig = make_rig_with_driven_bone(FLIPPED, "QUATERNION")
    add_driver(rig, channel="rotation_quaternion[2]")
    before = evaluate_scene_poses(rig, list(FLIPPED), "Driven")
    getattr(ops, command)()
    after = evaluate_scene_poses(rig, list(FLIPPED), "Driven")
    assert measure_degrees(before, after).max() < TOLERANCE_DEGREES
    assert list_findings(fixed=True) == []
    assert "a flip stays" in get_note()
    assert "driver" in get_note()


@FIXING_COMMANDS
def test_fixed_wrap_does_not_lengthen_the_following_blend(command):
    rig = make_rig_with_strip(WRAP, mode="XYZ")
    keys = {20: to_radians(z=-170), 40: to_radians(z=-150)}
    add_strip_layer(rig, keys, blend_in=10, extrapolation="HOLD_FORWARD")
    assert measure_scene_path_degrees(rig, 20, 30) == approx(10, abs=0.1)
    getattr(ops, command)()
    assert measure_scene_path_degrees(rig, 20, 30) < 25
    assert measure_scene_path_degrees(rig, 0, 20) == approx(20, abs=0.1)


@FIXING_COMMANDS
def test_euler_blend_across_180_degrees_is_listed_and_fixed(command):
    rig = make_rig_with_strip({0: to_radians(z=150), 20: to_radians(z=170)}, mode="XYZ")
    keys = {20: to_radians(z=-170), 40: to_radians(z=-150)}
    add_strip_layer(rig, keys, blend_in=10, extrapolation="HOLD_FORWARD")
    assert measure_scene_path_degrees(rig, 20, 30) == approx(330, abs=0.5)
    ops.analyze()
    assert list_findings() == [("Bone", "blend flip", 20, 30, approx(330, abs=1))]
    assert measure_change_degrees(rig, [0, 10, 20, 30, 40], command) < TOLERANCE_DEGREES
    assert [finding[:4] for finding in list_findings(fixed=True)] == [
        ("Bone", "blend flip", 20, 30)
    ]
    assert measure_scene_path_degrees(rig, 20, 30) == approx(30, abs=0.1)


def test_euler_fade_out_is_listed_with_the_angle_that_plays():
    rig = make_rig_with_strip({0: to_radians(z=-170), 40: to_radians(z=-130)}, mode="XYZ")
    keys = {0: to_radians(z=150), 20: to_radians(z=170)}
    add_strip_layer(rig, keys, blend_out=10, extrapolation="NOTHING")
    expected_degrees = measure_scene_path_degrees(rig, 10, 20)
    ops.analyze()
    assert list_findings() == [("Bone", "blend flip", 10, 20, approx(expected_degrees, abs=1))]


@FIXING_COMMANDS
@pytest.mark.parametrize("muted_type", ["CLIP", "META"])
def test_muted_negated_strip_under_a_blend_is_ignored(command, muted_type):
    rig = make_rig_with_strip(make_hold(IDENTITY, end=60))
    is_meta = muted_type == "META"
    keys = make_hold(negate_quaternion(make_rotation(5)), end=60 if is_meta else 10)
    strip = add_strip_layer(rig, keys, extrapolation="HOLD_FORWARD")
    tracks = rig.animation_data.nla_tracks
    if is_meta:
        tracks[0].strips[0].select, strip.select = False, True
        run_nla_operator(bpy.ops.nla.meta_add)
        muted_strip = tracks[1].strips[0]
    else:
        muted_strip = tracks[1].strips.new("Muted", 12, strip.action)
    assert muted_strip.type == muted_type
    muted_strip.mute = True
    add_strip_layer(rig, make_hold(make_rotation(15), 30, 60), blend_in=10, extrapolation="NOTHING")
    assert measure_scene_path_degrees(rig, 30, 40) == approx(15, abs=0.1)
    assert measure_change_degrees(rig, range(61), command) < TOLERANCE_DEGREES
    assert_no_findings()


def make_rig_with_animated_strip_time(strip_time, **options):
    """The top action rotates from 20 to 200 degrees, and its strip stays at `strip_time`."""
    rig = make_rig_with_strip(make_hold(IDENTITY))
    keys = dict(zip((0, 12, 15, 18, 30), map(make_rotation, (20, 20, 110, 200, 200))))
    strip = add_strip_layer(rig, keys, use_animated_time=True, strip_time=strip_time, **options)
    for frame in (0, 30):
        strip.keyframe_insert("strip_time", frame=frame)
    return rig


@FIXING_COMMANDS
def test_blend_flip_caused_by_animated_strip_time_is_listed_and_fixed(command):
    rig = make_rig_with_animated_strip_time(30, blend_in=10)
    assert measure_scene_path_degrees(rig, 0, 10) == approx(200, abs=0.1)
    getattr(ops, command)()
    assert list_findings(fixed=True) == [("Bone", "blend flip", 30, 30, 200)]  # in action time
    assert measure_scene_path_degrees(rig, 0, 10) == approx(160, abs=0.1)


@FIXING_COMMANDS
def test_blend_flip_avoided_by_animated_strip_time_has_no_finding(command):
    rig = make_rig_with_animated_strip_time(0, blend_out=10)
    assert measure_scene_path_degrees(rig, 20, 30) == approx(20, abs=0.1)
    assert measure_change_degrees(rig, range(31), command) < TOLERANCE_DEGREES
    assert_no_findings()


@pytest.mark.skipif(bpy.app.version < (5, 2), reason="the Smooth modifier is new in Blender 5.2")
@FIXING_COMMANDS
def test_blended_full_roll_with_smooth_modifier_has_no_jump(command):
    rig = make_rig_with_strip(make_hold(IDENTITY, end=60))
    add_active_layer(rig, {15 * index: make_rotation(90 * index) for index in range(5)})
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("SMOOTH")
    push_down(rig, blend_in=5, blend_out=5)
    frames = range(56)  # before the blend out, which is a blend flip as keyed
    largest_step = measure_step_degrees(evaluate_scene_poses(rig, frames)).max()
    assert largest_step < 15
    getattr(ops, command)()
    assert measure_step_degrees(evaluate_scene_poses(rig, frames)).max() < largest_step + 1


@FIXING_COMMANDS
@pytest.mark.parametrize("has_solo_track", [False, True])
def test_action_influence_that_blender_ignores_has_no_finding(command, has_solo_track):
    rig = make_rig_with_strip(make_hold(IDENTITY)) if has_solo_track else make_rig()
    add_active_layer(rig, make_hold(negate_quaternion(make_rotation(20))), influence=0.5)
    if has_solo_track:
        rig.animation_data.nla_tracks[0].is_solo = True
    expected_pose = IDENTITY if has_solo_track else make_rotation(20)
    assert measure_degrees(evaluate_scene_poses(rig, [10]), expected_pose) < TOLERANCE_DEGREES
    assert measure_change_degrees(rig, range(31), command, actions="ALL") < TOLERANCE_DEGREES
    assert_no_findings()


def test_warnings_about_many_layered_bones_collapse_to_one_line():
    bones = [f"Bone.{index}" for index in range(8)]
    rig = make_rig(*bones)
    for bone in bones:
        insert_rotation_keys(rig, FLIPPED, bone=bone)
    push_down(rig)
    compat.create_action("Top", rig)
    for bone in bones:
        insert_rotation_keys(rig, make_hold((0, 0.3, 0, 0)), bone=bone)
    rig.animation_data.action_blend_type = "ADD"
    ops.fix_flips(actions="ALL")
    (warning,) = get_last_report().list_warnings()
    assert warning.startswith('"Bone.0" in "Act" and 7 more: a flip stays')


def test_verify_reports_a_driver_added_after_the_bake():
    rig = make_rig_with_driven_bone(PAST_GIMBAL_LOCK)
    ops.bake()
    assert ops.verify() == {"FINISHED"}
    add_driver(rig)
    with pytest.raises(RuntimeError, match=r'"Bone".*Bake again'):
        ops.verify()
    ops.bake()
    assert ops.verify() == {"FINISHED"}
    driven_pose = evaluate_scene_poses(rig, [20], "Driven")
    assert measure_degrees(driven_pose, make_rotation(120, X)) < TOLERANCE_DEGREES


def test_verify_reports_an_add_layer_added_after_the_bake():
    rig = make_keyed_rig(FLIPPED)
    action = get_action(rig)
    ops.bake()
    push_down(rig)
    assert ops.verify() == {"FINISHED"}
    add_strip_layer(rig, make_hold((0, 0.3, 0, 0), end=20), blend_type="ADD")
    with pytest.raises(RuntimeError, match=f'"{action.name}", "Bone".*Bake again'):
        ops.verify()
    ops.bake()
    assert ops.verify() == {"FINISHED"}
    expected_poses = np.array(list(FLIPPED.values())) + np.array((0, 0.3, 0, 0))
    poses = evaluate_scene_poses(rig, list(FLIPPED))
    assert measure_degrees(poses, expected_poses).max() < TOLERANCE_DEGREES


@pytest.mark.parametrize("addition", ["driver", "layer"])
def test_verify_accepts_an_addition_that_would_not_change_the_bake(addition):
    rig = make_rig_with_driven_bone({0: to_radians(), 20: to_radians(y=60)})
    ops.bake()
    if addition == "driver":
        add_driver(rig, channel="location[0]")
    else:
        push_down(rig)
        add_strip_layer(rig, make_hold(to_radians(z=20), 30, 40), extrapolation="NOTHING")
    assert ops.verify() == {"FINISHED"}
