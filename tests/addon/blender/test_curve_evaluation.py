"""Blender as the oracle for the integer curves and handles."""

import numpy as np
import pytest

from slerp_bake.addon.blender.fcurves import read_channel
from slerp_bake.addon.services.report import measure_entries
from slerp_bake.core.curves.channel_batch import ChannelBatch
from slerp_bake.core.curves.handle_solver import solve_handles
from slerp_bake.core.curves.keyframe_table import read_keyframes, write_keyframes
from slerp_bake.core.model.track import Track
from slerp_bake.core.model.units import to_float
from support.oracle import measure_degrees
from support.random_tracks import (
    EASINGS,
    INTERPOLATIONS,
    MODES,
    generate_frames,
    generate_rotations,
    insert_random_keys,
    insert_unaligned_keys,
    randomize_key_styles,
)
from support.scenes import (
    evaluate_channels,
    evaluate_curve_poses,
    get_last_report,
    get_rotation_curves,
    insert_rotation_keys,
    list_findings,
    list_key_frames,
    make_rig,
    ops,
)

BONES = [f"b{index}" for index in range(8)]


def assert_nlerp_matches_blender(rig, frames, **options):
    before = {bone: evaluate_curve_poses(rig, frames, bone) for bone in BONES}
    ops.bake(method="NLERP", **options)
    flipped = {bone for bone, *_ in list_findings(fixed=True)}
    assert len(flipped) < len(BONES) / 2
    for bone in set(BONES) - flipped:
        assert (
            measure_degrees(evaluate_curve_poses(rig, frames, bone), before[bone]).max() < 0.01
        ), bone


@pytest.mark.parametrize("easing", EASINGS)
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_nlerp_matches_blender_for_every_interpolation_and_easing(interpolation, easing, rng):
    rig = make_rig(*BONES)
    for bone, amplitude in zip(BONES, (0, 0.05, 0.2, 0.8) * 2):
        options = {"easing": easing, "amplitude": amplitude, "period": rng.choice([0, 2.5, 4.1])}
        insert_random_keys(rng, rig, bone, 4, interpolation=interpolation, **options)
    assert_nlerp_matches_blender(rig, np.arange(0, 40, 0.5), step=0.5)


@pytest.mark.parametrize("mode", MODES)
def test_nlerp_matches_blender_with_mixed_key_styles(mode, rng):
    rig = make_rig(*BONES, mode=mode)
    for bone in BONES:
        insert_unaligned_keys(
            rng, rig, bone, generate_rotations(rng, mode, 7, 25), generate_frames(rng, 7, -20)
        )
        randomize_key_styles(rng, get_rotation_curves(rig, bone))
    assert_nlerp_matches_blender(rig, range(-25, 60))


@pytest.mark.parametrize("smoothing", ["NONE", "CONT_ACCEL"])
@pytest.mark.parametrize("start", [-500_000.0, 0.25, 1_000_000.0])
def test_non_unit_bezier_keys_match_blender_at_any_frame_offset(start, smoothing, rng):
    rig = make_rig(*BONES)
    for bone in BONES:
        rows = np.array(generate_rotations(rng, "QUATERNION", 6)) * rng.uniform(0.4, 3.2, (6, 1))
        insert_rotation_keys(
            rig,
            list(zip(generate_frames(rng, 6, start), rows)),
            "BEZIER",
            bone,
            smoothing=smoothing,
        )
    # At large frames Blender's float32 solver is inaccurate, so only the keys are compared.
    if abs(start) < 1000:
        assert_nlerp_matches_blender(rig, range(60))
    else:
        key_frames = list_key_frames(get_rotation_curves(rig, "b0")[0])
        before = evaluate_curve_poses(rig, key_frames, "b0")
        ops.bake(step=0.1)
        assert measure_degrees(evaluate_curve_poses(rig, key_frames, "b0"), before).max() < 0.001
        assert np.diff(list_key_frames(get_rotation_curves(rig, "b0")[0])).min() > 0.01


@pytest.mark.parametrize("precision", ["Q24", "Q16"])
@pytest.mark.parametrize("mode", MODES)
def test_slerp_keeps_key_poses_and_continuous_values(mode, precision, rng):
    rig = make_rig(*BONES, mode=mode)
    key_frames = {
        bone: list_key_frames(insert_random_keys(rng, rig, bone, degrees=60)[0]) for bone in BONES
    }
    before = {bone: evaluate_curve_poses(rig, key_frames[bone], bone) for bone in BONES}
    ops.bake(precision=precision, step=0.25)
    for bone in BONES:
        assert (
            measure_degrees(evaluate_curve_poses(rig, key_frames[bone], bone), before[bone]).max()
            < 0.01
        )
        # A discontinuity in the values would put the pose between two keys far from both.
        path = evaluate_curve_poses(rig, np.arange(1, key_frames[bone][-1], 0.125), bone)
        excess_degrees = measure_degrees(path[:-2:2], path[1:-1:2]) - measure_degrees(
            path[:-2:2], path[2::2]
        )
        assert excess_degrees.max() < 1


