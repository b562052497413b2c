"""Flips judged at the joints, and pops in the evaluated pose."""

import bpy
import numpy as np
import pytest
from pytest import approx

import slerp_bake
from slerp_bake.addon.blender import compat
from slerp_bake.addon.scene.selection import list_active_clips
from slerp_bake.addon.services.pose_scan import scan_poses
from slerp_bake.core.model.settings import Settings
from support.bakes import assert_fails, assert_intact
from support.constrained_rigs import generate_rigify_human, make_limb, make_twist_rig
from support.oracle import IDENTITY, X, make_rotation
from support.rig_clips import load_rig
from support.scenes import (
    get_action,
    get_last_report,
    get_rotation_curves,
    get_slot,
    insert_channel_keys,
    insert_rotation_keys,
    list_findings,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_path_degrees,
    measure_step_degrees,
    ops,
    snapshot_file,
    to_radians,
)

FIXING_COMMANDS = pytest.mark.parametrize("command", ["fix_flips", "bake"])


def measure_joint_paths(rig, start, end, per_frame):
    """Return the degrees that each wrist and ankle rotates against its parent."""
    poses = {name: [] for name in ("foot_l", "foot_r", "hand_l", "hand_r")}
    for frame in make_subframes(start, end, per_frame):
        bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
        for bone in map(rig.pose.bones.get, poses):
            poses[bone.name].append(
                (bone.parent.matrix.inverted() @ bone.matrix).to_quaternion()[:]
            )
    return {name: measure_step_degrees(np.array(rows)).sum() for name, rows in poses.items()}


def snapshot_scene(rig):
    data = bpy.data
    counts = len(data.scenes), len(data.armatures), bpy.context.scene.frame_current
    return (
        snapshot_file(),
        counts,
        [np.array(bone.matrix_basis).tolist() for bone in rig.pose.bones],
    )


def list_pops():
    return [finding for finding in list_findings() if finding[1] == "pop"]


@FIXING_COMMANDS
@pytest.mark.parametrize(
    ("name", "joint", "start", "end", "degrees"),
    [
        ("backflip", "foot_r", 14, 19, 171),
        ("run-stealth", "foot_l", 9, 12, 65),
        ("jump-attack", "hand_r", 12, 13, 31),
    ],
)
def test_finished_clips_keep_their_joints_paths(command, name, joint, start, end, degrees):
    rig = load_rig(f"mesh2motion/animation-human-{name}.blend")
    frames = get_action(rig).frame_range[:]
    before = measure_joint_paths(rig, *frames, per_frame=1)
    getattr(ops, command)(bones="ALL", **({"step": 0.25} if command == "bake" else {}))
    assert get_last_report().flip_count == 0
    assert measure_joint_paths(rig, start, end, per_frame=16)[joint] == approx(degrees, abs=5)
    for bone, path in measure_joint_paths(rig, *frames, per_frame=1).items():
        assert path < before[bone] + 15


@FIXING_COMMANDS
@pytest.mark.parametrize(
    ("control_degrees", "arm_degrees", "options", "expected"),
    [
        (200, 200, {}, 200),
        (200, -160, {}, 160),
        (200, 200, {"keep_spins": False}, 160),
        (280, 280, {}, 80),
    ],
)
def test_flip_is_kept_only_if_the_joint_needs_it(
    command, control_degrees, arm_degrees, options, expected
):
    rig = make_limb(control_degrees, arm_degrees)
    getattr(ops, command)(**options)
    assert measure_path_degrees(rig, 0, 10, "Control") == approx(expected, abs=0.01)
    assert list_findings() == [("Control", "spin", 0, 10, 200)] * (expected == 200)


def test_plain_bone_takes_the_shortest_path():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(200)})
    ops.fix_flips()
    assert measure_path_degrees(rig, 0, 10) == approx(160, abs=0.01)


def test_decision_is_recorded_as_an_input_of_the_bake():
    rig = make_limb(200, 200)
    ops.bake()
    rig.pose.bones["Hand"].constraints[0].mute = True
    assert_intact()
    ops.bake()
    assert measure_path_degrees(rig, 0, 10, "Control") == approx(160, abs=0.01)


def test_unassigned_action_of_a_hidden_rig_in_rest_position_is_judged():
    rig = make_limb(200, 200)
    rig.animation_data.action, rig.data.pose_position = None, "REST"
    rig.pose.bones["Arm"].location.x = 0.25
    before = snapshot_scene(rig)
    ops.analyze(actions="ALL")
    assert list_findings() == [("Control", "spin", 0, 10, 200)]
    assert snapshot_scene(rig) == before


def test_pop_is_listed_where_it_starts_and_names_its_constraint():
    rig = make_twist_rig()
    bpy.context.scene.frame_set(3)
    rig.pose.bones["Target"].rotation_quaternion = make_rotation(77)  # an unkeyed pose
    before = snapshot_scene(rig)
    ops.analyze(evaluated_pose=True)
    assert snapshot_scene(rig) == before
    ((bone, _, start, end, degrees),) = list_pops()
    assert (bone, end - start, degrees) == ("Twist", 1, approx(43, abs=10))
    (cause,) = (f.cause for entry in get_last_report().entries for f in entry.findings)
    assert cause == 'constraint "Follow"'
    ops.analyze()
    assert list_pops() == []


