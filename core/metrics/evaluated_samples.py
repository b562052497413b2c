"""Samples of one track three ways: as Blender evaluates it, by nlerp and by slerp."""

from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import BITS
from ..arithmetic.quaternion import Quaternion, measure_angle
from ..arithmetic.trig import TURN
from ..batching.ragged_layout import RaggedLayout, gather_components, make_indices
from ..continuity.correction_plan import plan_corrections
from ..curves.segment_table import SegmentTable
from ..model.arrays import AngleArray, IndexArray, Q30Array, TickArray
from ..model.settings import Method, Settings
from ..sampling.interpolators import create_interpolator
from ..sampling.sampler import sample_poses
from ..sampling.sampling_plan import SamplingPlan, plan_sampling, plan_source_sampling


class EvaluatedSamples(NamedTuple):
    """A row for each sample."""

    plan: SamplingPlan
    segment_rows: IndexArray
    poses: Quaternion  # on the output grid, scaled to Q30
    progress: Q30Array
    residuals: Quaternion


def evaluate_samples(
    plan: SamplingPlan, method: Method, track_indices: IndexArray, times: TickArray
) -> EvaluatedSamples:
    rows = plan.segments.find_rows(track_indices, times)
    interpolator = create_interpolator(plan, method)
    samples = sample_poses(plan, interpolator, rows, times, include_diagnostics=True)
    poses = samples.poses.astype(np.int64) << BITS - plan.settings.fraction_bits
    return EvaluatedSamples(plan, rows, tuple(poses), samples.progress, tuple(samples.residuals))


def evaluate_all_methods(
    source: SegmentTable, settings: Settings, track_indices: IndexArray, times: TickArray
) -> list[EvaluatedSamples]:
    """Return the source as Blender evaluates it, then its corrected keys by nlerp and by slerp."""
    corrected = plan_sampling(source, plan_corrections(source, settings), settings)
    evaluated = evaluate_samples(plan_source_sampling(source), "NLERP", track_indices, times)
    if corrected.segments is source and settings.timing == "CURVES" and settings.precision == "Q24":
        nlerp = evaluated._replace(plan=corrected)  # with nothing to correct, they are the same
    else:
        nlerp = evaluate_samples(corrected, "NLERP", track_indices, times)
    return [evaluated, nlerp, evaluate_samples(corrected, "SLERP", track_indices, times)]


def compute_time_grid(
    source: SegmentTable, settings: Settings, spacing_ticks: int
) -> tuple[RaggedLayout, TickArray]:
    """Return the multiples of `spacing_ticks` within each track and the range; at least one."""
    start, end = first, last = source.first_times, source.last_times
    if settings.tick_range is not None:
        start, end = (np.clip(time, first, last) for time in settings.tick_range)
    first_multiple = -(-start // spacing_ticks)
    layout = RaggedLayout.from_lengths(np.maximum(end // spacing_ticks - first_multiple + 1, 1))
    multiples = make_indices(layout.row_count)
    multiples += layout.repeat_per_row(first_multiple - layout.first_rows)
    return layout, np.minimum(multiples * spacing_ticks, layout.repeat_per_row(last))


def measure_step_angles(samples: EvaluatedSamples, layout: RaggedLayout) -> AngleArray:
    """Return the rotation into each sample; over a half turn only where keys go the long way."""
    plan, rows, previous = samples.plan, samples.segment_rows, layout.previous_indices
    angles = measure_angle(gather_components(samples.poses, previous), samples.poses)
    # Where the sign can change without a rotation, the step is the short one.
    can_change_sign = plan.is_end_negated | plan.segments.is_hold | plan.ends_in_jump
    counts = np.cumsum(can_change_sign, dtype=np.int64)
    crosses_change = counts[rows] > (counts - can_change_sign)[rows[previous]]
    return np.where(crosses_change, np.minimum(angles, TURN - angles), angles)
