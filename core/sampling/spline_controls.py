"""The control points of a time-weighted Catmull-Rom spline through a track's knots.

Velocities are per frame, with shape (component, knot) and VELOCITY_BITS more fraction bits.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..arithmetic.fixed import BITS, ONE, div_long, div_ratio, mul, mul_long, mul_wide
from ..arithmetic.interpolation import Arc, build_arc
from ..arithmetic.spline import rotate_by_vector
from ..arithmetic.trig import from_radians
from ..arithmetic.vector import Vector, normalise_with_length
from ..batching.ragged_layout import make_indices
from ..continuity.correction_plan import MAX_JUMP_GAP_TICKS
from ..curves.track_constraints import has_uneven_cycles
from ..model.arrays import IntArray, MaskArray, Q30Array
from ..model.units import TIME_BITS
from .knot_velocities import VelocityProbe, mask_closed_tracks
from .sampling_plan import SamplingPlan
from .segment_points import SegmentPoints

MAX_SPEED_RATIO = 3  # a knot's speed over its slower segment's; more would overshoot a hold
VELOCITY_BITS = 4


class SplineControls:
    """On the sphere, and in channel values for angles that must follow their channels."""

    def __init__(self, plan: SamplingPlan) -> None:
        self._plan, segments = plan, plan.segments
        layout, tracks = segments.layout, segments.tracks
        self._frames = np.maximum(segments.duration, MAX_JUMP_GAP_TICKS) << BITS - TIME_BITS
        modes = [{m for c in t.keyed_channels if c.cycles for m in c.cycles.modes} for t in tracks]
        is_cyclic = mask_closed_tracks(segments) & [track.is_loop for track in tracks]
        is_cyclic |= ["REPEAT_OFFSET" in names for names in modes]
        is_mirrored = np.array(["MIRROR" in names for names in modes])
        self._turning_knots = np.append(
            layout.first_rows[is_mirrored], layout.last_rows[is_mirrored]
        )
        # The segments on either side of each knot. An open end has its one segment on both.
        self._left, self._right = layout.previous_indices.copy(), make_indices(layout.row_count)
        final_segments = self._left[layout.last_rows]
        self._left[layout.first_rows] = np.where(is_cyclic, final_segments, layout.first_rows)
        self._right[layout.last_rows] = np.where(is_cyclic, layout.first_rows, final_segments)

    @cached_property
    def arcs(self) -> list[Arc]:
        """The three arcs between each segment's four control points."""
        plan, segments = self._plan, self._plan.segments
        speeds = div_long(plan.arcs.span << VELOCITY_BITS, self._frames) * ~plan.follows_channels
        velocities, limits = self._average_sides(mul_wide(speeds, np.array(plan.arc_axes)), speeds)
        # Beside a segment that follows its channels, an arc takes over that segment's velocity.
        is_measurable = plan.follows_channels & (segments.duration > MAX_JUMP_GAP_TICKS)
        is_measurable &= ~segments.is_hold
        for rows, other_rows in ((self._left, self._right), (self._right, self._left)):
            if (knots := np.flatnonzero(is_measurable[rows] & ~is_measurable[other_rows])).size:
                probe = VelocityProbe(plan, rows[knots], at_end=rows is self._left)
                poses = self.follow_channels(probe.points).channel_poses
                velocities[:, knots] = from_radians(probe.measure(poses)) << VELOCITY_BITS
                limits[knots] = MAX_SPEED_RATIO * speeds[other_rows[knots]]
        direction, length = normalise_with_length(tuple(velocities))
        velocities = np.where(length > limits, mul_wide(limits, np.array(direction)), velocities)

        outgoing, incoming = self._scale_to_handles(velocities)
        start, end = segments.poses, plan.end_poses
        inner_points = (
            rotate_by_vector(start, tuple(outgoing)),
            rotate_by_vector(end, tuple(-incoming)),
        )
        return [build_arc(*pair) for pair in pairwise((start, *inner_points, end))]

    def follow_channels(self, points: SegmentPoints) -> SegmentPoints:
        """Return `points`, with values from a spline through each channel where that is allowed."""
        if not self._is_channel_spline.any():
            return points
        return _ChannelSplinePoints(
            points.plan,
            points.rows,
            points.times,
            points.is_eased,
            self._channel_handles,
            self._is_channel_spline,
        )

    @cached_property
    def _is_channel_spline(self) -> MaskArray:
        plan, segments = self._plan, self._plan.segments
        is_free = ~segments.mask_tracks(lambda c: c.keeps_values) & (segments.mode.angle_count > 0)
        is_free &= [not has_uneven_cycles(track) for track in segments.tracks]
        return plan.follows_channels & ~plan.is_preserved & segments.layout.repeat_per_row(is_free)

    @cached_property
    def _channel_handles(self) -> tuple[Q30Array, Q30Array]:
        slopes = (
            div_long(self._plan.chords << VELOCITY_BITS, self._frames)
            * ~self._plan.segments.is_hold
        )
        velocities, limits = self._average_sides(slopes, abs(slopes))
        return self._scale_to_handles(np.clip(velocities, -limits, limits))

    def _average_sides(self, means: IntArray, speeds: IntArray) -> tuple[IntArray, IntArray]:
        """Return each knot's velocity and speed limit, from each segment's mean and speed."""
        left, right, frames = self._left, self._right, self._frames
        left_weight = div_ratio(frames[right], frames[left] + frames[right])
        limits = MAX_SPEED_RATIO * np.minimum(speeds[..., left], speeds[..., right])
        limits[..., self._turning_knots] = 0
        return means[:, right] + mul_wide(means[:, left] - means[:, right], left_weight), limits

    def _scale_to_handles(self, velocities: IntArray) -> tuple[IntArray, IntArray]:
        """Return how far each segment's start and end velocity go in a third of its duration."""
        ends = np.stack((velocities, velocities[:, self._plan.segments.next_rows]))
        outgoing, incoming = mul_long(ends, self._frames) // 3 >> VELOCITY_BITS
        return outgoing, incoming


@dataclass(frozen=True)
class _ChannelSplinePoints(SegmentPoints):
    handles: tuple[Q30Array, Q30Array]  # (channel, segment)
    is_spline: MaskArray  # per segment

    @cached_property
    def values(self) -> Vector:
        u, rows = self.time_fraction, self.rows
        outgoing, incoming = (heights[:, rows] for heights in self.handles)
        bump, chords = 3 * mul(u, ONE - u), self.plan.chords[:, rows]
        bend = mul_wide(outgoing - chords // 3, ONE - u) + mul_wide(chords // 3 - incoming, u)
        spline = self.plan.segments.values[:, rows] + mul_wide(chords, u) + mul_wide(bend, bump)
        return tuple(np.where(self.is_spline[rows], spline, self.evaluate_channels()))
