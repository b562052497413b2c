"""Scenes with many objects, slots or NLA tracks, and the commands to run on them.

Each builder needs an empty file, and leaves its rigs selected.
"""

import bpy

from slerp_bake.addon.blender import compat, data_paths
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.scenes import (
    get_action,
    get_rotation_curves,
    get_slot,
    make_keyed_rig,
    ops,
    select_objects,
)

KEYS = {0: IDENTITY, 10: negate_quaternion(make_rotation(40))}


def create_rig():
    rig = make_keyed_rig(KEYS)
    get_rotation_curves(rig)[1].mute = True  # so that the pose supplies that channel's value
    return rig


def create_rigs(count):
    """`count` rigs that share one action."""
    rigs = [create_rig()]
    bpy.ops.object.mode_set(mode="OBJECT")
    for index in range(1, count):
        rigs.append(rigs[0].copy())
        rigs[-1].name = f"Rig{index}"
        bpy.context.collection.objects.link(rigs[-1])
    select_objects(rigs[0])
    bpy.ops.object.select_all(action="SELECT")
    return rigs


def build_objects(count):
    for rig in create_rigs(count)[1:]:
        compat.assign_action(rig.animation_data, get_action(rig).copy(), get_slot(rig))


def build_objects_with_shared_action(count):
    create_rigs(count)


def build_objects_with_unassigned_actions(count):
    """Each rig has a unique bone name, an active action and an unassigned one."""
    for index, rig in enumerate(create_rigs(count)):
        rig.data = rig.data.copy()
        rig.animation_data.action = None
        rig.data.bones[0].name = f"Bone{index}"
        for name in (f"Unassigned{index}", f"Active{index}"):
            compat.create_action(name, rig)
            get_action(rig).use_fake_user = True
            insert_quaternion_keys(rig, f"Bone{index}")
    bpy.data.actions.remove(bpy.data.actions["Act"])


def build_slots(count):
    """One action with a slot for each rig. Needs Blender 4.4."""
    for rig in create_rigs(count)[1:]:
        action = get_action(rig)
        new_slot = action.slots.new("OBJECT", rig.name)
        action.layers[0].strips[0].channelbags.new(new_slot)
        compat.assign_action(rig.animation_data, action, new_slot.handle)
        insert_quaternion_keys(rig, "Bone")


def build_nla_tracks(count):
    """One rig, whose strips all cover the same frames."""
    rig = create_rig()
    for _ in range(count - 1):
        rig.animation_data.nla_tracks.new().strips.new("Strip", 0, get_action(rig).copy())


def build_fading_nla_tracks(count):
    """One rig, whose strips each blend in over the strip on the track below."""
    rig = create_rig()
    action, rig.animation_data.action = get_action(rig), None
    for index in range(count):
        track = rig.animation_data.nla_tracks.new()
        strip = track.strips.new("Strip", 7 * index, action.copy() if index else action)
        strip.blend_in = 3


def insert_quaternion_keys(rig, bone_name):
    path = data_paths.join_path(bone_name, "rotation_quaternion")
    for index in range(4):
        curve = compat.create_fcurve(get_action(rig), get_slot(rig), path, index, bone_name)
        for frame, quaternion in KEYS.items():
            curve.keyframe_points.insert(frame, quaternion[index]).interpolation = "LINEAR"


def list_commands(export_path):
    """A sequence of (label, function) that runs every command on all actions.

    A label of None marks a command that only prepares the next one.
    """

    def bind_arguments(operator, **arguments):
        return lambda: operator(actions="ALL", **arguments)

    return [
        ("Analyze", bind_arguments(ops.analyze)),
        ("Bake", bind_arguments(ops.bake)),
        ("Bake again", bind_arguments(ops.bake, precision="Q16")),
        ("Source", bind_arguments(ops.play, baked=False)),
        ("Baked", bind_arguments(ops.play, baked=True)),
        ("Verify", bind_arguments(ops.verify)),
        ("Export", bind_arguments(ops.export, filepath=str(export_path))),
        ("Restore", bind_arguments(ops.restore)),
        ("Fix Flips", bind_arguments(ops.fix_flips)),
        (None, bind_arguments(ops.bake)),
        ("Apply", bind_arguments(ops.apply)),
    ]
