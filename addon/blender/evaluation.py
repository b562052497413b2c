"""Evaluates copies of objects in a temporary scene, so that nothing in the file is touched.

The scene holds no meshes either, so a frame costs no deformation.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import ID, Action, Object, Scene

from ...core.model.arrays import FloatArray
from . import actions, compat

_SCENE_SETTINGS = ("fps", "fps_base")


@dataclass(frozen=True)
class EvaluationScene:
    scene: Scene
    copies: Mapping[Object, Any]  # by original
    _temporary: list[ID]

    def play_alone(self, owner: Object, action: Action, slot: int) -> Action:
        """Make the copy of `owner` play only a copy of `action`, and return that."""
        animation, copy = self.copies[owner].animation_data_create(), cast(Action, action.copy())
        self._temporary.append(copy)
        actions.clear_custom_properties(copy)
        animation.use_tweak_mode = animation.use_nla = False
        compat.assign_action(animation, copy, slot)
        return copy

    def set_frame(self, frame: float) -> None:
        self.scene.frame_set(math.floor(frame), subframe=frame % 1)

    def read_target_matrix(self, target: Object, bone: str) -> FloatArray:
        """Return the world matrix, in column order, of something that the copies depend on."""
        evaluated = cast(Any, target).evaluated_get(self.scene.view_layers[0].depsgraph)
        pose_bone = evaluated.pose and evaluated.pose.bones.get(bone)
        matrix = evaluated.matrix_world @ pose_bone.matrix if pose_bone else evaluated.matrix_world
        return np.array(matrix.transposed(), np.float32)

    def read_matrices(self, owner: Object, *, is_basis: bool = False) -> FloatArray:
        """Return (1 + bone, 4, 4) matrices in column order: the object's, and then its bones'."""
        evaluated = self.copies[owner].evaluated_get(self.scene.view_layers[0].depsgraph)
        bones = evaluated.pose.bones if evaluated.pose else ()
        matrices = np.empty((1 + len(bones), 4, 4), np.float32)
        matrices[0] = (evaluated.matrix_basis if is_basis else evaluated.matrix_world).transposed()
        if bones:
            bones.foreach_get("matrix_basis" if is_basis else "matrix", matrices[1:].ravel())
        return matrices

    def read_all_matrices(self, *, is_basis: bool) -> FloatArray:
        """Return the matrices of every copy, and then those of their bones."""
        depsgraph: Any = self.scene.view_layers[0].depsgraph
        matrices = np.empty((len(self.copies), 4, 4), np.float32)
        name = "matrix_basis" if is_basis else "matrix_world"
        depsgraph.view_layer_eval.objects.foreach_get(name, matrices.ravel())  # in link order
        bones = (self.read_matrices(rig, is_basis=is_basis)[1:] for rig in self._rigs)
        return np.concatenate((matrices, *bones))

    @cached_property
    def _rigs(self) -> list[Object]:
        return [owner for owner in self.copies if owner.pose]


def iter_constraint_targets(constraint: Any) -> Iterator[tuple[Any, str, str]]:
    """Yield (container, attribute, bone) for each object that `constraint` reads."""
    for container in getattr(constraint, "targets", (constraint,)):
        for prefix in ("", "pole_"):
            if getattr(container, f"{prefix}target", None):
                yield container, f"{prefix}target", getattr(container, f"{prefix}subtarget", "")


def list_constraints(owner: Object) -> list[tuple[Any, Any]]:
    """Return (object or pose bone, constraint) for each of the owner's enabled constraints."""
    containers: list[Any] = [owner, *(owner.pose.bones if owner.pose else ())]
    return [(h, c) for h in containers if len(h.constraints) for c in h.constraints if not c.mute]


@contextmanager
def open_evaluation_scene(owners: Iterable[Object]) -> Iterator[EvaluationScene]:
    """Copy `owners`, which refer to each other's copies, and remove everything on exit."""
    scene = bpy.data.scenes.new(".Slerp Bake")
    temporary: list[ID] = [scene]
    try:
        for name in _SCENE_SETTINGS if bpy.context.scene else ():
            setattr(scene.render, name, getattr(bpy.context.scene.render, name))
        copies: dict[Object, Any] = {}
        for owner in dict.fromkeys(owners):
            copy = copies[owner] = cast(Any, owner.copy())
            temporary.append(copy)
            scene.collection.objects.link(copy)
            copy.hide_viewport = False
            copy.modifiers.clear()
            if copy.pose and copy.data.pose_position == "REST":
                copy.data = copy.data.copy()
                temporary.append(copy.data)
                copy.data.pose_position = "POSE"
        for copy in copies.values() if len(copies) > 1 else ():
            if copy.parent in copies:
                inverse, copy.parent = copy.matrix_parent_inverse.copy(), copies[copy.parent]
                copy.matrix_parent_inverse = inverse
            for _, constraint in list_constraints(copy):
                for container, name, _ in iter_constraint_targets(constraint):
                    setattr(container, name, copies.get(target := getattr(container, name), target))
        yield EvaluationScene(scene, copies, temporary)
    finally:
        bpy.data.batch_remove(temporary)
