"""Reads which bones depend on which, through parents, constraints and drivers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Driver, Object

from ...core.metrics.pops import RigGraph
from ..blender import data_paths
from ..blender.data_paths import OBJECT
from ..blender.evaluation import iter_constraint_targets, list_constraints
from ..storage.repository import SlotRepository
from .clip import find_rotatable, list_bone_names
from .external_influences import find_rig_influences, list_constrained_bones

_TRANSFORM_PREFIXES = ("rotation_", "location", "scale")

Node: TypeAlias = tuple[Object, str]
"""An object, and one of its bones or OBJECT."""


def list_graph_nodes(*owners: Object) -> list[Node]:
    """Return the graph's first rows: the objects, and then their bones."""
    bones = ((owner, name) for owner in owners for name in list_bone_names(owner))
    return [*((owner, OBJECT) for owner in owners), *bones]


def list_external_targets(*owners: Object) -> list[Node]:
    """Return what the owners read in other objects. They are the graph's last rows."""
    targets, internal = (target for o in owners for _, target in _iter_inputs(o)), set(owners)
    return list(dict.fromkeys(target for target in targets if target[0] not in internal))


def read_rig_graph(*owners: Object) -> RigGraph:
    nodes = [*list_graph_nodes(*owners), *list_external_targets(*owners)]
    owner_indices = {owner: index for index, owner in enumerate(owners)}
    rows, inputs = {node: row for row, node in enumerate(nodes)}, defaultdict(list)
    parents, visible, influenced, driven = {}, set(), set(), set()
    for owner in owners:
        for bone, target in _iter_inputs(owner):
            inputs[owner, bone] += [rows[target]] if target in rows else []
        bones: list[Any] = owner.pose.bones[:] if owner.pose else []
        parents |= {(owner, b.name): rows[owner, b.parent.name] for b in bones if b.parent}
        visible |= {(owner, OBJECT), *((owner, b.name) for b in bones if b.bone.use_deform)}
        influenced |= {(owner, bone) for bone in find_rig_influences(owner)}
        driven |= {(owner, bone) for bone, _ in _iter_transform_drivers(owner)}
    return RigGraph(
        np.array([owner_indices.get(owner, len(owners)) for owner, _ in nodes]),
        np.array([parents.get(node, -1) for node in nodes]),
        [inputs[node] for node in nodes],
        *(np.array([node in marked for node in nodes]) for marked in (visible, influenced, driven)),
    )


def find_controls(_: SlotRepository) -> dict[tuple[Object, str], set[Object]]:
    """Return, for each (object, bone) that a rig's constraints depend on, the objects it moves.

    Those are the rigs, and the objects in between. Call it through `SlotRepository.memoize`.
    """
    controls = defaultdict(set)
    for rig in (item for item in bpy.data.objects if item.pose and item.users):
        for _, constraint in list_constraints(rig):
            for container, name, bone in iter_constraint_targets(constraint):
                node, moved = (getattr(container, name), bone), {rig}
                while node and not moved <= controls[node]:
                    controls[node] |= moved
                    node, moved = _find_parent(*node, rig), moved | {node[0]}
    return dict(controls)


def _find_parent(owner: Object, bone: str, rig: Object) -> tuple[Object, str] | None:
    """Stop at `rig` itself, whose own rotation moves all its bones alike."""
    if bone:
        parent: Any = (pose_bone := find_rotatable(owner, bone)) and pose_bone.parent
        return (owner, parent.name) if parent else None if owner == rig else (owner, OBJECT)
    parent_bone = owner.parent_bone if owner.parent_type == "BONE" else OBJECT
    return (
        (owner.parent, parent_bone)
        if owner.parent and (parent_bone or owner.parent != rig)
        else None
    )


def _iter_inputs(owner: Object) -> Iterator[tuple[str, tuple[Object, str]]]:
    """Yield (bone, (object, bone)) for what each constraint and transform driver reads."""
    for container, constraint in list_constraints(owner):
        targets = [
            (getattr(h, name), bone) for h, name, bone in iter_constraint_targets(constraint)
        ]
        yield from product(list_constrained_bones(container, constraint), targets)
    for bone, driver in _iter_transform_drivers(owner):
        for target in (target for variable in driver.variables for target in variable.targets):
            if isinstance(target.id, Object):
                yield (
                    bone,
                    (target.id, target.bone_target or data_paths.split_path(target.data_path).bone),
                )


def _iter_transform_drivers(owner: Object) -> Iterator[tuple[str, Driver]]:
    for fcurve in owner.animation_data.drivers if owner.animation_data else ():
        bone, property_path = data_paths.split_path(fcurve.data_path)
        if property_path.startswith(_TRANSFORM_PREFIXES) and fcurve.driver and not fcurve.mute:
            yield bone, fcurve.driver
