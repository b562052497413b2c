"""The panel's update, the pose scan and the preview, on an animated Rigify human."""

from pathlib import Path

import bpy
import numpy as np
from benchmarks.harness import (
    TEMPORARY_DIRECTORY,
    measure_best_ms,
    print_heading,
    print_row,
    save_scene,
)

from slerp_bake.addon.ui.pose_preview import pose_preview
from slerp_bake.addon.ui.report_updater import report_updater
from slerp_bake.addon.ui.task_scheduler import task_scheduler
from support.constrained_rigs import generate_rigify_human
from support.oracle import normalise_vectors
from support.scenes import get_rotation_curves, ops

FRAME_COUNT = 241


def build_animated_human():
    """Every control that can rotate has a key on every twelfth frame."""
    rig, rng = generate_rigify_human(Path(TEMPORARY_DIRECTORY.name)), np.random.default_rng(1)
    bpy.ops.pose.select_all(action="SELECT")
    for bone in (b for b in rig.pose.bones if b.custom_shape and not all(b.lock_rotation)):
        name = "rotation_quaternion" if bone.rotation_mode == "QUATERNION" else "rotation_euler"
        for frame in range(1, FRAME_COUNT + 1, 12):
            bone.rotation_quaternion = normalise_vectors(np.array([1, *rng.normal(0, 0.05, 3)]))
            bone.rotation_euler = rng.normal(0, 0.1, 3) * ~np.array(bone.lock_rotation)
            bone.keyframe_insert(name, frame=frame, group=bone.name)
    bpy.context.scene.frame_end = FRAME_COUNT


def update_panel():
    """What the panel's timer runs."""
    report_updater.update_store()
    while report_updater.unmeasured_entries:
        report_updater.measure_batches()


def analyze_for_panel():
    ops.analyze(bones="ALL")
    update_panel()


def edit_one_bone():
    analyze_for_panel()
    get_rotation_curves(bpy.context.object, "head")[1].keyframe_points[3].co.y += 0.1
    task_scheduler.note_change()


def bake_visual_action():
    bpy.ops.nla.bake(
        frame_end=FRAME_COUNT, only_selected=False, visual_keying=True, bake_types={"POSE"},
        channel_types={"ROTATION"},
    )  # fmt: skip


def start_preview():
    analyze_for_panel()
    ops.preview(mode="SLERP")


def step_preview():
    pose_preview.handle_frame_change(bpy.context.view_layer.depsgraph, is_scripted=False)


def print_rigify_section():
    save_scene(build_animated_human)
    print_heading(f"Rigify human, {FRAME_COUNT} frames", "ms")
    for label, *job in (
        ("Analyze, with the panel's figures", analyze_for_panel, None),
        ("The panel's update after one bone is edited", update_panel, edit_one_bone),
        ("Scan Pose", lambda: ops.analyze(evaluated_pose=True), None, 2),
        ("Bake Action with visual keying", bake_visual_action, None, 2),
        ("Starting a preview", lambda: ops.preview(mode="SLERP"), analyze_for_panel),
        ("One frame of a preview, with Blender's evaluation", step_preview, start_preview),
    ):
        print_row(label, f"{measure_best_ms(*job):.1f}")
