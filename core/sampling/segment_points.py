"""Points strictly inside segments, and what the source's channels give there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arithmetic.fixed import div
from ..arithmetic.quaternion import Quaternion, conjugate, multiply_quaternions
from ..arithmetic.vector import Vector, sum_components
from ..batching.ragged_layout import gather_components, gather_rows
from ..curves.evaluation import choose_multiplier
from ..model.arrays import IndexArray, Q30Array, TickArray
from .sampling_plan import SamplingPlan


@dataclass(frozen=True)
class SegmentPoints:
    """Points whose segments agree on `is_eased`. Each property is computed on first use."""

    plan: SamplingPlan
    rows: IndexArray  # per point, its segment
    times: TickArray
    is_eased: bool

    @cached_property
    def progress(self) -> Q30Array:
        """How far along the chord between the two knots each point lies, from 0 to ONE."""
        return self._project_on_chord() if self.is_eased else self.time_fraction

    @cached_property
    def time_fraction(self) -> Q30Array:
        segments = self.plan.segments
        columns = (segments.time, segments.duration, self.plan.duration_shift)
        start, duration, shift = gather_components(columns, self.rows)
        return div((self.times - start) >> shift, duration >> shift)

    @cached_property
    def values(self) -> Vector:
        """The channel values, in Q30."""
        return self.evaluate_channels()

    @cached_property
    def channel_poses(self) -> Quaternion:
        return self.plan.segments.mode.to_poses(self.values)

    @cached_property
    def residuals(self) -> Quaternion:
        """The rotation that the handles add: from the chord's pose to the channels'."""
        chord_poses = self.plan.segments.mode.to_poses(self._evaluate_chord())
        return multiply_quaternions(conjugate(chord_poses), self.channel_poses)

    @cached_property
    def _start_values(self) -> Vector:
        return gather_components(self.plan.segments.values, self.rows)

    def evaluate_channels(self) -> Vector:
        """Return the values of the source's curves."""
        return self._evaluate_curves() if self.is_eased else self._evaluate_chord()

    def _evaluate_curves(self) -> Vector:
        plan, rows, times = self.plan, self.rows, self.times
        curves = plan.segments.curves
        shared_parameters = curves.solve_parameters(gather_rows(plan.lead_rows, rows), times)
        values = []
        for key_rows, is_separate in zip(plan.segments.key_rows, plan.has_separate_timing):
            curve_rows, parameters = gather_rows(key_rows, rows), shared_parameters
            separate = np.flatnonzero(gather_rows(is_separate, rows))
            if separate.size:
                parameters = shared_parameters.copy()
                parameters[separate] = curves.solve_parameters(
                    curve_rows[separate], times[separate]
                )
            values.append(curves.evaluate(curve_rows, times, parameters))
        return tuple(values)

    def _evaluate_chord(self) -> Vector:
        multiply, rows = self.plan.chord_multiplier, self.rows
        return tuple(
            start + multiply(gather_rows(chord, rows), self.progress)
            for start, chord in zip(self._start_values, self.plan.chords)
        )

    def _project_on_chord(self) -> Q30Array:
        direction, length, shift = self.plan.chord_metrics
        offsets = (value - start for value, start in zip(self.values, self._start_values))
        distance = sum_components(
            choose_multiplier(abs(offset))(offset, gather_rows(component, self.rows))
            for offset, component in zip(offsets, direction)
        )
        length, shift = gather_components((length, shift), self.rows)
        distance = np.minimum(np.maximum(distance, 0), length)
        return div(distance >> shift, np.maximum(length >> shift, 1))
