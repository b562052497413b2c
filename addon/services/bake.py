"""Bake: replaces the selected bones' rotation curves, and stores their source with the action."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.model.progress import ProgressCallback, ignore_progress
from ...core.model.results import Skipped, SkipReason
from ...core.model.settings import Settings
from ...core.model.units import TICKS_PER_FRAME
from ..blender import actions
from ..blender.action_users import is_read_only
from ..scene import nla_reader
from ..scene.clip import list_distinct_slots
from ..scene.selection import Selection, filter_bakeable_selections
from ..scene.track_reader import Target, list_targets
from ..storage import bake_record, local_copies
from ..storage.change_detection import RESERVED_PROPERTIES
from . import refresh
from .bake_status import find_edits
from .editing import UnitOfWork, describe_read_only, open_unit_of_work, require_sources
from .keep_edits import EditPolicy, resolve_edits
from .report import KeyReduction, Report, count_keys, format_others
from .report_builder import Outcome, build_report
from .track_baking import ComputedBake, TrackJob, assign_signs, create_job, judge_jobs, run_jobs


def bake_clips(
    selections: Sequence[Selection],
    settings: Settings,
    *,
    edit_policy: EditPolicy = EditPolicy.ASK,
    report_progress: ProgressCallback = ignore_progress,
) -> Report:
    """Bake the selected bones with `settings`, and update the clips' other outdated bones."""
    with open_unit_of_work(filter_bakeable_selections(selections)) as work:
        require_sources(work.clips)
        _sync_local_copies(work)
        previously_baked = {clip.state for clip in work.clips if clip.state.tracks}
        statuses = find_edits(work.clips)
        refresh.unbake_converted_tracks(work, statuses.values())
        statuses = {
            track_id: status
            for track_id, status in statuses.items()
            if track_id.key in track_id.state.tracks
        }
        targets = list_targets(work.selections, require_keys=not previously_baked)
        previous_blend_flips = nla_reader.find_blend_flips(targets)
        for track_id in (target.track_id for target in targets):
            if (status := statuses.get(track_id)) and status.is_edited:
                resolve_edits(work, status, edit_policy)
                statuses[track_id] = replace(status, is_edited=False)
        for state in previously_baked:
            state.shows_source = False

        jobs = assign_signs(judge_jobs([_create_job(target, settings) for target in targets]))
        outcomes = {}
        results = run_jobs(jobs, limit_total=True, report_progress=report_progress)
        for job, result in zip(jobs, results):
            target, outcome = job.source.target, Outcome(settings, job.source.track)
            if isinstance(result, ComputedBake):
                refresh.store_bake(result)
                statuses.pop(target.track_id, None)
                outcomes[target] = outcome._replace(
                    findings=result.result.findings,
                    are_faults_fixed=True,
                    is_baked=True,
                    signs=job.signs,
                    follows_channels=result.result.follows_channels,
                )
            else:
                outcomes[target] = outcome._replace(skipped=result)
        refresh.refresh_tracks(work, statuses.values())
        report = build_report(outcomes, previous_blend_flips)
        if not work.messages:
            report.require_result()
        work.save_preserved()
        work.save(c for c in work.clips if c.state.tracks or c.state in previously_baked)
    bakes = [result for result in results if isinstance(result, ComputedBake)]
    if settings.is_sparse:
        return replace(report, warnings=tuple(work.messages), reduction=_measure_reduction(bakes))
    return replace(report, warnings=(*work.messages, *_warn_of_dense_keys(bakes, settings)))


def _measure_reduction(bakes: Sequence[ComputedBake]) -> KeyReduction:
    reductions = (
        KeyReduction(b.track.key_count, count_keys(b.curves), b.result.max_error) for b in bakes
    )
    return sum(reductions, KeyReduction())


def _warn_of_dense_keys(bakes: Sequence[ComputedBake], settings: Settings) -> list[str]:
    """A bake keeps every source key, so a step larger than their spacing removes none."""
    numerator, denominator = settings.step
    if numerator <= denominator:
        return []
    step_ticks = numerator * TICKS_PER_FRAME // denominator
    dense = [
        bake.job.source.target.label
        for bake in bakes
        if len(times := bake.result.times) - 2 > 3 * (times[-1] - times[0]) // (2 * step_ticks)
        and 10 * max(c.key_count for c in bake.track.keyed_channels) >= 9 * len(times)
    ]
    return [
        f'Step cannot thin the keys of "{label}"{format_others(len(dense))}, '
        "since a dense bake keeps each of them. Set Keys to Sparse"
        for label in dense[:1]
    ]


def _create_job(target: Target, settings: Settings) -> TrackJob:
    clip = target.clip
    job = create_job(target, clip.state.get_source(target.key), settings)
    needs_local_copy = actions.is_linked(clip.action) and not isinstance(job.source.track, Skipped)
    if needs_local_copy and is_read_only(clip.owner):
        return job._replace(
            source=replace(
                job.source, track=Skipped(SkipReason.READ_ONLY, describe_read_only(clip))
            )
        )
    return job


def _sync_local_copies(work: UnitOfWork) -> None:
    """Give each unedited local copy its library's current curves, as the source of its bake."""
    has_changed = False
    for clip in {clip.action: clip for clip in list_distinct_slots(work.clips)}.values():
        repository, copy = clip.repository, clip.action
        if not local_copies.has_library_changed(repository, copy):
            continue
        clips = [replace(clip, slot=state.slot) for state in repository.iter_states(copy)]
        is_edited = any(status.is_edited for status in find_edits(clips).values())
        if is_edited or local_copies.has_local_edits(repository, copy):
            work.messages.append(
                f'The linked original of "{clip.name}" has changed, but so has this copy; '
                "Restore and bake again to use the library's version"
            )
            continue
        for state in (clip.state for clip in clips):
            state.shows_source = True
            for key in state.tracks:
                state.update_track(key, baked=None)
        work.save(clips)
        record = bake_record.read_record(copy)
        assert record.linked is not None
        work.transaction.back_up_fcurves(copy)
        actions.copy_all_fcurves(record.linked, copy)
        work.transaction.copy_metadata(record.linked, copy, RESERVED_PROPERTIES)
        fingerprint = local_copies.compute_source_fingerprint(repository, record.linked)
        value = bake_record.serialize_record(replace(record, linked_fingerprint=fingerprint))
        work.transaction.set_custom_property(copy, bake_record.PROPERTY, value)
        has_changed = True
    if has_changed:
        work.reload({})
