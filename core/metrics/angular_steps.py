"""Step profiles: how far a track rotates from frame to frame, and how evenly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import starmap

import numpy as np

from ..arithmetic.fixed import ONE, div_long, mul
from ..arithmetic.quaternion import Quaternion, conjugate, measure_angle, multiply_quaternions
from ..arithmetic.trig import TURN, atan2, from_degrees, wrap_to_period
from ..arithmetic.vector import dot
from ..batching.ragged_layout import RaggedLayout, gather_components
from ..curves.segment_table import SegmentTable
from ..curves.validation import map_valid_tracks
from ..model.arrays import AngleArray, IndexArray, IntArray, MaskArray, TickArray
from ..model.results import Skipped
from ..model.settings import Settings
from ..model.track import Track
from ..model.units import TICKS_PER_FRAME
from ..sampling.sampling_plan import gather_arcs
from ..sampling.size_limit import check_size, estimate_sample_counts
from .evaluated_samples import (
    EvaluatedSamples,
    compute_time_grid,
    evaluate_all_methods,
    evaluate_samples,
    measure_step_angles,
)

MIN_SEGMENT_ANGLE = from_degrees(1) // 2  # a segment that rotates less has no ratio
MIN_STEP_ANGLE = from_degrees(1) // 100  # nor has a step that should rotate less
MAX_RATIO = 999


@dataclass(frozen=True)
class StepProfile:
    """One track by one method. Angles are binary; ratios are Q30, or None where there is none."""

    steps: AngleArray  # the rotation into each frame from the one before; zero on the first
    uniformity: int | None  # largest step over smallest in the worst segment, easing divided out
    raw_ratio: int | None  # the same with the easing left in

    @cached_property
    def min_step(self) -> int:
        return int(self.steps[1:].min()) if len(self.steps) > 1 else 0

    @cached_property
    def max_step(self) -> int:
        return int(self.steps.max())

    @cached_property
    def max_step_change(self) -> int:
        """The largest change between consecutive steps: the metric that suits dense keys."""
        return int(abs(np.diff(self.steps[1:])).max(initial=0))


@dataclass(frozen=True)
class Comparison:
    """One track's profiles. Angles are binary."""

    times: TickArray  # the whole frames that the profiles have a step for
    key_times: TickArray
    source: StepProfile  # as Blender evaluates it
    nlerp: StepProfile
    slerp: StepProfile
    source_nlerp_gap: int  # the largest angle between the two
    nlerp_slerp_gap: int
    baked: StepProfile  # by the method in the settings
    changes: AngleArray  # on each frame, the angle from the source to that

    @cached_property
    def max_change(self) -> int:
        return int(self.changes.max())

    @cached_property
    def max_change_time(self) -> int:
        return int(self.times[self.changes.argmax()])

    @property
    def profiles(self) -> tuple[StepProfile, StepProfile, StepProfile]:
        return self.source, self.nlerp, self.slerp


def compare_methods(tracks: Sequence[Track], settings: Settings) -> list[Comparison | Skipped]:
    """Return one comparison per track. Raises SlerpBakeError if one spans too many frames."""
    frame_counts = estimate_sample_counts(tracks, replace(settings, step=(1, 1)))
    for track, frame_count in zip(tracks, frame_counts):
        check_size([track], [frame_count])
    return map_valid_tracks(partial(_compare_batch, settings), tracks, frame_counts)


def _compare_batch(settings: Settings, source: SegmentTable, _: list[int]) -> list[Comparison]:
    layout, times = compute_time_grid(source, settings, TICKS_PER_FRAME)
    methods = evaluate_all_methods(source, settings, layout.sequence_indices, times)
    evaluated, nlerp, slerp = methods
    profiles = [_measure_profiles(samples, layout, times) for samples in (evaluated, slerp)]
    is_same = nlerp.poses is evaluated.poses and not source.mode.angle_count
    profiles.insert(1, profiles[0] if is_same else _measure_profiles(nlerp, layout, times))
    if settings.method == "SPLINE":
        baked = evaluate_samples(slerp.plan, "SPLINE", layout.sequence_indices, times)
        baked_profiles = _measure_profiles(baked, layout, times)
    else:
        index = 1 if settings.method == "NLERP" else 2
        baked, baked_profiles = methods[index], profiles[index]

    def measure_gaps(a: EvaluatedSamples, b: EvaluatedSamples) -> AngleArray:
        angles = np.zeros_like(times) if a.poses is b.poses else measure_angle(a.poses, b.poses)
        return np.minimum(angles, TURN - angles)

    changes = measure_gaps(evaluated, baked)
    gaps = (
        measure_gaps(evaluated, nlerp),
        changes if is_same and baked is slerp else measure_gaps(nlerp, slerp),
    )
    columns = (
        [times[rows] for rows in layout.list_slices()],
        [source.time[rows] for rows in source.layout.list_slices()],
        *profiles,
        *(np.maximum.reduceat(angles, layout.first_rows).tolist() for angles in gaps),
        baked_profiles,
        [changes[rows] for rows in layout.list_slices()],
    )
    return list(starmap(Comparison, zip(*columns)))


