"""Edits a bake or its stored source as an animator does, and asserts on the outcome."""

import sys
from contextlib import contextmanager

import bpy
import pytest

from slerp_bake.addon.blender import compat, data_paths, fcurves
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.scenes import (
    get_action,
    get_rotatable,
    get_rotation_curves,
    get_slot,
    insert_channel_keys,
    insert_rotation_keys,
    make_linked_rig,
    make_rig,
    ops,
    select_objects,
    snapshot_curve,
    snapshot_file,
)

FLIPPED = {0: IDENTITY, 10: negate_quaternion(make_rotation(40)), 20: make_rotation(10)}
OTHER_FLIPPED = {
    0: IDENTITY,
    10: negate_quaternion(make_rotation(130, (1, 0, 0))),
    20: make_rotation(60, (1, 0, 0)),
}


def make_flipped_rig():
    """Bone and Other have different flipped Bezier rotations on frames 0 to 20, and a location."""
    rig = make_rig("Bone", "Other")
    for bone, keys in (("Bone", FLIPPED), ("Other", OTHER_FLIPPED)):
        insert_rotation_keys(rig, keys, "BEZIER", bone)
        insert_channel_keys(rig, bone, "location", 0, {0: 0, 20: 1}, "BEZIER")
    return rig


def make_override_rig(keys, directory):
    """An editable override of the rig in `directory`/library.blend, with the linked action."""
    linked = make_linked_rig(keys, directory)
    scene, layer = bpy.context.scene, bpy.context.view_layer
    rig = linked.override_hierarchy_create(scene, layer, do_fully_editable=True)
    select_objects(rig)
    return rig


def find_curve(owner, data_path):
    slot_curves = compat.list_fcurves(get_action(owner), get_slot(owner))
    return next((curve for curve in slot_curves if curve.data_path == data_path), None)


def find_location_curve(owner, bone="Bone"):
    return find_curve(owner, data_paths.join_path(bone, "location"))


def count_keys(owner, bone="Bone", action=None):
    return len(get_rotation_curves(owner, bone, action)[0].keyframe_points)


def snapshot_rotation(owner, bone="Bone", action=None):
    """The `snapshot_curve` of each rotation channel, without the group name."""
    return [
        c and snapshot_curve(c) | {"group": None} for c in get_rotation_curves(owner, bone, action)
    ]


def get_store(action):
    return action["slerp_bake"]["store"]


def list_store_names():
    return [name for name in bpy.data.actions.keys() if name.startswith(".")]


@contextmanager
def show_source():
    """Switches to the source, and on exit back to the bake, which updates outdated bones."""
    ops.play(baked=False)
    yield
    ops.play(baked=True)


def insert_pose_key(owner, frame, value, bone="Bone"):
    rotatable = get_rotatable(owner, bone)
    rotation_property = data_paths.get_rotation_property(rotatable.rotation_mode)
    setattr(rotatable, rotation_property, value)
    rotatable.keyframe_insert(rotation_property, frame=frame)


def retime_keys(keyed_curves, scale=1, offset=0):
    """Maps the time of each key and handle to `time * scale + offset`."""
    for curve in keyed_curves:
        for point in curve.keyframe_points:
            for vector in (point.co, point.handle_left, point.handle_right):
                vector.x = vector.x * scale + offset
        curve.update()


def swap_bone_names(rig, first, second):
    for old_name, new_name in ((first, "Temporary"), (second, first), ("Temporary", second)):
        rig.pose.bones[old_name].name = new_name


def inject_write_failure(monkeypatch, failing_index):
    """Raises MemoryError after curve write number `failing_index`. Returns the writes' indices."""
    calls = []

    def wrap_writer(writer):
        def write_and_fail(*arguments):
            writer(*arguments)
            calls.append(len(calls))
            if calls[-1] == failing_index:
                raise MemoryError

        return write_and_fail

    modules = [module for name, module in sys.modules.items() if name.startswith("slerp_bake.")]
    for writer in (fcurves.write_channel, fcurves.copy_fcurve):
        for module in modules:
            if vars(module).get(writer.__name__) is writer:
                monkeypatch.setattr(module, writer.__name__, wrap_writer(writer))
    return calls


def assert_fails(command, message, **options):
    """The operator raises `message`, with no traceback, and changes nothing."""
    before = snapshot_file()
    with pytest.raises(RuntimeError, match=message) as error:
        getattr(ops, command)(**options)
    assert "Traceback" not in str(error.value)
    assert snapshot_file() == before


def assert_intact(**options):
    assert ops.verify(**options) == {"FINISHED"}
