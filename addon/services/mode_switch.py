"""Changes a bone's rotation mode, and whatever else depends on it besides its rotation keys."""

import numpy as np
from bpy.types import Object

from ...core.model.channel import HANDLE_COLUMNS, Channel
from ...core.model.track import AXIS_ANGLE, EULER_ORDERS, ROTATION_MODES, Track
from ..blender import data_paths, fcurves
from ..blender.data_paths import REST_VALUES, PropertyKey
from ..blender.transaction import Transaction
from ..scene.clip import Clip, Rotatable, find_rotatable
from ..scene.conversion_reader import SharedBone

# Settings that, as AUTO, take the Euler order from the constraint's owner.
_CONSTRAINT_ORDER_SETTINGS = ("euler_order", "to_euler_order", "from_rotation_mode")

PoseId = tuple[Object, str]


def read_poses(bone: SharedBone) -> dict[PoseId, Track]:
    """Return the current values of each owner's rotation, as a track with one key."""
    poses = {}
    for owner, name in ((owner, name) for owner in bone.owners for name in bone.rotation_names):
        attribute = data_paths.get_attribute_name(data_paths.get_rotation_key(name, bone.mode))
        if values := getattr(find_rotatable(owner, name), attribute, None):
            points = (np.array((0, value), np.float32) for value in values)
            channels = tuple(Channel(co, np.zeros(1, np.uint8)) for co in points)
            poses[owner, name] = Track(bone.label, bone.mode, channels)
    return poses


def switch_mode(transaction: Transaction, bone: SharedBone, mode: str) -> None:
    """Set `mode` on each owner and in each action that keys it, keeping constraints' results."""
    for rotatable in filter(None, (find_rotatable(owner, bone.bone) for owner in bone.owners)):
        for name in REST_VALUES:  # setting the mode overwrites them, in a rollback too
            transaction.add_rollback(setattr, rotatable, name, getattr(rotatable, name)[:])
        transaction.set_attribute(rotatable, "rotation_mode", mode)
        if _get_euler_order(bone.mode) != _get_euler_order(mode):
            _pin_constraint_orders(transaction, rotatable, _get_euler_order(bone.mode))
    for clip in bone.clips:
        _rewrite_mode_keys(transaction, clip, bone.bone, mode)


def write_pose(
    transaction: Transaction, pose_id: PoseId, mode: str, channels: tuple[Channel | None, ...]
) -> None:
    """Set the rotation to the first key of `channels`, which are in `mode`."""
    rotatable = find_rotatable(*pose_id)
    attribute = data_paths.get_attribute_name(data_paths.get_rotation_key(pose_id[1], mode))
    if hasattr(rotatable, attribute):
        transaction.set_attribute(rotatable, attribute, [c.co[1] for c in channels if c])


def _get_euler_order(mode: str) -> str:
    return mode if mode in EULER_ORDERS else "XYZ"


def _pin_constraint_orders(transaction: Transaction, rotatable: Rotatable, order: str) -> None:
    for constraint in rotatable.constraints:
        for name in _CONSTRAINT_ORDER_SETTINGS:
            if getattr(constraint, name, None) == "AUTO":
                transaction.set_attribute(constraint, name, order)


def _rewrite_mode_keys(transaction: Transaction, clip: Clip, bone: str, mode: str) -> None:
    fcurve = clip.state.fcurves.get(PropertyKey(bone, "rotation_mode"), {}).get(0)
    if fcurve and (channel := fcurves.read_channel(fcurve, include_all_columns=True)):
        for points in (channel.co, *(c for n, c in channel.columns.items() if n in HANDLE_COLUMNS)):
            points[1::2] = -1 if mode == AXIS_ANGLE else ROTATION_MODES.index(mode)
        transaction.back_up_fcurves(clip.action)
        fcurves.write_channel(fcurve, channel)
