"""Compares the six Euler orders for a track."""

from collections.abc import Sequence

import numpy as np

from ..arithmetic.euler import compute_middle_sine
from ..arithmetic.fixed import BITS, ONE
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import is_flat
from ..curves.validation import map_valid_tracks
from ..model.channel import Channel
from ..model.float_conversion import to_fixed
from ..model.results import Skipped
from ..model.settings import Settings
from ..model.track import EULER_ORDERS, Track
from ..sampling.interpolators import ChannelInterpolator
from ..sampling.sample_times import compute_bake_range, compute_sample_times
from ..sampling.sampler import sample_poses
from ..sampling.sampling_plan import plan_source_sampling
from ..sampling.size_limit import check_size, estimate_sample_counts

ZERO_ANGLE = ONE >> 20  # radians
TIE_BITS = 12  # orders whose proximity agrees to this many bits are equally good


def has_equivalent_order(track: Track, mode_name: str) -> bool:
    """Return whether the track's keys give the same poses in the named mode as in its own."""
    if not {track.mode, mode_name} <= set(EULER_ORDERS):
        return track.mode == mode_name
    axes = {axis for axis, channel in zip("XYZ", track.channels) if not _is_zero(channel)}
    return [a for a in track.mode if a in axes] == [a for a in mode_name if a in axes]


def choose_euler_orders(bones: Sequence[Sequence[Track]], preferred: Sequence[str]) -> list[str]:
    """Return, per bone, the order in which all its tracks stay furthest from gimbal lock.

    Of equally good orders, the bone's `preferred` mode wins, and then the first in EULER_ORDERS.
    """
    tracks = [track for bone_tracks in bones for track in bone_tracks]
    sample_counts = estimate_sample_counts(tracks, Settings())
    check_size(tracks, sample_counts)
    results, orders = iter(map_valid_tracks(_measure_proximities, tracks, sample_counts)), []
    for bone_tracks, mode in zip(bones, preferred):
        rows = [row for _ in bone_tracks if not isinstance(row := next(results), Skipped)]
        worst = [max(column) for column in zip([0] * len(EULER_ORDERS), *rows)]
        orders.append(min(zip(worst, (order != mode for order in EULER_ORDERS), EULER_ORDERS))[-1])
    return orders


def _measure_proximities(source: SegmentTable, _: list[int]) -> list[list[int]]:
    """Return, per track and order, the largest sine of the middle angle."""
    plan = plan_source_sampling(source)
    times = compute_sample_times(plan, compute_bake_range(source, plan.settings))
    samples = sample_poses(plan, ChannelInterpolator(), times.segment_rows, times.sample_time)
    poses = tuple(samples.poses.astype(np.int64) << BITS - plan.settings.fraction_bits)
    sines = abs(np.array([compute_middle_sine(order, poses) for order in EULER_ORDERS]))
    return (
        np.maximum.reduceat(sines, times.layout.first_rows, axis=1).T >> BITS - TIE_BITS
    ).tolist()


def _is_zero(channel: Channel | float) -> bool:
    if not isinstance(channel, Channel):
        return channel == 0
    return is_flat(channel) and abs(to_fixed(channel.co[1:2], BITS)[0]) <= ZERO_ANGLE
