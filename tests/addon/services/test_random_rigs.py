"""Every command, on seeded rigs that combine irregular keys, modes and curve settings."""

import bpy
import numpy as np
import pytest
from mathutils import Quaternion, Vector

from slerp_bake.addon.blender import data_paths
from slerp_bake.addon.services.report import measure_entries
from slerp_bake.core.metrics.tip_paths import compute_tip_paths
from slerp_bake.core.model.units import TICKS_PER_FRAME
from support.oracle import measure_degrees
from support.random_tracks import (
    MODES,
    generate_rotations,
    negate_random_keys,
    randomize_key_styles,
)
from support.scenes import (
    evaluate_curve_poses,
    get_action,
    get_last_report,
    get_rotation_curves,
    get_skip_messages,
    insert_channel_keys,
    list_key_frames,
    make_rig,
    ops,
    snapshot_action,
    snapshot_file,
)

BONES = [f"b{index}" for index in range(10)]


def insert_irregular_keys(rng, rig, bone):
    def draw_boolean(probability=0.25):
        return rng.random() < probability

    mode = rig.pose.bones[bone].rotation_mode = rng.choice(("QUATERNION",) * 5 + MODES)
    count = rng.integers(2, 8)
    gaps = rng.choice([0.3, 0.5, 1, 1, 2.25, 3, 7, 12] if draw_boolean() else [1, 4, 9], count)
    frames = np.cumsum(gaps) - rng.integers(12)
    rows = np.array(generate_rotations(rng, mode, count, rng.choice([1, 40, 110])))
    if mode == "QUATERNION":
        rows = np.array(negate_random_keys(rng, rows)) * (
            rng.uniform(0.4, 3, (count, 1)) if draw_boolean() else 1
        )
    elif draw_boolean(0.5):
        rows[:, : 1 if mode == "AXIS_ANGLE" else 3] += np.pi
        rows[:, : 1 if mode == "AXIS_ANGLE" else 3] %= 2 * np.pi
        rows[:, : 1 if mode == "AXIS_ANGLE" else 3] -= np.pi
    is_unaligned, extrapolation = (
        draw_boolean(),
        rng.choice(["CONSTANT", "CONSTANT", "LINEAR", "CYCLES"]),
    )
    style = rng.choice(["LINEAR", "BEZIER", "CONSTANT"]), rng.choice(["NONE", "CONT_ACCEL"])
    for index, column in enumerate(rows.T):
        keys = [
            key
            for n, key in enumerate(zip(frames, column))
            if not (n and is_unaligned and draw_boolean())
        ]
        if index and draw_boolean(0.08):
            continue
        curve = insert_channel_keys(
            rig, bone, data_paths.get_rotation_property(mode), index, keys, *style
        )
        curve.mute = bool(index) and draw_boolean(0.05)
        if extrapolation == "CYCLES":
            curve.modifiers.new("CYCLES")
        else:
            curve.extrapolation = extrapolation
    if draw_boolean():
        randomize_key_styles(rng, filter(None, get_rotation_curves(rig, bone)))


def list_preserved_frames(rig, bone):
    """The frames whose pose must not change.

    On a frame where only some channels are keyed, the pose may come from a wrap or a repeated flip.
    """
    unmuted_curves = [curve for curve in get_rotation_curves(rig, bone) if curve and not curve.mute]
    includes_partial_keys = (
        rig.pose.bones[bone].rotation_mode == "QUATERNION" and not unmuted_curves[0].modifiers
    )
    return sorted(
        (set.union if includes_partial_keys else set.intersection)(
            *map(set, map(list_key_frames, unmuted_curves))
        )
    )


@pytest.fixture(params=range(16))
def random_rig(request):
    """The rig, settings to try on it, and a function that asserts its key poses are unchanged."""
    rng, rig = np.random.default_rng(request.param), make_rig(*BONES)
    for bone in BONES:
        insert_irregular_keys(rng, rig, bone)
    key_frames = {bone: list_preserved_frames(rig, bone) for bone in BONES}
    before = {bone: evaluate_curve_poses(rig, key_frames[bone], bone) for bone in BONES}

    def assert_poses_preserved():
        for bone in BONES:
            assert (
                measure_degrees(
                    evaluate_curve_poses(rig, key_frames[bone], bone), before[bone]
                ).max()
                < 0.01
            ), bone

    settings = {
        "method": rng.choice(["SLERP", "NLERP"]),
        "timing": rng.choice(["CURVES", "EVEN"]),
        "precision": rng.choice(["Q24", "Q16"]),
        "step": rng.choice([1, 1, 0.25, 3]),
        "keep_spins": bool(rng.integers(2)),
        "use_range": rng.random() < 0.3,
        "frame_start": 2,
        "frame_end": 11,
    }
    return rig, settings, assert_poses_preserved


def assert_source_steps_match_blender(rig, entry, comparison):
    poses = evaluate_curve_poses(rig, comparison.times / TICKS_PER_FRAME, entry.bone)
    step_degrees = comparison.source.steps[1:] / 2**32 * 360
    # A step can exceed 180°, but two poses determine only the shorter angle between them.
    actual_degrees = np.minimum(step_degrees, 360 - step_degrees)
    expected_degrees = measure_degrees(poses[:-1], poses[1:])
    assert actual_degrees == pytest.approx(expected_degrees, abs=0.05), entry.bone


def assert_source_tip_path_matches_blender(rig, entry):
    times, paths = compute_tip_paths(entry.track, entry.settings, (0, 9), (0, 1, 0))
    for path in paths:
        assert np.linalg.norm(path.tip, axis=1) == pytest.approx(np.ones(len(times)), abs=1e-4)
    poses = evaluate_curve_poses(rig, times / TICKS_PER_FRAME, entry.bone)
    expected = np.reshape([Quaternion(pose) @ Vector((0, 1, 0)) for pose in poses], (-1, 3))
    assert paths[0].tip == pytest.approx(expected, abs=1e-3), entry.bone


def test_bake_keeps_poses_verifies_and_restores(random_rig, tmp_path):
    rig, settings, assert_poses_preserved = random_rig
    before = snapshot_file()
    ops.bake(**settings)
    assert_poses_preserved()
    entries = [entry for entry in get_last_report().entries if not entry.skipped]
    assert entries
    assert all(entry.is_baked for entry in entries)
    for name in ("out.json", "out.csv"):
        ops.export(filepath=str(tmp_path / name), **settings)
    baked = snapshot_action(get_action(rig))
    bpy.context.scene.frame_set(5)
    ops.bake(**settings)
    assert snapshot_action(get_action(rig)) == baked
    assert ops.verify() == ops.restore() == {"FINISHED"}
    assert snapshot_file() == before
    for entry, comparison in zip(entries, measure_entries(entries), strict=True):
        assert_source_steps_match_blender(rig, entry, comparison)
        assert_source_tip_path_matches_blender(rig, entry)


def test_fix_flips_keeps_poses_and_leaves_nothing_to_fix(random_rig):
    _, _, assert_poses_preserved = random_rig
    ops.fix_flips()
    assert_poses_preserved()
    skip_messages, fixed_snapshot = get_skip_messages(), snapshot_file()
    ops.fix_flips()
    assert snapshot_file() == fixed_snapshot
    assert get_skip_messages() == skip_messages
