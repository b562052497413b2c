"""Reads format 1, in which a bake was a second action that pointed to its source.

Reading changes nothing. `migration` converts a clip when a command is about to edit it.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, TypeAlias

import bpy
from bpy.types import Action

from ..blender import data_paths
from ..blender.action_users import ActionUserIndex
from ..blender.data_paths import FCurveTable, PropertyKey
from ..blender.fcurves import CurveSet
from . import bake_record, bone_renames
from .bake_record import SlotEntry, TrackRecord, require_type
from .slot_state import TrackVersions, create_empty_curves, create_rotation_views, list_bones

FCurveReader: TypeAlias = Callable[[Action, int], FCurveTable]


class Format1Record(NamedTuple):
    """Bones go by their names when it was last saved."""

    owner: str
    source_name: str
    source_had_fake_user: bool
    metadata_fingerprint: str
    tracks: dict[str, TrackRecord]
    fingerprints: dict[str, dict[str, str]]  # of every curve as written; by bone, then "path[i]"
    older_names: dict[str, str]  # names that the source may still use, to the recorded ones


@dataclass(frozen=True, eq=False)
class Format1Bake:
    """One baked slot."""

    action: Action
    slot: int
    source: Action | None
    entry: SlotEntry

    @cached_property
    def record(self) -> Format1Record:
        with bake_record.translate_parse_errors(self.action):
            fields = json.loads(self.entry.record_json)
            fingerprints = {bone: dict(curves) for bone, curves in fields["curves"].items()}
            tracks = {}
            for bone, track in fields["bones"].items():
                key = data_paths.get_rotation_key(bone, track["mode"])
                names = (f"{key.property_path}[{i}]" for i in range(len(create_empty_curves(key))))
                written = [fingerprints[bone].get(name) for name in names]
                tracks[bone] = bake_record.parse_track_record(track, written)
            return Format1Record(
                require_type(fields["owner"], str),
                require_type(fields["source_name"], str),
                require_type(fields["source_had_fake_user"], bool),
                require_type(fields["details"], str),
                tracks,
                fingerprints,
                dict(fields["renamed"]),
            )

    def map_bone_names(self, fcurves: FCurveTable) -> dict[str, str]:
        """Return, for each recorded bone, its name in `fcurves`: the bake's or the source's.

        Blender renames a bone only in the action that is assigned, so the two can differ.
        """
        recorded, older = list(self.record.fingerprints), self.record.older_names
        names = {older.get(bone, bone): bone for bone in list_bones(fcurves)}
        renames = bone_renames.match_by_position(recorded, list(names))
        return {bone: names.get(renames.get(bone, bone), bone) for bone in recorded}

    def load_tracks(
        self, shown: Action, curves: Mapping[PropertyKey, CurveSet], read_fcurves: FCurveReader
    ) -> dict[PropertyKey, TrackVersions]:
        """Return the tracks under the names in `shown`, whose rotation curves are `curves`."""
        other = self.source if shown == self.action else self.action
        other_fcurves = read_fcurves(other, self.slot) if other else {}
        other_curves = create_rotation_views(other_fcurves)
        names = self.map_bone_names(read_fcurves(shown, self.slot))
        other_names = self.map_bone_names(other_fcurves)
        tracks = {}
        for bone, record in self.record.tracks.items():
            key = data_paths.get_rotation_key(names[bone], record.mode)
            empty = create_empty_curves(key)
            hidden = other_curves.get(key._replace(bone=other_names[bone]), empty)
            if shown != self.action:
                tracks[key] = TrackVersions(record, curves.get(key, empty), hidden)
            else:
                source = hidden if other_fcurves else None
                tracks[key] = TrackVersions(record, source, curves.get(key, empty))
        return tracks


class Format1Index:
    """Pairs the file's format 1 bakes with their sources."""

    def __init__(self, users: ActionUserIndex) -> None:
        self._users = users
        self.get_baked_slots = cache(_read_baked_slots)

    def list_bake_actions(self, source: Action) -> list[Action]:
        return self._bakes_by_source.get(source, [])

    def list_bakes(self, source: Action, slot: int) -> list[Format1Bake]:
        slots = map(self.get_baked_slots, self.list_bake_actions(source))
        return [baked_slots[slot] for baked_slots in slots if slot in baked_slots]

    def find_bake(self, action: Action, slot: int) -> Format1Bake | None:
        """Return the bake that `action` is or, for a source, an unused bake to switch to."""
        return self.get_baked_slots(action).get(slot) or next(
            (b for b in self.list_bakes(action, slot) if not self._users.is_used(b.action, slot)),
            None,
        )

    def get_summary(self, action: Action, slot: int) -> SlotEntry | None:
        bake = self.find_bake(action, slot)
        return bake and SlotEntry("", bake.entry.digest, action != bake.action, "")

    def is_hidden_version(self, action: Action, slot: int) -> bool:
        """For an unused slot, return whether the other action of its pair stands for the clip."""
        if bake_record.get_format_version(action) != 1:
            return bool(self.list_bakes(action, slot))
        bake = self.get_baked_slots(action).get(slot)
        if bake is None:
            return _read_source(action) is not None
        return bake.source is not None and self._users.is_used(bake.source, slot)

    @cached_property
    def _bakes_by_source(self) -> dict[Action | None, list[Action]]:
        bakes = defaultdict(list)
        for action in bpy.data.actions:
            if bake_record.get_format_version(action) == 1:
                bakes[_read_source(action)].append(action)
        return bakes


def _read_source(bake: Action) -> Action | None:
    source = bake[bake_record.PROPERTY].get("source")
    return source if isinstance(source, Action) and not source.is_missing else None


def _read_baked_slots(action: Action) -> dict[int, Format1Bake]:
    """Return the format 1 bakes that `action` holds, by slot."""
    if bake_record.get_format_version(action) != 1:
        return {}
    with bake_record.translate_parse_errors(action):
        entries = action[bake_record.PROPERTY]["slots"].to_dict()
        return {
            slot: Format1Bake(
                action,
                slot,
                _read_source(action),
                SlotEntry(key, require_type(entry["digest"], str), False, entry["record"]),
            )
            for slot, (key, entry) in bake_record.match_slot_entries(action, entries).items()
        }
