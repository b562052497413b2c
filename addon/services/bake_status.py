"""Decides, for every command, whether a baked track is up to date, edited or outdated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import eq

from ...core.model.results import Skipped, SkipReason
from ..blender.data_paths import PropertyKey
from ..scene.clip import Clip, list_distinct_slots
from ..scene.mode_reader import find_current_mode
from ..scene.track_reader import Target, TrackId
from ..storage.change_detection import (
    compute_fingerprints,
    find_first_difference,
    get_curve_settings,
)
from ..storage.slot_state import TrackVersions
from .retime import detect_curve_retime, retime_source
from .track_baking import ComputedBake, TrackJob, create_job, run_jobs

_INACTIVE_MODE = Skipped(
    SkipReason.ROTATION_MODE, "it is no longer in the rotation mode that it was baked in"
)


@dataclass(frozen=True)
class TrackStatus:
    clip: Clip
    key: PropertyKey
    is_edited: bool = False
    original: ComputedBake | None = None  # of an edited track: the bake as written, if reproducible
    is_outdated: bool = False
    expected: ComputedBake | Skipped | None = None  # what the source gives now, if that was checked

    @property
    def track(self) -> TrackVersions:
        return self.clip.state.tracks[self.key]

    @property
    def target(self) -> Target:
        """The bone in the mode that it was baked in."""
        return Target(self.clip, self.key.bone, self.track.record.mode)


def find_edits(clips: Iterable[Clip]) -> dict[TrackId, TrackStatus]:
    """Return each baked track's status as far as `is_edited`, which needs no bake if it is False.

    Keys that were only shifted or scaled in time are no work: the source is retimed to match, in
    the working copy.
    """
    tracks = (
        (clip, item)
        for clip in list_distinct_slots(list(clips))
        for item in clip.state.tracks.items()
    )
    return find_track_edits(
        Target(clip, key.bone, track.record.mode) for clip, (key, track) in tracks
    )


def find_track_edits(targets: Iterable[Target]) -> dict[TrackId, TrackStatus]:
    """As `find_edits`, for those of `targets` that are baked."""
    statuses = {
        t.track_id: TrackStatus(t.clip, t.key) for t in targets if t.key in t.clip.state.tracks
    }
    changed = [
        status
        for status in statuses.values()
        if (baked := status.track.baked)
        and compute_fingerprints(baked) != status.track.record.fingerprints
    ]
    for status, result in zip(changed, run_jobs(list(map(_create_original_job, changed)))):
        original = result if isinstance(result, ComputedBake) else None
        if original and original.record.digest != status.track.record.digest:
            original = None
        if not (original and _try_apply_retime(status, original)):
            statuses[status.target.track_id] = replace(status, is_edited=True, original=original)
    for status in changed[:1]:
        status.clip.repository.clear_memo()  # a source may have been retimed
    return statuses


def check_sources(statuses: Sequence[TrackStatus]) -> list[TrackStatus]:
    """Complete statuses from `find_edits` by baking each source again, in memory."""
    modes = [find_current_mode(status.clip, status.key) for status in statuses]
    jobs = []
    for status, mode in zip(statuses, modes):
        if mode:
            target, record = Target(status.clip, status.key.bone, mode), status.track.record
            job = create_job(
                target,
                status.clip.state.get_source(status.key),
                record.settings,
                kept_flips=record.kept_flips,
            )
            jobs.append(job._replace(signs=record.signs))
    results = iter(run_jobs(jobs))
    return [
        _compare_with_source(status, next(results) if mode else _INACTIVE_MODE)
        for status, mode in zip(statuses, modes)
    ]


def _compare_with_source(status: TrackStatus, expected: ComputedBake | Skipped) -> TrackStatus:
    track, status = status.track, replace(status, expected=expected)
    if isinstance(expected, Skipped) or expected.job.source.target.mode != track.record.mode:
        return replace(status, is_outdated=True)
    if track.baked and find_first_difference(track.baked, expected.curves) is None:
        return replace(status, is_edited=False)
    if track.baked and not status.is_edited:
        return replace(status, is_outdated=True)
    return replace(status, is_outdated=expected.record.fingerprints != track.record.fingerprints)


def _create_original_job(status: TrackStatus) -> TrackJob:
    record = status.track.record
    curves = status.track.base or status.clip.state.get_source(status.key)
    job = create_job(status.target, curves, record.settings, record)
    return job._replace(signs=record.signs)


def _try_apply_retime(status: TrackStatus, original: ComputedBake) -> bool:
    """If the baked curves differ from `original` in timing at most, follow them: return True."""
    state, baked = status.clip.state, status.track.baked
    assert baked is not None
    if status.track.source is None:
        return False
    if find_first_difference(baked, original.curves) is not None:
        retime = detect_curve_retime(original.curves, baked)
        settings = (list(map(get_curve_settings, curves)) for curves in (baked, original.curves))
        if not (retime and retime.is_exact and eq(*settings)):
            return False
        retime_source(state, status.key, retime.time_map)
    record = replace(status.track.record, fingerprints=compute_fingerprints(baked))
    state.update_track(status.key, record=record, base=None)
    return True
