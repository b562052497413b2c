"""The ways of getting from one knot's pose to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arithmetic.fixed import mul
from ..arithmetic.interpolation import evaluate_arc, evaluate_chord
from ..arithmetic.quaternion import Quaternion, multiply_quaternions, normalise_quaternion
from ..arithmetic.spline import evaluate_spline
from ..arithmetic.vector import dot
from ..batching.ragged_layout import gather_components, gather_rows
from ..model.settings import Method
from .sampling_plan import SamplingPlan, gather_arcs
from .segment_points import SegmentPoints
from .spline_controls import SplineControls
from .velocity_correction import VelocityCorrection, compute_velocity_correction


class Interpolator(ABC):
    @abstractmethod
    def interpolate(self, points: SegmentPoints) -> Quaternion:
        """Return unit quaternions in Q30."""

    def compute_residuals(self, points: SegmentPoints) -> Quaternion | None:
        """Return the factor of each pose that is not its method's own path, if there is one."""
        return None

    def follow_channels(self, points: SegmentPoints) -> SegmentPoints:
        """Return the points whose channel values are baked, in segments that take no arc."""
        return points


class ChannelInterpolator(Interpolator):
    """Takes each pose from the channel values, as Blender does."""

    def interpolate(self, points: SegmentPoints) -> Quaternion:
        return points.channel_poses

    def compute_residuals(self, points: SegmentPoints) -> Quaternion | None:
        return points.residuals if points.is_eased else None


class NlerpInterpolator(Interpolator):
    """Follows the straight line between the knots' unit quaternions."""

    def interpolate(self, points: SegmentPoints) -> Quaternion:
        start = gather_components(points.plan.segments.poses, points.rows)
        end = gather_components(points.plan.end_poses, points.rows)
        return evaluate_chord(start, end, points.progress)


class SlerpInterpolator(Interpolator):
    """Follows the great arc, and adds the rotation that the animator's handles add."""

    def __init__(self, plan: SamplingPlan) -> None:
        self._plan = plan

    def interpolate(self, points: SegmentPoints) -> Quaternion:
        return _follow_arc(points, self.compute_residuals(points))

    def compute_residuals(self, points: SegmentPoints) -> Quaternion | None:
        residuals = _compute_handle_residuals(points)
        if self._velocity_correction is None:
            return residuals
        rotations = self._velocity_correction.compute_rotations(points)
        return multiply_quaternions(residuals, rotations) if residuals else rotations

    @cached_property
    def _velocity_correction(self) -> VelocityCorrection | None:
        return compute_velocity_correction(
            self._plan, lambda points: _follow_arc(points, _compute_handle_residuals(points))
        )


class SplineInterpolator(Interpolator):
    """Passes through the knots with continuous angular velocity, whatever their handles."""

    def __init__(self, plan: SamplingPlan) -> None:
        self._controls = SplineControls(plan)

    def interpolate(self, points: SegmentPoints) -> Quaternion:
        arcs = [gather_arcs(arc, points.rows) for arc in self._controls.arcs]
        return evaluate_spline(arcs, points.time_fraction)

    def follow_channels(self, points: SegmentPoints) -> SegmentPoints:
        return self._controls.follow_channels(points)


_FACTORIES: dict[tuple[Method, str], Callable[[SamplingPlan], Interpolator]] = {
    ("SLERP", "CURVES"): SlerpInterpolator,
    ("SLERP", "EVEN"): SlerpInterpolator,
    ("NLERP", "CURVES"): lambda plan: ChannelInterpolator(),
    ("NLERP", "EVEN"): lambda plan: NlerpInterpolator(),
    ("SPLINE", "CURVES"): SplineInterpolator,
    ("SPLINE", "EVEN"): SplineInterpolator,
}


def create_interpolator(plan: SamplingPlan, method: Method) -> Interpolator:
    return _FACTORIES[method, plan.settings.timing](plan)


def _follow_arc(points: SegmentPoints, residuals: Quaternion | None) -> Quaternion:
    poses = evaluate_arc(gather_arcs(points.plan.arcs, points.rows), points.progress)
    return multiply_quaternions(poses, residuals) if residuals else poses


def _compute_handle_residuals(points: SegmentPoints) -> Quaternion | None:
    if not points.is_eased:
        return None
    positions = np.flatnonzero(gather_rows(points.plan.is_single_axis, points.rows))
    if not positions.size:
        return points.residuals
    # Automatic handles work channel by channel, so what they add off the axis is not intended.
    residuals = np.array(points.residuals)
    w, *vector = residuals[:, positions]
    axis = gather_components(points.plan.arc_axes, points.rows[positions])
    twist = dot(tuple(vector), axis)
    residuals[:, positions] = normalise_quaternion((w, *(mul(twist, c) for c in axis)))
    return tuple(residuals)
