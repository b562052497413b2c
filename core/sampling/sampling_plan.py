"""Prepares a batch of tracks for sampling. Work that belongs to a segment is done here, once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.fixed import count_excess_bits, round_shift
from ..arithmetic.interpolation import Arc, build_arc
from ..arithmetic.quaternion import Quaternion, conjugate, multiply_quaternions
from ..arithmetic.trig import from_degrees, sin_cos
from ..arithmetic.vector import Vector, dot, negate_vector_if, normalise_with_length
from ..batching.ragged_layout import gather_components, gather_rows, make_indices, pack_sort_key
from ..continuity.correction import apply_corrections
from ..continuity.correction_plan import CorrectionPlan
from ..continuity.extrapolation import restore_extrapolation
from ..curves.evaluation import Multiplier, choose_multiplier
from ..curves.keyframe_table import LEFT, RIGHT
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import FLAT_TOLERANCE
from ..model.arrays import IndexArray, IntArray, MaskArray, Q30Array
from ..model.channel import HandleType, Interpolation
from ..model.float_conversion import round_to_float32
from ..model.settings import Settings
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME, TIME_BITS

MIN_AXIS_SPAN = from_degrees(1) // 20  # a rotation of under 0.1 degrees has no reliable axis
COAXIAL_DOT = sin_cos(from_degrees(1) // 4)[1]


@dataclass(frozen=True)
class SamplingPlan:
    """Arrays have a row for each of `segments`. Nothing here depends on the method."""

    segments: SegmentTable
    settings: Settings
    is_spin: MaskArray  # angle channels that express more than a half turn
    is_corrected: bool  # if not, the keys are sampled as Blender evaluates them

    @cached_property
    def ends_in_jump(self) -> MaskArray:
        """The segments that end with one channel jumping while another is moving."""
        segments = self.segments
        if not segments.is_stepped.any():
            return segments.is_hold
        is_changing = segments.next_values != segments.values
        return (segments.is_stepped & is_changing).any(axis=0) & ~segments.is_hold

    @cached_property
    def is_preserved(self) -> MaskArray:
        """The segments that no setting changes: holds, jumps, raw and out-of-range ones."""
        is_raw = self.segments.mask_tracks(lambda c: c.follows_channels and c.keeps_values)
        is_preserved = self.segments.is_hold | self.ends_in_jump
        is_preserved |= self.segments.layout.repeat_per_row(is_raw)
        if tick_range := self.settings.tick_range:
            start, end = tick_range
            is_preserved |= (self.segments.time < start) | (self.segments.time >= end)
        return is_preserved

    @cached_property
    def follows_channels(self) -> MaskArray:
        """The segments whose poses come from channel values rather than from an arc."""
        segments, repeat_per_row = self.segments, self.segments.layout.repeat_per_row
        follows = repeat_per_row(segments.mask_tracks(lambda c: c.follows_channels))
        if (keeps_constants := segments.mask_tracks(lambda c: c.keeps_constant_channels)).any():
            has_constant = (abs(self.chords) <= FLAT_TOLERANCE).any(axis=0)
            follows |= repeat_per_row(keeps_constants) & has_constant
        return follows | self.is_preserved | self.is_spin | (not self.is_corrected)

    @cached_property
    def is_eased(self) -> MaskArray:
        """The segments whose progress must be read from their curves."""
        is_eased = ~self.segments.is_linear | self.segments.is_hold | self.ends_in_jump
        return is_eased & self.is_preserved if self.settings.timing == "EVEN" else is_eased

    @cached_property
    def is_end_negated(self) -> MaskArray:
        """The segments of angle channels whose end pose is negated, to take the short arc."""
        if not self.segments.mode.angle_count:
            return np.zeros_like(self.is_preserved)
        return self.segments.is_opposed & (~self.follows_channels | self.segments.is_hold)

    @cached_property
    def end_poses(self) -> Quaternion:
        if not self.is_end_negated.any():
            return self.segments.next_poses
        return negate_vector_if(-self.is_end_negated.astype(np.int64), self.segments.next_poses)

    @cached_property
    def arcs(self) -> Arc:
        return build_arc(self.segments.poses, self.end_poses)

    @cached_property
    def arc_axes(self) -> Vector:
        """Each arc's unit rotation axis, in the bone's own frame."""
        return multiply_quaternions(conjugate(self.arcs.start), self.arcs.tangent)[1:]

    @cached_property
    def is_single_axis(self) -> MaskArray:
        """The segments with automatic handles that share their axis with those beside them."""
        segments, table = self.segments, self.segments.keyframes.table
        is_auto = (table.handle_type == HandleType.AUTO) | (
            table.handle_type == HandleType.AUTO_CLAMPED
        )
        is_auto = is_auto[RIGHT] & is_auto[LEFT, segments.keyframes.layout.next_indices]
        is_auto &= segments.curves.interpolation == Interpolation.BEZIER
        is_moving = self.arcs.span > MIN_AXIS_SPAN
        is_candidate = is_moving & (is_auto | segments.curves.is_constant)[segments.key_rows].all(
            axis=0
        )
        rows, has_coaxial_neighbour = make_indices(len(is_moving)), np.zeros_like(is_moving)
        for neighbours in (segments.layout.previous_indices, segments.next_rows):
            is_present = is_moving[neighbours] & (neighbours != rows)
            alignment = abs(dot(self.arc_axes, gather_components(self.arc_axes, neighbours)))
            is_candidate &= ~is_present | (alignment > COAXIAL_DOT)
            has_coaxial_neighbour |= is_present
        return is_candidate & has_coaxial_neighbour

    @cached_property
    def chords(self) -> Q30Array:
        """Each channel's change, as (channel, segment)."""
        return self.segments.next_values - self.segments.values

    @cached_property
    def chord_multiplier(self) -> Multiplier:
        return choose_multiplier(abs(self.chords))

    @cached_property
    def chord_metrics(self) -> tuple[Vector, Q30Array, IntArray]:
        """Each chord's direction and length, and the shift that makes the length a divisor."""
        direction, length = normalise_with_length(tuple(self.chords))
        return direction, length, count_excess_bits(length)

    @cached_property
    def duration_shift(self) -> IntArray:
        return count_excess_bits(self.segments.duration)

    @cached_property
    def lead_rows(self) -> IndexArray:
        """The curve segment of the first channel that moves."""
        key_rows = self.segments.key_rows
        channels = self.segments.curves.is_constant[key_rows].argmin(axis=0)
        return key_rows[channels, make_indices(key_rows.shape[1])]

    @cached_property
    def has_separate_timing(self) -> MaskArray:
        """(channel, segment): where a channel cannot share the curve parameter of `lead_rows`."""
        curves = self.segments.curves
        return ~np.stack(
            [
                curves.mask_same_timing(rows, self.lead_rows) | curves.is_constant[rows]
                for rows in self.segments.key_rows
            ]
        )


