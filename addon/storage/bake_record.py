"""The record that a baked action carries, as docs/formats.md describes it.

It is plain custom properties, so it survives in a Blender that lacks this extension.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bpy.types import Action
from idprop.types import IDPropertyGroup

from ...core.model.constraints import UNCONSTRAINED, Constraints, CorrectionLimit
from ...core.model.errors import SlerpBakeError
from ...core.model.settings import Settings
from ...core.model.track import ROTATION_MODES, Signs
from ...core.pipelines.bake import combine_digests
from ..blender import compat, data_paths
from .bone_renames import Signature

PROPERTY = "slerp_bake"
CHOICES_PROPERTY = "slerp_bake_long_way"  # see `choice_migration`
FORMAT_VERSION = 2
_SLOTLESS_KEY = "0"

Value = TypeVar("Value")


@dataclass(frozen=True)
class OriginRecord:
    """The inputs of a bake whose bone was then converted to another rotation mode.

    Until the converted source is edited, the bake is made from the earlier keys and converted.
    """

    mode: str
    fill: Mapping[int, float]
    constraints: Constraints
    kept_flips: tuple[int, ...]
    tolerance: tuple[int, int]  # of the conversion
    source_fingerprints: tuple[str | None, ...]  # of the converted source


@dataclass(frozen=True)
class TrackRecord:
    """What decided one track's bake, besides its source curves, and what the result was."""

    mode: str
    algorithm: int
    settings: Settings
    fill: Mapping[int, float]  # channel values that the pose supplied, by array index
    signs: Signs
    constraints: Constraints
    digest: str
    fingerprints: tuple[str | None, ...]  # of the baked curves, as written
    origin: OriginRecord | None = None
    kept_flips: tuple[int, ...] = ()  # as judged at the joints


@dataclass(frozen=True)
class TrackEntry:
    """A track's record, with what locates its curves."""

    bone: str
    record: TrackRecord
    signature: Signature
    is_source_empty: bool  # the store has no source curves for it, and none are missing


@dataclass(frozen=True)
class SlotEntry:
    """One slot's bake. `record_json` is parsed on demand, so that the panel can skip it."""

    key: str
    digest: str
    shows_source: bool
    record_json: str


@dataclass(frozen=True)
class ActionRecord:
    slots: Mapping[int, SlotEntry] = field(default_factory=dict)
    store: Action | None = None
    linked: Action | None = None  # the linked action that this one is a local copy of
    linked_fingerprint: str = ""


@contextmanager
def translate_parse_errors(action: Action) -> Iterator[None]:
    """Turn an error in parsing the record of `action` into a message for the user."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise SlerpBakeError(
            f'The bake record on "{action.name}" is damaged: {detail}. Open an earlier version of '
            f'the file, or delete the action\'s "{PROPERTY}" custom property to keep its keys'
        ) from error


def require_type(value: object, expected_type: type[Value]) -> Value:
    if not isinstance(value, expected_type):
        raise TypeError(f"found {value!r:.40} where a {expected_type.__name__} was expected")
    return value


def get_format_version(action: Action) -> int | None:
    """Return the format of the action's record, or None if it has no record."""
    group = action.get(PROPERTY)
    if not isinstance(group, IDPropertyGroup):
        return None
    version = group.get("format")
    return version if isinstance(version, int) else 0


def read_record(action: Action) -> ActionRecord:
    """Return the record in the current format. It is empty if there is none, or one in format 1."""
    version = get_format_version(action)
    if version in (None, 1):
        return ActionRecord()
    if version > FORMAT_VERSION:
        raise SlerpBakeError(
            f'"{action.name}" was baked by a newer Slerp Bake; update the extension'
        )
    with translate_parse_errors(action):
        group = action[PROPERTY].to_dict()
        if group["format"] != FORMAT_VERSION:
            raise ValueError(f"its format is {group['format']!r}")
        slots = {
            slot: SlotEntry(
                key,
                require_type(entry["digest"], str),
                bool(entry["shows_source"]),
                require_type(entry["record"], str),
            )
            for slot, (key, entry) in match_slot_entries(action, group["slots"]).items()
        }
        store, linked = (
            group.get(name) and require_type(group[name], Action) for name in ("store", "linked")
        )
        return ActionRecord(slots, store, linked, group.get("linked_fingerprint", ""))


def serialize_record(record: ActionRecord) -> dict[str, object] | None:
    """Return the custom property's value, or None if no slot is baked."""
    slots = {
        entry.key: {
            "digest": entry.digest,
            "shows_source": entry.shows_source,
            "record": entry.record_json,
        }
        for entry in record.slots.values()
    }
    group = {"format": FORMAT_VERSION, "slots": slots}
    if record.store:
        group["store"] = record.store
    if record.linked:
        group |= {"linked": record.linked, "linked_fingerprint": record.linked_fingerprint}
    return group if slots else None


def match_slot_entries(
    action: Action, entries: Mapping[str, Value]
) -> dict[int, tuple[str, Value]]:
    """Return (key, entry) by slot handle, leaving out the entries of deleted slots.

    An action saved before slots existed becomes a newer Blender's first slot, and the reverse.
    """
    matched = {}
    for position, slot in enumerate(compat.get_slot_names(action)):
        keys = [str(slot)]
        if position == 0:
            keys += [_SLOTLESS_KEY] if compat.HAS_SLOTS else sorted(entries)[:1]
        if key := next((key for key in keys if key in entries), None):
            matched[slot] = key, entries[key]
    return matched


