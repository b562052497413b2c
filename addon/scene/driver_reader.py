"""Finds the rotation channels that drivers anywhere in the file read or write."""

from collections.abc import Iterator
from typing import NamedTuple

import bpy
from bpy.types import ID, FCurve, Object

from ..blender import data_paths
from ..blender.action_users import list_action_users
from ..blender.data_paths import REST_VALUES, PropertyKey
from ..storage.repository import SlotRepository
from .clip import Clip

_ANIMATED_COLLECTIONS = (
    "objects", "shape_keys", "armatures", "meshes", "curves", "lattices", "materials",
    "node_groups", "textures", "cameras", "lights", "worlds", "scenes", "particles",
)  # fmt: skip


class DrivenRotations(NamedTuple):
    read: set[tuple[ID, PropertyKey]]
    written: set[tuple[ID, PropertyKey]]
    read_into_keyed: set[tuple[ID, PropertyKey]]  # read by a driver of a rotation that has keys


def find_driven_rotations(repository: SlotRepository) -> DrivenRotations:
    """Scan the file. Call it through `SlotRepository.memoize`."""
    rotations = DrivenRotations(set(), set(), set())
    for data_block, fcurve in _iter_drivers():
        driven = data_paths.split_path(fcurve.data_path)
        read_rotations = set(_iter_read_rotations(data_block, fcurve))
        rotations.read.update(read_rotations)
        if driven.property_path in REST_VALUES:
            rotations.written.add((data_block, driven))
            if read_rotations and driven in repository.memoize(_list_keyed_rotations, data_block):
                rotations.read_into_keyed.update(read_rotations)
    return rotations


def _list_keyed_rotations(repository: SlotRepository, data_block: ID) -> set[PropertyKey]:
    if not isinstance(data_block, Object):
        return set()
    users = list_action_users(data_block)
    clips = (Clip(repository, data_block, action, slot) for _, action, slot in users)
    return {key for clip in clips for key in clip.state.list_rotation_keys()}


def _iter_drivers() -> Iterator[tuple[ID, FCurve]]:
    for name in _ANIMATED_COLLECTIONS:
        for item in getattr(bpy.data, name):
            has_nodes = name in ("materials", "lights", "worlds") and item.node_tree
            for data_block in (item, item.node_tree) if has_nodes else (item,):
                if animation := data_block.animation_data:
                    yield from ((data_block, f) for f in animation.drivers if not f.mute)


def _iter_read_rotations(data_block: ID, fcurve: FCurve) -> Iterator[tuple[ID, PropertyKey]]:
    driver = fcurve.driver
    if driver is None:
        return
    if driver.use_self:
        bone = data_paths.split_path(fcurve.data_path).bone
        yield from (
            (data_block, PropertyKey(bone, n)) for n in REST_VALUES if n in driver.expression
        )
    for variable in driver.variables:
        target = variable.targets[0]
        if not isinstance(target.id, Object):
            continue
        if variable.type == "SINGLE_PROP":
            # The path may go on to a component, as in "rotation_euler[1]" or "rotation_euler.y".
            path = target.data_path
            if name := next((n for n in REST_VALUES if n in path.rpartition('"]')[2]), None):
                yield target.id, data_paths.split_path(path[: path.rindex(name) + len(name)])
        elif (
            variable.type == "TRANSFORMS"
            and target.transform_type.startswith("ROT")
            and target.rotation_mode == "AUTO"  # which takes its whole turns from the channels
        ):
            yield target.id, PropertyKey(target.bone_target, "rotation_euler")
