"""Measures every clip of a rig at once, from its F-curves."""

import math
from collections import defaultdict

import bpy
import numpy as np

from slerp_bake.addon.blender import compat, data_paths
from slerp_bake.addon.scene.selection import list_all_clips
from support.oracle import measure_degrees, to_pose
from support.scenes import enter_pose_mode, open_shared_rig


def load_rig(name):
    """Open a shared file, and return its animated rig, in Pose mode."""
    open_shared_rig(name)
    rig = next(o for o in bpy.context.view_layer.objects if o.pose and o.animation_data)
    enter_pose_mode(rig)
    return rig


def group_rotation_curves(rig):
    """Return the curves of each bone's own rotation mode, by (action, bone)."""
    groups = defaultdict(list)
    for clip in list_all_clips([rig]):
        for curve in compat.list_fcurves(clip.action, clip.slot):
            name, property_name = data_paths.split_path(curve.data_path)
            bone = rig.pose.bones.get(name)
            if bone and property_name == data_paths.get_rotation_property(bone.rotation_mode):
                groups[clip.name, name].append(curve)
    return groups


def count_key_times(rig):
    groups = group_rotation_curves(rig).values()
    return sum(
        len({p.co[0] for curve in curves for p in curve.keyframe_points}) for curves in groups
    )


def evaluate_all_clips(rig):
    """Return the poses on every whole frame within each bone's keys, by (action, bone)."""
    poses = {}
    for (action_name, name), curves in group_rotation_curves(rig).items():
        mode = rig.pose.bones[name].rotation_mode
        ends = [round(frame, 1) for curve in curves for frame in curve.range()]
        frames = range(math.ceil(min(ends)), math.floor(max(ends)) + 1)
        values = np.tile(
            data_paths.REST_VALUES[data_paths.get_rotation_property(mode)], (len(frames), 1)
        )
        for curve in curves:
            values[:, curve.array_index] = list(map(curve.evaluate, frames))
        poses[action_name, name] = (
            values if mode == "QUATERNION" else [to_pose(mode, v) for v in values]
        )
    return poses


def measure_largest_change(before, after):
    """Return the largest angle between two results of `evaluate_all_clips`, in degrees."""
    assert before.keys() == after.keys()
    return max(measure_degrees(before[key], after[key]).max() for key in before)
