"""Makes `check` examine all that it can, and names what it cannot."""

from argparse import Namespace
from collections.abc import Iterator

import bpy

from ..blender import compat
from ..scene.external_influences import find_rig_influences
from ..scene.scope import resolve_scope
from ..scene.selection import list_all_bones, list_all_clips, list_ownerless_actions
from ..services.report import format_others
from .file_scope import FileScope

PLACEHOLDER_NAME = "(no action)"


def assign_placeholder_actions() -> None:
    """A scan covers clips, so give one to each unkeyed object that something else rotates."""
    influenced = [o for o in bpy.data.objects if o.users_scene and find_rig_influences(o)]
    animated = {clip.owner for clip in list_all_clips(influenced)}
    for owner in influenced:
        if owner not in animated:
            compat.create_action(PLACEHOLDER_NAME, owner)


def iter_unchecked_keys(scope: FileScope, options: Namespace) -> Iterator[str]:
    """Yield a clause for each kind of rotation key that has nothing to play on."""
    if not (options.object or options.action) and (actions := list_ownerless_actions()):
        yield (
            f'action "{actions[0].name}"{format_others(len(actions))} cannot be checked '
            "without an object to play on; assign it, or link its rig"
        )
    bones = {owner: set(list_all_bones(owner)) for owner in scope.objects}
    missing = [
        (clip, key.bone)
        for clip, _ in (resolve_scope(*scope) if scope.objects and not options.bone else ())
        for key in clip.state.list_rotation_keys()
        if key.bone not in bones[clip.owner]
    ]
    for clip, bone in missing[:1]:
        yield (
            f'keys of "{bone}" in "{clip.name}"{format_others(len(missing))} cannot be checked, '
            f'since "{clip.owner.name}" has no such bone; assign the action to its own rig'
        )


def find_blocked_driver() -> str | None:
    """Return Blender's name for a driver that it refused to run, with scripts off."""
    message = str(bpy.app.autoexec_fail_message)
    return message if message.startswith("Driver") else None