def _measure_profiles(
    samples: EvaluatedSamples, layout: RaggedLayout, times: TickArray
) -> list[StepProfile]:
    plan, segments, previous = samples.plan, samples.plan.segments, layout.previous_indices
    steps = measure_step_angles(samples, layout)
    rows = samples.segment_rows[previous]  # the segment that each step starts in
    end_times = (segments.time + segments.duration)[rows]
    is_within = (times <= end_times) & (times > times[previous]) & ~segments.is_hold[rows]

    # Overshoot clamps the progress to an end of the chord, so such steps cannot be judged.
    is_clamped = (samples.progress & ONE - 1 == 0) & (times != segments.time[samples.segment_rows])
    progress_delta = (
        np.where(times == end_times, ONE, samples.progress) - samples.progress[previous]
    )
    arc_steps = _measure_arc_steps(samples, previous)
    is_spin = plan.is_spin[rows] & (segments.mode.angle_count > 0)
    angles = np.where(is_spin, steps, 2 * abs(wrap_to_period(arc_steps, TURN // 2)))
    segment_angles = np.where(is_spin, TURN, 2 * plan.arcs.span[rows])
    frame_counts = np.maximum(segments.duration[rows] // TICKS_PER_FRAME, 1)
    is_measured = (
        is_within & ~is_clamped & ~is_clamped[previous] & (4 * progress_delta * frame_counts >= ONE)
    )
    is_measured &= segment_angles >= MIN_SEGMENT_ANGLE
    is_measured &= mul(segment_angles, progress_delta) >= MIN_STEP_ANGLE

    rates = div_long(angles, np.maximum(progress_delta, 1))
    uniformities = _find_worst_ratios(segments, rows, rates, is_measured)
    raw_ratios = _find_worst_ratios(segments, rows, steps, is_within & (steps >= MIN_STEP_ANGLE))
    return [
        StepProfile(steps[track_rows], *ratios)
        for track_rows, *ratios in zip(layout.list_slices(), uniformities, raw_ratios)
    ]


def _measure_arc_steps(samples: EvaluatedSamples, previous: IndexArray) -> AngleArray:
    """Return half of each step's rotation along the arc that the step starts on."""
    plan, rows, poses = samples.plan, samples.segment_rows, samples.poses
    if plan.is_eased.any():  # like the easing, the residual is the animator's, so it is divided out
        poses = multiply_quaternions(poses, conjugate(samples.residuals))

    def project_on_arcs(points: Quaternion, arc_rows: IndexArray) -> AngleArray:
        arcs = gather_arcs(plan.arcs, arc_rows)
        return atan2(dot(points, arcs.tangent), dot(points, arcs.start))

    ends = project_on_arcs(poses, rows)
    starts, crossing = ends[previous], np.flatnonzero(rows != rows[previous])
    ends[crossing] = project_on_arcs(gather_components(poses, crossing), rows[previous[crossing]])
    return ends - starts


def _find_worst_ratios(
    segments: SegmentTable, rows: IndexArray, sizes: IntArray, is_counted: MaskArray
) -> list[int | None]:
    """Return, per track, the largest max/min of `sizes` among segments with two counted steps."""
    worst = np.zeros(len(segments.layout), np.int64)
    rows, sizes = rows[is_counted], sizes[is_counted]
    if rows.size:
        starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
        largest, smallest = np.maximum.reduceat(sizes, starts), np.minimum.reduceat(sizes, starts)
        ratios = div_long(largest, np.maximum(smallest, largest // MAX_RATIO + 1))
        has_two_steps = np.diff(np.append(starts, len(rows))) > 1
        np.maximum.at(worst, segments.track_indices[rows[starts]], ratios * has_two_steps)
    return [ratio or None for ratio in worst.tolist()]
