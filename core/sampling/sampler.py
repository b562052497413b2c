"""Samples a batch of tracks at given times, and rounds once to the output grid."""

from typing import NamedTuple

import numpy as np

from ..arithmetic.quaternion import IDENTITY, quantise
from ..batching.ragged_layout import gather_components, gather_rows
from ..model.arrays import IndexArray, Q30Array, SampleArray, TickArray
from .interpolators import ChannelInterpolator, Interpolator
from .sampling_plan import SamplingPlan
from .segment_points import SegmentPoints

CHUNK_SIZE = 1 << 14  # samples computed at once, so that the intermediates stay in cache

# Segment flags. Samples with equal flags are computed together.
_EASED, _FOLLOWS_CHANNELS, _ON_KNOT = (np.uint8(1 << bit) for bit in range(3))


class Samples(NamedTuple):
    poses: SampleArray
    values: Q30Array  # (channel, sample): the channels as keyed; no rows if nothing needs them
    # Empty without `include_diagnostics`:
    progress: Q30Array  # (sample,): along the segment
    residuals: Q30Array  # (4, sample): the rotation that the handles add to each pose


def sample_poses(
    plan: SamplingPlan,
    interpolator: Interpolator,
    segment_rows: IndexArray,
    times: TickArray,
    *,
    include_diagnostics: bool = False,
) -> Samples:
    """Sample at `times`, each of which falls in its row of `plan.segments`."""
    segments, fraction_bits = plan.segments, plan.settings.fraction_bits
    diagnostic_count = len(times) * include_diagnostics
    needs_values = segments.mode.angle_count or segments.mask_tracks(lambda c: c.is_raw).any()
    samples = Samples(
        np.array(quantise(segments.poses, fraction_bits), np.int32).take(segment_rows, axis=1),
        segments.values.take(segment_rows, axis=1) if needs_values else segments.values[:0],
        np.zeros(diagnostic_count, np.int64),
        np.array(IDENTITY, np.int64)[:, None].repeat(diagnostic_count, axis=1),
    )
    flags = plan.is_eased * _EASED | plan.follows_channels * _FOLLOWS_CHANNELS
    is_on_knot = times == gather_rows(segments.time, segment_rows)
    sample_flags = gather_rows(flags, segment_rows) | is_on_knot * _ON_KNOT
    for group in np.flatnonzero(np.bincount(flags)).tolist():
        group_interpolator = ChannelInterpolator() if group & _FOLLOWS_CHANNELS else interpolator
        positions = np.flatnonzero(sample_flags == group)
        for start in range(0, len(positions), CHUNK_SIZE):
            chunk = positions[start : start + CHUNK_SIZE]
            rows, chunk_times = gather_components((segment_rows, times), chunk)
            points = SegmentPoints(plan, rows, chunk_times, bool(group & _EASED))
            if group & _FOLLOWS_CHANNELS:
                points = interpolator.follow_channels(points)
            poses = group_interpolator.interpolate(points)
            outputs = [*zip(samples.poses, quantise(poses, fraction_bits))]
            if needs_values:
                outputs += zip(samples.values, points.values)
            if include_diagnostics:
                outputs.append((samples.progress, points.progress))
                outputs += zip(
                    samples.residuals, group_interpolator.compute_residuals(points) or ()
                )
            for output, component in outputs:
                output[chunk] = component
    return samples
