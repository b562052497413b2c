"""Keeps channel values, and not only poses, for tracks whose values are read as numbers."""

from dataclasses import replace

import numpy as np

from ..arithmetic.fixed import BITS, ONE, mul_long
from ..arithmetic.vector import dot, normalise_with_length
from ..curves.track_constraints import has_uneven_cycles
from ..model.arrays import Float32Array, IntArray, MaskArray, Q30Array, SampleArray
from ..model.channel import Channel
from ..model.float_conversion import round_to_float32, to_fixed, to_float32
from ..model.track import Track
from ..model.units import KEY_MERGE_THRESHOLD_TICKS
from ..sampling.sample_times import SampleTimes
from ..sampling.sampling_plan import SamplingPlan

MIN_LENGTH = ONE >> 14
KNOT_VALUE_TOLERANCE = ONE >> 13


def keep_raw_values(
    plan: SamplingPlan,
    times: SampleTimes,
    poses: SampleArray,
    keyed_values: Q30Array,
    values: Float32Array,
) -> Float32Array:
    """Return the encoded `values`, with the keyed ones or their lengths where constraints say.

    `keyed_values` and `values` have shape (channel, sample).
    """
    segments = plan.segments
    is_raw = segments.mask_tracks(lambda constraints: constraints.follows_channels)
    is_scaled = segments.mask_tracks(lambda constraints: constraints.keeps_values) & ~is_raw
    if plan.settings.method == "NLERP" and plan.settings.timing == "CURVES":  # as Blender plays
        is_raw, is_scaled = is_raw | is_scaled, np.zeros_like(is_scaled)
    is_scaled &= not segments.mode.angle_count
    if not (is_raw.any() or is_scaled.any()):
        return values
    values = values.copy()
    rows = np.flatnonzero(times.layout.repeat_per_row(is_raw))
    raw_values = keyed_values[:, rows]
    if not segments.mode.angle_count:  # `poses` have the signs that NLA blends need
        is_negated = (
            dot(normalise_with_length(tuple(raw_values))[0], tuple(poses[:, rows].astype(np.int64)))
            < 0
        )
        raw_values = np.where(is_negated, -raw_values, raw_values)
    values[:, rows] = _to_stored(raw_values)
    rows = np.flatnonzero(times.layout.repeat_per_row(is_scaled))
    if rows.size:
        _, lengths = normalise_with_length(tuple(keyed_values[:, rows]))
        directions = poses[:, rows].astype(np.int64) << BITS - plan.settings.fraction_bits
        values[:, rows] = _to_stored(mul_long(directions, np.maximum(lengths, MIN_LENGTH)))
    return values


def mask_changed_representation(
    plan: SamplingPlan, times: SampleTimes, keyed_values: Q30Array, values: Float32Array
) -> MaskArray:
    """Return, per track, whether slerp reached a knot with other angles than it must keep."""
    segments = plan.segments
    is_checked = segments.mask_tracks(lambda c: c.keeps_values and not c.follows_channels)
    if not (segments.mode.angle_count and is_checked.any()):
        return np.zeros_like(is_checked)
    is_changed = (abs(to_fixed(values, BITS) - keyed_values) > KNOT_VALUE_TOLERANCE).any(axis=0)
    is_on_knot = times.sample_time == segments.time[times.segment_rows]
    return is_checked & times.layout.reduce_any(is_changed & is_on_knot)


def separate_channels(track: Track, baked: tuple[Channel, ...]) -> tuple[Channel | None, ...]:
    """For a track that follows its channels: add none, and let each repeat as it did."""
    is_uneven = has_uneven_cycles(track)
    return tuple(
        None
        if not isinstance(source, Channel)
        else _trim_to_cycle(channel, source)
        if is_uneven
        else channel
        for source, channel in zip(track.channels, baked)
    )


def _trim_to_cycle(baked: Channel, source: Channel) -> Channel:
    is_sloped_key = len(source.key_times) == 1 and source.extrapolates  # it does not repeat
    if source.cycles is None or is_sloped_key:
        return replace(baked, cycles=None)
    start, end = source.key_times[[0, -1]] + np.array((-1, 1)) * KEY_MERGE_THRESHOLD_TICKS
    is_kept = (start <= baked.key_times) & (baked.key_times <= end)

    def select_keys(column: np.ndarray) -> np.ndarray:
        return column.reshape(len(is_kept), -1)[is_kept].ravel()

    return replace(
        baked,
        co=select_keys(baked.co),
        interpolation=select_keys(baked.interpolation),
        columns={name: select_keys(column) for name, column in baked.columns.items()},
        cycles=source.cycles,
    )


def _to_stored(values: IntArray) -> Float32Array:
    return to_float32(round_to_float32(values), BITS)
