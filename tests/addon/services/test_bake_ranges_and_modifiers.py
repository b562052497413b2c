"""Cycles, extrapolation, modifiers, frame ranges and steps."""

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
from support.random_tracks import generate_rotations, insert_unaligned_keys, negate_random_keys
from support.scenes import (
    evaluate_channels,
    evaluate_curve_poses,
    get_action,
    get_last_report,
    get_rotation_curves,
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
    snapshot_curve,
    to_radians,
)


@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER", "CONSTANT", "QUAD"])
@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "AXIS_ANGLE"])
def test_bake_preserves_linear_extrapolation(mode, interpolation, rng):
    rows = np.array(generate_rotations(rng, mode, 4)) * (1.7 if mode == "QUATERNION" else 1)
    rig = make_keyed_rig(list(zip((0, 7, 15, 20), rows)), interpolation, mode)
    for curve in get_rotation_curves(rig)[:-1]:
        curve.extrapolation = "LINEAR"
        curve.update()
    outside_frames = [-30, -5, -0.5, 20.5, 25, 50]
    before = evaluate_curve_poses(rig, outside_frames)
    ops.bake()
    assert measure_degrees(evaluate_curve_poses(rig, outside_frames), before).max() < 0.01
    if interpolation != "CONSTANT":
        assert evaluate_channels(rig, [0.5]) == approx(
            evaluate_channels(rig, [0, 1]).mean(axis=0)[None], abs=1e-6
        )
    assert ops.verify() == {"FINISHED"}


@pytest.mark.parametrize("repeat", ["REPEAT", "MIRROR", "REPEAT_OFFSET"])
def test_bake_preserves_cycles_on_the_only_animated_channel(repeat):
    rig = make_rig(mode="XYZ")
    cycles = insert_channel_keys(
        rig, "Bone", "rotation_euler", 2, {1: 0, 11: 1.5}, "BEZIER"
    ).modifiers.new("CYCLES")
    cycles.mode_before = cycles.mode_after = repeat
    insert_channel_keys(rig, "Bone", "rotation_euler", 0, {40: 0.3})
    frames = np.arange(-25, 60)
    before = evaluate_curve_poses(rig, frames)
    ops.bake()
    assert measure_degrees(evaluate_curve_poses(rig, frames), before).max() < 0.01
    assert ops.verify() == {"FINISHED"}


def test_missing_quaternion_channels_repeat_with_the_others():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(100, Z), 20: IDENTITY}, channels=(0, 3))
    rig.pose.bones[0].rotation_quaternion[1] = 0.4
    for curve in filter(None, get_rotation_curves(rig)):
        curve.modifiers.new("CYCLES")
    ops.bake()
    assert (
        measure_degrees(
            evaluate_curve_poses(rig, range(20)), evaluate_curve_poses(rig, range(40, 60))
        ).max()
        < 1e-4
    )


def test_uneven_and_offset_cycles_repeat_as_before():
    rig = make_rig("Uneven", "Offset")
    for index, end in enumerate((10, 14)):
        insert_channel_keys(
            rig, "Uneven", "rotation_quaternion", index, {0: 1, end: 0.5}
        ).modifiers.new("CYCLES")
    for curve in insert_rotation_keys(
        rig,
        {0: IDENTITY, 10: make_rotation(120), 20: make_rotation(240), 30: IDENTITY},
        bone="Offset",
    ):
        curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
    frames_by_bone = {"Uneven": range(-30, 60), "Offset": range(-30, 90, 10)}
    expected = {bone: evaluate_curve_poses(rig, f, bone) for bone, f in frames_by_bone.items()}
    ops.bake()
    assert all(entry.is_baked for entry in get_last_report().entries)
    for bone, frames in frames_by_bone.items():
        assert measure_degrees(evaluate_curve_poses(rig, frames, bone), expected[bone]).max() < 0.01


def test_open_loop_is_listed():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(50), 20: make_rotation(12)})
    ops.analyze()
    assert list_findings() == []
    get_action(rig).use_frame_range = get_action(rig).use_cyclic = True
    ops.analyze()
    assert list_findings() == [("Bone", "open loop", 20, 0, 12)]


