"""Resolves the objects, bones and actions that a caller of the API names."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, cast

from bpy.types import Action, Object

from ...core.model.errors import SlerpBakeError
from .selection import Selection, list_all_bones, list_all_clips, select_clips

Objects: TypeAlias = Object | Iterable[Object] | Mapping[Object, Iterable[str]]
"""Whole objects, or the names of some bones of each. The name "" is the object itself."""

Actions: TypeAlias = Literal["ACTIVE", "ALL"] | Action | Iterable[Action]


def resolve_bones(objects: Objects) -> dict[Object, list[str]]:
    """Return each object's bone names. Raises SlerpBakeError for one that does not exist."""
    is_single = isinstance(objects, str) or not isinstance(objects, Iterable)
    owners: list[Any] = [objects] if is_single else list(cast(Iterable[Object], objects))
    for owner in (owner for owner in owners if not isinstance(owner, Object)):
        raise SlerpBakeError(f"objects holds {owner!r}; expected a bpy.types.Object")
    bones = {owner.original: list_all_bones(owner) for owner in owners}
    for owner, names in objects.items() if isinstance(objects, Mapping) else ():
        names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        for name in set(names).difference(bones[owner.original]):
            raise SlerpBakeError(f'"{owner.name}" has no bone "{name}"; check the spelling')
        bones[owner.original] = names
    return bones


def resolve_scope(objects: Objects, actions: Actions) -> list[Selection]:
    """Return each object's bones in each of its clips that `actions` covers. Raises if none."""
    bones = resolve_bones(objects)
    if isinstance(actions, str):
        if actions not in ("ACTIVE", "ALL"):
            raise SlerpBakeError(f"actions is {actions!r}; expected 'ACTIVE', 'ALL' or actions")
        return select_clips(bones, all_actions=actions == "ALL")
    requested = [actions] if isinstance(actions, Action) else list(actions)
    clips = [clip for clip in list_all_clips(bones) if clip.action in requested]
    for action in set(requested).difference(clip.action for clip in clips):
        raise SlerpBakeError(f"actions holds {action!r}; expected a bpy.types.Action of objects")
    if not clips:
        raise SlerpBakeError("actions is empty; expected at least one action")
    return [Selection(clip, bones[clip.owner]) for clip in clips]
