"""Fix Flips: corrects the keys that play, and the source that is stored behind them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ...core.model.errors import SlerpBakeError
from ...core.model.results import Finding, Skipped, SkipReason
from ...core.model.settings import Settings
from ...core.model.track import Track
from ...core.model.units import MAX_FRAME
from ...core.pipelines import fix_flips as core
from ..blender import fcurves
from ..blender.actions import is_linked
from ..blender.fcurves import CurveSet
from ..scene import nla_reader
from ..scene.selection import Selection
from ..scene.track_reader import list_targets, read_playing, read_source
from .bake_status import find_edits
from .corrected_curves import apply_correction, find_edit_blocker
from .editing import open_unit_of_work, require_sources
from .refresh import refresh_tracks
from .report import Report
from .report_builder import Outcome, build_report
from .track_baking import TrackJob, assign_signs, judge_jobs

FRAME_TOLERANCE = 1e-3
_LINKED = Skipped(
    SkipReason.READ_ONLY,
    "its action is linked from another file; fix it there, make it local, or bake it",
)


def fix_flips(selections: Sequence[Selection], settings: Settings) -> Report:
    with open_unit_of_work(selections) as work:
        require_sources(work.clips)
        targets = list_targets(work.selections)
        statuses = find_edits(clip for clip in work.clips if not clip.state.shows_source)
        edited = {track_id for track_id, status in statuses.items() if status.is_edited}
        previous_blend_flips = nla_reader.find_blend_flips(targets)
        # An unedited bake is corrected through its source, and an edited one beside it.
        track_inputs = [
            (read_playing if target.track_id in edited else read_source)(
                target, include_all_columns=True
            )
            for target in targets
        ]
        jobs = judge_jobs([TrackJob(track_input, settings) for track_input in track_inputs])
        # The others' signs must suit a track that will stay as it is.
        signed = {job.source.target: job for job in assign_signs(list(filter(_is_editable, jobs)))}
        jobs = [signed.get(job.source.target, job) for job in jobs]
        outcomes, changed = {}, {}
        for job, (findings, curves) in zip(jobs, _correct_curves(jobs, settings)):
            target, track_id = job.source.target, job.source.target.track_id
            outcomes[target] = Outcome(
                settings,
                job.source.track,
                findings,
                are_faults_fixed=isinstance(curves, tuple),
                signs=job.signs,
                is_baked=track_id in statuses and track_id not in edited,
                skipped=curves if isinstance(curves, Skipped) else None,
            )
            if isinstance(curves, tuple):
                changed[track_id] = target
                if track_id in edited:
                    track_id.state.update_track(track_id.key, baked=curves)
                else:
                    track_id.state.set_source(track_id.key, curves)

        hidden_sources = [
            TrackJob(read_source(target, include_all_columns=True), settings)
            for target in targets
            if target.track_id in edited
        ]
        hidden_sources = judge_jobs(hidden_sources)
        for job, (_, curves) in zip(hidden_sources, _correct_curves(hidden_sources, settings)):
            state, key = track_id = job.source.target.track_id
            if isinstance(curves, tuple):
                changed[track_id] = job.source.target
                base = state.tracks[key].base or job.source.curves
                state.update_track(key, source=curves, base=base)
        work.clips[0].repository.clear_memo()
        refresh_tracks(work, [statuses[i] for i in changed if i in statuses and i not in edited])

        for target, outcome in outcomes.items():
            if target.track_id in changed:
                track_input = (read_source if outcome.is_baked else read_playing)(target)
                outcomes[target] = outcome._replace(track=track_input.track)
        report = build_report(outcomes, previous_blend_flips, work.messages)
        report.require_result()
        work.save(target.clip for target in changed.values())
    return report


def fix_finding(selection: Selection, frame: float | None, *, keep_spins: bool) -> Report:
    """Fix the flip that starts at `frame` or, for None, only the bone's blend flips."""
    is_timed = frame is not None and abs(frame) < MAX_FRAME - 1
    start = math.floor(frame + FRAME_TOLERANCE) if frame is not None and is_timed else MAX_FRAME - 1
    report = fix_flips([selection], Settings(keep_spins=keep_spins, frame_range=(start, start + 1)))
    if not any(entry.fixed_findings or entry.findings for entry in report.entries):
        raise SlerpBakeError(f'"{report.entries[0].label}" has no flip to fix there; analyze again')
    return report


def _correct_curves(
    jobs: Sequence[TrackJob], settings: Settings
) -> list[tuple[list[Finding], CurveSet | Skipped | None]]:
    """Return, per job, its findings and its corrected curves, or None if nothing changes."""
    tracks = [job.source.track for job in jobs]
    readable = [replace(t, signs=job.signs) for t, job in zip(tracks, jobs) if isinstance(t, Track)]
    results, outcomes = iter(core.correct_tracks(readable, settings)), []
    for job, track in zip(jobs, tracks):
        result = track if isinstance(track, Skipped) else next(results)
        if isinstance(result, Skipped):
            outcomes.append(([], result))
        elif not result.channels:
            outcomes.append((result.findings, None))
        elif skipped := _find_skip_reason(job, result):
            outcomes.append((result.findings, skipped))
        else:
            outcomes.append((result.findings, apply_correction(job.source, result)))
    return outcomes


def _is_editable(job: TrackJob) -> bool:
    target = job.source.target
    in_action = target.clip.state.fcurves.get(target.key, {}).values()
    return not (is_linked(target.clip.action) or any(map(fcurves.is_locked, in_action)))


def _find_skip_reason(job: TrackJob, result: core.CorrectionResult) -> Skipped | None:
    is_read_only = is_linked(job.source.target.clip.action)
    return find_edit_blocker(job.source, result) or (_LINKED if is_read_only else None)
