"""Compares a sparse bake with Blender's Decimate, at the same largest error."""

import time

import bpy
import numpy as np
from benchmarks.harness import SCENE_PATH, print_heading, print_row, save_scene

from slerp_bake.addon.blender import compat
from support.rig_clips import (
    count_key_times,
    evaluate_all_clips,
    group_rotation_curves,
    load_rig,
    measure_largest_change,
)
from support.scenes import RIGS, enter_pose_mode, ops

TOLERANCE_DEGREES = 0.1
BISECTION_COUNT = 6


def load_capture(rotate_mode, noise_degrees=0.0):
    bpy.ops.import_anim.bvh(filepath=str(RIGS / "131_03.bvh"), rotate_mode=rotate_mode)
    enter_pose_mode(rig := bpy.context.object)
    rng = np.random.default_rng(0)
    for curve in (c for curves in group_rotation_curves(rig).values() for c in curves):
        for point in curve.keyframe_points if noise_degrees else ():
            point.co.y += rng.normal(scale=np.radians(noise_degrees) / 2)
    return rig


CAPTURES = {
    "`131_03.bvh`, quaternions": lambda: load_capture("QUATERNION"),
    "`131_03.bvh`, Euler": lambda: load_capture("NATIVE"),
    "`131_03.bvh`, with 0.05° of noise": lambda: load_capture("QUATERNION", 0.05),
    "`run.fbx`": lambda: load_rig("run.fbx"),
    "`cesium_man.gltf`": lambda: load_rig("cesium_man.gltf"),
}


def keep_only_rotations(rig):
    rotations = {curve for curves in group_rotation_curves(rig).values() for curve in curves}
    for action in bpy.data.actions:
        for channelbag in compat.get_channelbags(action).values():
            for curve in set(channelbag.fcurves) - rotations:
                channelbag.fcurves.remove(curve)


def run_decimate(margin):
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    area.type = "GRAPH_EDITOR"
    with bpy.context.temp_override(window=window, area=area, region=area.regions[-1]):
        bpy.ops.graph.select_all(action="SELECT")
        bpy.ops.graph.decimate(mode="ERROR", remove_error_margin=margin)


def measure_reduction(reduce_keys):
    """Return the largest error in degrees, the keyframe points, the key times and the seconds."""
    bpy.ops.wm.open_mainfile(filepath=str(SCENE_PATH), use_scripts=False)
    source, start = evaluate_all_clips(rig := bpy.context.object), time.perf_counter()
    reduce_keys()
    seconds = time.perf_counter() - start
    curves = (curve for curves in group_rotation_curves(rig).values() for curve in curves)
    point_count = sum(len(curve.keyframe_points) for curve in curves)
    error = measure_largest_change(source, evaluate_all_clips(rig))
    return error, point_count, count_key_times(rig), seconds


def measure_best_decimate():
    """Decimate's margin is no angle, so bisect for the largest one within the tolerance."""
    low, high, results = 1e-4, 2e-3, []
    for _ in range(BISECTION_COUNT):
        margin = (low * high) ** 0.5
        results.append(measure_reduction(lambda margin=margin: run_decimate(margin)))
        low, high = (margin, high) if results[-1][0] <= TOLERANCE_DEGREES else (low, margin)
    return min(results, key=lambda row: (max(row[0], TOLERANCE_DEGREES), row[1]))


def print_reduction_section():
    print_heading("Capture", "Tool", "Largest error", "Keyframe points", "Key times", "Seconds")
    for name, load in CAPTURES.items() if RIGS.is_dir() else ():
        save_scene(lambda load=load: keep_only_rotations(load()))
        rows = {
            "Source": measure_reduction(lambda: None),
            "Decimate": measure_best_decimate(),
            "Sparse bake": measure_reduction(lambda: ops.bake(key_density="SPARSE")),
        }
        for tool, (error, point_count, time_count, seconds) in rows.items():
            cells = f"{error:.3f}°", f"{point_count:,}", f"{time_count:,}", f"{seconds:.2f}"
            print_row(name, tool, *cells)
            name = ""
