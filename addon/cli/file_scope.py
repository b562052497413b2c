"""What a command covers in the open file: everything animated, or what its options name."""

from argparse import Namespace
from collections.abc import Iterable
from typing import NamedTuple

import bpy
from bpy.types import Object

from ...core.model.errors import SlerpBakeError
from ..blender.data_paths import get_public_name
from ..scene.scope import Actions
from ..scene.selection import list_all_bones, list_all_clips


class FileScope(NamedTuple):
    objects: dict[Object, list[str]]  # those that have a clip, with their bones
    actions: Actions


def read_file_scope(options: Namespace, default_actions: Actions = "ALL") -> FileScope:
    """Raises SlerpBakeError for a name that the file lacks."""
    object_names, action_names, bone_names = (
        getattr(options, n, None) for n in ("object", "action", "bone")
    )
    overridden = {o.override_library.reference for o in bpy.data.objects if o.override_library}
    owners = [o for o in bpy.data.objects if o not in overridden or o.users_scene]
    owners = [owner for owner in owners if not object_names or owner.name in object_names]
    _require_names("object", object_names, (owner.name for owner in owners))
    clips = list_all_clips(owners)
    if action_names:
        _require_names("action", action_names, (n for c in clips for n in (c.name, c.action.name)))
        clips = [
            clip for clip in clips if clip.name in action_names or clip.action.name in action_names
        ]
    bones = {
        owner: [
            b for b in list_all_bones(owner) if not bone_names or get_public_name(b) in bone_names
        ]
        for owner in owners
    }
    _require_names(
        "bone", bone_names, (get_public_name(b) for names in bones.values() for b in names)
    )
    return FileScope(
        {clip.owner: bones[clip.owner] for clip in clips if bones[clip.owner]},
        [clip.action for clip in clips if bones[clip.owner]] if action_names else default_actions,
    )


def require_file_scope(options: Namespace, default_actions: Actions = "ALL") -> FileScope:
    if (scope := read_file_scope(options, default_actions)).objects:
        return scope
    raise SlerpBakeError("it has no animated object to work on")


def _require_names(kind: str, requested: list[str] | None, available: Iterable[str]) -> None:
    for name in set(requested).difference(available) if requested else ():
        raise SlerpBakeError(f'it has no {kind} "{name}" to work on; check the spelling')