def gather_arcs(arcs: Arc, rows: IndexArray) -> Arc:
    start, tangent, span = arcs
    return Arc(
        gather_components(start, rows), gather_components(tangent, rows), gather_rows(span, rows)
    )


def plan_sampling(
    source: SegmentTable, corrections: CorrectionPlan, settings: Settings
) -> SamplingPlan:
    """Return the plan for sampling the corrected keys."""
    keyframes = apply_corrections(source, corrections)
    keyframes = restore_extrapolation(source, corrections.knot_signs, keyframes, within_tracks=True)
    extra_knots = _list_extra_knots(source, settings)
    if keyframes is source.keyframes and not extra_knots.size:
        return SamplingPlan(source, settings, corrections.is_in_spin, is_corrected=True)
    segments = SegmentTable(keyframes, extra_knots if extra_knots.size else None)
    is_spin = corrections.is_in_spin[source.find_rows(segments.track_indices, segments.time)]
    return SamplingPlan(segments, settings, is_spin, is_corrected=True)


def _list_extra_knots(source: SegmentTable, settings: Settings) -> IntArray:
    """Return the range's ends and the pinned times, where the bake meets the keyed motion."""
    pairs = [
        (index, time)
        for index, track in enumerate(source.tracks)
        for time in (*(settings.tick_range or ()), *track.constraints.pinned_times)
    ]
    tracks, times = np.array(pairs, np.int64).reshape(-1, 2).T
    whole_frames = round_shift(times, TIME_BITS) * TICKS_PER_FRAME
    times = np.where(
        abs(times - whole_frames) <= KEY_MERGE_THRESHOLD_TICKS,
        whole_frames,
        round_to_float32(times),
    )
    return pack_sort_key(
        tracks, np.clip(times, source.first_times[tracks], source.last_times[tracks])
    )


def plan_source_sampling(source: SegmentTable, step: tuple[int, int] = (1, 1)) -> SamplingPlan:
    """Return the plan for sampling the keys as Blender evaluates them, faults included."""
    is_spin = (abs(source.next_values - source.values) > PI).any(axis=0)
    is_spin &= source.mode.angle_count > 0
    return SamplingPlan(source, Settings(method="NLERP", step=step), is_spin, is_corrected=False)
