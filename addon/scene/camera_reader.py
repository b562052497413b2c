"""Finds the rotations that a camera has or inherits."""

from collections.abc import Iterator
from typing import Any

import bpy
from bpy.types import Object

from ..blender.data_paths import DELTA, OBJECT
from ..blender.evaluation import iter_constraint_targets
from ..storage.repository import SlotRepository
from .clip import find_rotatable

_INHERITING_CONSTRAINTS = ("CHILD_OF", "COPY_ROTATION", "COPY_TRANSFORMS", "ARMATURE")


def find_camera_ancestors(_: SlotRepository) -> set[tuple[Object, str]]:
    """Return (object, bone) for each camera, and for all that it inherits a rotation from.

    Call it through `SlotRepository.memoize`.
    """
    pending = [(item, OBJECT) for item in bpy.data.objects if item.type == "CAMERA"]
    ancestors = set()
    while pending:
        if (item := pending.pop()) not in ancestors:
            ancestors.add(item)
            pending += _iter_parents(*item)
    return ancestors | {(owner, DELTA) for owner, bone in ancestors if bone == OBJECT}


def _iter_parents(owner: Object, bone: str) -> Iterator[tuple[Object, str]]:
    rotatable: Any = find_rotatable(owner, bone)
    if bone != OBJECT:
        yield owner, rotatable.parent.name if rotatable and rotatable.parent else OBJECT
    elif owner.parent:
        yield owner.parent, owner.parent_bone if owner.parent_type == "BONE" else OBJECT
    for constraint in rotatable.constraints if rotatable else ():
        if constraint.type in _INHERITING_CONSTRAINTS and not constraint.mute:
            for container, name, target_bone in iter_constraint_targets(constraint):
                yield getattr(container, name), target_bone
