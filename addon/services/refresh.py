"""Brings baked tracks up to date with their sources."""

from collections.abc import Iterable

from ...core.model.results import Skipped
from ..scene.mode_reader import find_current_mode
from ..storage.slot_state import TrackVersions
from .bake_status import TrackStatus, check_sources
from .editing import EDITED_SUFFIX, SOURCE_SUFFIX, UnitOfWork
from .track_baking import ComputedBake, assign_signs, judge_jobs, run_jobs


def store_bake(result: ComputedBake) -> None:
    """Put a bake in its slot's working copy. Curves that it reproduces are not rewritten."""
    source = result.job.source
    state, key = source.target.clip.state, source.target.key
    previous = state.tracks.get(key)
    is_same = previous and previous.record.fingerprints == result.record.fingerprints
    baked = (is_same and previous and previous.baked) or result.curves
    origin_curves = result.job.origin and result.job.origin.source.curves
    state.tracks[key] = TrackVersions(result.record, source.curves, baked, origin=origin_curves)


def refresh_tracks(work: UnitOfWork, statuses: Iterable[TrackStatus]) -> list[TrackStatus]:
    """Update the unedited tracks with their recorded settings. Return the edited ones, checked.

    A track whose source can no longer be baked goes back to that source.
    """
    checked, outdated = check_sources(list(statuses)), []
    for status in (status for status in checked if not status.is_edited):
        if isinstance(status.expected, ComputedBake) and status.is_outdated:
            outdated.append(status)
        else:
            _store_result(work, status, status.expected)
    jobs = [status.expected.job for status in outdated if isinstance(status.expected, ComputedBake)]
    for status, result in zip(outdated, run_jobs(assign_signs(judge_jobs(jobs)))):
        _store_result(work, status, result)
    return [status for status in checked if status.is_edited]


def unbake_converted_tracks(work: UnitOfWork, statuses: Iterable[TrackStatus]) -> None:
    """Unbake edited tracks whose bone has changed rotation mode, as by Blender's converter.

    The curves in the action stay, and the other version is kept in a copy.
    """
    for status in statuses:
        state, key, track = status.clip.state, status.key, status.track
        if status.is_edited and find_current_mode(status.clip, key) != track.record.mode:
            work.preserve_version(state, EDITED_SUFFIX if state.was_source_shown else SOURCE_SUFFIX)
            state.drop_bake(key, state.get_loaded(key))


def _store_result(
    work: UnitOfWork, status: TrackStatus, result: ComputedBake | Skipped | None
) -> None:
    assert result is not None
    state, key = status.clip.state, status.key
    if isinstance(result, ComputedBake):
        if status.is_outdated:
            state.update_track(key, baked=None)
        store_bake(result)
        return
    label = status.clip.get_label(key.bone)
    work.messages.append(f'"{label}" in "{status.clip.name}" is no longer baked: {result.message}')
    work.restore_pose_values(status.clip, [key])
    state.drop_bake(key, state.get_source(key))
