"""Other ways to bake the active rig's rotations. Each leaves valid curves, handles included."""

from collections import defaultdict

import bpy
import numpy as np
from mathutils import Euler, Quaternion
from scipy.spatial.transform import Rotation, Slerp

from slerp_bake.addon.blender import compat, data_paths
from support.scenes import get_action, get_slot


def bake_action():
    start, end = get_action(bpy.context.object).frame_range
    bpy.ops.nla.bake(
        frame_start=int(start),
        frame_end=int(end),
        only_selected=True,
        bake_types={"POSE"},
        channel_types={"ROTATION"},
    )


def write_keyframes(curve, co):
    points = curve.keyframe_points
    points.add(len(co) // 2)
    points.foreach_set("co", co)
    points.foreach_set("interpolation", np.ones(len(points), np.uint8))
    points.handles_recalc()


def write_sampled_points(curve, co):
    frame_range = int(co[0]), int(co[-2]) + 1
    curve.keyframe_points.add(1)
    curve.convert_to_samples(*frame_range)
    curve.sampled_points.foreach_set("co", co)
    curve.convert_to_keyframes(*frame_range)


def make_bake_script(interpolate, write_curve=write_keyframes):
    """Return a function that bakes a copy of the action, calling `interpolate` once per bone."""

    def bake_bones():
        rig = bpy.context.object
        for bone, bone_curves in _iter_copied_rotation_curves(rig):
            keys = np.empty((len(bone_curves), 2 * len(bone_curves[0].keyframe_points)), np.float32)
            for curve, column in zip(bone_curves, keys):
                curve.keyframe_points.foreach_get("co", column)
            frames = np.arange(keys[0, 0], keys[0, -2] + 1)
            values = interpolate(bone.rotation_mode, keys[0, 0::2], keys[:, 1::2].T, frames)
            co = np.empty(2 * len(frames), np.float32)
            co[0::2] = frames
            for curve, co[1::2] in zip(bone_curves, values.T):
                curve.keyframe_points.clear()
                curve.auto_smoothing = "NONE"
                write_curve(curve, co)

    return bake_bones


def interpolate_with_mathutils(mode, times, rows, frames):
    if mode == "QUATERNION":
        keys = [Quaternion(row).normalized() for row in rows.tolist()]
    else:
        keys = [Euler(row, mode).to_quaternion() for row in rows.tolist()]
    times, samples = times.astype(int).tolist(), []
    for start, end, first, last in zip(keys, keys[1:], times, times[1:]):
        end.make_compatible(start)
        slerp, count = start.slerp, last - first
        samples += [slerp(end, i / count) for i in range(count)]
    samples.append(keys[-1])
    if mode != "QUATERNION":
        previous = Euler(rows[0], mode)
        samples = [previous := q.to_euler(mode, previous) for q in samples]
    flat = []
    for sample in samples:
        flat += sample[:]
    return np.fromiter(flat, np.float32, len(flat)).reshape(len(samples), -1)


def interpolate_with_scipy(mode, times, rows, frames):
    if mode == "QUATERNION":
        return Slerp(times, Rotation.from_quat(rows[:, [1, 2, 3, 0]]))(frames).as_quat()[
            :, [3, 0, 1, 2]
        ]
    order = ["XYZ".index(letter) for letter in mode]
    angles = Slerp(times, Rotation.from_euler(mode.lower(), rows[:, order]))(frames).as_euler(
        mode.lower()
    )
    return np.unwrap(angles, axis=0)[:, np.argsort(order)]


def fill_with_ones(mode, times, rows, frames):
    return np.ones((len(frames), rows.shape[1]), np.float32)


def bake_fcurves():
    for _, bone_curves in _iter_copied_rotation_curves(bpy.context.object):
        for curve in bone_curves:
            curve.bake(*map(int, curve.range()))


def _iter_copied_rotation_curves(rig):
    compat.assign_action(rig.animation_data, get_action(rig).copy(), get_slot(rig))
    curves_by_path = defaultdict(list)
    for curve in compat.list_fcurves(get_action(rig), get_slot(rig)):
        curves_by_path[curve.data_path].append(curve)
    for bone in rig.pose.bones:
        path = data_paths.join_path(bone.name, data_paths.get_rotation_property(bone.rotation_mode))
        if path in curves_by_path:
            yield bone, sorted(curves_by_path[path], key=lambda curve: curve.array_index)


PEERS = {
    "Bake Action": bake_action,
    "`mathutils` script": make_bake_script(interpolate_with_mathutils),
    "SciPy `Slerp`": make_bake_script(interpolate_with_scipy),
    "`FCurve.bake`": bake_fcurves,
    "Writing alone, as keyframes": make_bake_script(fill_with_ones),
    "Writing alone, as sampled points": make_bake_script(fill_with_ones, write_sampled_points),
}
