"""Sparse bakes, measured on what Blender evaluates."""

import json

import bpy
import numpy as np
import pytest

from slerp_bake.core.model.units import to_degrees
from support.bakes import assert_intact, count_keys, insert_pose_key, snapshot_rotation
from support.oracle import (
    IDENTITY,
    compute_exact_slerp,
    make_rotation,
    measure_degrees,
    multiply_quaternions,
    negate_quaternion,
    normalise_vectors,
)
from support.random_tracks import (
    generate_frames,
    generate_rotations,
    insert_random_keys,
    insert_unaligned_keys,
    randomize_key_styles,
)
from support.rig_clips import count_key_times, evaluate_all_clips, load_rig, measure_largest_change
from support.scenes import (
    enter_pose_mode,
    evaluate_channels,
    evaluate_curve_poses,
    evaluate_scene_poses,
    get_last_report,
    get_rotation_curves,
    get_shared_rig_path,
    list_findings,
    list_key_frames,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_step_degrees,
    ops,
    push_down,
    save_and_reopen,
    to_radians,
)

AUTHORED_RIGS = (
    "KnightCharacter.blend",
    "Dragon.blend",
    "Spider.blend",
    "mesh2motion/animation-human-backflip.blend",
    "mesh2motion/animation-human-jump-attack.blend",
    "mesh2motion/animation-human-run-stealth.blend",
)


def bake_sparse(**options):
    assert ops.bake(key_density="SPARSE", **options) == {"FINISHED"}


def measure_gap_from_dense(rig, frames, **options):
    """Bake both ways, and return the degrees between the two on `frames`."""
    ops.bake(**options)
    dense = evaluate_scene_poses(rig, frames)
    bake_sparse(**options)
    return measure_degrees(dense, evaluate_scene_poses(rig, frames))


def make_capture(rng, mode="QUATERNION", frame_count=200, noise_degrees=0.02):
    """A key on every frame: slow waves with noise on top."""
    phases = np.arange(frame_count)[:, None] * rng.uniform(0.02, 0.1, 3) + rng.uniform(0, 6, 3)
    angles = 0.6 * np.sin(phases) + np.radians(noise_degrees) * rng.normal(size=phases.shape)
    rows = angles if mode != "QUATERNION" else normalise_vectors(np.insert(angles, 0, 1, axis=1))
    return make_keyed_rig(dict(enumerate(rows)), mode=mode)


@pytest.mark.parametrize("frame_count", [1, 2, 3, 24, 3000])
@pytest.mark.parametrize("degrees", [0.5, 40, 120, 179.99, 180])
def test_two_linear_keys_stay_two_and_play_slerp(degrees, frame_count):
    start = make_rotation(50, (3, -1, 2))
    end = multiply_quaternions(start, make_rotation(degrees, (1, 2, 3)))
    rig = make_keyed_rig({0: start, frame_count: end})
    bake_sparse()
    assert [list_key_frames(curve) for curve in get_rotation_curves(rig)] == [[0, frame_count]] * 4
    fractions = np.arange(33) / 32
    expected = [compute_exact_slerp(start, end, t) for t in fractions]
    assert (
        measure_degrees(evaluate_curve_poses(rig, fractions * frame_count), expected).max() < 0.002
    )


@pytest.mark.parametrize("method", ["SLERP", "NLERP", "SPLINE"])
@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "ZXY", "AXIS_ANGLE"])
def test_every_method_and_mode_stays_within_the_tolerance(rng, mode, method):
    rig = make_rig(mode=mode)
    curves = insert_random_keys(rng, rig, "Bone", degrees=80)
    randomize_key_styles(rng, curves)
    key_frames, source = list_key_frames(curves[0]), snapshot_rotation(rig)
    gaps = measure_gap_from_dense(rig, np.arange(-2, key_frames[-1] + 3), method=method)
    assert gaps.max() <= 0.1
    assert to_degrees(get_last_report().reduction.max_error) == pytest.approx(gaps.max(), abs=0.002)
    assert set(key_frames) <= set(list_key_frames(get_rotation_curves(rig)[0]))
    assert_intact()
    ops.restore()
    assert snapshot_rotation(rig) == source


