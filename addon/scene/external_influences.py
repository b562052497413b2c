"""Why a bone's visible motion may differ from its keys."""

from collections import defaultdict

from bpy.types import Object

from ..blender import data_paths, modifiers
from ..blender.evaluation import list_constraints
from ..blender.types import Constraint
from .clip import Rotatable
from .track_reader import Target

_CHAIN_CONSTRAINTS = ("IK", "SPLINE_IK")
_NON_ROTATING_CONSTRAINTS = (
    "COPY_LOCATION", "COPY_SCALE", "LIMIT_DISTANCE", "LIMIT_LOCATION", "LIMIT_SCALE",
    "MAINTAIN_VOLUME", "FLOOR",
)  # fmt: skip


def find_rig_influences(owner: Object) -> dict[str, list[str]]:
    """Return, per bone, the constraints and drivers that rotate it, as noun phrases."""
    influences = defaultdict(list)
    for container, constraint in list_constraints(owner):
        if constraint.type not in _NON_ROTATING_CONSTRAINTS:
            for name in list_constrained_bones(container, constraint):
                influences[name].append(f'constraint "{constraint.name}"')
    for driver in owner.animation_data.drivers if owner.animation_data else ():
        bone, property_path = data_paths.split_path(driver.data_path)
        if property_path.startswith("rotation_") and not driver.mute:
            influences[bone].append("a driver")
    return {bone: list(dict.fromkeys(causes)) for bone, causes in influences.items()}


def list_constrained_bones(container: Rotatable, constraint: Constraint) -> list[str]:
    """Return the bones that a constraint on an object or a pose bone moves, as its whole chain."""
    if isinstance(container, Object):
        return [data_paths.OBJECT]
    if constraint.type not in _CHAIN_CONSTRAINTS:
        return [container.name]
    chain = [bone.name for bone in (container, *container.parent_recursive)]
    chain = chain if getattr(constraint, "use_tail", True) else chain[1:]
    return chain[: constraint.chain_count or None]


def list_modifier_influences(target: Target) -> list[str]:
    """Return the modifiers that apply on top of the target's keys, as noun phrases."""
    curves = filter(None, target.clip.state.get_source(target.key))
    stacks = [curve.modifiers for curve in curves if curve.modifiers and not curve.is_muted]
    types = dict.fromkeys(kind for stack in stacks for kind in modifiers.list_active_types(stack))
    return [f"the {modifiers.get_type_label(kind)} modifier" for kind in types if kind != "CYCLES"]
