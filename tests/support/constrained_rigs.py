"""Rigs whose joints are moved by constraints."""

import sys

import bpy

from slerp_bake.addon.blender import compat
from support.oracle import IDENTITY, X, Z, make_rotation, multiply_quaternions
from support.programs import run_process
from support.scenes import enter_pose_mode, insert_rotation_keys, make_rig

# A process of its own, since Blender 4.2 crashes at exit once Rigify has been enabled.
RIGIFY_SCRIPT = """
import os, sys, bpy, addon_utils
bpy.ops.wm.read_homefile(use_empty=True)
addon_utils.enable("rigify", default_set=True)
bpy.ops.object.armature_human_metarig_add()
bpy.ops.pose.rigify_generate()
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1])
os._exit(0)
"""


def generate_rigify_human(directory):
    """Open a new file with the rig in Pose mode and an empty action, and return the rig."""
    run_process(sys.executable, "-c", RIGIFY_SCRIPT, path := directory / "rigify.blend")
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    enter_pose_mode(rig := bpy.data.objects["rig"])
    compat.create_action("Act", rig)
    return rig


def make_limb(control_degrees, arm_degrees):
    """Hand is a child of Arm, and copies the rotation of Control in the rig's space."""
    rig = make_rig("Arm", "Hand", "Control")
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["Hand"].parent = rig.data.edit_bones["Arm"]
    bpy.ops.object.mode_set(mode="POSE")
    rig.data.bones["Control"].use_deform = False
    constraint = rig.pose.bones["Hand"].constraints.new("COPY_ROTATION")
    constraint.target, constraint.subtarget = rig, "Control"
    insert_rotation_keys(rig, {0: IDENTITY, 10: make_rotation(control_degrees, X)}, bone="Control")
    arm_keys = {
        0: IDENTITY,
        5: make_rotation(arm_degrees / 2, X),
        10: make_rotation(arm_degrees, X),
    }
    insert_rotation_keys(rig, arm_keys, bone="Arm")
    return rig


def make_twist_rig(interpolation="LINEAR"):
    """Twist copies the local Y of a target that is tilted and twists by a half turn."""
    rig = make_rig("Target", "Twist", "Child")
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["Child"].parent = rig.data.edit_bones["Twist"]
    bpy.ops.object.mode_set(mode="POSE")
    constraint = rig.pose.bones["Twist"].constraints.new("COPY_ROTATION")
    constraint.name, constraint.target, constraint.subtarget = "Follow", rig, "Target"
    constraint.use_x = constraint.use_z = False
    constraint.owner_space = constraint.target_space = "LOCAL"
    tilt = multiply_quaternions(make_rotation(25, Z), make_rotation(25, X))
    keys = {f: multiply_quaternions(tilt, make_rotation(4.5 * f)) for f in (0, 20, 40)}
    insert_rotation_keys(rig, keys, interpolation, bone="Target")
    return rig
