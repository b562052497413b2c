"""Converts format 1 bakes to the current format. docs/formats.md tabulates the outcomes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from bpy.types import Action, FCurve

from ..blender import actions, compat, data_paths, fcurves
from ..blender.action_users import is_read_only
from ..blender.actions import is_linked
from ..blender.data_paths import FCurveTable
from ..blender.fcurves import CurveView
from ..blender.transaction import Transaction
from . import bake_record, local_copies, slot_writer
from .bake_record import ActionRecord
from .change_detection import RESERVED_PROPERTIES, compute_fingerprint, compute_metadata_fingerprint
from .format_1 import Format1Bake
from .repository import SlotRepository
from .slot_state import SlotState, create_rotation_views


def migrate_bakes(
    transaction: Transaction, repository: SlotRepository, clips: Iterable[tuple[Action, int]]
) -> dict[Action, Action] | None:
    """Migrate the bakes that the (action, slot) pairs take part in, and others of their sources.

    Return the actions whose users were moved, old to new, or None if nothing was migrated.
    """
    index, groups = repository.format_1, {}
    for action, slot in clips:
        bake = index.find_bake(action, slot)
        source = bake.source if bake else action
        if source is None:
            groups[action] = [action]
        elif source not in groups:
            groups[source] = index.list_bake_actions(source)

    replacements: dict[Action, Action] | None = None
    for bake_actions in groups.values():
        slot_groups = (index.get_baked_slots(a) for a in bake_actions if not is_linked(a))
        if bake_groups := [list(slots.values()) for slots in slot_groups if slots]:
            replacements = replacements or {}
            replacements |= _Migration(transaction, repository).migrate_source(bake_groups)
    return replacements


class _Migration:
    """Migrates the bakes of one source. A list of bakes is the baked slots of one action."""

    def __init__(self, transaction: Transaction, repository: SlotRepository) -> None:
        self._transaction, self._repository, self._users = transaction, repository, repository.users

    def migrate_source(self, groups: list[list[Format1Bake]]) -> dict[Action, Action]:
        merged = max(filter(self._can_merge, groups), key=self._is_playing, default=None)
        replacements = {}
        for bakes in groups:  # these read the source, so they go before the merge edits it
            if bakes is not merged:
                replacements |= self._convert_in_place(bakes)
        return replacements | (self._merge_into_source(merged) if merged else {})

    def _is_playing(self, bakes: list[Format1Bake]) -> bool:
        return any(self._users.is_used(bake.action, bake.slot) for bake in bakes)

    def _can_merge(self, bakes: list[Format1Bake]) -> bool:
        """Return whether one action can serve every user of the source and of the bake."""
        source = bakes[0].source
        if source is None or is_linked(source):
            return False
        source_slots = compat.get_channelbags(source).keys()
        unbaked_slots = source_slots - self._repository.get_record(source).slots.keys()
        return all(
            bake.slot in unbaked_slots
            and not (self._is_playing([bake]) and self._users.is_used(source, bake.slot))
            for bake in bakes
        )

    def _convert_in_place(self, bakes: list[Format1Bake]) -> dict[Action, Action]:
        """Give the bake action its own stored source."""
        action, source = bakes[0].action, bakes[0].source
        states = [self._repository.get_state(action, bake.slot) for bake in bakes]
        record, replacements = ActionRecord(), {}
        if source is None or is_linked(source):
            name = source.name if source else bakes[0].record.source_name
            self._transaction.set_attribute(action, "name", name)
        if source and is_linked(source):
            record = local_copies.create_link_record(self._repository, source)
            for bake, state in zip(bakes, states):
                owners = self._users.get_owners(source, bake.slot)
                owners = [o for o in owners if o.name == bake.record.owner and not is_read_only(o)]
                if owners and not self._is_playing([bake]):
                    self._users.reassign(self._transaction, owners[0], bake.slot, source, action)
                    self._show_source(state)
                    replacements[source] = action
        slot_writer.save_states(self._transaction, self._repository, states, action, record)
        return replacements

    def _merge_into_source(self, bakes: list[Format1Bake]) -> dict[Action, Action]:
        """Move the bake, and the edits made on its action, into the source action."""
        transaction, action, source = self._transaction, bakes[0].action, bakes[0].source
        assert source is not None
        transaction.back_up_fcurves(source)
        before = slot_writer.save_copy(transaction, source, ".format_1", {})
        prefers_bake = self._is_playing(bakes) or not any(
            self._users.is_used(source, bake.slot) for bake in bakes
        )
        channelbags = compat.get_channelbags(source)
        has_conflict = self._merge_metadata(bakes[0], prefers_bake)
        states = []
        for bake in bakes:
            state, is_conflicting = self._merge_slot(bake, channelbags[bake.slot], prefers_bake)
            states.append(state)
            has_conflict |= is_conflicting
        record = self._repository.get_record(source)
        slot_writer.save_states(transaction, self._repository, states, source, record)

        differing_slots = self._find_differing_slots(action, source, {b.slot for b in bakes})
        for slot in compat.get_slot_names(action).keys() - differing_slots:
            for owner in self._users.get_owners(action, slot):
                self._users.reassign(transaction, owner, slot, action, source)
        transaction.set_custom_property(action, bake_record.PROPERTY, None)
        if has_conflict and prefers_bake:
            before.name = actions.append_suffix(source.name, ".source")
        else:
            transaction.remove_action(before)
        is_still_used = action.users > action.use_fake_user
        if differing_slots or is_still_used or action.asset_data or has_conflict > prefers_bake:
            transaction.set_attribute(action, "name", actions.append_suffix(source.name, ".edited"))
            transaction.set_attribute(action, "use_fake_user", True)
        else:
            transaction.remove_action(action)
        is_unused = not any(self._users.is_used(source, slot) for slot in channelbags)
        had_fake_user = bakes[0].record.source_had_fake_user
        transaction.set_attribute(source, "use_fake_user", had_fake_user or is_unused)
        return {action: source}

    def _merge_metadata(self, bake: Format1Bake, prefers_bake: bool) -> bool:
        """Merge the markers, frame range and custom properties. Return whether both changed."""
        assert bake.source is not None
        on_bake, on_source = map(compute_metadata_fingerprint, (bake.action, bake.source))
        if on_bake in (bake.record.metadata_fingerprint, on_source):
            return False
        has_conflict = on_source != bake.record.metadata_fingerprint
        if prefers_bake or not has_conflict:
            self._transaction.copy_metadata(bake.action, bake.source, RESERVED_PROPERTIES)
        return has_conflict

    def _merge_slot(
        self, bake: Format1Bake, channelbag: compat.Channelbag, prefers_bake: bool
    ) -> tuple[SlotState, bool]:
        """Merge the unbaked curves. Return the source's state, and whether any curve conflicts."""
        repository, source = self._repository, bake.source
        assert source is not None
        shows_source = self._users.is_used(source, bake.slot)
        shown = repository.get_state(source if shows_source else bake.action, bake.slot)
        if shows_source:  # the source may have paired with another of its unused bakes
            shown.tracks = bake.load_tracks(source, shown.loaded_curves, repository.read_fcurves)
        tables = [repository.read_fcurves(action, bake.slot) for action in (bake.action, source)]
        names = bake.map_bone_names(tables[shows_source])
        on_bake, on_source = (_key_by_recorded_name(bake, table) for table in tables)
        for (bone, _), fcurve in on_source.items():
            self._rename_bone(fcurve, names.get(bone, bone))

        has_conflict = False
        baked = {data_paths.get_rotation_key(b, t.mode) for b, t in bake.record.tracks.items()}
        for bone, name in on_bake | on_source:
            property_path = name.rpartition("[")[0]
            edited, target = on_bake.get((bone, name)), on_source.get((bone, name))
            if (bone, property_path) in baked:
                continue
            written = bake.record.fingerprints.get(bone, {}).get(name)
            fingerprint, source_fingerprint = map(_compute_fcurve_fingerprint, (edited, target))
            if fingerprint in (written, source_fingerprint):
                continue
            has_conflict |= source_fingerprint != written
            if prefers_bake or source_fingerprint == written:
                path = data_paths.join_path(names.get(bone, bone), property_path)
                _replace_fcurve(channelbag, path, target, edited)

        table = data_paths.group_by_property(channelbag.fcurves)
        state = SlotState(source, bake.slot, table, create_rotation_views(table))
        state.shows_source = shows_source
        state.tracks = {
            key: replace(track, source=state.get_loaded(key)) for key, track in shown.tracks.items()
        }
        if shows_source:
            self._show_source(state)
        self._repository.migrate_choices(state, source, names)
        return state, has_conflict

    def _show_source(self, state: SlotState) -> None:
        state.shows_source = True
        for key, track in state.tracks.items():
            state.update_track(key, base=track.source)

    def _rename_bone(self, fcurve: FCurve, bone: str) -> None:
        old_name, property_path = data_paths.split_path(fcurve.data_path)
        if old_name != bone:
            path = data_paths.join_path(bone, property_path)
            self._transaction.set_attribute(fcurve, "data_path", path)
            if fcurves.get_group_name(fcurve) == old_name:
                self._transaction.set_attribute(fcurve.group, "name", bone)

    def _find_differing_slots(
        self, action: Action, source: Action, baked_slots: Collection[int]
    ) -> set[int]:
        """Return the unbaked slots of the bake action whose curves are not the source's."""

        def compute_slot_fingerprints(action: Action, slot: int) -> dict[object, str | None]:
            return {
                (key, index): _compute_fcurve_fingerprint(fcurve)
                for key, by_index in self._repository.read_fcurves(action, slot).items()
                for index, fcurve in by_index.items()
            }

        return {
            slot
            for slot in compat.get_slot_names(action)
            if slot not in baked_slots
            and compute_slot_fingerprints(action, slot) != compute_slot_fingerprints(source, slot)
        }


def _key_by_recorded_name(bake: Format1Bake, table: FCurveTable) -> dict[tuple[str, str], FCurve]:
    """Return the F-curves under the keys of `bake.record.fingerprints`."""
    recorded_names = {name: bone for bone, name in bake.map_bone_names(table).items()}
    return {
        (recorded_names.get(bone, bone), f"{property_path}[{index}]"): fcurve
        for (bone, property_path), by_index in table.items()
        for index, fcurve in by_index.items()
    }


def _compute_fcurve_fingerprint(fcurve: FCurve | None) -> str | None:
    return compute_fingerprint(fcurve and CurveView(fcurve))


def _replace_fcurve(
    channelbag: compat.Channelbag, data_path: str, old: FCurve | None, new: FCurve | None
) -> None:
    if old and new:
        fcurves.copy_fcurve(new, old)
    elif new:
        actions.clone_fcurve(new, channelbag, data_path)
    else:
        channelbag.fcurves.remove(old)
