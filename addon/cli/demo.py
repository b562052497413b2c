"""The demo rig: a wide swing with uneven steps, and a nod with one key of the wrong sign."""

from typing import Any

import bpy
from bpy.types import Object

from ..blender import compat, data_paths
from ..blender.types import AddonContext

IDENTITY = (1, 0, 0, 0)
# Each bone's head, interpolation and keys. Both stand upright, so their X axis is the world's.
DEMO_BONES = {
    "Swing": ((0, -1.4, 0), "LINEAR", {1: IDENTITY, 33: (0.08715574, 0.9961947, 0, 0)}),  # 170°
    "Nod": (
        (0, 1.4, 0),
        "BEZIER",
        {1: IDENTITY, 17: (-0.9396926, -0.34202015, 0, 0), 33: IDENTITY},
    ),  # 40°
}


def build_demo_rig() -> Object:
    """Add the rig to the scene and leave it in Pose mode, with both bones selected."""
    context: AddonContext = bpy.context
    armature: Any = bpy.data.armatures.new("Demo")
    rig = bpy.data.objects.new("Demo", armature)
    context.scene.collection.objects.link(rig)
    context.view_layer.objects.active = rig
    rig.select_set(True)
    bpy.ops.object.mode_set(mode="EDIT")
    for name, ((x, y, z), *_) in DEMO_BONES.items():
        bone = armature.edit_bones.new(name)
        bone.head, bone.tail = (x, y, z), (x, y, z + 1)
    bpy.ops.object.mode_set(mode="POSE")

    assert rig.pose is not None
    action, slot = compat.create_action("Demo", rig)
    for name, (_, interpolation, keys) in DEMO_BONES.items():
        compat.select_bone(rig.pose.bones[name], True)
        for index in range(len(IDENTITY)):
            fcurve = compat.create_fcurve(
                action, slot, data_paths.join_path(name, "rotation_quaternion"), index, name
            )
            for frame, values in keys.items():
                keyframe: Any = fcurve.keyframe_points.insert(frame, values[index])
                keyframe.interpolation = interpolation
    armature.bones.active = armature.bones["Swing"]
    context.scene.frame_start, context.scene.frame_end = 1, 33
    return rig
