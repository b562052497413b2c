"""Bake: tracks in, baked keys out."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arithmetic.fixed import BITS
from ..continuity.correction_plan import plan_corrections
from ..continuity.detection import list_findings
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import align_flat_channels, resolve_constraints
from ..curves.validation import map_valid_tracks
from ..encoding.range_splicing import mask_spliced_tracks, splice_into_source
from ..encoding.raw_values import keep_raw_values, mask_changed_representation, separate_channels
from ..encoding.rotation_channels import (
    apply_sample_signs,
    create_linear_channels,
    create_linear_keys,
)
from ..encoding.sparse_keys import fit_sparse_keys
from ..model.arrays import Float32Array, MaskArray, SampleArray, TickArray
from ..model.channel import Channel
from ..model.constraints import Constraints
from ..model.float_conversion import to_fixed
from ..model.progress import ProgressCallback, ignore_progress
from ..model.results import Finding, Skipped
from ..model.settings import Settings
from ..model.track import Track
from ..sampling.interpolators import create_interpolator
from ..sampling.sample_times import BakeRange, SampleTimes, compute_bake_range, compute_sample_times
from ..sampling.sampler import sample_poses
from ..sampling.sampling_plan import SamplingPlan, plan_sampling
from ..sampling.size_limit import check_size, estimate_sample_counts


@dataclass(frozen=True)
class BakeResult:
    """One track's samples, a row for each, and the channels that store them."""

    times: TickArray
    poses: SampleArray
    is_hold: MaskArray  # the sample is held until the next
    # Without `columns` where Blender may solve the handles, and None where none may be added.
    channels: tuple[Channel | None, ...]
    findings: list[Finding]  # of the source
    follows_channels: bool  # constraints ruled out slerp for the whole track
    max_error: int = 0  # the binary angle by which `channels` miss the samples

    def compute_digest(self) -> str:
        """Return the SHA-256 of the samples that docs/specification.md defines."""
        digest = hashlib.sha256(self.times.astype("<i8", copy=False).data)
        for component in self.poses:
            digest.update(component.astype("<i4", copy=False).data)
        digest.update(self.is_hold.data)
        return digest.hexdigest()


def combine_digests(digests: Iterable[str]) -> str:
    """Return one digest for several tracks, whatever their names and order."""
    return hashlib.sha256(bytes.fromhex("".join(sorted(digests)))).hexdigest()


def bake_tracks(
    tracks: Sequence[Track],
    settings: Settings,
    *,
    limit_total: bool = True,
    report_progress: ProgressCallback = ignore_progress,
) -> list[BakeResult | Skipped]:
    """Return one result per track, which depends on that track and `settings` alone.

    The keyframe limit applies to all tracks together or, without `limit_total`, to each.
    """
    tracks = list(map(align_flat_channels, tracks))
    sample_counts = estimate_sample_counts(tracks, settings)
    if limit_total:
        check_size(tracks, sample_counts)
    else:
        for track, count in zip(tracks, sample_counts):
            check_size([track], [count])
    return map_valid_tracks(
        partial(_bake_batch, settings),
        tracks,
        sample_counts,
        settings.tick_range,
        get_group=lambda track: settings.is_sparse and resolve_constraints(track).is_raw,
        report_progress=report_progress,
    )


def _bake_batch(
    settings: Settings, source: SegmentTable, _: list[int]
) -> list[BakeResult | Skipped]:
    corrections = plan_corrections(source, settings)
    plan = plan_sampling(source, corrections, settings)
    bake_range = compute_bake_range(source, settings)
    times = compute_sample_times(plan, bake_range)
    interpolator = create_interpolator(plan, settings.method)
    samples = sample_poses(plan, interpolator, times.segment_rows, times.sample_time)
    poses = apply_sample_signs(plan, times, samples.poses)
    values = source.mode.encode_samples(times.layout, poses, settings.fraction_bits, samples.values)
    values = keep_raw_values(plan, times, poses, samples.values, values)
    channels_by_track, max_errors = _encode_keys(plan, source, bake_range, times, values)
    findings = list_findings(source, corrections, settings)

    results: list[BakeResult | Skipped] = []
    for index, rows in enumerate(times.layout.list_slices()):
        channels = channels_by_track[index]
        if follows_channels := source.constraints[index].follows_channels:
            channels = separate_channels(source.tracks[index], channels)
        samples_of_track = times.key_time[rows], poses[:, rows], times.is_hold[rows]
        results.append(
            BakeResult(
                *samples_of_track, channels, findings[index], follows_channels, max_errors[index]
            )
        )

    failed = np.flatnonzero(
        mask_changed_representation(plan, times, samples.values, values)
    ).tolist()
    retried = [_follow_channels(source.tracks[index]) for index in failed]
    for index, result in zip(failed, bake_tracks(retried, settings, limit_total=False)):
        results[index] = result
    return results


def _encode_keys(
    plan: SamplingPlan,
    source: SegmentTable,
    bake_range: BakeRange,
    times: SampleTimes,
    values: Float32Array,
) -> tuple[list[tuple[Channel, ...]], list[int]]:
    """Return each track's channels for the (channel, sample) `values`, and their largest error."""
    if plan.settings.is_sparse:
        tolerance = plan.settings.tolerance_angle
        keys = fit_sparse_keys(plan, source, times, source.mode, to_fixed(values, BITS), tolerance)
        return splice_into_source(
            source, bake_range, keys.layout, keys.table
        ), keys.max_errors.tolist()
    channels = create_linear_channels(source.tracks, times, values)
    if (is_spliced := mask_spliced_tracks(source, bake_range)).any():
        keys = create_linear_keys(times, to_fixed(values, BITS))
        pairs = zip(channels, splice_into_source(source, bake_range, *keys))
        channels = [pair[index] for pair, index in zip(pairs, is_spliced.tolist())]
    return channels, [0] * len(channels)


def _follow_channels(track: Track) -> Track:
    return replace(track, constraints=track.constraints.combine(Constraints(follows_channels=True)))
