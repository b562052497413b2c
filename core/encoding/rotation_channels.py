"""Turns quaternion samples into linear keyframes in a rotation mode."""

from collections.abc import Sequence

import numpy as np

from ..batching.ragged_layout import RaggedLayout
from ..curves.keyframe_table import KeyframeTable
from ..model.arrays import Float32Array, Q30Array, SampleArray
from ..model.channel import Channel, Easing, HandleType, KeyType
from ..model.float_conversion import to_float32
from ..model.track import KEYED_SIGNS, Track
from ..model.units import TIME_BITS
from ..sampling.sample_times import SampleTimes
from ..sampling.sampling_plan import SamplingPlan


def apply_sample_signs(plan: SamplingPlan, times: SampleTimes, poses: SampleArray) -> SampleArray:
    """Keep angle tracks' samples in one hemisphere, and give NLA blends the signs they need."""
    tracks = plan.segments.tracks
    if not plan.is_end_negated.any() and all(track.signs == KEYED_SIGNS for track in tracks):
        return poses
    negation_counts = plan.segments.layout.sum_preceding(plan.is_end_negated)[times.segment_rows]
    for track, rows in zip(tracks, times.layout.list_slices()):
        change_times = np.array(track.signs.change_times, np.int64)
        negation_counts[rows] += track.signs.is_negated
        negation_counts[rows] += np.searchsorted(change_times, times.sample_time[rows], "right")
    return np.where(negation_counts & 1, -poses, poses)


def create_linear_keys(times: SampleTimes, values: Q30Array) -> tuple[RaggedLayout, KeyframeTable]:
    """Return (channel, sample) `values` as curves whose handles point at the adjacent keys."""
    layout = RaggedLayout.from_lengths(np.tile(times.layout.lengths, len(values)))
    time, value = np.tile(times.key_time, len(values)), values.ravel()
    neighbours = np.stack((layout.previous_indices, layout.next_indices))
    return layout, KeyframeTable(
        time,
        time,
        value,
        np.tile(~times.is_hold, len(values)).astype(np.uint8),
        abs(time[neighbours] - time) // 3,
        (value[neighbours] - value) * [[-1], [1]] // 3,
        np.full(neighbours.shape, HandleType.AUTO_CLAMPED, np.uint8),
        np.full(len(time), Easing.AUTO, np.uint8),
        np.full(len(time), KeyType.KEYFRAME, np.uint8),
        np.zeros_like(time),
    )


def create_linear_channels(
    tracks: Sequence[Track], times: SampleTimes, values: Float32Array
) -> list[tuple[Channel, ...]]:
    """Return each track's channels, without handles. `values` has shape (channel, sample)."""
    co = np.empty((len(values), 2 * len(times.key_time)), np.float32)
    co[:, 0::2], co[:, 1::2] = to_float32(times.key_time, TIME_BITS), values
    interpolation = (~times.is_hold).view(np.uint8)  # LINEAR is 1 and CONSTANT 0
    channels = []
    for track, rows in zip(tracks, times.layout.list_slices()):
        codes, first = interpolation[rows], track.keyed_channels[0]
        padded = *track.channels, first  # a conversion can have one more channel than its source
        sources = (source if isinstance(source, Channel) else first for source in padded)
        channels.append(
            tuple(
                Channel(points, codes, uses_smoothing=False, cycles=source.cycles)
                for source, points in zip(sources, co[:, 2 * rows.start : 2 * rows.stop])
            )
        )
    return channels