def parse_slot_entry(entry: SlotEntry) -> tuple[list[str], list[TrackEntry]]:
    """Return the bone order and the tracks. Call within `translate_parse_errors`."""
    fields = json.loads(entry.record_json)
    tracks = [
        TrackEntry(
            require_type(track["bone"], str),
            parse_track_record(track, track["fingerprints"]),
            Signature(require_type(track["checksum"], int), tuple(map(float, track["probes"]))),
            require_type(track["is_source_empty"], bool),
        )
        for track in require_type(fields["tracks"], list)
    ]
    return [require_type(bone, str) for bone in fields["bone_order"]], tracks


def build_slot_entry(
    slot: int, bone_order: list[str], tracks: list[TrackEntry], *, shows_source: bool
) -> SlotEntry:
    fields = {"bone_order": bone_order, "tracks": list(map(_serialize_track, tracks))}
    digest = combine_digests(track.record.digest for track in tracks)
    return SlotEntry(str(slot), digest, shows_source, json.dumps(fields, separators=(",", ":")))


def parse_track_record(fields: Mapping[str, Any], fingerprints: list[str | None]) -> TrackRecord:
    """Parse the fields that formats 1 and 2 share. Call within `translate_parse_errors`."""
    mode, signs = _parse_mode(fields), fields["signs"]
    channel_count = len(data_paths.REST_VALUES[data_paths.get_rotation_property(mode)])
    if len(require_type(fingerprints, list)) != channel_count:
        raise ValueError(f"{len(fingerprints)} fingerprints; expected {channel_count}")
    return TrackRecord(
        mode,
        require_type(fields["algorithm"], int),
        Settings.from_json(fields["settings"]),
        _parse_fill(fields),
        Signs(
            bool(signs["negated"]),
            tuple(require_type(time, int) for time in signs["seams"]),
            tuple(require_type(count, int) for count in signs.get("turns", ())),
            bool(signs.get("frozen")),
        ),
        _parse_constraints(fields.get("constraints")),
        bytes.fromhex(fields["digest"]).hex(),
        tuple(fingerprints),
        _parse_origin(fields.get("origin")),
        _parse_kept_flips(fields),
    )


def _parse_mode(fields: Mapping[str, Any]) -> str:
    if (mode := fields["mode"]) not in ROTATION_MODES:
        raise ValueError(f"the rotation mode {mode!r} is unknown")
    return mode


def _parse_fill(fields: Mapping[str, Any]) -> dict[int, float]:
    return {int(index): float(value) for index, value in fields["fill"].items()}


def _parse_kept_flips(fields: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(require_type(time, int) for time in fields.get("kept_flips", ()))


def _parse_origin(fields: Mapping[str, Any] | None) -> OriginRecord | None:
    if fields is None:
        return None
    numerator, denominator = map(int, fields["tolerance"])
    return OriginRecord(
        _parse_mode(fields),
        _parse_fill(fields),
        _parse_constraints(fields["constraints"]),
        _parse_kept_flips(fields),
        Settings(tolerance=(numerator, denominator)).tolerance,
        tuple(fields["source_fingerprints"]),
    )


def _serialize_origin(origin: OriginRecord) -> dict[str, object]:
    return {
        "mode": origin.mode,
        "fill": origin.fill,
        "constraints": _serialize_constraints(origin.constraints),
        "kept_flips": origin.kept_flips,
        "tolerance": origin.tolerance,
        "source_fingerprints": origin.source_fingerprints,
    }


def _parse_constraints(fields: Mapping[str, Any] | None) -> Constraints:
    if fields is None:
        return UNCONSTRAINED
    return Constraints(
        CorrectionLimit[fields["correction_limit"]],
        bool(fields["keeps_values"]),
        bool(fields["follows_channels"]),
        bool(fields["keeps_constant_channels"]),
        tuple(require_type(time, int) for time in fields["pinned_times"]),
    )


def _serialize_constraints(constraints: Constraints) -> dict[str, object] | None:
    if constraints == UNCONSTRAINED:
        return None
    return {
        "correction_limit": constraints.correction_limit.name,
        "keeps_values": constraints.keeps_values,
        "follows_channels": constraints.follows_channels,
        "keeps_constant_channels": constraints.keeps_constant_channels,
        "pinned_times": constraints.pinned_times,
    }


def _serialize_track(track: TrackEntry) -> dict[str, object]:
    record = track.record
    return {
        "bone": track.bone,
        "mode": record.mode,
        "algorithm": record.algorithm,
        "settings": record.settings.to_json(),
        "digest": record.digest,
        "fill": record.fill,
        "signs": {
            "negated": record.signs.is_negated,
            "seams": record.signs.change_times,
            "turns": record.signs.turns,
            "frozen": record.signs.is_frozen,
        },
        "constraints": _serialize_constraints(record.constraints),
        "kept_flips": record.kept_flips,
        "fingerprints": record.fingerprints,
        "checksum": track.signature.checksum,
        "probes": track.signature.probes,
        "is_source_empty": track.is_source_empty,
        **({"origin": _serialize_origin(record.origin)} if record.origin else {}),
    }
