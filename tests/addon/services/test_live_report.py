"""What keeps the panel current: the incremental report, the bake's state and the preview."""

import bpy
import pytest
from pytest import approx

import slerp_bake
from slerp_bake.addon.scene.selection import list_active_clips
from slerp_bake.addon.services.bake_summary import summarize_bakes
from slerp_bake.addon.services.live_report import ReportScope, update_report
from slerp_bake.addon.ui.pose_preview import pose_preview
from slerp_bake.core.model.settings import Settings
from support.oracle import IDENTITY, make_rotation, measure_degrees, negate_quaternion
from support.scenes import (
    evaluate_scene_poses,
    get_rotation_curves,
    insert_rotation_keys,
    make_rig,
    ops,
    snapshot_file,
)


@pytest.fixture
def rig():
    rig = make_rig("Arm", "Leg")
    insert_rotation_keys(rig, {1: IDENTITY, 11: negate_quaternion(make_rotation(40))}, bone="Arm")
    keys = {1: IDENTITY, 6: make_rotation(170), 11: make_rotation(100, (1, 1, 0))}
    insert_rotation_keys(rig, keys, bone="Leg")
    return rig


def refresh_report(report):
    scope = ReportScope.from_bones({bpy.context.object: ["Arm", "Leg"]}, all_actions=False)
    return update_report(report, scope.list_selections(), Settings())


def test_scope_follows_renamed_objects_and_bones(rig):
    scope = ReportScope.from_bones({rig: ["Arm"]}, all_actions=False)
    rig.name, rig.pose.bones["Arm"].name = "Hero", "Wing"
    assert [(clip.owner, bones) for clip, bones in scope.list_selections()] == [(rig, ["Wing"])]


def test_only_the_edited_bone_is_analyzed_again(rig):
    report = slerp_bake.analyze(rig)
    assert refresh_report(report) is report
    for curve in get_rotation_curves(rig, "Arm"):
        curve.keyframe_points[1].co.y *= -1
    updated = refresh_report(report)
    assert (report.flip_count, updated.flip_count) == (1, 0)
    assert [new is old for new, old in zip(updated.entries, report.entries)] == [False, True]


def test_report_follows_the_version_that_plays(rig):
    report = slerp_bake.bake(rig)
    assert refresh_report(report) is report
    get_rotation_curves(rig, "Leg")[0].keyframe_points[2].co.y = 0.5
    assert [entry.is_edited for entry in refresh_report(report).entries] == [False, True]
    ops.play(baked=False)
    assert refresh_report(report).flip_count == 1


def test_summary_counts_edited_and_outdated_tracks(rig):
    summary = None

    def get_counts():
        nonlocal summary
        summary = summarize_bakes(list_active_clips([rig]), summary)
        return summary and (summary.track_count, summary.edited_count, summary.outdated_count)

    assert get_counts() is None
    ops.bake()
    assert get_counts() == (2, 0, 0)
    get_rotation_curves(rig, "Leg")[0].keyframe_points[2].co.y = 0.5
    assert get_counts() == (2, 1, 0)
    ops.update_bake(discard_edits=True)
    ops.play(baked=False)
    get_rotation_curves(rig, "Leg")[0].keyframe_points[1].co.y = 0.5
    assert get_counts() == (2, 0, 1)
    ops.update_bake()
    assert get_counts() == (2, 0, 0)


@pytest.mark.parametrize("method", ["NLERP", "SLERP", "SPLINE"])
def test_preview_shows_the_pose_of_the_bake_and_leaves_nothing_behind(rig, method):
    bpy.context.scene.frame_set(3)
    bones = rig.pose.bones
    keyed_poses, before = [bone.rotation_quaternion[:] for bone in bones], snapshot_file()
    ops.analyze()
    ops.preview(mode=method)
    previewed_poses = [bone.rotation_quaternion[:] for bone in bones]
    bpy.context.scene.frame_current = 3  # updates the action, as starting playback does
    bpy.context.view_layer.update()
    assert pose_preview.mode == method
    ops.preview(mode=method)
    assert ([bone.rotation_quaternion[:] for bone in bones], snapshot_file()) == (
        keyed_poses,
        before,
    )
    ops.bake(method=method)
    for bone, pose in zip(bones, previewed_poses):
        assert measure_degrees(evaluate_scene_poses(rig, [3], bone.name), pose) == approx(
            0, abs=0.001
        )


@pytest.fixture
def previewed_bone(rig):
    bpy.context.scene.frame_set(3)
    bone = rig.pose.bones["Arm"]
    keyed_pose = bone.rotation_quaternion[:]
    ops.analyze()
    ops.preview(mode="SLERP")
    assert bone.rotation_quaternion[:] != keyed_pose
    return bone, keyed_pose, bone.rotation_quaternion[:]


def test_keying_a_previewed_pose_keeps_it(previewed_bone):
    bone, _, previewed_pose = previewed_bone
    bone.keyframe_insert("rotation_quaternion")
    pose_preview.stop()
    assert bone.rotation_quaternion[:] == previewed_pose


def test_cancelled_transform_does_not_bring_the_preview_back(previewed_bone):
    bone, keyed_pose, previewed_pose = previewed_bone
    for bone.rotation_quaternion in (make_rotation(77), previewed_pose):
        bpy.context.view_layer.update()
    assert (pose_preview.mode, bone.rotation_quaternion[:]) == (None, keyed_pose)


def test_undo_does_not_bring_the_preview_back(previewed_bone):
    _, keyed_pose, _ = previewed_bone
    for _ in range(3):
        bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert bpy.data.objects["Rig"].pose.bones["Arm"].rotation_quaternion[:] == keyed_pose
