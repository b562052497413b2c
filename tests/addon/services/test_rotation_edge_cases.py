"""Minimal rotations from public bug reports and real files, processed with default settings."""

import bpy
import numpy as np
import pytest
from pytest import approx

from support.oracle import (
    IDENTITY,
    X,
    Z,
    make_rotation,
    measure_degrees,
    measure_signed_degrees,
    negate_quaternion,
)
from support.random_tracks import generate_frames, generate_rotations, negate_random_keys
from support.scenes import (
    evaluate_channels,
    evaluate_curve_poses,
    get_action,
    get_digest,
    get_rotation_curves,
    get_skip_messages,
    insert_channel_keys,
    insert_rotation_keys,
    list_findings,
    list_key_frames,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_path_degrees,
    measure_step_degrees,
    ops,
    select_bones,
    snapshot_action,
    snapshot_curve,
    to_radians,
)

FIXING_COMMANDS = pytest.mark.parametrize("command", ["bake", "fix_flips"])


@FIXING_COMMANDS
def test_negated_key_before_identity_takes_the_shortest_path(command):
    rig = make_keyed_rig({75: negate_quaternion(make_rotation(9)), 77: IDENTITY})
    assert measure_path_degrees(rig, 75, 77) == approx(351, abs=0.1)
    getattr(ops, command)()
    assert measure_path_degrees(rig, 75, 77) == approx(9, abs=0.01)
    assert list_findings(fixed=True) == [("Bone", "flip", 75, 77, 351)]


@FIXING_COMMANDS
def test_full_revolution_ending_on_a_copy_of_its_first_key_is_preserved(command):
    rig = make_keyed_rig(
        {0: IDENTITY, 10: make_rotation(120), 20: make_rotation(240), 30: IDENTITY}
    )
    getattr(ops, command)()
    assert measure_path_degrees(rig, 0, 30) == approx(360, abs=0.01)


def test_180_degree_segments_keep_their_direction_in_equal_steps():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(180), 20: make_rotation(360)})
    ops.bake()
    assert (
        measure_signed_degrees(
            evaluate_curve_poses(rig, range(21)), [make_rotation(18 * f) for f in range(21)]
        ).max()
        < 1e-4
    )


@FIXING_COMMANDS
def test_negated_key_on_the_adjacent_frame_gives_no_rotation(command):
    rig = make_keyed_rig({20: make_rotation(30), 21: negate_quaternion(make_rotation(30))})
    getattr(ops, command)()
    assert measure_path_degrees(rig, 20, 21) < 1e-3


@FIXING_COMMANDS
def test_negated_bezier_key_between_identities_takes_the_shortest_path(command):
    rig = make_keyed_rig(
        {0: IDENTITY, 10: negate_quaternion(make_rotation(40)), 20: IDENTITY}, "BEZIER"
    )
    getattr(ops, command)()
    assert measure_path_degrees(rig, 0, 20) == approx(80, abs=0.01)
    assert {len(c.keyframe_points) for c in get_rotation_curves(rig)} == {
        21 if command == "bake" else 3
    }


@FIXING_COMMANDS
@pytest.mark.parametrize("smoothing", ["NONE", "CONT_ACCEL"])
def test_negated_bezier_poses_match_the_same_poses_without_flips(command, smoothing, rng):
    rig = make_rig("clean", "flipped")
    frames, clean = generate_frames(rng, 7), generate_rotations(rng, "QUATERNION", 7)
    insert_rotation_keys(rig, list(zip(frames, clean)), "BEZIER", "clean", smoothing=smoothing)
    insert_rotation_keys(
        rig,
        list(zip(frames, negate_random_keys(rng, clean))),
        "BEZIER",
        "flipped",
        smoothing=smoothing,
    )
    getattr(ops, command)()
    times = make_subframes(frames[0], frames[-1])
    assert (
        measure_degrees(
            evaluate_curve_poses(rig, times, "clean"), evaluate_curve_poses(rig, times, "flipped")
        ).max()
        < 0.001
    )


def test_cyclic_full_revolution_keeps_its_last_sign():
    rig = make_keyed_rig(
        {0: IDENTITY, 10: make_rotation(120), 20: make_rotation(240), 30: make_rotation(360)}
    )
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("CYCLES")
    ops.bake()
    assert measure_path_degrees(rig, 0, 60) == approx(720, abs=0.01)
    assert get_rotation_curves(rig)[0].keyframe_points[-1].co[1] == -1


def test_bake_preserves_back_easing_overshoot():
    rig = make_keyed_rig({0: IDENTITY, 20: make_rotation(90)}, "BACK")
    before = measure_signed_degrees(evaluate_curve_poses(rig, range(21)), IDENTITY).max()
    ops.bake()
    assert before > 95
    assert measure_signed_degrees(evaluate_curve_poses(rig, range(21)), IDENTITY).max() == approx(
        before, abs=0.001
    )