def test_nlerp_reproduces_the_keyed_euler_values(rng):
    rig = make_rig(*BONES, mode="ZXY")
    for bone in BONES:
        insert_random_keys(rng, rig, bone, degrees=80)
    before = [evaluate_channels(rig, range(80), bone) for bone in BONES]
    ops.bake(method="NLERP")
    assert (
        abs(np.subtract([evaluate_channels(rig, range(80), bone) for bone in BONES], before)).max()
        < 1e-3
    )


@pytest.mark.parametrize("smoothing", ["NONE", "CONT_ACCEL"])
@pytest.mark.parametrize("extrapolation", ["CONSTANT", "LINEAR", "CYCLES"])
@pytest.mark.parametrize("handles", ["AUTO_CLAMPED", "AUTO", "mixed"])
def test_handles_are_solved_as_blender_solves_them(handles, extrapolation, smoothing, rng):
    rig = make_rig(*(f"b{index}" for index in range(30)), mode="XYZ")
    for index, bone in enumerate(rig.pose.bones.keys()):
        style = (
            {}
            if handles == "mixed"
            else {"handle_left_type": handles, "handle_right_type": handles}
        )
        bone_curves = insert_random_keys(
            rng, rig, bone, 2 + index % 12, smoothing=smoothing, **style
        )
        for curve in bone_curves:
            if extrapolation == "CYCLES":
                curve.modifiers.new("CYCLES")
            else:
                curve.extrapolation = extrapolation
        if handles == "mixed":
            randomize_key_styles(rng, bone_curves, ["BEZIER"])
        for curve in bone_curves:
            curve.update()
        channels = [read_channel(curve) for curve in bone_curves]
        keys = read_keyframes(ChannelBatch([Track(bone, "XYZ", tuple(channels))]))
        is_automatic = np.isin(keys.table.handle_type, (1, 2, 4))
        cleared = keys.replace_columns(
            handle_width=keys.table.handle_width * ~is_automatic,
            handle_height=keys.table.handle_height * ~is_automatic,
        )
        for solved, expected in zip(
            write_keyframes(solve_handles(cleared, np.ones(3, bool))), channels
        ):
            # In a cycle, the two outermost handles have no effect.
            used = (slice(2, None), slice(-2)) if extrapolation == "CYCLES" else (slice(None),) * 2
            for side, rows in zip(("handle_left", "handle_right"), used):
                actual = solved.columns[side][rows]
                assert actual == pytest.approx(expected.columns[side][rows], abs=2e-5), bone


CURVED_PATHS = {
    "QUATERNION": [(1, 0, 0, 0), (0.8, 0.6, 0, 0), (0, 0.8, 0.6, 0), (0, 0.6, 0, 0.8)],
    "XYZ": [(0, 0, 0), (1, 0.3, 0.2), (1.2, 1, 1.3), (2.4, 1.2, 1.5)],
    "AXIS_ANGLE": [(1, 1, 0, 0), (1.3, 0.6, 0.8, 0), (2, 0, 0.8, 0.6), (2.2, 0, 0, 1)],
}


@pytest.mark.parametrize("mode", CURVED_PATHS)
def test_uniformity_excludes_easing_and_residual_rotation(mode):
    """Bezier keys have the uniformity of the same keys with linear interpolation."""
    rig = make_rig("Linear", "Bezier", mode=mode)
    keys = list(zip(range(0, 400, 100), CURVED_PATHS[mode]))
    for bone in rig.pose.bones.keys():
        insert_rotation_keys(rig, keys, bone.upper(), bone)
    ops.analyze()
    entries = get_last_report().entries
    comparisons = dict(zip((entry.bone for entry in entries), measure_entries(entries)))
    linear, bezier = (
        [to_float(p.uniformity) for p in comparisons[b].profiles] for b in ("Linear", "Bezier")
    )
    assert linear[0] > 1.05
    assert bezier[:2] == pytest.approx(linear[:2], abs=0.02)
    assert bezier[2] == pytest.approx(1, abs=0.001)
    assert to_float(comparisons["Bezier"].slerp.raw_ratio) > 2
