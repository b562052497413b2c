"""Round trips through Blender's glTF and FBX exporters."""

import json
import sys

import bpy
import numpy as np

from support.programs import run_process
from support.scenes import assign_action, measure_step_degrees

# In a separate process, since bpy 4.2 crashes at exit once its glTF exporter has run.
EXPORT_SCRIPT = """
import json, os, sys, bpy
path, options = sys.argv[1], json.loads(sys.argv[2])
bpy.ops.wm.open_mainfile(filepath=path + ".blend", use_scripts=False)
exporter = bpy.ops.export_scene.gltf if path.endswith(".glb") else bpy.ops.export_scene.fbx
exporter(filepath=path, **options)
os._exit(0)
"""


def export_and_import(path, **options):
    """Saves `path`.blend, exports it to `path`, and returns the rig imported into an empty file."""
    fps = bpy.context.scene.render.fps
    bpy.ops.wm.save_as_mainfile(filepath=f"{path}.blend")
    run_process(sys.executable, "-c", EXPORT_SCRIPT, path, json.dumps(options))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = fps
    importer = bpy.ops.import_scene.gltf if path.suffix == ".glb" else bpy.ops.import_scene.fbx
    importer(filepath=str(path))
    return next(owner for owner in bpy.data.objects if owner.pose)


def sample_rotations(rig, action):
    """Each bone's evaluated local rotation on every frame of `action`."""
    assign_action(rig, action)
    start, end = map(round, action.frame_range)
    rows = []
    for frame in range(start, end + 1):
        bpy.context.scene.frame_set(frame)
        rows.append([tuple(bone.matrix_basis.to_quaternion()) for bone in rig.pose.bones])
    return dict(zip(rig.pose.bones.keys(), np.array(rows).swapaxes(0, 1)))


def measure_steps(rig, action):
    """Each bone's rotation from one frame of `action` to the next, in degrees."""
    return {
        bone: measure_step_degrees(rotations)
        for bone, rotations in sample_rotations(rig, action).items()
    }
