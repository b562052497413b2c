"""Export: a baked bone's samples as baked, and any other bone's as a bake would give them."""

from collections.abc import Sequence
from pathlib import Path

from ...core.model.errors import SlerpBakeError
from ...core.model.settings import Settings
from ...core.serialization.csv_writer import to_csv
from ...core.serialization.exported_track import ExportedTrack
from ...core.serialization.json_writer import to_json
from ..blender.data_paths import get_public_name
from ..scene.selection import Selection
from ..scene.track_reader import Target, list_targets, read_source
from .bake_status import check_sources, find_edits
from .editing import require_sources
from .file_writer import replace_file
from .report import Report
from .report_builder import Outcome, build_report
from .track_baking import ComputedBake, TrackJob, assign_signs, judge_jobs, run_jobs
from .verify import iter_problems

WRITERS = {".json": to_json, ".csv": to_csv}


def export_samples(selections: Sequence[Selection], settings: Settings, path: Path) -> Report:
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise SlerpBakeError(f'Cannot export to "{path}": the name must end in .json or .csv')
    require_sources(clip for clip, _ in selections)
    targets = list_targets(selections)
    results = _repeat_bakes(targets)
    track_inputs = list(map(read_source, targets))
    outcomes = {
        track_input.target: Outcome(settings, track_input.track) for track_input in track_inputs
    }
    jobs = assign_signs(
        judge_jobs([TrackJob(r, settings) for r in track_inputs if r.target not in results])
    )
    for job, result in zip(jobs, run_jobs(jobs, limit_total=True)):
        if isinstance(result, ComputedBake):
            results[job.source.target] = result
        else:
            outcomes[job.source.target] = Outcome(settings, job.source.track, skipped=result)
    report = build_report(outcomes)
    report.require_result()
    items = [
        ExportedTrack(
            t.clip.owner.name,
            t.clip.name,
            get_public_name(t.bone),
            r.track,
            r.job.settings,
            r.result,
        )
        for t, r in results.items()
    ]
    text = writer(items)
    with replace_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
    return report


def _repeat_bakes(targets: Sequence[Target]) -> dict[Target, ComputedBake]:
    """Return the bakes of the targets that have one. Raises if one of them is outdated."""
    track_ids = {target.track_id for target in targets}
    statuses = find_edits(target.clip for target in targets)
    results = {}
    for status in check_sources([status for i, status in statuses.items() if i in track_ids]):
        if status.is_outdated:
            *_, problem = iter_problems(status)
            raise SlerpBakeError(f"Cannot export {problem.describe(status.clip.name)}")
        results[status.target.track_id] = status.expected
    return {t: results[t.track_id] for t in targets if t.track_id in results}