def test_pop_in_an_unassigned_action_is_listed():
    rig = make_twist_rig()
    rig.animation_data.action = None
    ops.analyze(evaluated_pose=True, actions="ALL")
    assert [pop[0] for pop in list_pops()] == ["Twist"]


def test_driver_that_switches_is_a_pop():
    rig = make_rig("Slider", "Lid", mode="XYZ")
    insert_channel_keys(rig, "Slider", "location", 0, {0: 0, 20: 1})
    driver = rig.pose.bones["Lid"].driver_add("rotation_euler", 0).driver
    target = driver.variables.new().targets[0]
    target.id, target.data_path, driver.expression = (
        rig,
        'pose.bones["Slider"].location[0]',
        "floor(var + 0.47)",
    )
    ops.analyze(evaluated_pose=True)
    assert list_pops() == [("Lid", "pop", 10, 11, 57)]


@pytest.mark.parametrize("interpolation", ["BEZIER", "EXPO", "CONSTANT"])
def test_fast_or_stepped_keys_on_a_control_are_no_pop(interpolation):
    rig = make_limb(0, 0)
    rig.pose.bones["Control"].rotation_mode = "XYZ"
    keys = {f: to_radians(a) for f, a in {0: 0, 3: 0, 4: 150, 8: 150, 10: 0}.items()}
    insert_rotation_keys(rig, keys, interpolation, "Control")
    ops.analyze(evaluated_pose=True)
    assert list_pops() == []


@pytest.mark.parametrize(
    ("interpolation", "miss_distance", "expected_count"),
    [("LINEAR", 0, 1), ("LINEAR", 0.02, 1), ("LINEAR", 2, 0), ("CONSTANT", 0, 0)],
)
def test_camera_that_tracks_a_target_passing_overhead_pops(
    interpolation, miss_distance, expected_count
):
    camera = make_rig(name="Camera")
    insert_channel_keys(camera, "", "location", 0, {1: 0, 2: 0})
    target = bpy.data.objects.new("Target", None)
    compat.create_action("Fly", target)
    target.location = 0, miss_distance, 3
    insert_channel_keys(target, "", "location", 0, {100: -2.5, 125: 2.5}, interpolation)
    camera.constraints.new("TRACK_TO").target = target
    ops.analyze(evaluated_pose=True)
    assert [pop[2:4] for pop in list_pops()] == [(112, 113)] * expected_count


def test_objects_scanned_in_one_pass_have_the_pops_that_they_have_alone():
    owners, target = [make_twist_rig()], bpy.data.objects.new("Target", None)
    compat.create_action("Fly", target)
    target.location.z = 3
    insert_channel_keys(target, "", "location", 0, {0: -2.5, 40: 2.5})
    for name, location in (("Z", (0.3, 0, 0)), ("A", (0, 9, 0)), ("M", (-1.05, 0, 0))):
        owners.append(prop := bpy.data.objects.new(name, None))
        bpy.context.scene.collection.objects.link(prop)
        compat.create_action(name, prop)
        prop.location, prop.constraints.new("TRACK_TO").target = location, target
    owners[2].constraints.new("COPY_ROTATION").target = owners[1]
    insert_channel_keys(owners[2], "", "hide_viewport", 0, {0: 0, 10: 1}, "CONSTANT")

    def scan_objects(objects):
        totals = set()
        report = slerp_bake.analyze(
            objects,
            evaluated_pose=True,
            frame_range=(0, 40),
            report_progress=lambda _, total: totals.add(total),
        )
        assert totals == {40}
        return [(f.object, f.bone, f.start, round(f.degrees)) for f in report.findings]

    findings = scan_objects(owners)
    assert findings == [finding for owner in owners for finding in scan_objects(owner)]
    assert [finding[0] for finding in findings] == ["Rig", "Z", "M"]


def test_control_is_judged_with_the_other_flips_fixed():
    rig = make_limb(200, 0)
    for curve in get_rotation_curves(rig, "Arm"):
        compat.remove_fcurve(get_action(rig), get_slot(rig), curve)
    insert_rotation_keys(rig, {0: IDENTITY, 10: make_rotation(200, X)}, bone="Arm")
    ops.fix_flips()
    assert measure_path_degrees(rig, 0, 10, "Control") == approx(160, abs=0.01)


def test_cancelled_scan_leaves_nothing_behind():
    rig = make_twist_rig()
    before, scan = snapshot_scene(rig), scan_poses(list_active_clips([rig]), Settings())
    assert (next(scan), next(scan)) == ((1, 40), (2, 40))
    scan.close()
    assert snapshot_scene(rig) == before


def test_scan_of_too_many_frames_is_refused():
    insert_channel_keys(make_twist_rig(), "Child", "location", 0, {0: 0, 900_000: 1})
    assert_fails("analyze", "Delete the stray key", evaluated_pose=True)


def test_rigify_hand_that_twists_too_far_pops_the_forearm(tmp_path):
    rig = generate_rigify_human(tmp_path)
    for degrees, expected_count in ((120, 0), (220, 1)):
        for frame in (0, 20, 40):
            rig.pose.bones["hand_ik.L"].rotation_quaternion = make_rotation(degrees * frame / 40)
            rig.pose.bones["hand_ik.L"].keyframe_insert("rotation_quaternion", frame=frame)
        ops.analyze(evaluated_pose=True)
        assert len(list_pops()) == expected_count
    ((bone, *_, degrees),) = list_pops()
    assert "forearm" in bone
    assert degrees == approx(175, abs=10)