@pytest.mark.parametrize("mode", ["QUATERNION", "YZX"])
@pytest.mark.parametrize("noise_degrees", [0.02, 2])
def test_dense_keys_are_thinned_without_overshoot_between_samples(rng, mode, noise_degrees):
    rig = make_capture(rng, mode, noise_degrees=noise_degrees)
    frames = make_subframes(0, 199)
    source = evaluate_curve_poses(rig, frames)
    bake_sparse()
    gaps = measure_degrees(source, evaluate_curve_poses(rig, frames))
    steps = np.pad(measure_step_degrees(source[::8]), 1)
    nearby_steps = np.maximum.reduce((steps[:-2], steps[1:-1], steps[2:]))
    assert gaps[::8].max() <= 0.1
    assert (gaps[:-1].reshape(-1, 8).max(axis=1) <= 0.1 + nearby_steps / 4).all()
    assert count_keys(rig) < (25 if noise_degrees < 1 else 200)


def test_larger_tolerance_gives_fewer_keys(rng):
    rig = make_capture(rng)
    source, counts = evaluate_curve_poses(rig, range(200)), []
    for tolerance in (0.01, 0.1, 2):
        bake_sparse(tolerance_degrees=tolerance)
        assert measure_degrees(source, evaluate_curve_poses(rig, range(200))).max() <= tolerance
        counts.append(count_keys(rig))
    assert counts[0] > counts[1] > counts[2]


def test_own_keys_keep_their_type_and_added_keys_are_breakdowns():
    keys = {0: IDENTITY, 30: make_rotation(150), 60: IDENTITY}
    rig = make_keyed_rig(keys, "BOUNCE", type="EXTREME")
    bake_sparse()
    w, x, y, z = get_rotation_curves(rig)
    assert {p.co[0] for p in w.keyframe_points if p.type == "EXTREME"} == set(keys)
    assert {p.type for p in w.keyframe_points} == {"EXTREME", "BREAKDOWN"}
    assert list_key_frames(w) == list_key_frames(y)
    assert list_key_frames(x) == list_key_frames(z) == [0, 60]
    lengths = np.linalg.norm(evaluate_channels(rig, make_subframes(0, 60)), axis=1)
    assert abs(lengths - 1).max() < 0.05


def test_holds_and_jumps_stay_exact():
    rig = make_keyed_rig(
        {f: make_rotation(a) for f, a in {0: 0, 9: 50, 20: 50, 30: 120, 40: 10}.items()}
    )
    for curve in get_rotation_curves(rig):
        curve.keyframe_points[3].interpolation = "CONSTANT"
    frames = [*make_subframes(9, 20), *make_subframes(30, 41)]
    source = evaluate_curve_poses(rig, frames)
    bake_sparse()
    assert measure_degrees(source, evaluate_curve_poses(rig, frames)).max() < 1e-4
    assert count_keys(rig) == 5


def test_hold_in_dense_keys_stays_still():
    angles = np.clip(40 * np.sin(np.arange(60) / 12), None, 38)
    rig = make_keyed_rig({frame: make_rotation(angle) for frame, angle in enumerate(angles)})
    bake_sparse()
    frames = np.flatnonzero(angles == 38)
    poses = evaluate_curve_poses(rig, make_subframes(frames[0], frames[-1]))
    assert measure_degrees(poses, make_rotation(38)).max() < 1e-4


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_thinned_full_turns_contain_no_flip(mode):
    to_values = make_rotation if mode == "QUATERNION" else to_radians
    rig = make_keyed_rig({f: to_values(10 * f - 170) for f in range(73)}, mode=mode)
    bake_sparse(tolerance_degrees=5)
    ops.apply()
    ops.analyze()
    assert list_findings() == []
    assert count_keys(rig) <= 6


