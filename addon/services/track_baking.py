"""Bakes tracks in memory, into the curves that would be written."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...core.model.progress import ProgressCallback, ignore_progress
from ...core.model.results import Skipped
from ...core.model.settings import ALGORITHM_VERSION, Settings
from ...core.model.track import KEYED_SIGNS, Signs, Track
from ...core.pipelines import bake as core
from ...core.pipelines.convert import convert_tracks
from ..blender import modifiers
from ..blender.fcurves import CurveData, CurveSet
from ..scene import nla_reader
from ..scene.joint_judge import judge_flips
from ..scene.nla_reader import PendingTrack
from ..scene.track_reader import Target, TrackInput, read_curves
from ..storage.bake_record import OriginRecord, TrackRecord
from ..storage.change_detection import compute_fingerprints


class Origin(NamedTuple):
    """What a job's source was converted from."""

    record: OriginRecord
    source: TrackInput


class TrackJob(NamedTuple):
    source: TrackInput
    settings: Settings
    signs: Signs = KEYED_SIGNS
    stored_origin: Origin | None = None

    @property
    def origin(self) -> Origin | None:
        """What is baked in place of `source`, unless something now reads the converted values."""
        if self.stored_origin is None:
            return None
        track = self.source.track
        is_read = not isinstance(track, Track) or track.constraints.keeps_values
        return None if is_read or self.signs != KEYED_SIGNS else self.stored_origin


@dataclass(frozen=True)
class ComputedBake:
    job: TrackJob
    track: Track  # the source with the job's signs, or its origin
    result: core.BakeResult

    @cached_property
    def curves(self) -> CurveSet:
        """The baked keys, under the source's modifiers. An unbaked channel stays as it is."""
        return tuple(
            CurveData(
                channel,
                modifiers=modifiers.replace_cycles(
                    curve.modifiers if curve and not curve.is_muted else (), channel.cycles
                ),
            )
            if channel
            else curve
            for curve, channel in zip(self.job.source.curves, self.result.channels)
        )

    @cached_property
    def record(self) -> TrackRecord:
        source, settings, signs, _ = self.job
        assert isinstance(source.track, Track)
        digest, fingerprints = self.result.compute_digest(), compute_fingerprints(self.curves)
        return TrackRecord(
            source.target.mode,
            ALGORITHM_VERSION,
            settings,
            source.fill,
            signs,
            source.track.constraints,
            digest,
            fingerprints,
            self.job.origin and self.job.origin.record,
            source.track.kept_flips,
        )


def create_job(
    target: Target,
    curves: CurveSet,
    settings: Settings,
    record: TrackRecord | None = None,
    *,
    kept_flips: tuple[int, ...] = (),
) -> TrackJob:
    """With a `record`, the job has that bake's inputs rather than those of the scene now."""
    # Keys outside a frame range are carried over, with everything that is stored on them.
    include_all_columns = settings.frame_range is not None or settings.is_sparse
    source = read_curves(
        target,
        curves,
        include_all_columns=include_all_columns,
        fill=record and record.fill,
        constraints=record and record.constraints,
        kept_flips=record.kept_flips if record else kept_flips,
    )
    versions = target.clip.state.tracks.get(target.key)
    if not (versions and (stored := versions.get_origin(curves))):
        return TrackJob(source, settings)
    origin, origin_curves = stored
    origin_input = read_curves(
        replace(target, mode=origin.mode),
        origin_curves,
        include_all_columns=include_all_columns,
        fill=origin.fill,
        constraints=origin.constraints,
        kept_flips=origin.kept_flips,
    )
    return TrackJob(source, settings, stored_origin=Origin(origin, origin_input))


def judge_jobs(jobs: Sequence[TrackJob]) -> list[TrackJob]:
    """Return the jobs with the flips that their joints need marked as kept."""
    judged = {}
    for settings in {job.settings for job in jobs}:
        sources = {i: job.source for i, job in enumerate(jobs) if job.settings == settings}
        judged.update(zip(sources, judge_flips([*sources.values()], settings)))
    return [
        job if judged[i] is job.source else job._replace(source=judged[i])
        for i, job in enumerate(jobs)
    ]


def assign_signs(jobs: Sequence[TrackJob]) -> list[TrackJob]:
    """Return the jobs with the signs that their NLA blends need."""
    pending = {
        source.target: PendingTrack(source.track, settings)
        for source, settings, *_ in jobs
        if isinstance(source.track, Track)
    }
    signs = nla_reader.choose_signs(pending)
    chosen = (signs.get(job.source.target.track_id, KEYED_SIGNS) for job in jobs)
    return [job if job.signs is new else job._replace(signs=new) for job, new in zip(jobs, chosen)]


def run_jobs(
    jobs: Sequence[TrackJob],
    *,
    limit_total: bool = False,
    report_progress: ProgressCallback = ignore_progress,
) -> list[ComputedBake | Skipped]:
    """Return one result per job. With `limit_total`, the key limit is on all jobs together."""
    results: dict[int, ComputedBake | Skipped] = {}
    tracks_by_settings: dict[Settings, dict[int, Track]] = defaultdict(dict)
    for index, job in enumerate(jobs):
        track = (job.origin or job).source.track
        if isinstance(track, Skipped):
            results[index] = track
        else:
            signed = track if track.signs is job.signs else replace(track, signs=job.signs)
            tracks_by_settings[job.settings][index] = signed
    for settings, tracks in tracks_by_settings.items():
        baked = core.bake_tracks(
            list(tracks.values()),
            settings,
            limit_total=limit_total,
            report_progress=report_progress,
        )
        for (index, track), samples in zip(tracks.items(), baked):
            if isinstance(samples, Skipped):
                results[index] = samples
            else:
                results[index] = ComputedBake(jobs[index], track, samples)
    results |= _convert_origin_bakes(results)
    return [results[index] for index in range(len(jobs))]


def _convert_origin_bakes(
    results: Mapping[int, ComputedBake | Skipped],
) -> dict[int, ComputedBake | Skipped]:
    """Return the bakes that were made from an origin, with keys in their bone's current mode."""
    groups: dict[tuple[str, Settings], dict[int, ComputedBake]] = defaultdict(dict)
    for index, bake in results.items():
        if isinstance(bake, ComputedBake) and (origin := bake.job.origin):
            settings = Settings(
                key_density=bake.job.settings.key_density, tolerance=origin.record.tolerance
            )
            groups[bake.job.source.target.mode, settings][index] = bake
    converted: dict[int, ComputedBake | Skipped] = {}
    for (mode, settings), bakes in groups.items():
        tracks = [bake.track.replace_channels(bake.result.channels) for bake in bakes.values()]
        for (index, bake), keys in zip(bakes.items(), convert_tracks(tracks, mode, settings)):
            if isinstance(keys, Skipped):
                converted[index] = keys
            else:
                max_error = bake.result.max_error + keys.max_error
                result = replace(bake.result, channels=keys.channels, max_error=max_error)
                converted[index] = replace(bake, result=result)
    return converted