@pytest.mark.parametrize("offset_degrees", [0, 0.001])
def test_bake_preserves_handle_motion_between_equal_poses(offset_degrees):
    rig = make_keyed_rig(
        {0: IDENTITY, 20: make_rotation(offset_degrees)},
        "BEZIER",
        handle_left_type="FREE",
        handle_right_type="FREE",
    )
    first, last = get_rotation_curves(rig)[2].keyframe_points
    first.handle_right, last.handle_left = (20 / 3, 4 / 3), (40 / 3, 4 / 3)
    before = evaluate_curve_poses(rig, range(21))
    ops.bake()
    assert measure_degrees(evaluate_curve_poses(rig, [10]), IDENTITY) == approx(90, abs=0.01)
    assert measure_degrees(evaluate_curve_poses(rig, range(21)), before).max() < 0.01


@pytest.mark.parametrize("timing", ["CURVES", "EVEN"])
def test_bake_preserves_constant_interpolation(timing):
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(90)}, "CONSTANT")
    ops.bake(timing=timing)
    assert (
        measure_degrees(evaluate_curve_poses(rig, [9.9, 10]), [IDENTITY, make_rotation(90)]).max()
        < 1e-4
    )


@pytest.mark.parametrize("channel_state", ["missing", "muted", "empty"])
def test_unanimated_channel_uses_the_pose_value_and_restore_resets_it(channel_state):
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(120, Z)}, channels=(0, 3))
    if channel_state != "missing":
        keys = {0: 0.9, 10: -0.9} if channel_state == "muted" else {}
        insert_channel_keys(rig, "Bone", "rotation_quaternion", 1, keys).mute = (
            channel_state == "muted"
        )
    rig.pose.bones[0].rotation_quaternion[1] = 0.25
    before = evaluate_curve_poses(rig, [0, 10])
    ops.bake()
    first = get_digest(rig)
    assert measure_degrees(evaluate_curve_poses(rig, [0, 10]), before).max() < 1e-4
    bpy.context.scene.frame_set(4)
    assert rig.pose.bones[0].rotation_quaternion[1] != 0.25
    ops.bake()
    assert get_digest(rig) == first
    assert ops.verify() == {"FINISHED"}
    ops.restore()
    bpy.context.scene.frame_set(6)
    assert rig.pose.bones[0].rotation_quaternion[1] == 0.25


@FIXING_COMMANDS
@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER"])
def test_flip_on_unaligned_channels_is_fixed_and_key_poses_are_preserved(command, interpolation):
    rig = make_rig()
    channels = (
        {0: 1, 10: 0.9, 20: -0.8, 30: -0.7},
        {0: 0, 30: 0.3},
        {0: 0, 5: 0.1, 30: 0.2},
        {0: 0},
    )
    for index, keys in enumerate(channels):
        insert_channel_keys(rig, "Bone", "rotation_quaternion", index, keys, interpolation)
    key_frames = [0, 5, 10, 20, 30]
    before = evaluate_curve_poses(rig, key_frames)
    getattr(ops, command)()
    assert measure_degrees(evaluate_curve_poses(rig, key_frames), before).max() < 0.01
    assert measure_path_degrees(rig, 10, 20) < 1.1 * measure_degrees(before[2], before[3])
    if (command, interpolation) == ("fix_flips", "LINEAR"):
        expected = [[0, 10, 20, 30], [0, 10, 20, 30], [0, 5, 10, 20, 30], [0]]
        assert [list_key_frames(curve) for curve in get_rotation_curves(rig)] == expected


def test_two_keys_on_one_frame_stay_a_jump():
    rig = make_keyed_rig(
        [(0, IDENTITY), (10, make_rotation(20)), (10, make_rotation(100)), (20, make_rotation(120))]
    )
    ops.bake()
    for curve in get_rotation_curves(rig):
        curve.update()  # which would merge keys that are too close
    expected = [make_rotation(18), make_rotation(20), make_rotation(100), make_rotation(102)]
    assert measure_degrees(evaluate_curve_poses(rig, [9, 9.995, 10, 11]), expected).max() < 0.001
    assert list_findings() == [("Bone", "jump", approx(10), 10, 80)]


