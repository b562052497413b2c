"""The benchmark's scenes. A rig is left in Pose mode, with every bone selected."""

import bpy
import numpy as np

from slerp_bake.addon.blender import compat, data_paths
from slerp_bake.core.model.channel import Interpolation
from support.oracle import normalise_vectors
from support.scenes import (
    enter_pose_mode,
    get_action,
    get_slot,
    insert_channel_keys,
    make_rig,
    open_shared_rig,
    select_objects,
)


def build_sparse_rig(
    bone_count,
    frame_count,
    interpolation,
    *,
    flip_probability=0.0,
    unaligned=False,
    mode="QUATERNION",
    smoothing="CONT_ACCEL",
):
    """Keys 6 to 14 frames and about 45° apart, on different frames for each bone."""
    rng = np.random.default_rng(bone_count + frame_count)
    rig = make_rig(*(f"bone.{index:03}" for index in range(bone_count)), mode=mode)
    for bone in rig.pose.bones.keys():
        times = np.cumsum(rng.integers(6, 15, frame_count // 6))
        times = np.array([1, *times[times < frame_count - 3], frame_count])
        if mode == "QUATERNION":
            rows = [normalise_vectors(rng.normal(size=4))]
            for offset in rng.normal(scale=0.22, size=(len(times) - 1, 4)):
                rows.append(normalise_vectors(rows[-1] + np.clip(offset, -0.45, 0.45)))
            rows = np.array(rows) * np.where(rng.random((len(times), 1)) < flip_probability, -1, 1)
        else:
            rows = np.cumsum(rng.uniform(-0.6, 0.6, (len(times), 3)), axis=0)
        path = data_paths.join_path(bone, data_paths.get_rotation_property(mode))
        for index, values in enumerate(rows.T):
            is_kept = rng.random(len(times)) < (0.7 if unaligned else 1)
            is_kept[[0, -1]] = True
            curve = compat.create_fcurve(get_action(rig), get_slot(rig), path, index, bone)
            curve.auto_smoothing, points = smoothing, curve.keyframe_points
            points.add(is_kept.sum())
            points.foreach_set("co", np.stack((times, values), axis=1)[is_kept].astype("f").ravel())
            codes = (
                np.full(len(points), Interpolation[interpolation])
                if interpolation
                else rng.integers(3, 13, len(points))
            )
            points.foreach_set("interpolation", codes.astype(np.uint8))
            curve.update()


def build_tracking_props(count):
    """Selected empties, in Object mode, that track one moving target."""
    scene, objects = (
        bpy.context.scene,
        [bpy.data.objects.new("Prop", None) for _ in range(count + 1)],
    )
    scene.frame_end, (target, *props) = 100, objects
    for index, item in enumerate(objects):
        scene.collection.objects.link(item)
        compat.create_action("Act", item)
        item.location.y = index
        insert_channel_keys(item, "", "rotation_euler", 0, {1: 0, 100: 1})
    insert_channel_keys(target, "", "location", 0, {1: -5, 100: 5})
    for prop in props:
        prop.constraints.new("TRACK_TO").target = target
    select_objects(*props)


def load_motion_capture():
    open_shared_rig("131_03.bvh")
    enter_pose_mode(bpy.context.object)


PEER_WORKLOADS = {
    "100 × 1,000, linear": lambda: build_sparse_rig(100, 1000, "LINEAR"),
    "100 × 1,000, Bezier": lambda: build_sparse_rig(100, 1000, "BEZIER"),
    "60 × 120, Bezier": lambda: build_sparse_rig(60, 120, "BEZIER"),
    "Motion capture": load_motion_capture,
}
OTHER_WORKLOADS = {
    "100 × 1,000, Bezier without smoothing": lambda: build_sparse_rig(
        100, 1000, "BEZIER", smoothing="NONE"
    ),
    "100 × 1,000, every easing": lambda: build_sparse_rig(100, 1000, None),
    "100 × 1,000, channels keyed apart": lambda: build_sparse_rig(
        100, 1000, "BEZIER", unaligned=True
    ),
    "100 × 1,000, half the keys negated": lambda: build_sparse_rig(
        100, 1000, "BEZIER", flip_probability=0.5
    ),
    "100 × 1,000, keyed apart and negated": lambda: build_sparse_rig(
        100, 1000, "BEZIER", flip_probability=0.1, unaligned=True
    ),
    "100 × 1,000, Euler": lambda: build_sparse_rig(100, 1000, "BEZIER", mode="XYZ"),
    "1,000 × 30, Bezier": lambda: build_sparse_rig(1000, 30, "BEZIER"),
    "3 × 20,000, Bezier": lambda: build_sparse_rig(3, 20_000, "BEZIER"),
    "1 × 30, Bezier": lambda: build_sparse_rig(1, 30, "BEZIER"),
}
