"""Convert: keys a track's motion, as it plays, in another rotation mode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.fixed import BITS, mul_long
from ..arithmetic.vector import dot
from ..batching.ragged_layout import gather_components
from ..continuity.correction import VALUE_TOLERANCE
from ..continuity.correction_plan import plan_corrections
from ..curves.channel_batch import ChannelBatch
from ..curves.evaluation import SLOPE_HANDLE_TICKS
from ..curves.keyframe_table import KeyframeBatch, write_keyframes
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import align_flat_channels, has_offset_cycles, has_uneven_cycles
from ..curves.validation import map_valid_tracks
from ..encoding.rotation_channels import create_linear_channels
from ..encoding.sparse_keys import fit_sparse_keys
from ..model.arrays import Float32Array, MaskArray, Q30Array
from ..model.channel import Channel
from ..model.float_conversion import to_fixed
from ..model.progress import ProgressCallback, ignore_progress
from ..model.results import Skipped
from ..model.settings import Settings
from ..model.track import Track
from ..rotation_modes.registry import MODES_BY_NAME
from ..sampling.interpolators import ChannelInterpolator
from ..sampling.knot_velocities import mask_closed_tracks
from ..sampling.sample_times import SampleTimes, compute_bake_range, compute_sample_times
from ..sampling.sampler import sample_poses
from ..sampling.sampling_plan import SamplingPlan, plan_source_sampling
from ..sampling.size_limit import check_size, estimate_sample_counts
from .euler_orders import has_equivalent_order

SPIN_SUBDIVISIONS = 4  # of the step, for as long as a spin exceeds a quarter turn in one
MAX_STEP_DENOMINATOR = 64


@dataclass(frozen=True)
class Conversion:
    channels: tuple[Channel | None, ...]  # None where the track has no curve and needs none
    max_error: int = 0  # a binary angle
    loss: str | None = None  # a clause on the motion that `channels` cannot repeat, if any
    is_unchanged: bool = False  # the track's own keys give the same poses in the new mode


def convert_tracks(
    tracks: Sequence[Track],
    mode_name: str,
    settings: Settings,
    report_progress: ProgressCallback = ignore_progress,
) -> list[Conversion | Skipped]:
    """Return each track's keys in the named mode, at the key density of `settings`."""
    results: dict[int, Conversion | Skipped] = {}
    for index, track in enumerate(tracks):
        if has_equivalent_order(track, mode_name):
            channels = tuple(c if isinstance(c, Channel) else None for c in track.channels)
            results[index] = Conversion(channels, is_unchanged=True)
    changed = {i: align_flat_channels(t) for i, t in enumerate(tracks) if i not in results}
    sample_counts = estimate_sample_counts([*changed.values()], settings)
    check_size([*changed.values()], sample_counts)
    job = partial(_convert_batch, mode_name, settings)
    converted = map_valid_tracks(
        job, [*changed.values()], sample_counts, report_progress=report_progress
    )
    results.update(zip(changed, converted))
    return [results[index] for index in range(len(tracks))]


def _convert_batch(
    mode_name: str, settings: Settings, source: SegmentTable, _: list[int]
) -> list[Conversion | Skipped]:
    plan = plan_source_sampling(source, settings.step)
    times = compute_sample_times(plan, compute_bake_range(source, plan.settings))
    samples = sample_poses(plan, ChannelInterpolator(), times.segment_rows, times.sample_time)
    # Adjacent samples are joined the short way, so a wrap between two frames is not converted.
    poses, layout = tuple(samples.poses.astype(np.int64)), times.layout
    is_opposed = dot(poses, gather_components(poses, layout.next_indices)) < 0
    signed_poses = np.where(layout.sum_preceding(is_opposed) & 1, -samples.poses, samples.poses)
    mode = MODES_BY_NAME[mode_name]
    guide = np.zeros((mode.channel_count, layout.row_count), np.int64)
    values = mode.encode_samples(layout, signed_poses, plan.settings.fraction_bits, guide)
    channels, max_errors = _encode_keys(plan, times, mode_name, values, settings)
    results: list[Conversion | Skipped] = [
        Conversion(tuple(map(_remove_cycle_offset, keys)), error, loss)
        for keys, error, loss in zip(channels, max_errors, _list_losses(source))
    ]

    numerator, denominator = settings.step
    if source.mode.angle_count and denominator < MAX_STEP_DENOMINATOR:
        fast = np.flatnonzero(_mask_fast_spins(source, times, samples.values)).tolist()
        finer = replace(settings, step=(numerator, denominator * SPIN_SUBDIVISIONS))
        for index, result in zip(
            fast, convert_tracks([source.tracks[i] for i in fast], mode_name, finer)
        ):
            results[index] = result
    return results


def _encode_keys(
    plan: SamplingPlan, times: SampleTimes, mode_name: str, values: Float32Array, settings: Settings
) -> tuple[list[tuple[Channel, ...]], list[int]]:
    source = plan.segments
    dense = create_linear_channels(source.tracks, times, values)
    if not settings.is_sparse:
        return dense, [0] * len(dense)
    mode, tolerance = MODES_BY_NAME[mode_name], settings.tolerance_angle
    layout, table, errors = fit_sparse_keys(
        plan, source, times, mode, to_fixed(values, BITS), tolerance
    )
    stored = ChannelBatch(
        [
            Track("", mode_name, tuple(replace(c, uses_smoothing=True) for c in keys))
            for keys in dense
        ]
    )
    table = replace(table, stored_row=layout.repeat_per_row(stored.layout.first_rows))
    channels = write_keyframes(KeyframeBatch(stored, layout, table))
    return [tuple(channels[index :: len(dense)]) for index in range(len(dense))], errors.tolist()


def _mask_fast_spins(source: SegmentTable, times: SampleTimes, values: Q30Array) -> MaskArray:
    """Return the tracks that spin too far between two samples for the direction to be kept."""
    angles = values[: source.mode.angle_count]
    is_fast = (abs(angles[:, times.layout.next_indices] - angles) > PI // 2).any(axis=0)
    if is_fast.any():
        is_fast &= plan_corrections(source, Settings()).is_in_spin[times.segment_rows]
    return times.layout.reduce_any(is_fast & ~times.is_hold)


def _list_losses(source: SegmentTable) -> list[str | None]:
    """Outside their keys, curves continue as numbers, which another mode's cannot follow."""
    stored = source.keyframes.stored
    rises = mul_long(np.stack(source.curves.extrapolation_slopes), np.int64(SLOPE_HANDLE_TICKS))
    is_sloped = (abs(rises) > VALUE_TOLERANCE).any(axis=0) & ~stored.has_cyclic_handles
    extrapolates, is_closed = (
        is_sloped[source.keyframes.curve_grid].any(axis=0),
        mask_closed_tracks(source),
    )

    def describe_loss(index: int, track: Track) -> str | None:
        if extrapolates[index]:
            return "its curves extrapolate linearly"
        if has_offset_cycles(track) and not is_closed[index]:
            return "its curves repeat with an offset"
        return "its channels repeat over different frames" if has_uneven_cycles(track) else None

    return [describe_loss(*item) for item in enumerate(source.tracks)]


def _remove_cycle_offset(channel: Channel) -> Channel:
    """A cycle that ends on its first pose plays the same without its offset."""
    if not (channel.cycles and channel.cycles.has_offset):
        return channel
    settings = tuple(
        (n, "REPEAT" if v == "REPEAT_OFFSET" else v) for n, v in channel.cycles.settings
    )
    return replace(channel, cycles=replace(channel.cycles, settings=settings, has_offset=False))
