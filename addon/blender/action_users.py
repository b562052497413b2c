"""What evaluates each action: an object's animation data, or one of its NLA strips."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeAlias

import bpy
from bpy.types import Action, NlaTrack, Object

from . import compat
from .compat import ActionUser
from .transaction import Transaction

_UsersByOwner: TypeAlias = dict[Object, list[ActionUser]]


def flatten_strips(strips: Iterable[Any]) -> Iterator[Any]:
    """Yield the strips, with each meta strip replaced by its contents."""
    for strip in strips:
        yield from flatten_strips(strip.strips) if strip.type == "META" else (strip,)


def list_evaluated_tracks(owner: Object) -> list[NlaTrack]:
    animation = owner.animation_data
    tracks = animation.nla_tracks[:] if animation and animation.use_nla else []
    return [track for track in tracks if track.is_solo] or [t for t in tracks if not t.mute]


def list_action_users(
    owner: Object, tracks: Iterable[NlaTrack] | None = None
) -> list[tuple[ActionUser, Action, int]]:
    """Return (user, action, slot) for the animation data, then for each strip of `tracks`.

    `tracks` defaults to all of the owner's. Users with no action or no slot are left out.
    """
    animation = owner.animation_data
    if animation is None:
        return []
    tracks = animation.nla_tracks[:] if tracks is None else tracks
    users = [animation, *(strip for track in tracks for strip in flatten_strips(track.strips))]
    return [
        (user, action, slot)
        for user in users
        if (action := user.action) and (slot := compat.get_slot_handle(user)) is not None
    ]


def is_read_only(owner: Object) -> bool:
    """Return whether a change to the owner's animation data would be lost on reload."""
    override = owner.override_library
    return bool(owner.library or (override and override.is_system_override))


class ActionUserIndex:
    """The users of every action slot, from one scan of the file on first use."""

    def __init__(self) -> None:
        self._library_strips: dict[Object, set[ActionUser]] = {}

    def get_owners(self, action: Action, slot: int) -> list[Object]:
        """Return the objects that use the slot."""
        return list(self._users[action, slot])

    def is_used(self, action: Action, slot: int, owner: Object | None = None) -> bool:
        """Return whether `owner`, or by default any object, uses the slot."""
        users = self._users[action, slot]
        return bool(users) if owner is None else owner in users

    def reassign(
        self, transaction: Transaction, owner: Object, slot: int, old: Action, new: Action
    ) -> None:
        """Make `owner` use `new` wherever it uses `old`.

        Strips that an override takes from its library stay, since a reload would revert them.
        """
        users = self._users[old, slot].pop(owner, [])
        library_strips = self._get_library_strips(owner)
        if remaining := [user for user in users if user in library_strips]:
            self._users[old, slot][owner] = remaining
        if moved := [user for user in users if user not in library_strips]:
            transaction.add_rollback(_assign_action, owner, moved, old, slot)
            _assign_action(owner, moved, new, slot)
            self._users[new, slot].setdefault(owner, []).extend(moved)

    def _get_library_strips(self, owner: Object) -> set[ActionUser]:
        if owner not in self._library_strips:
            animation = owner.animation_data if owner.override_library else None
            tracks = [t for t in animation.nla_tracks if t.is_override_data] if animation else []
            strips = (strip for track in tracks for strip in flatten_strips(track.strips))
            self._library_strips[owner] = set(strips)
        return self._library_strips[owner]

    @cached_property
    def _users(self) -> dict[tuple[Action, int], _UsersByOwner]:
        users: dict[tuple[Action, int], _UsersByOwner] = defaultdict(dict)
        for owner in bpy.data.objects:
            for user, action, slot in list_action_users(owner):
                users[action, slot].setdefault(owner, []).append(user)
        return users


def _assign_action(owner: Object, users: list[ActionUser], action: Action, slot: int) -> None:
    with _suspend_tweak_mode(owner) as was_tweaking:
        for user in users:
            # In tweak mode the animation data only references the strip's action.
            if not (was_tweaking and user == owner.animation_data):
                compat.assign_action(user, action, slot)


@contextmanager
def _suspend_tweak_mode(owner: Object) -> Iterator[bool]:
    """Leave tweak mode, which locks the action, without triggering Sync Length."""
    animation = owner.animation_data
    if animation is None or not animation.use_tweak_mode:
        yield False
        return
    strips = (strip for track in animation.nla_tracks for strip in flatten_strips(track.strips))
    synced_strips = [strip for strip in strips if strip.use_sync_length]
    for strip in synced_strips:
        strip.use_sync_length = False
    animation.use_tweak_mode = False
    try:
        yield True
    finally:
        animation.use_tweak_mode = True
        for strip in synced_strips:
            strip.use_sync_length = True