def test_noise_is_neither_lost_nor_applied_twice(capfd):
    rig = make_keyed_rig({0: to_radians(0), 20: to_radians(90)}, "BEZIER", "XYZ")
    get_rotation_curves(rig)[0].modifiers.new("NOISE")
    for strength in (0.5, 0.2):  # the second value is set on the source
        get_rotation_curves(rig)[0].modifiers[0].strength = strength
        before = evaluate_curve_poses(rig, range(-5, 26))
        ops.bake()
        assert measure_degrees(evaluate_curve_poses(rig, range(-5, 26)), before).max() < 0.01
        ops.play(baked=False)
    assert "1 also rotated by" in capfd.readouterr().out


def test_bake_preserves_a_generator_on_a_curve_without_keys():
    rig = make_keyed_rig({0: to_radians(0), 20: to_radians(90)}, mode="XYZ", channels=(0,))
    insert_channel_keys(rig, "Bone", "rotation_euler", 2, {}).modifiers.new(
        "GENERATOR"
    ).coefficients = (
        0,
        0.1,
    )
    before = evaluate_curve_poses(rig, range(21))
    ops.bake()
    assert measure_degrees(evaluate_curve_poses(rig, range(21)), before).max() < 0.01


def test_flipped_bone_with_a_limits_modifier_keeps_its_flip_and_says_why():
    rig = make_keyed_rig({0: IDENTITY, 10: negate_quaternion(make_rotation(40))})
    get_rotation_curves(rig)[2].modifiers.new("LIMITS")
    ops.bake()
    assert list_findings() == [("Bone", "flip", 0, 10, 320)]
    assert "Limits modifier" in get_last_report().entries[0].note


@pytest.mark.parametrize("frame_range", [(20, 40), (23, 36), (-50, 25), (35, 500)])
@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER", "BOUNCE"])
@pytest.mark.parametrize("mode", ["QUATERNION", "YZX", "AXIS_ANGLE"])
def test_range_bake_preserves_motion_outside_the_range(mode, interpolation, frame_range, rng):
    rows = np.array(generate_rotations(rng, mode, 7, 70)) * (0.6 if mode == "QUATERNION" else 1)
    rig = make_keyed_rig(list(zip(range(0, 70, 10), rows)), interpolation, mode)
    outside_frames = [
        frame for frame in range(-5, 66) if not frame_range[0] < frame < frame_range[1]
    ]
    before = evaluate_curve_poses(rig, outside_frames)
    ops.bake(use_range=True, frame_start=frame_range[0], frame_end=frame_range[1])
    assert measure_degrees(evaluate_curve_poses(rig, outside_frames), before).max() < 0.01
    baked_frames = range(max(frame_range[0] // 10 * 10, 0), min(-(-frame_range[1] // 10) * 10, 60))
    assert list_key_frames(get_rotation_curves(rig)[0]) == sorted(
        {*range(0, 70, 10), *baked_frames}
    )
    assert ops.verify() == {"FINISHED"}


def test_range_bake_preserves_unaligned_channels_outside_the_range(rng):
    rig = make_rig(*"abcdefgh")
    for bone in "abcdefgh":
        insert_unaligned_keys(
            rng, rig, bone, generate_rotations(rng, "QUATERNION", 9), range(0, 90, 10)
        )
    outside_frames = [*range(31), *range(50, 85)]
    before = [evaluate_curve_poses(rig, outside_frames, bone) for bone in "abcdefgh"]
    ops.bake(use_range=True, frame_start=30, frame_end=50)
    assert (
        measure_degrees(
            [evaluate_curve_poses(rig, outside_frames, bone) for bone in "abcdefgh"], before
        ).max()
        < 0.01
    )


@pytest.mark.parametrize("command", ["bake", "fix_flips"])
@pytest.mark.parametrize("frame_range", [(10, 20), (12, 15)])
@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_range_does_not_move_a_flip_to_its_boundary(mode, frame_range, command):
    angles = (150, 170, -170, -150, 170)  # discontinuous on frames 10 to 20 and 30 to 40
    rows = [
        make_rotation(angle, X) if mode == "QUATERNION" else to_radians(angle) for angle in angles
    ]
    rig = make_keyed_rig(list(zip(range(0, 50, 10), rows)), mode=mode)
    getattr(ops, command)(use_range=True, frame_start=frame_range[0], frame_end=frame_range[1])
    assert measure_path_degrees(rig, 0, 30) == approx(60, abs=0.01)
    assert measure_path_degrees(rig, 30, 40) == approx(320, abs=0.01)


def test_empty_or_keyless_range_is_rejected():
    make_keyed_rig({0: IDENTITY, 10: make_rotation(40)})
    with pytest.raises(RuntimeError, match="in the frame range"):
        ops.bake(use_range=True, frame_start=50, frame_end=60)
    with pytest.raises(RuntimeError, match="9 to 3 is empty"):
        ops.bake(use_range=True, frame_start=9, frame_end=3)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (1, [1, 2, 2.5, 3, 4]),
        (2, [1, 2.5, 3, 4]),
        (0.5, [1, 1.5, 2, 2.5, 3, 3.5, 4]),
        (1 / 3, [1, 4 / 3, 5 / 3, 2, 7 / 3, 2.5, 8 / 3, 3, 10 / 3, 11 / 3, 4]),
    ],
)
def test_bake_writes_keys_at_every_step_and_source_key(step, expected):
    rig = make_keyed_rig({1.004: IDENTITY, 2.5: make_rotation(30), 3.996: make_rotation(60)})
    ops.bake(step=step)
    assert list_key_frames(get_rotation_curves(rig)[0]) == approx(expected)
    assert {point.interpolation for point in get_rotation_curves(rig)[0].keyframe_points} == {
        "LINEAR"
    }


