"""Bake and Fix Flips on a single action, measured on the pose that Blender evaluates."""

import math

import bpy
import numpy as np
import pytest
from mathutils import Euler, Quaternion
from pytest import approx

from slerp_bake.addon.blender import compat
from support.oracle import IDENTITY, X, Z, make_rotation, measure_degrees, negate_quaternion
from support.scenes import (
    evaluate_scene_poses,
    get_last_report,
    get_rotation_curves,
    insert_channel_keys,
    insert_rotation_keys,
    list_findings,
    list_key_frames,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_change_degrees,
    measure_step_degrees,
    ops,
    select_objects,
    to_radians,
)

FIXING_COMMANDS = pytest.mark.parametrize("command", ["bake", "fix_flips"])
TOLERANCE_DEGREES = 0.01
WRAP = {0: to_radians(z=170), 10: to_radians(z=-170)}


def measure_scene_steps(rig, start, end, per_frame=16):
    return measure_step_degrees(evaluate_scene_poses(rig, make_subframes(start, end, per_frame)))


def add_modifiers(curves, modifier_type, **options):
    for curve in curves:
        modifier = curve.modifiers.new(modifier_type)
        for name, value in options.items():
            setattr(modifier, name, value)


def make_keyed_object(data=None, mode="XYZ"):
    owner = bpy.data.objects.new("Object", data)
    bpy.context.scene.collection.objects.link(owner)
    select_objects(owner)
    owner.rotation_mode = mode
    compat.create_action("Act", owner)
    return owner


def get_note():
    (note,) = (entry.note for entry in get_last_report().entries if entry.track)
    return note


@FIXING_COMMANDS
@pytest.mark.parametrize("is_locked", [True, False])
def test_unkeyed_euler_channel_gets_no_keys(command, is_locked):
    rig = make_keyed_rig({0: to_radians(), 20: to_radians(80, 0, 90)}, mode="XYZ", channels=(0, 2))
    rig.pose.bones["Bone"].lock_rotation[1] = is_locked
    assert measure_change_degrees(rig, range(21), command) < TOLERANCE_DEGREES
    assert get_rotation_curves(rig)[1] is None


@FIXING_COMMANDS
def test_locked_keyed_euler_channel_does_not_move(command):
    rig = make_keyed_rig({0: to_radians(), 20: to_radians(80, 0, 90)}, mode="XYZ")
    bone = rig.pose.bones["Bone"]
    bone.lock_rotation[1] = True
    getattr(ops, command)()
    for frame in range(21):
        bpy.context.scene.frame_set(frame)
        assert abs(math.degrees(bone.rotation_euler.y)) < TOLERANCE_DEGREES


@FIXING_COMMANDS
@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER"])
def test_level_camera_stays_level(command, interpolation):
    camera = make_keyed_object(bpy.data.cameras.new("Camera"))
    keys = {0: to_radians(60, 0, 0), 24: to_radians(100, 0, 120)}
    insert_rotation_keys(camera, keys, interpolation, bone="")
    getattr(ops, command)()
    for frame in range(25):
        bpy.context.scene.frame_set(frame)
        assert abs(math.degrees(math.asin(camera.matrix_world.col[0].z))) < TOLERANCE_DEGREES


def test_camera_parented_to_a_level_bone_stays_level():
    rig = make_keyed_rig({0: to_radians(60, 0, 0), 24: to_radians(100, 0, 120)}, mode="XYZ")
    mount = bpy.data.objects.new("Mount", None)
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    mount.parent, mount.parent_type, mount.parent_bone = rig, "BONE", "Bone"
    camera.parent = mount
    assert measure_change_degrees(rig, range(25), "bake") < TOLERANCE_DEGREES
    assert "camera" in get_note()