def test_range_extrapolation_and_cycles_play_as_in_a_dense_bake(rng):
    rig = make_rig()
    frames = generate_frames(rng, 9)
    insert_unaligned_keys(rng, rig, "Bone", generate_rotations(rng, "QUATERNION", 9), frames)
    for curve in get_rotation_curves(rig):
        curve.extrapolation = "LINEAR"
    whole_frames = np.arange(-10, frames[-1] + 20)
    options = {"use_range": True, "frame_start": frames[2], "frame_end": frames[5]}
    assert measure_gap_from_dense(rig, whole_frames, **options).max() <= 0.1
    ops.restore()
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("CYCLES")
    assert measure_gap_from_dense(rig, whole_frames).max() <= 0.1


def test_values_that_a_fade_reads_keep_their_length():
    rig = make_keyed_rig({0: (2, 0, 0, 0), 20: 2 * np.array(make_rotation(100))}, "BEZIER")
    push_down(rig, blend_in=20)
    assert measure_gap_from_dense(rig, range(21)).max() <= 0.1


def test_report_gives_key_counts_and_a_large_step_points_to_sparse(rng):
    rig = make_capture(rng)
    ops.bake(step=4)
    assert "Set Keys to Sparse" in get_last_report().warnings[0]
    bake_sparse()
    report = get_last_report()
    assert (report.reduction.before, report.reduction.after) == (800, 4 * count_keys(rig))
    assert report.warnings == ()


def test_large_step_on_sparse_keys_gives_no_warning():
    make_keyed_rig({0: IDENTITY, 21: make_rotation(40), 50: IDENTITY})
    ops.bake(step=4)
    assert get_last_report().warnings == ()


def test_sparse_bake_is_stored_exported_and_checked_for_edits(tmp_path):
    make_keyed_rig({0: IDENTITY, 20: negate_quaternion(make_rotation(90))}, "BEZIER")
    bake_sparse(tolerance_degrees=0.25)
    save_and_reopen(tmp_path / "shot.blend")
    assert_intact()
    ops.export(filepath=str(tmp_path / "samples.json"))
    (track,) = json.loads((tmp_path / "samples.json").read_text())["tracks"]
    assert (track["settings"]["tolerance"], len(track["ticks"])) == ([1, 4], 21)

    rig = bpy.context.object
    get_rotation_curves(rig)[0].keyframe_points[0].handle_right.y -= 0.1
    with pytest.raises(RuntimeError, match="baked keys edited"):
        ops.verify()
    insert_pose_key(rig, 7, make_rotation(30, (1, 0, 0)))
    bake_sparse(keep_edits=True)
    assert measure_degrees(evaluate_curve_poses(rig, [7]), make_rotation(30, (1, 0, 0))) < 0.01


@pytest.mark.parametrize("name", AUTHORED_RIGS)
def test_authored_clips_gain_at_most_a_quarter_more_key_times(name):
    rig = load_rig(name)
    source_count = count_key_times(rig)
    ops.bake(bones="ALL", actions="ALL")
    dense = evaluate_all_clips(rig)
    bake_sparse(bones="ALL", actions="ALL")
    assert measure_largest_change(dense, evaluate_all_clips(rig)) <= 0.1
    assert count_key_times(rig) <= 1.25 * source_count


def test_motion_capture_needs_fewer_keys_than_decimate_leaves():
    decimate_points, decimate_times = 14_412, 9_446  # at the same error
    bpy.ops.import_anim.bvh(
        filepath=str(get_shared_rig_path("131_03.bvh")), rotate_mode="QUATERNION"
    )
    enter_pose_mode(rig := bpy.context.object)
    source = evaluate_all_clips(rig)
    bake_sparse()
    assert measure_largest_change(source, evaluate_all_clips(rig)) <= 0.1
    assert get_last_report().reduction.after <= decimate_points / 1.8
    assert count_key_times(rig) <= decimate_times / 4
