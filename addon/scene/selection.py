"""Works out which clips and bones a command is about."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, Context, Object

from ...core.model.errors import SlerpBakeError
from ..blender import compat
from ..blender.action_users import list_action_users, list_evaluated_tracks
from ..blender.data_paths import DELTA, OBJECT, REST_VALUES
from ..storage.repository import SlotRepository
from ..storage.slot_state import list_bones
from .clip import Clip, list_bone_names


class Selection(NamedTuple):
    clip: Clip
    bones: list[str]


def list_all_bones(owner: Object) -> list[str]:
    """Return OBJECT and DELTA, which stand for the object's own rotations, and every bone."""
    return [OBJECT, DELTA, *list_bone_names(owner)]


def get_selected_bones(context: Context, *, include_unselected: bool) -> dict[Object, list[str]]:
    """In Pose mode, return the posed rigs' bones; otherwise the selected objects, whole."""
    objects = context.view_layer.objects if context.view_layer else None
    if objects is None or context.mode != "POSE":
        return {owner: list_all_bones(owner) for owner in (objects.selected if objects else ())}
    rigs = [rig for rig in objects if rig.mode == "POSE"]
    if include_unselected:
        return {rig: list_bone_names(rig) for rig in rigs}
    bones: dict[Object, list[str]] = {rig: [] for rig in rigs}
    selected_bones: Any = context.selected_pose_bones or ()
    for bone in selected_bones:
        bones[bone.id_data].append(bone.name)
    return bones


def get_active_bone(context: Context, rig: Object) -> str:
    """Return the active bone of a rig in Pose mode or, if that is unselected, its one selected."""
    selected = get_selected_bones(context, include_unselected=False).get(rig, [])
    armature: Any = rig.data
    active = armature.bones.active
    if active and (active.name in selected or not selected):
        return active.name
    if len(selected) != 1:
        raise SlerpBakeError(f'"{rig.name}" has no active bone. Click the bone to work on')
    return selected[0]


def select_clips(bones: Mapping[Object, list[str]], *, all_actions: bool) -> list[Selection]:
    """Return each object's bones in its active clips, or in all of them. Raises if none."""
    if not bones:
        raise SlerpBakeError(
            "Nothing is selected. Select bones in Pose mode, or an animated object"
        )
    clips = list_all_clips(bones) if all_actions else list_active_clips(bones)
    if clips:
        return [Selection(clip, bones[clip.owner]) for clip in clips]
    owner = next(iter(bones))
    if owner.animation_data and (action := owner.animation_data.action):
        raise SlerpBakeError(
            f'"{action.name}" does not play on "{owner.name}"; choose its slot in the Action Editor'
        )
    raise SlerpBakeError(f'"{owner.name}" has no action; assign one, or key its rotation')


def list_active_clips(owners: Iterable[Object]) -> list[Clip]:
    """Return each active action's clip or, with no active action, those of evaluated strips."""
    repository = SlotRepository()
    clips = (
        Clip(repository, owner, action, slot)
        for owner in owners
        for _, action, slot in list_action_users(owner, ())
        or list_action_users(owner, list_evaluated_tracks(owner))
    )
    return list(dict.fromkeys(clips))


def list_evaluated_clips(owners: Iterable[Object]) -> list[Clip]:
    """Return the clips of the active actions and of the evaluated strips."""
    repository = SlotRepository()
    users = ((o, user) for o in owners for user in list_action_users(o, list_evaluated_tracks(o)))
    return [Clip(repository, owner, action, slot) for owner, (_, action, slot) in users]


def list_all_clips(owners: Iterable[Object]) -> list[Clip]:
    """Return every clip of the owners, assigned or not, by owner and then by name."""
    repository, ranks = SlotRepository(), {owner: rank for rank, owner in enumerate(owners)}
    assigned = (
        Clip(repository, owner, action, slot)
        for owner in ranks
        for _, action, slot in list_action_users(owner)
    )
    clips = dict.fromkeys((*assigned, *_iter_unassigned_clips(repository, ranks)))
    return sorted(clips, key=lambda clip: (ranks[clip.owner], clip.name))


