"""Every action of every real rig, against Blender's evaluation."""

import bpy
import numpy as np
import pytest
from pytest import approx

from slerp_bake.addon.blender import data_paths
from slerp_bake.addon.scene.selection import list_all_clips
from slerp_bake.addon.services.report import measure_entries
from slerp_bake.core.model.results import SkipReason
from slerp_bake.core.model.units import to_float
from support.oracle import measure_degrees, to_pose
from support.scenes import (
    assign_action,
    enter_pose_mode,
    evaluate_curve_poses,
    get_last_report,
    list_findings,
    measure_path_degrees,
    open_shared_rig,
    ops,
    select_objects,
    snapshot_action,
)

FLIP_COUNTS = {
    "KnightCharacter.blend": 4,
    "Dragon.blend": 2,
    "Spider.blend": 1,
    "03_skinned_cylinder.blend": 0,
    "31_interpolation_sampled.blend": 0,
    "35_broadcast_slots.blend": 0,
    "Fox.glb": 0,
    "cesium_man.gltf": 0,
    "mannequiny.glb": 0,
    "run.fbx": 0,
    "131_03.bvh": 0,
}


def open_and_select_animated(name):
    """Select every animated object, and return them."""
    open_shared_rig(name)
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    owners = [o for o in bpy.context.view_layer.objects if o.animation_data]
    select_objects(*owners)
    return owners


def index_clips(owners):
    return {(c.owner.name, c.name): c for c in list_all_clips(owners)}


def evaluate_entry_poses(curves, entry, frames):
    """The pose of the entry's bone, with the values that the bake took for unkeyed channels."""
    columns = [
        [curve.fcurve.evaluate(f) if curve and not curve.is_muted else channel for f in frames]
        for curve, channel in zip(curves, entry.track.channels)
    ]
    return np.array([to_pose(entry.track.mode, row) for row in zip(*columns)])


def get_rotation_key(entry):
    return data_paths.get_rotation_key(entry.bone, entry.track.mode)


def list_entry_key_frames(entry):
    return np.unique(np.concatenate([curve.co[0::2] for curve in entry.track.keyed_channels]))


def measure_bake_changes(owners, select_frames):
    """Each baked entry, with the degrees from source to bake at `select_frames(key_frames)`."""
    clips_by_name = index_clips(owners)
    for entry in get_last_report().entries:
        if not entry.skipped:
            track = clips_by_name[entry.owner, entry.action].state.tracks[get_rotation_key(entry)]
            frames = select_frames(list_entry_key_frames(entry))
            pose_arrays = (
                evaluate_entry_poses(curves, entry, frames)
                for curves in (track.source, track.baked)
            )
            yield entry, measure_degrees(*pose_arrays).max()


def list_integer_frames(key_frames):
    return np.arange(np.floor(key_frames[0]), key_frames[-1] + 1)


@pytest.mark.parametrize("name", FLIP_COUNTS)
def test_default_bake_fixes_flips_preserves_key_poses_and_restores(name):
    owners = open_and_select_animated(name)
    before = {action: snapshot_action(action) for action in bpy.data.actions}
    ops.bake(actions="ALL")
    assert not any(
        entry.needs_attention
        for entry in get_last_report().entries
        if entry.skipped and entry.skipped.reason != SkipReason.ROTATION_MODE
    )
    assert sum(kind == "flip" for _, kind, *_ in list_findings(fixed=True)) == FLIP_COUNTS[name]
    assert (
        max(change for _, change in measure_bake_changes(owners, lambda key_frames: key_frames))
        < 0.01
    )
    for action, curves in before.items():
        baked = snapshot_action(action)
        assert all(
            baked[key] == snapshot for key, snapshot in curves.items() if "rotation_" not in key[1]
        )
    assert ops.verify(actions="ALL") == ops.restore(actions="ALL") == {"FINISHED"}
    assert {action: snapshot_action(action) for action in bpy.data.actions} == before
    assert ops.bake(actions="ALL") == ops.apply(actions="ALL") == {"FINISHED"}
    ops.analyze(actions="ALL")
    assert get_last_report().flip_count == 0


def test_90_percent_of_flip_free_tracks_change_by_under_half_a_degree():
    """Only the files with sparse keys count: densely keyed ones pass trivially."""
    change_degrees = []
    for name in (name for name in FLIP_COUNTS if name.endswith(".blend")):
        owners = open_and_select_animated(name)
        ops.bake(actions="ALL")
        change_degrees += (
            change
            for entry, change in measure_bake_changes(owners, list_integer_frames)
            if not entry.fixed_findings
        )
    assert np.mean(np.array(change_degrees) < 0.5) >= 0.9


@pytest.mark.parametrize("name", FLIP_COUNTS)
def test_nlerp_matches_blender_evaluation(name):
    owners = open_and_select_animated(name)
    ops.bake(actions="ALL", method="NLERP")
    assert (
        max(
            change
            for entry, change in measure_bake_changes(owners, list_integer_frames)
            if not entry.fixed_findings
        )
        < 0.01
    )


@pytest.mark.parametrize(
    "name", [name for name, flip_count in FLIP_COUNTS.items() if flip_count] + ["131_03.bvh"]
)
def test_fix_flips_removes_all_faults_and_preserves_key_poses(name):
    owners = open_and_select_animated(name)
    ops.analyze(actions="ALL")
    entries = [entry for entry in get_last_report().entries if entry.findings]

    def evaluate_key_poses():
        states = {name: clip.state for name, clip in index_clips(owners).items()}
        curve_sets = (states[e.owner, e.action].get_playing(get_rotation_key(e)) for e in entries)
        return np.concatenate(
            [
                evaluate_entry_poses(curves, e, list_entry_key_frames(e))
                for curves, e in zip(curve_sets, entries)
            ]
        )

    before = evaluate_key_poses()
    ops.fix_flips(actions="ALL")
    assert measure_degrees(evaluate_key_poses(), before).max() < 0.01
    ops.analyze(actions="ALL")
    assert get_last_report().flip_count == 0


def test_knight_roll_is_baked_to_a_uniform_shortest_path():
    open_shared_rig("KnightCharacter.blend")
    rig = bpy.data.objects["HumanArmature"]
    assign_action(rig, bpy.data.actions["Roll"])
    enter_pose_mode(rig)
    key_frames = [0, 7, 11, 15, 19, 22, 23, 25, 28, 30]
    before = evaluate_curve_poses(rig, key_frames, "Foot.L")
    assert measure_path_degrees(rig, 23, 25, "Foot.L") == approx(319, abs=1)
    ops.bake()
    assert measure_path_degrees(rig, 23, 25, "Foot.L") == approx(43, abs=0.5)
    assert measure_degrees(evaluate_curve_poses(rig, key_frames, "Foot.L"), before).max() < 0.01
    foot = next(entry for entry in get_last_report().entries if entry.bone == "Foot.L")
    (comparison,) = measure_entries([foot])
    assert to_float(comparison.slerp.uniformity) < 1.001 < to_float(comparison.source.uniformity)