def test_all_zero_key_skips_the_bone_by_name_and_frame():
    rig = make_rig("Bone", "Bad")
    insert_rotation_keys(rig, {0: IDENTITY, 10: make_rotation(90)})
    before = [
        snapshot_curve(c)
        for c in insert_rotation_keys(rig, {0: IDENTITY, 7: (0, 0, 0, 0)}, bone="Bad")
    ]
    ops.bake()
    assert "frame 7 is all zero" in get_skip_messages()["Bad"]
    assert [snapshot_curve(c) for c in get_rotation_curves(rig, "Bad")] == before
    select_bones(rig, "Bad")
    with pytest.raises(RuntimeError, match=r'"Bad".*frame 7'):
        ops.bake()


@FIXING_COMMANDS
@pytest.mark.parametrize("mode", ["XYZ", "ZXY", "YXZ", "AXIS_ANGLE"])
@pytest.mark.parametrize(
    ("start", "end", "options", "expected_end", "kind"),
    [
        (376, 132, {}, 132, "spin"),
        (-100, 100, {}, 100, "spin"),
        (0, 170, {}, 170, None),
        (0, 180, {}, 180, None),
        (0, -180, {}, -180, None),
        (-180, 180, {}, 180, "spin"),
        (0, 3600, {}, 3600, "spin"),
        (170, -170, {}, 190, "wrap"),
        (0, 350, {"keep_spins": False}, -10, "wrap"),
    ],
)
def test_single_axis_rotation_is_classified_as_spin_or_wrap(
    command, mode, start, end, options, expected_end, kind
):
    def to_channel_values(degrees):
        return (*to_radians(degrees)[:1], *X) if mode == "AXIS_ANGLE" else to_radians(degrees)

    rig = make_keyed_rig({0: to_channel_values(start), 8: to_channel_values(end)}, mode=mode)
    getattr(ops, command)(**options)
    expected = [to_channel_values(angle) for angle in np.linspace(start, expected_end, 9)]
    assert evaluate_channels(rig, range(9)) == approx(np.array(expected), abs=1e-5)
    findings = list_findings() + list_findings(fixed=True)
    assert findings == [("Bone", kind, 0, 8, abs(end - start))] * bool(kind)


@pytest.mark.parametrize("precision", ["Q24", "Q16"])
@pytest.mark.parametrize("first", [to_radians(0, 60, 0), to_radians(30, 60, 10)])
def test_euler_bake_is_continuous_through_gimbal_lock(first, precision):
    rig = make_keyed_rig({0: first, 20: np.add(first, to_radians(y=60))}, mode="XYZ")
    before = evaluate_channels(rig, range(21))
    ops.bake(precision=precision)
    assert np.degrees(abs(evaluate_channels(rig, range(21)) - before)).max() < 0.1
    assert measure_step_degrees(evaluate_curve_poses(rig, make_subframes(0, 20))) == approx(
        3 / 8, abs=0.002
    )


@FIXING_COMMANDS
def test_jump_to_the_other_euler_triple_is_a_wrap(command):
    keys = {
        0: to_radians(5, 70, 10),
        4: to_radians(5, 85, 10),
        8: to_radians(-175, 80, -170),
        12: to_radians(-175, 65, -170),
    }
    rig = make_keyed_rig(keys, mode="XYZ")
    getattr(ops, command)()
    assert np.degrees(evaluate_channels(rig, [8, 12])) == approx(
        np.array([[5, 100, 10], [5, 115, 10]]), abs=1e-3
    )
    assert [finding[1:4] for finding in list_findings(fixed=True)] == [("wrap", 4, 8)]


def test_pose_jump_in_dense_data_is_listed_and_unchanged():
    rig = make_keyed_rig({frame: make_rotation(frame + 178 * (frame > 5)) for frame in range(10)})
    before = evaluate_curve_poses(rig, range(10))
    ops.analyze()
    assert list_findings() == [("Bone", "jump", 5, 6, 179)]
    ops.bake()
    assert measure_signed_degrees(evaluate_curve_poses(rig, range(10)), before).max() < 1e-4


@FIXING_COMMANDS
def test_other_curves_are_bit_identical(command):
    rig = make_rig("Bone", "Other")
    for bone in ("Bone", "Other"):
        insert_rotation_keys(
            rig, {0: IDENTITY, 10: negate_quaternion(make_rotation(40))}, "BEZIER", bone
        )
        insert_channel_keys(rig, bone, "location", 0, {0: 0, 4: 1, 10: 0.3}, "BEZIER")
        insert_channel_keys(rig, bone, "scale", 1, {0: 1, 10: 2}, "BOUNCE")
    source = get_action(rig)
    before = snapshot_action(source)
    select_bones(rig, "Bone")
    getattr(ops, command)()
    after = snapshot_action(get_action(rig))
    changed = {
        path for (slot, path, i), snapshot in before.items() if after[slot, path, i] != snapshot
    }
    assert changed == {'pose.bones["Bone"].rotation_quaternion'}
    assert get_action(rig) == source
