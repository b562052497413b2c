"""Flips that appear only when NLA strips or actions are blended."""

import bpy
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.oracle import IDENTITY, make_rotation, measure_degrees, negate_quaternion
from support.scenes import (
    evaluate_curve_poses,
    evaluate_scene_poses,
    get_action,
    insert_rotation_keys,
    list_findings,
    list_strips,
    make_keyed_rig,
    make_subframes,
    measure_step_degrees,
    ops,
    push_down,
    snapshot_file,
)

FIXING_COMMANDS = pytest.mark.parametrize("command", ["bake", "fix_flips"])
FULL_REVOLUTION = {0: IDENTITY, 10: make_rotation(120), 20: make_rotation(240), 30: IDENTITY}


def measure_scene_path_degrees(rig, start, end):
    return measure_step_degrees(evaluate_scene_poses(rig, make_subframes(start, end, 16))).sum()


def make_rig_with_strip_over_identity(keys, interpolation="LINEAR", **options):
    rig = make_keyed_rig({-10: IDENTITY, 50: IDENTITY})
    push_down(rig)
    compat.create_action("Top", rig)
    insert_rotation_keys(rig, keys, interpolation)
    push_down(rig, **{"extrapolation": "NOTHING", **options})
    return rig


def assert_nothing_left_to_fix(command):
    before = snapshot_file()
    getattr(ops, command)()
    assert snapshot_file() == before
    ops.analyze()
    assert list_findings() == []


@FIXING_COMMANDS
@pytest.mark.parametrize("blend_type", ["REPLACE", "COMBINE"])
def test_blend_into_a_negated_pose_is_reported_and_fixed(command, blend_type):
    rig = make_rig_with_strip_over_identity(
        {0: negate_quaternion(make_rotation(20)), 30: negate_quaternion(make_rotation(20))},
        blend_in=10,
        blend_type=blend_type,
    )
    assert measure_scene_path_degrees(rig, 0, 10) == approx(340, abs=0.5)
    ops.analyze()
    assert list_findings() == [("Bone", "blend flip", 0, 10, 340)]
    getattr(ops, command)()
    assert list_findings(fixed=True) == [("Bone", "blend flip", 0, 10, 340)]
    assert measure_scene_path_degrees(rig, 0, 10) == approx(20, abs=0.01)
    assert_nothing_left_to_fix(command)


@FIXING_COMMANDS
@pytest.mark.parametrize("blend_in", [0, 3])
@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER"])
def test_fixed_action_blends_out_without_a_new_flip(command, blend_in, interpolation):
    rig = make_rig_with_strip_over_identity(
        FULL_REVOLUTION, interpolation, blend_in=blend_in, blend_out=3
    )
    getattr(ops, command)()
    assert measure_scene_path_degrees(rig, 3, 27) < 360
    assert measure_scene_path_degrees(rig, 0, 3) < 45
    assert measure_scene_path_degrees(rig, 27, 31) < 45
    assert measure_step_degrees(evaluate_scene_poses(rig, make_subframes(3, 27, 128))).max() < 1
    assert_nothing_left_to_fix(command)
    assert command == "fix_flips" or ops.verify() == {"FINISHED"}


@FIXING_COMMANDS
def test_sign_change_between_two_keys_fixes_the_blend_out(command):
    rig = make_rig_with_strip_over_identity(
        {0: make_rotation(100), 30: make_rotation(-100)}, blend_in=5, blend_out=5
    )
    getattr(ops, command)()
    path = evaluate_curve_poses(rig, make_subframes(0, 30, 128), action=list_strips(rig)[1].action)
    assert measure_step_degrees(path).sum() == approx(160, abs=0.01)
    assert measure_scene_path_degrees(rig, 25, 30) < 180
    assert_nothing_left_to_fix(command)


@FIXING_COMMANDS
def test_active_action_with_partial_influence_blends_on_the_shortest_path(command):
    rig = make_keyed_rig({0: IDENTITY, 30: IDENTITY})
    push_down(rig)
    compat.create_action("Top", rig)
    insert_rotation_keys(
        rig, {0: negate_quaternion(make_rotation(20)), 30: negate_quaternion(make_rotation(20))}
    )
    rig.animation_data.action_influence = 0.5
    getattr(ops, command)()
    assert measure_degrees(evaluate_scene_poses(rig, [10]), make_rotation(10)) < 0.01


def test_blend_flip_is_detected_under_animated_influence():
    rig = make_rig_with_strip_over_identity(
        {0: negate_quaternion(make_rotation(20)), 30: negate_quaternion(make_rotation(20))}
    )
    strip = list_strips(rig)[1]
    strip.use_animated_influence = True
    for frame, strip.influence in ((5, 0), (15, 1)):
        strip.keyframe_insert("influence", frame=frame)
    ops.analyze()
    assert ("Bone", "blend flip", 5, 15, 340) in list_findings()


def test_strips_that_do_not_blend_have_no_findings():
    rig = make_rig_with_strip_over_identity(
        {0: negate_quaternion(make_rotation(20)), 30: negate_quaternion(make_rotation(20))}
    )
    assert_nothing_left_to_fix("fix_flips")
    list_strips(rig)[1].blend_in = 5
    rig.animation_data.nla_tracks[1].mute = True
    ops.analyze(actions="ALL")
    assert list_findings() == []


def test_bake_and_restore_preserve_tweak_mode():
    rig = make_keyed_rig({0: IDENTITY, 10: negate_quaternion(make_rotation(40))})
    strip = push_down(rig, start=100)
    data = rig.animation_data
    data.nla_tracks.active, strip.select = data.nla_tracks[0], True
    area = bpy.context.window_manager.windows[0].screen.areas[0]
    area.type = "NLA_EDITOR"
    with bpy.context.temp_override(area=area):
        bpy.ops.nla.tweakmode_enter()
    assert data.use_tweak_mode
    ops.bake()
    assert data.use_tweak_mode
    assert get_action(rig).name == strip.action.name == "Act"
    assert measure_scene_path_degrees(rig, 100, 110) == approx(40, abs=0.01)
    ops.restore()
    assert (data.use_tweak_mode, strip.action.name, strip.frame_start) == (True, "Act", 100)