def list_ownerless_actions() -> list[Action]:
    """Return the actions with rotation keys that no object uses, and that fit no rig."""
    repository = SlotRepository()
    actions = (
        action
        for rig, action, slot in _match_unassigned_slots(repository)
        if rig is None
        and any(key.property_path in REST_VALUES for key in repository.read_fcurves(action, slot))
    )
    return list(dict.fromkeys(actions))


def filter_bakeable_selections(selections: Sequence[Selection]) -> Sequence[Selection]:
    """Leave out pose assets and the actions of Action constraints, unless they also play.

    Their frames are not time, so there is nothing in them to make even.
    """
    unassigned = {
        clip.action
        for clip, _ in selections
        if not clip.repository.users.is_used(clip.action, clip.slot) and not clip.is_baked
    }
    if not unassigned:
        return selections
    owners = {clip.owner for clip, _ in selections}
    bones = (bone for owner in owners if owner.pose for bone in owner.pose.bones)
    constraints = (constraint for item in (*owners, *bones) for constraint in item.constraints)
    constraint_actions = {getattr(constraint, "action", None) for constraint in constraints}
    excluded = {a for a in unassigned if a in constraint_actions or _is_pose_asset(a)}
    return [item for item in selections if item.clip.action not in excluded] or selections


def _is_pose_asset(action: Action) -> bool:
    return bool(action.asset_data) and action.curve_frame_range[0] == action.curve_frame_range[1]


def _iter_unassigned_clips(
    repository: SlotRepository, owners: Collection[Object]
) -> Iterator[Clip]:
    """Yield the slots that no object uses, and that fit one of `owners` best."""
    if any(owner.pose for owner in owners):
        for rig, action, slot in _match_unassigned_slots(repository):
            if rig is not None and rig in owners:
                yield Clip(repository, rig, action, slot)


def _match_unassigned_slots(
    repository: SlotRepository,
) -> Iterator[tuple[Object | None, Action, int]]:
    """Yield each slot that no object uses, after the rig that it fits best."""
    matcher, copied = _RigMatcher(), _find_copied_actions(repository)
    for action in bpy.data.actions:
        for slot, slot_name in compat.get_slot_names(action).items():
            if slot_name is None or action in copied or repository.users.is_used(action, slot):
                continue
            if not repository.format_1.is_hidden_version(action, slot):
                keyed_bones = set(list_bones(repository.read_fcurves(action, slot)))
                yield matcher.find_rig(keyed_bones - {OBJECT, DELTA}, slot_name), action, slot


def _find_copied_actions(repository: SlotRepository) -> set[Action | None]:
    """Return the linked actions that a baked local copy stands in for."""
    if not bpy.data.libraries:
        return set()
    return {repository.get_record(action).linked for action in bpy.data.actions}


class _RigMatcher:
    """Finds the rig that an unassigned slot belongs to. Rigs with the same bones count once."""

    def __init__(self) -> None:
        self._rigs_by_name: dict[str, tuple[Object, frozenset[str]]] = {}
        self._rigs_by_skeleton: dict[frozenset[str], Object] = {}
        rigs = (rig for rig in bpy.data.objects if rig.pose)
        for rig in sorted(rigs, key=lambda rig: (not rig.animation_data, bool(rig.library))):
            skeleton = frozenset(list_bone_names(rig))
            self._rigs_by_name.setdefault(rig.name, (rig, skeleton))
            self._rigs_by_skeleton.setdefault(skeleton, rig)
        self._skeletons_by_bone: dict[str, list[frozenset[str]]] = defaultdict(list)
        for skeleton in self._rigs_by_skeleton:
            for bone in skeleton:
                self._skeletons_by_bone[bone].append(skeleton)

    def find_rig(self, keyed_bones: set[str], slot_name: str) -> Object | None:
        """Return the rig with the most of `keyed_bones`, and at least half; by name on a tie."""
        named_rig, named_skeleton = self._rigs_by_name.get(slot_name, (None, frozenset()))
        if keyed_bones <= named_skeleton:
            return named_rig if keyed_bones else None
        candidates = {
            s: None for bone in sorted(keyed_bones) for s in self._skeletons_by_bone[bone]
        }
        best = max((named_skeleton, *candidates), key=lambda skeleton: len(keyed_bones & skeleton))
        if 2 * len(keyed_bones & best) < len(keyed_bones):
            return None
        return named_rig if best is named_skeleton else self._rigs_by_skeleton[best]
