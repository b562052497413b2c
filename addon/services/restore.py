"""Restore: puts the source curves back, bit for bit."""

from collections.abc import Sequence

from ...core.model.errors import SlerpBakeError
from ...core.model.results import Skipped
from ...core.model.settings import Settings
from ...core.model.track import Track
from ...core.pipelines.convert import convert_tracks
from ..blender import actions, compat, data_paths
from ..blender.fcurves import CurveSet
from ..scene.clip import Clip, list_distinct_slots
from ..scene.mode_reader import find_current_mode, list_rotation_modes
from ..scene.selection import Selection
from ..scene.track_reader import read_source
from ..storage import local_copies
from ..storage.slot_state import create_empty_curves
from .bake_status import TrackStatus, find_edits
from .converted_tracks import to_curves
from .editing import (
    EDITED_SUFFIX,
    SOURCE_SUFFIX,
    UnitOfWork,
    open_unit_of_work,
    require_baked_clips,
    require_sources,
)


def restore_sources(selections: Sequence[Selection]) -> list[str]:
    """Remove each bake, first copying it if it was edited. Return messages for the user."""
    with open_unit_of_work(selections) as work:
        clips = require_baked_clips(work.clips)
        require_sources(clips)
        statuses = find_edits(clips).values()
        for clip in list_distinct_slots(clips):
            work.restore_pose_values(clip, clip.state.tracks)
        for status in statuses:
            if status.is_edited:
                work.preserve_version(status.clip.state, EDITED_SUFFIX)
            _restore_track(work, status)
        work.save_preserved()
        unlinked = [c for c in {c.action: c for c in clips}.values() if _can_return_to_library(c)]
        edited_copies = [local_copies.has_local_edits(c.repository, c.action) for c in unlinked]
        names = dict.fromkeys(clip.name for clip in clips)
        work.save(clips)
        for clip, has_edits in zip(unlinked, edited_copies):
            _return_to_library(work, clip, has_edits=has_edits)
    return [*(f'Restored "{name}"' for name in names), *work.messages]


def _restore_track(work: UnitOfWork, status: TrackStatus) -> None:
    clip, key, state = status.clip, status.key, status.clip.state
    source, mode = state.get_source(key), find_current_mode(clip, key)
    # Blender's converter rewrites the baked curves; merely choosing another order does not.
    was_converted = status.is_edited and not state.was_source_shown
    if mode == status.track.record.mode or (mode and not was_converted) or not any(source):
        state.drop_bake(key, source)
        return
    work.preserve_version(state, SOURCE_SUFFIX)
    mode = mode or list_rotation_modes(clip, key.bone)[0]
    new_key = data_paths.get_rotation_key(key.bone, mode)
    was_converted &= new_key == key or not any(state.get_loaded(key))
    converted = _convert_source(status, mode)
    state.drop_bake(key, create_empty_curves(key))
    if converted and (was_converted or not any(state.get_source(new_key))):
        state.set_source(new_key, converted)


def _convert_source(status: TrackStatus, mode: str) -> CurveSet | None:
    """Return the source's motion as curves for `mode`, or None if it has no evaluated keys."""
    source = read_source(status.target)
    if not isinstance(track := source.track, Track):
        return None
    (conversion,) = convert_tracks([track], mode, Settings())
    if isinstance(conversion, Skipped):
        raise SlerpBakeError(
            f'Cannot restore "{status.target.label}" in rotation mode {mode}: '
            f"{conversion.message}."
            f" Set its mode back to {track.mode} first"
        )
    return to_curves(conversion, source.curves)


def _can_return_to_library(clip: Clip) -> bool:
    """Return whether the action is a local copy with no baked slot left."""
    linked = clip.repository.get_record(clip.action).linked
    if linked is None or linked.is_missing or actions.is_linked(clip.action):
        return False
    return not any(state.tracks for state in clip.repository.iter_states(clip.action))


def _return_to_library(work: UnitOfWork, clip: Clip, *, has_edits: bool) -> None:
    repository, copy, transaction = clip.repository, clip.action, work.transaction
    linked = repository.get_record(copy).linked
    assert linked is not None
    slots = compat.get_slot_names(linked)
    for slot in slots:
        for owner in repository.users.get_owners(copy, slot):
            repository.users.reassign(transaction, owner, slot, copy, linked)
    if has_edits or copy.users > copy.use_fake_user:
        suffix = SOURCE_SUFFIX if work.has_preserved(copy, EDITED_SUFFIX) else EDITED_SUFFIX
        transaction.set_attribute(copy, "name", actions.append_suffix(copy.name, suffix))
        transaction.set_attribute(copy, "use_fake_user", True)
        work.report_kept(linked, copy, suffix)
    else:
        transaction.remove_action(copy)