@FIXING_COMMANDS
def test_flip_is_fixed_under_one_stepped_modifier_on_every_channel(command):
    keys = {0: IDENTITY, 10: negate_quaternion(make_rotation(40))}
    rig = make_keyed_rig(keys)
    add_modifiers(get_rotation_curves(rig), "STEPPED", frame_step=2)
    assert measure_change_degrees(rig, list(keys), command) < TOLERANCE_DEGREES
    steps = measure_scene_steps(rig, 0, 10, per_frame=1)
    assert steps.sum() == approx(40, abs=0.1)
    assert steps[0::2].max() < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_multiply_noise_on_a_wrap_keeps_key_poses(command):
    rig = make_keyed_rig(WRAP, mode="XYZ")
    add_modifiers(get_rotation_curves(rig)[2:], "NOISE", blend_type="MULTIPLY", scale=3)
    assert measure_change_degrees(rig, list(WRAP), command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_limits_on_non_unit_keys_keep_key_poses(command):
    keys = {10 * i: 2.5 * np.array(make_rotation(angle)) for i, angle in enumerate((0, 60, 120))}
    rig = make_keyed_rig(keys)
    add_modifiers(get_rotation_curves(rig), "LIMITS", use_max_y=True, max_y=1)
    assert measure_change_degrees(rig, list(keys), command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_stepped_on_one_euler_channel_keeps_key_poses(command):
    keys = {0: to_radians(), 10: to_radians(70, 50, 80), 21: to_radians(10, -30, 150)}
    rig = make_keyed_rig(keys, mode="XYZ")
    add_modifiers(get_rotation_curves(rig)[:1], "STEPPED", frame_step=6)
    assert measure_change_degrees(rig, list(keys), command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
@pytest.mark.parametrize("duplicate_index", range(1, 7))
def test_two_keys_on_one_frame_keep_the_evaluated_pose(command, mode, duplicate_index):
    frames = [5 * (index - (index >= duplicate_index)) for index in range(7)]
    values = [to_radians(y=20 * i) if mode == "XYZ" else make_rotation(20 * i) for i in range(7)]
    rig = make_keyed_rig(list(zip(frames, values)), mode=mode)
    assert list_key_frames(get_rotation_curves(rig)[0]) == frames
    assert measure_change_degrees(rig, frames, command) < TOLERANCE_DEGREES


def measure_nlerp_error_degrees(rig, frames):
    """Return the largest angle on `frames` between an Nlerp bake and Fix Flips."""
    ops.bake(method="NLERP")
    baked = evaluate_scene_poses(rig, frames)
    ops.restore()
    ops.fix_flips()
    assert list_findings(fixed=True)
    return measure_degrees(baked, evaluate_scene_poses(rig, frames)).max()


@pytest.mark.parametrize("handle_types", [("VECTOR", "ALIGNED"), ("ALIGNED", "VECTOR")])
def test_nlerp_matches_fix_flips_with_vector_and_aligned_handles(handle_types):
    keys = {
        0: IDENTITY,
        10: negate_quaternion(make_rotation(70)),
        20: make_rotation(120, (1, 2, 0)),
    }
    rig = make_keyed_rig(keys, "BEZIER")
    for curve in get_rotation_curves(rig):
        point = curve.keyframe_points[1]
        point.handle_left_type, point.handle_right_type = handle_types
        curve.update()
    assert measure_nlerp_error_degrees(rig, range(21)) < TOLERANCE_DEGREES


AUTO, CLAMPED = "AUTO", "AUTO_CLAMPED"
# Per auto_smoothing setting, each key's frame, degrees, axis, and left and right handle type.
MIXED_HANDLE_CYCLES = {
    "NONE": [
        (0, 300, (2, 1, 2), AUTO, CLAMPED),
        (8, 110, (1, 1, 0), CLAMPED, AUTO),
        (28, 410, (2, 1, 0), CLAMPED, AUTO),
        (30, 420, (2, 1, 2), AUTO, CLAMPED),
    ],
    "CONT_ACCEL": [
        (0, 260, (0, 1, 2), AUTO, AUTO),
        (2, 220, (1, 1, 1), AUTO, CLAMPED),
        (21, 270, (2, 1, 2), AUTO, AUTO),
        (28, 120, (0, 1, -1), CLAMPED, CLAMPED),
        (30, 80, (0, 1, 2), AUTO, AUTO),
    ],
}


@pytest.mark.parametrize("smoothing", MIXED_HANDLE_CYCLES)
def test_nlerp_matches_fix_flips_on_a_cycle_with_mixed_automatic_handles(smoothing):
    rows = MIXED_HANDLE_CYCLES[smoothing]
    keys = {frame: make_rotation(degrees, axis) for frame, degrees, axis, *_ in rows}
    rig = make_keyed_rig(keys, "BEZIER", smoothing=smoothing)
    add_modifiers(get_rotation_curves(rig), "CYCLES")
    for curve in get_rotation_curves(rig):
        for point, row in zip(curve.keyframe_points, rows):
            point.handle_left_type, point.handle_right_type = row[3:]
        curve.update()
    assert measure_nlerp_error_degrees(rig, range(-30, 61)) < TOLERANCE_DEGREES


@FIXING_COMMANDS
@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_sampled_curves_with_linear_extrapolation_are_unchanged_outside_the_range(command, mode):
    end_value = to_radians(y=64) if mode == "XYZ" else make_rotation(64)
    rig = make_keyed_rig({0: to_radians() if mode == "XYZ" else IDENTITY, 10: end_value}, mode=mode)
    for curve in get_rotation_curves(rig):
        curve.convert_to_samples(0, 11)
        curve.extrapolation = "LINEAR"
    assert measure_change_degrees(rig, [-10, -1, 0, 10, 12, 20], command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
@pytest.mark.parametrize("length", [1, 1.3])
def test_quaternion_cycles_with_offset_keep_key_poses_on_every_pass(command, length):
    rig = make_keyed_rig({0: IDENTITY, 10: length * np.array(make_rotation(80))})
    add_modifiers(
        get_rotation_curves(rig), "CYCLES", mode_before="REPEAT_OFFSET", mode_after="REPEAT_OFFSET"
    )
    assert measure_change_degrees(rig, range(-30, 41, 10), command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
def test_quaternion_cycles_with_offset_are_unchanged_outside_the_range(command):
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(120)})
    add_modifiers(
        get_rotation_curves(rig), "CYCLES", mode_before="REPEAT_OFFSET", mode_after="REPEAT_OFFSET"
    )
    frames = [*range(-30, 1), *range(10, 41)]
    assert measure_change_degrees(rig, frames, command) < TOLERANCE_DEGREES


@FIXING_COMMANDS
@pytest.mark.parametrize("key_count", [25, 2])
def test_euler_spin_of_200_degrees_per_frame_is_unchanged(command, key_count):
    rig = make_keyed_rig({i: to_radians(z=200 * i) for i in range(key_count)}, mode="XYZ")
    for curve in get_rotation_curves(rig):
        curve.extrapolation = "LINEAR" if key_count == 2 else "CONSTANT"
    assert measure_change_degrees(rig, make_subframes(0, 24, 4), command) < TOLERANCE_DEGREES
    assert math.degrees(rig.pose.bones["Bone"].rotation_euler.z) == approx(4800, abs=0.01)
    assert list_findings(fixed=True) == []
    assert {finding[1] for finding in list_findings()} == {"spin"}


@FIXING_COMMANDS
def test_euler_path_near_gimbal_lock_is_reported_as_evaluated_and_never_lengthened(command):
    rig = make_keyed_rig({0: to_radians(57, 44, 48), 10: to_radians(142, 83, 161)}, mode="XYZ")
    path_degrees = measure_scene_steps(rig, 0, 10).sum()
    assert path_degrees == approx(67, abs=1)
    ops.analyze()
    assert all(finding[4] == approx(path_degrees, abs=1) for finding in list_findings())
    getattr(ops, command)()
    assert measure_scene_steps(rig, 0, 10).sum() < path_degrees + TOLERANCE_DEGREES
    assert list_findings(fixed=True) == []


@FIXING_COMMANDS
def test_dense_quaternion_keys_181_degrees_apart_are_listed_as_a_jump(command):
    rig = make_keyed_rig({i: make_rotation(181 * (i > 3)) for i in range(8)})
    getattr(ops, command)()
    assert measure_scene_steps(rig, 3, 4, 1).max() == approx(179, abs=0.01)
    assert list_findings(fixed=True) == []
    assert [finding[:4] for finding in list_findings()] == [("Bone", "jump", 3, 4)]


@FIXING_COMMANDS
def test_flip_in_delta_rotation_is_listed_and_fixed(command):
    owner = make_keyed_object(mode="QUATERNION")
    for index, values in enumerate(zip(IDENTITY, negate_quaternion(make_rotation(20)))):
        insert_channel_keys(owner, "", "delta_rotation_quaternion", index, zip((0, 10), values))

    def measure_path_degrees():
        poses = evaluate_scene_poses(owner, make_subframes(0, 10, 32), bone="")
        return measure_step_degrees(poses).sum()

    assert measure_path_degrees() == approx(340, abs=0.5)
    ops.analyze()
    assert list_findings() == [("(delta rotation)", "flip", 0, 10, 340)]
    getattr(ops, command)()
    assert list_findings(fixed=True) == [("(delta rotation)", "flip", 0, 10, 340)]
    assert measure_path_degrees() == approx(20, abs=0.05)


@pytest.mark.parametrize("axle", [X, (0, 1, 0), Z])
def test_tilted_windmill_stays_on_its_axle(axle):
    tilt, euler, keys = Euler(to_radians(70, 0, 30)).to_quaternion(), Euler(), {}
    for index in range(9):
        euler = (tilt @ Quaternion(make_rotation(90 * index, axle))).to_euler("XYZ", euler)
        keys[10 * index] = tuple(euler)
    rig = make_keyed_rig(keys, "BEZIER", mode="XYZ")
    ops.bake()
    poses = [tilt.inverted() @ Quaternion(q) for q in evaluate_scene_poses(rig, range(81))]
    off_axis = np.linalg.norm(np.cross([q[1:] for q in poses], axle), axis=1)
    assert 2 * np.degrees(np.arcsin(off_axis)).max() < 0.1


@pytest.mark.parametrize("axes", [[Z] * 5, [Z, (1, 0, 3), (1, 1, 4), (0, 1, 5), (1, 0, 4)]])
def test_angular_velocity_is_continuous_at_bezier_keys(axes):
    angles = (0, 30, 150, 200, 310)
    keys = {
        100 * i: make_rotation(angle, axis) for i, (angle, axis) in enumerate(zip(angles, axes))
    }
    rig = make_keyed_rig(keys, "BEZIER")
    ops.bake()
    poses = evaluate_scene_poses(rig, range(401))
    poses[1:] *= np.cumprod(np.sign((poses[1:] * poses[:-1]).sum(axis=1)))[:, None]
    mean_speed = np.linalg.norm(np.diff(poses, axis=0), axis=1).mean()
    for frame in (100, 200, 300):
        # Second-order one-sided differences, which are exact under constant acceleration.
        incoming = (3 * poses[frame] - 4 * poses[frame - 1] + poses[frame - 2]) / 2
        outgoing = (-3 * poses[frame] + 4 * poses[frame + 1] - poses[frame + 2]) / 2
        assert np.linalg.norm(outgoing - incoming) / mean_speed < 0.005


def make_cyclic_rig(mode, shift=0, cyclic_channels=slice(None)):
    """A 20-frame cycle whose last channel is keyed `shift` frames after the others."""
    eulers = [to_radians(5, 10, 15), to_radians(50, -30, 60), to_radians(5, 10, 15)]
    values = eulers if mode == "XYZ" else [tuple(Euler(e).to_quaternion()) for e in eulers]
    rig, last = make_rig(mode=mode), len(values[0]) - 1
    insert_rotation_keys(rig, zip((0, 10, 20), values), "BEZIER", channels=range(last))
    shifted_keys = zip((shift, 10 + shift, 20 + shift), values)
    insert_rotation_keys(rig, shifted_keys, "BEZIER", channels=[last])
    add_modifiers(get_rotation_curves(rig)[cyclic_channels], "CYCLES")
    return rig


@FIXING_COMMANDS
@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
@pytest.mark.parametrize(
    "options", [{"shift": 2}, {"cyclic_channels": slice(2)}], ids=["shifted", "partial"]
)
def test_uneven_cycles_are_unchanged_on_every_pass(command, mode, options):
    rig = make_cyclic_rig(mode, **options)
    assert measure_change_degrees(rig, range(-40, 81), command) < TOLERANCE_DEGREES
    if command == "bake":
        assert len(get_rotation_curves(rig)[1].keyframe_points) > 20
        assert "repeat over different frames" in get_note()


@FIXING_COMMANDS
def test_cycles_beside_a_nearly_flat_channel_are_baked(command):
    keys = {0: to_radians(), 10: to_radians(50, 0, 60), 20: to_radians()}
    rig = make_keyed_rig(keys, "BEZIER", mode="XYZ")
    x_curve, y_curve, z_curve = get_rotation_curves(rig)
    add_modifiers((x_curve, z_curve), "CYCLES")
    for point in y_curve.keyframe_points:
        point.handle_left_type = point.handle_right_type = "FREE"
        point.handle_left.y, point.handle_right.y = -1e-9, 1e-9
    assert measure_change_degrees(rig, range(-40, 61, 10), command) < TOLERANCE_DEGREES
    passes = [evaluate_scene_poses(rig, range(start, start + 20)) for start in (0, 40)]
    assert measure_degrees(*passes).max() < TOLERANCE_DEGREES
    assert command == "fix_flips" or len(get_rotation_curves(rig)[0].keyframe_points) > 20


@pytest.mark.parametrize(
    ("channels", "is_locked", "expected_cause"), [((0, 2), False, "no keys"), (None, True, "lock")]
)
def test_note_says_why_a_track_follows_its_channels(channels, is_locked, expected_cause):
    keys = {0: to_radians(), 20: to_radians(80, 0, 90)}
    rig = make_keyed_rig(keys, mode="XYZ", channels=channels)
    rig.pose.bones["Bone"].lock_rotation[1] = is_locked
    ops.bake()
    assert "baked without slerp" in get_note()
    assert not get_last_report().needs_attention
    assert expected_cause in get_note()


def test_unconstrained_track_has_no_note():
    make_keyed_rig({0: to_radians(), 20: to_radians(80, 0, 90)}, mode="XYZ")
    ops.bake()
    assert get_note() is None
    assert get_last_report().list_warnings() == []


@FIXING_COMMANDS
def test_note_says_which_modifier_keeps_a_wrap(command):
    rig = make_keyed_rig(WRAP, mode="XYZ")
    add_modifiers(get_rotation_curves(rig)[2:], "NOISE", blend_type="MULTIPLY", scale=3)
    getattr(ops, command)(keep_spins=False)
    assert list_findings(fixed=True) == []
    assert "a flip stays" in get_note()
    assert get_last_report().needs_attention
    assert "Noise" in get_note()


def test_warnings_about_many_bones_collapse_to_one_line_per_cause():
    causes = ("unkeyed", "locked", "muted", "invalid")
    rig = make_rig(*(f"{cause}.{index}" for cause in causes for index in range(6)), mode="XYZ")
    for index, bone in enumerate(rig.pose.bones):
        cause = bone.name.partition(".")[0]
        keys = {0: to_radians(), 20 + index: to_radians(80, 0, 60 + index)}
        channels = (0, 2) if cause == "unkeyed" else None
        curves = insert_rotation_keys(rig, keys, bone=bone.name, channels=channels)
        bone.lock_rotation[1] = cause == "locked"
        for curve in curves:
            curve.mute = cause == "muted"
        if cause == "invalid":
            curves[0].keyframe_points[1].co.y = 1e30
    ops.bake()
    warnings = get_last_report().list_warnings()
    assert len(warnings) == len(causes)
    for cause in causes:
        assert sum(f'"{cause}.0" in "Act" and 5 more' in line for line in warnings) == 1


@FIXING_COMMANDS
def test_adjacent_keys_are_not_wrapped_into_a_longer_path(command):
    rig = make_keyed_rig({1: (-1.64, 0.29, -2.42), 2: (-1.24, -3.66, -0.46)}, mode="ZXY")
    path_degrees = measure_scene_steps(rig, 1, 2).sum()
    getattr(ops, command)()
    assert measure_scene_steps(rig, 1, 2).sum() < path_degrees + 1


@pytest.mark.parametrize("command", ["bake", "fix_flips"])
def test_wrapped_channel_that_ends_early_extrapolates_as_before(command):
    rig = make_rig(mode="XYZ")
    for index, keys in enumerate(({1: 0, 31: 0.9}, {1: 0}, {1: 2.97, 21: -2.97})):
        insert_channel_keys(rig, "Bone", "rotation_euler", index, keys).extrapolation = "LINEAR"
    assert measure_change_degrees(rig, (-9, 1, 21, 31, 40), command) < 0.01


def test_camera_that_follows_a_bone_by_a_constraint_stays_level():
    rig = make_keyed_rig({1: to_radians(60), 21: to_radians(100, 0, 120)}, mode="XYZ")
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    constraint = camera.constraints.new("CHILD_OF")
    constraint.target, constraint.subtarget = rig, "Bone"
    assert measure_change_degrees(rig, range(1, 22), "bake") < 0.01


def test_mirrored_cycle_is_no_open_loop():
    rig = make_keyed_rig({1: to_radians(), 21: to_radians(40)}, mode="XYZ")
    for curve in get_rotation_curves(rig):
        modifier = curve.modifiers.new("CYCLES")
        modifier.mode_before = modifier.mode_after = "MIRROR"
    ops.analyze()
    assert list_findings() == []
