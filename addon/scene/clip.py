"""A clip is one animation of one object: one slot of an action."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from bpy.types import Action, Object, PoseBone

from ..blender.data_paths import DELTA, OBJECT, get_public_name
from ..storage.repository import SlotRepository
from ..storage.slot_state import SlotState

Rotatable: TypeAlias = Object | PoseBone


@dataclass(frozen=True)
class Clip:
    repository: SlotRepository = field(compare=False)  # one for all the clips of a command
    owner: Object
    action: Action
    slot: int

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Every target's hash includes this, and Blender's are slow."""
        return hash((self.owner, self.action, self.slot))

    @cached_property
    def name(self) -> str:
        """The action's name. A format 1 bake is named after its source."""
        bake = self.repository.format_1.get_baked_slots(self.action).get(self.slot)
        return ((bake and bake.source) or self.action).name

    @cached_property
    def state(self) -> SlotState:
        """The working copy, which every clip of this slot shares."""
        return self.repository.get_state(self.action, self.slot)

    @cached_property
    def is_cyclic(self) -> bool:
        """Whether the action is marked as a cycle."""
        return self.action.use_frame_range and self.action.use_cyclic

    @property
    def is_baked(self) -> bool:
        return self.repository.get_bake_summary(self.action, self.slot) is not None

    def find_rotatable(self, bone: str) -> Rotatable | None:
        return find_rotatable(self.owner, bone)

    def get_label(self, bone: str) -> str:
        return get_public_name(bone) or self.owner.name


def find_rotatable(owner: Object, bone: str) -> Rotatable | None:
    """Return the pose bone, the object for OBJECT or DELTA, or None if the rig has no such bone."""
    return owner if bone in (OBJECT, DELTA) else owner.pose and owner.pose.bones.get(bone)


def list_bone_names(owner: Object) -> list[str]:
    return owner.pose.bones.keys() if owner.pose else []


def list_distinct_slots(clips: list[Clip]) -> list[Clip]:
    """Return the first clip of each action slot."""
    first_clips: dict[tuple[Action, int], Clip] = {}
    for clip in clips:
        first_clips.setdefault((clip.action, clip.slot), clip)
    return list(first_clips.values())