def test_single_key_is_baked_to_one_normalized_key():
    rig = make_keyed_rig({7: np.multiply(make_rotation(30), 2)}, "BEZIER")
    ops.bake()
    assert list_key_frames(get_rotation_curves(rig)[0]) == [7]
    assert evaluate_channels(rig, [0]) == approx(np.array([make_rotation(30)]), abs=1e-7)


def test_even_timing_drops_the_easing():
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(100), 30: make_rotation(140)}, "BEZIER")
    ops.bake(timing="EVEN")
    assert measure_step_degrees(evaluate_curve_poses(rig, range(31))) == approx(
        [10] * 10 + [2] * 20, abs=1e-4
    )


def test_plain_ease_is_exactly_slerp():
    rig = make_keyed_rig({0: IDENTITY, 20: make_rotation(170)}, "BEZIER")
    ops.bake()
    eased = [make_rotation(170 * (3 * t * t - 2 * t**3)) for t in np.linspace(0, 1, 21)]
    assert measure_signed_degrees(evaluate_curve_poses(rig, range(21)), eased).max() < 1e-4


def test_one_constant_channel_among_moving_ones_still_jumps():
    rig = make_rig(mode="XYZ")
    insert_channel_keys(rig, "Bone", "rotation_euler", 0, {0: 0, 10: 1, 20: 1}, "CONSTANT")
    insert_channel_keys(rig, "Bone", "rotation_euler", 1, {0: 0, 20: 1})
    frames = [3, 9.5, 9.9, 10, 10.5]
    before = evaluate_curve_poses(rig, frames)
    ops.bake()
    assert measure_degrees(evaluate_curve_poses(rig, frames), before).max() < 0.05


def test_baked_handles_are_valid(rng):
    rig = make_keyed_rig(
        list(
            zip(range(0, 50, 10), negate_random_keys(rng, generate_rotations(rng, "QUATERNION", 5)))
        )
    )
    ops.bake()
    for curve in get_rotation_curves(rig):
        baked_snapshot = snapshot_curve(curve)
        curve.update()
        assert snapshot_curve(curve) == baked_snapshot
    assert measure_step_degrees(evaluate_curve_poses(rig, make_subframes(0, 40))).max() < 1
