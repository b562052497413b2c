"""Loads working copies of action slots. One repository serves one command."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache, cached_property
from typing import Any, TypeVar

from bpy.types import Action

from ...core.rotation_modes.registry import MODES_BY_NAME
from ..blender import compat, data_paths
from ..blender.action_users import ActionUserIndex
from ..blender.data_paths import FCurveTable, PropertyKey
from ..blender.fcurves import CurveSet
from . import bake_record, bone_renames, choice_migration, source_store
from .bake_record import SlotEntry
from .format_1 import Format1Index
from .slot_state import SlotState, TrackVersions, create_rotation_views, list_bones
from .source_store import Version

Result = TypeVar("Result")


class SlotRepository:
    """Reads each part of the file at most once. It is stale after a save: create a new one."""

    def __init__(self) -> None:
        self.users = ActionUserIndex()
        self.get_record = cache(bake_record.read_record)
        self.get_store_contents = cache(source_store.read_store)
        self._get_channelbags = cache(compat.get_channelbags)
        self._get_choices = cache(choice_migration.read_choices)
        self._memo: dict[tuple[object, ...], Any] = {}
        self._states: dict[tuple[Action, int], SlotState] = {}

    @cached_property
    def format_1(self) -> Format1Index:
        return Format1Index(self.users)

    def memoize(self, read: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return `read(self, *arguments)`, computed once until `clear_memo`."""
        if (key := (read, *arguments)) not in self._memo:
            self._memo[key] = read(self, *arguments)
        return self._memo[key]

    def clear_memo(self) -> None:
        """Call after changing a source in a working copy."""
        self._memo.clear()

    def get_state(self, action: Action, slot: int) -> SlotState:
        """Return the slot's working copy, the same one on every call."""
        if (action, slot) not in self._states:
            self._states[action, slot] = self._load_state(action, slot)
        return self._states[action, slot]

    def iter_states(self, action: Action) -> Iterator[SlotState]:
        """Yield the working copy of every keyed slot."""
        return (self.get_state(action, slot) for slot in self._get_channelbags(action))

    def get_bake_summary(self, action: Action, slot: int) -> SlotEntry | None:
        """Return the slot's entry without reading any curve, or None if it is not baked."""
        return self.get_record(action).slots.get(slot) or self.format_1.get_summary(action, slot)

    def read_fcurves(self, action: Action, slot: int) -> FCurveTable:
        channelbag = self._get_channelbags(action).get(slot)
        return data_paths.group_by_property(channelbag.fcurves if channelbag else ())

    def _load_state(self, action: Action, slot: int) -> SlotState:
        fcurves = self.read_fcurves(action, slot)
        curves, bone_order = create_rotation_views(fcurves), list_bones(fcurves)
        source, renames = action, {}
        if entry := self.get_record(action).slots.get(slot):
            tracks, renames = self._load_tracks(action, entry, curves, bone_order)
            state = SlotState(action, slot, fcurves, curves, tracks, entry.shows_source)
        elif bake := self.format_1.find_bake(action, slot):
            tracks, source = (
                bake.load_tracks(action, curves, self.read_fcurves),
                bake.source or action,
            )
            state = SlotState(action, slot, fcurves, curves, tracks, action == bake.source)
        else:
            state = SlotState(action, slot, fcurves, curves)
        self.migrate_choices(state, source, renames)
        return state

    def migrate_choices(self, state: SlotState, source: Action, renames: dict[str, str]) -> None:
        """Key into `state` the direction choices that release 1.0.0 stored for `source`."""
        if choices := self._get_choices(source).get(state.slot):
            choice_migration.apply_choices(state, choices, renames)

    def _load_tracks(
        self,
        action: Action,
        entry: SlotEntry,
        curves: dict[PropertyKey, CurveSet],
        bone_order: list[str],
    ) -> tuple[dict[PropertyKey, TrackVersions], dict[str, str]]:
        """Return the baked tracks under their bones' current names, and old name to new."""
        with bake_record.translate_parse_errors(action):
            previous_order, entries = bake_record.parse_slot_entry(entry)
        signatures = {track.bone: track.signature for track in entries}
        renames = bone_renames.match_renamed_bones(signatures, previous_order, bone_order, curves)
        contents, tracks = self.get_store_contents(self.get_record(action).store), {}

        def get_stored(track_index: int, version: Version, count: int) -> CurveSet | None:
            path = source_store.format_store_path(entry.key, track_index, version)
            stored = tuple(contents.get((path, index)) for index in range(count))
            return stored if any(stored) else None

        for index, track in enumerate(entries):
            key = data_paths.get_rotation_key(
                renames.get(track.bone, track.bone), track.record.mode
            )
            count = len(track.record.fingerprints)
            empty = (None,) * count
            base = get_stored(index, "base", count)
            if entry.shows_source:
                # An edited bake has a base, even if the edit was to delete its curves.
                source, baked = curves.get(key, empty), get_stored(index, "baked", count)
                baked = baked or (base and empty)
            else:
                source = empty if track.is_source_empty else get_stored(index, "source", count)
                baked = curves.get(key, empty)
            origin = track.record.origin
            origin_curves = origin and get_stored(
                index, "origin", MODES_BY_NAME[origin.mode].channel_count
            )
            tracks[key] = TrackVersions(track.record, source, baked, base, origin_curves)
        return tracks, renames
