"""Saves working copies: the curves, the source store and the bake record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bpy.types import Action

from ..blender import actions, compat, data_paths, fcurves
from ..blender.compat import Channelbag
from ..blender.data_paths import PropertyKey
from ..blender.fcurves import Curve, CurveSet, CurveView
from ..blender.transaction import Transaction
from . import bake_record, bone_renames, choice_migration, source_store
from .bake_record import ActionRecord, SlotEntry, TrackEntry
from .repository import SlotRepository
from .slot_state import SlotState, list_bones
from .source_store import StoreContents, Version


def save_states(
    transaction: Transaction,
    repository: SlotRepository,
    states: Sequence[SlotState],
    target: Action,
    record: ActionRecord,
) -> None:
    """Write slots of one action to `target`: that action, or an unchanged copy of it.

    `record` is what the other slots, and the link to a library action, are to stay as.
    """
    slots = {state.slot for state in states}
    entries = {slot: entry for slot, entry in record.slots.items() if slot not in slots}
    store = _update_store(transaction, repository, states, target, replace(record, slots=entries))
    # Read first: the signature of a curve that is about to be overwritten would be wrong.
    tracks = {state.slot: list(_iter_track_entries(state)) for state in states}

    channelbags = compat.get_channelbags(target)
    for state in states:
        channelbag = channelbags.get(state.slot)
        changes = {key: state.get_playing(key) for key in state.list_rotation_keys()}
        if changes := _drop_unchanged(state, changes):
            transaction.back_up_fcurves(target)
            _write_curves(channelbag, state, changes)
        if state.tracks:
            entries[state.slot] = bake_record.build_slot_entry(
                state.slot,
                _list_bone_order(channelbag),
                tracks[state.slot],
                shows_source=state.shows_source,
            )
    choice_migration.delete_choices(transaction, target, sorted(slots))
    if entries or bake_record.get_format_version(target):
        value = bake_record.serialize_record(replace(record, slots=entries, store=store))
        transaction.set_custom_property(target, bake_record.PROPERTY, value)
    target.update_tag()


def save_copy(
    transaction: Transaction,
    action: Action,
    suffix: str,
    changes: Mapping[SlotState, Mapping[PropertyKey, CurveSet]],
) -> Action:
    """Return an ordinary copy of `action`, with `changes`, that survives saving the file."""
    copy = transaction.copy_action(action)
    copy.name, copy.use_fake_user = actions.append_suffix(action.name, suffix), True
    compat.delete_custom_properties(copy, [bake_record.PROPERTY])
    channelbags = compat.get_channelbags(copy)
    for state, curves in changes.items():
        _write_curves(channelbags[state.slot], state, _drop_unchanged(state, curves))
    return copy


def _update_store(
    transaction: Transaction,
    repository: SlotRepository,
    states: Sequence[SlotState],
    target: Action,
    record: ActionRecord,
) -> Action | None:
    """Return the store for `states` and the slots of `record`: the old one, if it still fits."""
    previous = repository.get_store_contents(record.store)
    contents = _select_slots(previous, record.slots.values())
    for state in states:
        for index, track in enumerate(state.tracks.values()):
            versions: dict[Version, CurveSet | None] = {"base": track.base, "origin": track.origin}
            versions |= {"baked": track.baked} if state.shows_source else {"source": track.source}
            for version, curves in versions.items():
                path = source_store.format_store_path(str(state.slot), index, version)
                contents |= {(path, i): curve for i, curve in enumerate(curves or ()) if curve}
    if contents == previous:
        return record.store
    if record.store and not actions.is_linked(record.store):
        transaction.remove_action(record.store, only_if_unused=True)
    return source_store.create_store(transaction, target, contents) if contents else None


def _select_slots(
    contents: StoreContents, entries: Iterable[SlotEntry]
) -> dict[tuple[str, int], Curve]:
    prefixes = {source_store.format_slot_prefix(entry.key) for entry in entries}
    return {
        key: curve
        for key, curve in contents.items()
        if source_store.get_slot_prefix(key[0]) in prefixes
    }


def _iter_track_entries(state: SlotState) -> Iterator[TrackEntry]:
    for key, track in state.tracks.items():
        signature = bone_renames.compute_signature(state.get_playing(key))
        is_source_empty = track.source is not None and not any(track.source)
        yield TrackEntry(key.bone, track.record, signature, is_source_empty)


def _list_bone_order(channelbag: Channelbag) -> list[str]:
    fcurve_list = channelbag.fcurves if channelbag else ()
    return list_bones(data_paths.split_path(fcurve.data_path) for fcurve in fcurve_list)


def _drop_unchanged(
    state: SlotState, changes: Mapping[PropertyKey, CurveSet]
) -> dict[PropertyKey, CurveSet]:
    return {key: curves for key, curves in changes.items() if curves != state.get_loaded(key)}


def _write_curves(
    channelbag: Channelbag, state: SlotState, changes: Mapping[PropertyKey, CurveSet]
) -> None:
    """Edit F-curves in place where they exist, so that they keep their order, group and colour."""
    table = data_paths.group_by_property(channelbag.fcurves)
    group_names = {
        key.bone: fcurves.get_group_name(fcurve)
        for key in changes
        for fcurve in list(table.get(key, {}).values())[:1]
    }
    for key, curves in changes.items():
        existing = table.get(key, {})
        for index, (curve, loaded) in enumerate(zip(curves, state.get_loaded(key))):
            if curve is loaded:
                continue
            if curve is None:
                channelbag.fcurves.remove(existing.pop(index))
                continue
            if index not in existing:
                group_name = group_names.get(key.bone, data_paths.get_public_name(key.bone))
                path = data_paths.join_path(*key)
                existing[index] = compat.add_fcurve(channelbag, path, index, group_name)
                if isinstance(curve, CurveView):
                    fcurves.copy_display_settings(curve.fcurve, existing[index])
            fcurves.write_curve(existing[index], curve)
