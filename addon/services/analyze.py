"""Analyze: lists what is wrong with the keys that play, and changes nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...core.model.results import Finding, FindingKind, Skipped
from ...core.model.settings import Settings
from ...core.model.track import Track
from ...core.pipelines.analyze import analyze_tracks
from ..scene.joint_judge import judge_flips
from ..scene.mode_reader import list_rotation_modes
from ..scene.selection import Selection
from ..scene.track_reader import Target, TrackId, list_targets, read_playing, read_source
from .bake_status import TrackStatus, find_track_edits
from .pose_scan import Pops
from .report import Report
from .report_builder import Outcome, build_report


def analyze_clips(
    selections: Sequence[Selection], settings: Settings, pops: Pops | None = None
) -> Report:
    """Report on the selected bones, and on those that have `pops` from `scan_poses`."""
    targets = list_targets(selections, require_keys=pops is None)
    popping = _list_popping_targets(selections, pops or {})
    report = analyze_targets(list(dict.fromkeys((*targets, *popping))), settings)
    if not pops:
        return report
    entries = (replace(e, findings=(*e.findings, *pops.get(e.key, ()))) for e in report.entries)
    return replace(report, entries=tuple(entries))


def analyze_targets(targets: Sequence[Target], settings: Settings) -> Report:
    """Return a report with an entry for each of `targets`, in order."""
    inputs = judge_flips(list(map(read_playing, targets)), settings)
    outcomes = {item.target: Outcome(settings, item.track) for item in inputs}
    statuses = find_track_edits(t for t in targets if not t.clip.state.shows_source)
    tracks = {t: track for t, (_, track, *_) in outcomes.items() if isinstance(track, Track)}
    for (target, track), result in zip(
        tracks.items(), analyze_tracks([*tracks.values()], settings)
    ):
        status = statuses.get(target.track_id)
        if isinstance(result, Skipped):
            outcomes[target] = Outcome(settings, track, skipped=result)
        elif status and not status.is_edited:
            baked_settings, source = status.track.record.settings, read_source(target).track
            findings = [_reclassify_baked_spin(finding, baked_settings) for finding in result]
            kept_flips = status.track.record.kept_flips
            plotted = replace(source, kept_flips=kept_flips) if isinstance(source, Track) else track
            outcomes[target] = Outcome(baked_settings, plotted, findings, is_baked=True)
        else:
            outcomes[target] = Outcome(settings, track, result)
    return build_report(outcomes | _add_preserved_flips(outcomes, statuses))


def _list_popping_targets(selections: Sequence[Selection], pops: Pops) -> list[Target]:
    clips = {(clip.owner.name, clip.name, clip.slot): clip for clip, _ in selections}
    bones = ((clips[key[:3]], key.bone) for key in pops)
    return [Target(clip, bone, list_rotation_modes(clip, bone)[0]) for clip, bone in bones]


def _add_preserved_flips(
    outcomes: Mapping[Target, Outcome], statuses: Mapping[TrackId, TrackStatus]
) -> dict[Target, Outcome]:
    """A flip that a bake had to keep still plays, though its dense keys no longer show it."""
    sources_by_settings: dict[Settings, dict[Target, Track]] = defaultdict(dict)
    for target, outcome in outcomes.items():
        if outcome.is_baked and isinstance(outcome.track, Track):
            signs = statuses[target.track_id].track.record.signs
            sources_by_settings[outcome.settings][target] = replace(outcome.track, signs=signs)
    updated = {}
    for settings, sources in sources_by_settings.items():
        results = analyze_tracks(list(sources.values()), settings)
        for (target, source), findings in zip(sources.items(), results):
            if not isinstance(findings, Skipped):
                flips = [f for f in findings if f.is_fault and not f.is_correctable]
                findings = [*outcomes[target].findings, *flips]
                updated[target] = outcomes[target]._replace(findings=findings, signs=source.signs)
    return updated


def _reclassify_baked_spin(finding: Finding, settings: Settings) -> Finding:
    """A baked spin of over half a turn a frame reads as a wrap, but a bake leaves no wraps."""
    if not finding.is_fault:
        return finding
    if settings.tick_range is not None:
        start, end = settings.tick_range
        if finding.start >= end or finding.end <= start:
            return finding
    return finding._replace(kind=FindingKind.SPIN)
