"""Every difference between Blender versions.

A slot is identified by its handle, which survives renaming and copying. Before 4.4 it is 0.
"""

from collections.abc import Collection
from typing import Any, TypeAlias

import bpy
from bpy.types import ID, Action, FCurve, Object, PoseBone

HAS_SLOTS = bpy.app.version >= (4, 4)
SELECTS_POSE_BONES = bpy.app.version >= (5, 0)
RELATIVE_PATH_OPTIONS: Any = (
    {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
)
MAX_NAME_BYTES = 255 if bpy.app.version >= (5, 0) else 63
BVH_EXTRA_FRAME_COUNT = int(bpy.app.version < (5, 3))  # by which an import overshoots the scene

Channelbag: TypeAlias = Any
"""The owner of one slot's `fcurves` and `groups`. Before 4.4 it is the action."""

ActionUser: TypeAlias = Any
"""Animation data or an NLA strip."""


def get_slot_names(action: Action) -> dict[int, str | None]:
    """Return each slot's display name by handle, or None for a slot that animates no object."""
    if not HAS_SLOTS:
        return {0: ""}
    object_types = ("OBJECT", "UNSPECIFIED")
    return {
        slot.handle: slot.name_display if slot.target_id_type in object_types else None
        for slot in action.slots
    }


def get_slot_handle(user: ActionUser) -> int | None:
    """Return the slot that `user` evaluates, or None if it has none assigned."""
    return (user.action_slot_handle or None) if HAS_SLOTS else 0


def assign_action(user: ActionUser, action: Action, slot: int) -> None:
    user.action = action
    if HAS_SLOTS:
        user.action_slot_handle = slot


def get_channelbags(action: Action) -> dict[int, Channelbag]:
    """Return the channelbag of each slot that has ever been keyed, by handle."""
    if not HAS_SLOTS:
        return {0: action}
    # F-curves reached through `strip.channelbags` carry a longer chain of owners, which makes
    # every bulk read and write five times slower than through `strip.channelbag()`.
    strips: list[Any] = [strip for layer in action.layers for strip in layer.strips]
    return {
        slot.handle: channelbag
        for strip in strips
        for slot in action.slots
        if (channelbag := strip.channelbag(slot))
    }


def remove_empty_slots(action: Action) -> None:
    if HAS_SLOTS:
        keyed = {slot for slot, channelbag in get_channelbags(action).items() if channelbag.fcurves}
        for slot in action.slots[:]:
            if slot.handle not in keyed:
                action.slots.remove(slot)


def list_fcurves(action: Action, slot: int) -> list[FCurve]:
    channelbag = get_channelbags(action).get(slot)
    return channelbag.fcurves[:] if channelbag else []


def add_fcurve(channelbag: Channelbag, data_path: str, index: int, group_name: str) -> FCurve:
    """Add an F-curve, in no group if `group_name` is empty."""
    fcurve = channelbag.fcurves.new(data_path, index=index)
    if group_name:
        fcurve.group = channelbag.groups.get(group_name) or channelbag.groups.new(group_name)
    return fcurve


def create_fcurve(action: Action, slot: int, data_path: str, index: int, group_name: str) -> FCurve:
    return add_fcurve(get_channelbags(action)[slot], data_path, index, group_name)


def remove_fcurve(action: Action, slot: int, fcurve: FCurve) -> None:
    get_channelbags(action)[slot].fcurves.remove(fcurve)


def create_action(name: str, owner: Object) -> tuple[Action, int]:
    """Create an empty action, assign it to `owner`, and return it with its slot."""
    action, handle = bpy.data.actions.new(name), 0
    if HAS_SLOTS:
        slot = action.slots.new("OBJECT", owner.name)
        strip: Any = action.layers.new("Layer").strips.new(type="KEYFRAME")
        strip.channelbags.new(slot)
        handle = slot.handle
    assign_action(owner.animation_data_create(), action, handle)
    return action, handle


def delete_custom_properties(data_block: ID, names: Collection[str]) -> None:
    """Blender 5 duplicates an older file's properties as system properties; delete those too."""
    get_system_properties = getattr(data_block, "bl_system_properties_get", dict)
    for properties in (data_block, get_system_properties() or {}):
        for name in names:
            properties.pop(name, None)


def select_bone(bone: PoseBone, is_selected: bool) -> None:
    selectable: Any = bone if SELECTS_POSE_BONES else bone.bone
    selectable.select = is_selected
