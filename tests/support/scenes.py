"""Builds rigs in real Blender, and measures what Blender evaluates."""

import json
import math
from pathlib import Path

import bpy
import numpy as np
import pytest

from slerp_bake.addon.blender import compat, data_paths
from slerp_bake.addon.ui.report_store import report_store
from support.oracle import measure_degrees, to_pose

ROOT = Path(__file__).parents[2]
RIGS = ROOT.parent / "shared" / "rigs"
ops = bpy.ops.slerp_bake


def make_rig(*bones, name="Rig", mode="QUATERNION"):
    """A rig in Pose mode with every bone selected, and an empty action named Act."""
    if bpy.context.object:
        bpy.ops.object.mode_set(mode="OBJECT")
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    bpy.context.scene.collection.objects.link(rig)
    select_objects(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    for index, bone in enumerate(bones or ("Bone",)):
        edit_bone = rig.data.edit_bones.new(bone)
        edit_bone.head, edit_bone.tail = (index, 0, 0), (index, 1, 0)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        bone.rotation_mode = mode
    select_bones(rig)
    compat.create_action("Act", rig)
    return rig


def select_objects(*objects):
    layer = bpy.context.view_layer
    layer.update()
    for other in layer.objects:
        other.select_set(other in objects)
    layer.objects.active = objects[0]


def enter_pose_mode(*rigs):
    if bpy.context.object:
        bpy.ops.object.mode_set(mode="OBJECT")
    select_objects(*rigs)
    bpy.ops.object.mode_set(mode="POSE")
    for rig in rigs:
        select_bones(rig)


def select_bones(rig, *bones):
    for bone in rig.pose.bones:
        compat.select_bone(bone, not bones or bone.name in bones)


def get_action(owner):
    return owner.animation_data.action


def get_slot(owner):
    return compat.get_slot_handle(owner.animation_data)


def assign_action(owner, action):
    compat.assign_action(
        owner.animation_data_create(), action, next(iter(compat.get_slot_names(action)))
    )


def get_rotatable(owner, bone):
    return owner.pose.bones[bone] if bone else owner


def get_rotation_curves(owner, bone="Bone", action=None):
    """The bone's rotation curves, with None where one is missing."""
    if action is None or action == get_action(owner):
        slot_curves = compat.list_fcurves(get_action(owner), get_slot(owner))
    else:
        slot_curves = compat.list_fcurves(action, next(iter(compat.get_slot_names(action))))
    rotatable = get_rotatable(owner, bone)
    rotation_property = data_paths.get_rotation_property(rotatable.rotation_mode)
    path = data_paths.join_path(bone, rotation_property)
    by_index = {curve.array_index: curve for curve in slot_curves if curve.data_path == path}
    return [by_index.get(index) for index in range(len(getattr(rotatable, rotation_property)))]


def insert_channel_keys(
    owner, bone, property_name, index, keys, interpolation="LINEAR", smoothing=None, **options
):
    """`keys` is a dict or a list of (frame, value). Options are set on every key."""
    keys = list(keys.items() if isinstance(keys, dict) else keys)
    curve = compat.create_fcurve(
        get_action(owner), get_slot(owner), data_paths.join_path(bone, property_name), index, bone
    )
    curve.auto_smoothing = smoothing or "CONT_ACCEL"
    curve.keyframe_points.add(len(keys))
    for point, co in zip(curve.keyframe_points, keys):
        point.co = point.handle_left = point.handle_right = co
        point.interpolation, point.back = interpolation, 1.70158  # as the interface sets it
        for name, value in options.items():
            setattr(point, name, value)
    curve.keyframe_points.handles_recalc()
    return curve


def insert_rotation_keys(
    owner, keys, interpolation="LINEAR", bone="Bone", channels=None, **options
):
    keys = list(keys.items() if isinstance(keys, dict) else keys)
    property_name = data_paths.get_rotation_property(get_rotatable(owner, bone).rotation_mode)
    return [
        insert_channel_keys(
            owner, bone, property_name, i, [(f, v[i]) for f, v in keys], interpolation, **options
        )
        for i in channels or range(len(keys[0][1]))
    ]


def make_keyed_rig(keys, interpolation="LINEAR", mode="QUATERNION", **options):
    rig = make_rig(mode=mode)
    insert_rotation_keys(rig, keys, interpolation, **options)
    return rig


def make_linked_rig(keys, directory):
    make_keyed_rig(keys)
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.wm.save_as_mainfile(filepath=str(directory / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(directory / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Rig"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    select_objects(linked.objects[0])
    return linked.objects[0]


def to_radians(x=0, y=0, z=0):
    return tuple(map(math.radians, (x, y, z)))


def evaluate_channels(owner, frames, bone="Bone", action=None):
    """The channels as `FCurve.evaluate` returns them, with shape (frame, channel)."""
    rotatable = get_rotatable(owner, bone)
    pose_values = getattr(rotatable, data_paths.get_rotation_property(rotatable.rotation_mode))
    columns = [
        [c.evaluate(f) for f in frames]
        if c and not c.mute and not c.is_empty
        else [v] * len(frames)
        for c, v in zip(get_rotation_curves(owner, bone, action), pose_values)
    ]
    return np.array(columns).T


def evaluate_curve_poses(owner, frames, bone="Bone", action=None):
    mode = get_rotatable(owner, bone).rotation_mode
    return np.array([to_pose(mode, row) for row in evaluate_channels(owner, frames, bone, action)])


def evaluate_scene_poses(owner, frames, bone="Bone"):
    """The quaternion on each of `frames`, from evaluating the whole scene, NLA included."""
    poses = []
    for frame in frames:
        bpy.context.scene.frame_set(math.floor(frame), subframe=frame % 1)
        poses.append(tuple(get_rotatable(owner, bone).matrix_basis.to_quaternion()))
    return np.array(poses)


def make_subframes(start, end, per_frame=8):
    return np.linspace(start, end, round((end - start) * per_frame) + 1)


def measure_step_degrees(path):
    return measure_degrees(path[:-1], path[1:])


def measure_path_degrees(owner, start, end, bone="Bone", per_frame=32):
    return measure_step_degrees(
        evaluate_curve_poses(owner, make_subframes(start, end, per_frame), bone)
    ).sum()


def list_key_frames(curve):
    return [point.co[0] for point in curve.keyframe_points]


KEYFRAME_COLUMNS = {
    **dict.fromkeys(("co", "handle_left", "handle_right"), (2, np.float32)),
    **dict.fromkeys(("back", "amplitude", "period"), (1, np.float32)),
    **dict.fromkeys(
        ("interpolation", "easing", "type", "handle_left_type", "handle_right_type"), (1, np.uint8)
    ),
}


def snapshot_properties(struct):
    """Every editable property, with collections such as an Envelope's points expanded."""
    snapshot = {}
    for definition in struct.bl_rna.properties:
        value = getattr(struct, definition.identifier)
        if definition.type == "COLLECTION":
            snapshot[definition.identifier] = [snapshot_properties(item) for item in value]
        elif not definition.is_readonly:
            is_array = getattr(definition, "is_array", False)
            snapshot[definition.identifier] = tuple(value) if is_array else value
    return snapshot


def snapshot_curve(curve):
    """Everything stored on a curve that affects playback or editing, exactly."""
    columns = {}
    for name, (width, dtype) in KEYFRAME_COLUMNS.items():
        column = np.empty(width * len(curve.keyframe_points), dtype)
        curve.keyframe_points.foreach_get(name, column)
        columns[name] = column.tobytes()
    return columns | {
        "samples": [tuple(point.co) for point in curve.sampled_points],
        "settings": (curve.mute, curve.lock, curve.extrapolation, curve.auto_smoothing),
        "group": curve.group and curve.group.name,
        "modifiers": [(m.type, snapshot_properties(m)) for m in curve.modifiers],
    }


def snapshot_action(action):
    return {
        (handle, curve.data_path, curve.array_index): snapshot_curve(curve)
        for handle in compat.get_slot_names(action)
        for curve in compat.list_fcurves(action, handle)
    }


def serialize_custom_properties(action):
    def to_json_value(value):
        if isinstance(value, bpy.types.ID):
            return value.name_full
        return value.to_dict() if hasattr(value, "to_dict") else value.to_list()

    return json.dumps(dict(action.items()), default=to_json_value, sort_keys=True)


def list_action_names():
    """The actions that an animator sees, which leaves out source stores."""
    return sorted(name for name in bpy.data.actions.keys() if not name.startswith("."))


def snapshot_file():
    """Every action's content, and each object's active and NLA actions."""
    actions = {
        a.name_full: (snapshot_action(a), a.use_fake_user, serialize_custom_properties(a))
        for a in bpy.data.actions
    }
    assignments = {
        o.name: (
            get_action(o) and get_action(o).name,
            [s.action.name for s in list_strips(o) if s.action],
        )
        for o in bpy.data.objects
        if o.animation_data
    }
    return (
        actions,
        assignments,
        bpy.data.objects.keys(),
        bpy.data.images.keys(),
        bpy.data.curves.keys(),
    )


def list_strips(owner):
    return [strip for track in owner.animation_data.nla_tracks for strip in track.strips]


def push_down(owner, start=None, **options):
    """Move the active action to a new NLA track, and start a new action."""
    action = get_action(owner)
    start = action.frame_range[0] if start is None else start
    strip = owner.animation_data.nla_tracks.new().strips.new(action.name, int(start), action)
    compat.assign_action(strip, action, get_slot(owner))
    for name, value in options.items():
        setattr(strip, name, value)
    owner.animation_data.action = None
    return strip


def get_last_report():
    """The report of the most recent operator."""
    return report_store.report


def list_findings(fixed=False):
    """The last report's findings, as (bone, kind, first frame, last frame, evaluated degrees)."""
    return [
        (
            entry.bone,
            str(finding.kind),
            finding.start / 2**24,
            finding.end / 2**24,
            round(finding.evaluated_angle * 360 / 2**32),
        )
        for entry in get_last_report().entries
        for finding in (entry.fixed_findings if fixed else entry.findings)
    ]


def get_skip_messages():
    return {
        entry.bone: entry.skipped.message for entry in get_last_report().entries if entry.skipped
    }


def get_digest(owner, action=None):
    (entry,) = (action or get_action(owner))["slerp_bake"]["slots"].values()
    return entry["digest"]


def get_track_records(owner):
    """Each baked bone's record."""
    (entry,) = get_action(owner)["slerp_bake"]["slots"].values()
    return {track["bone"]: track for track in json.loads(entry["record"])["tracks"]}


def save_and_reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)


def get_shared_rig_path(name):
    if not RIGS.is_dir():
        pytest.skip("the directory ../shared/rigs, which holds other authors' rigs, is absent")
    return RIGS / name


def open_shared_rig(name):
    path = str(get_shared_rig_path(name))
    if name.startswith("mesh2motion") and bpy.app.version < (4, 5):
        pytest.skip("the file's header needs Blender 4.5")
    if name.endswith(".blend"):
        bpy.ops.wm.open_mainfile(filepath=path, use_scripts=False)
    elif name.endswith(".bvh"):
        bpy.ops.import_anim.bvh(filepath=path)
    elif name.endswith(".fbx"):
        bpy.ops.import_scene.fbx(filepath=path)
    else:
        bpy.ops.import_scene.gltf(filepath=path)


def measure_change_degrees(rig, frames, command, bone="Bone", **settings):
    """Run `command`, and return the largest change of the evaluated pose on `frames`."""
    before = evaluate_scene_poses(rig, frames, bone)
    getattr(ops, command)(**settings)
    assert get_skip_messages() == {}
    return measure_degrees(before, evaluate_scene_poses(rig, frames, bone)).max()
