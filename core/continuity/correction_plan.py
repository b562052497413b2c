"""Decides each segment's rotation direction, and what the keys' values must become."""

from dataclasses import dataclass

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.trig import from_degrees, wrap_to_period
from ..arithmetic.vector import dot
from ..batching.ragged_layout import ArrayT, gather_rows, make_indices, pack_sort_key
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import has_offset_cycles
from ..model.arrays import IntArray, MaskArray, Q30Array
from ..model.constraints import CorrectionLimit
from ..model.settings import Settings
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME
from ..rotation_modes.base import ANGLE_DEAD_BAND, QUARTER_TURN_DOT, AngleMode
from .path_length import measure_chord_paths

# JUMP_GAP_TICKS, on the coarse float32 times near the end of Blender's timeline.
MAX_JUMP_GAP_TICKS = TICKS_PER_FRAME // 16
ADJACENT_FRAME_TICKS = TICKS_PER_FRAME + KEY_MERGE_THRESHOLD_TICKS
MIN_PATH_GAIN = from_degrees(1)


@dataclass(frozen=True)
class CorrectionPlan:
    # Per segment:
    is_shortened: MaskArray  # a flip or a wrap starts here
    is_uncorrectable: MaskArray  # one starts here that the track's constraints forbid correcting
    is_in_spin: MaskArray  # part of a rotation that is followed as keyed
    is_spin_start: MaskArray
    # Per key:
    key_signs: IntArray  # 1 or -1
    key_values: Q30Array
    # Per (channel, knot):
    knot_signs: IntArray
    knot_values: Q30Array  # the corrected values that keep the knot's pose
    is_pinned: MaskArray  # false inside a wrap, where the old pose was part of the fault
    # Per curve:
    is_reshaped: MaskArray  # some key moved relative to its neighbours


def plan_corrections(segments: SegmentTable, settings: Settings) -> CorrectionPlan:
    if isinstance(segments.mode, AngleMode):
        return _plan_angle_corrections(segments, segments.mode, settings)
    return _plan_sign_corrections(segments, settings)


def _mask_kept_flips(segments: SegmentTable) -> MaskArray:
    kept = [(i, time) for i, track in enumerate(segments.tracks) for time in track.kept_flips]
    if not kept:
        return np.zeros_like(segments.is_opposed)
    knots = pack_sort_key(segments.track_indices, segments.time)
    return np.isin(knots, pack_sort_key(*np.array(kept, np.int64).T)) & segments.is_opposed


def _plan_sign_corrections(segments: SegmentTable, settings: Settings) -> CorrectionPlan:
    is_kept = _mask_kept_flips(segments)
    is_active, duration = segments.mask_in_range(settings.tick_range), segments.duration
    is_hidden_sign_change = (duration > KEY_MERGE_THRESHOLD_TICKS) & (
        duration <= MAX_JUMP_GAP_TICKS
    )
    is_hidden_sign_change &= segments.is_hold
    is_reversed = segments.is_opposed & ~is_kept & is_active & ~is_hidden_sign_change
    # Across a hold a wrong sign causes no rotation, but it still distorts the adjacent handles.
    is_flip = is_reversed & ~segments.is_hold
    # A cycle's offset is its last value less its first, so both must keep their sign.
    is_blocked = np.array(list(map(has_offset_cycles, segments.tracks)))
    is_blocked &= _accumulate_signs(segments, is_reversed)[segments.layout.last_rows] < 0
    is_blocked = segments.layout.repeat_per_row(is_blocked)
    is_blocked |= _mask_limited(segments, CorrectionLimit.WHOLE_TURNS)
    is_reversed &= ~is_blocked
    signs = np.broadcast_to(_accumulate_signs(segments, is_reversed), segments.key_rows.shape)
    key_signs = _select_keyed(segments, signs)
    return CorrectionPlan(
        is_shortened=is_flip & ~is_blocked,
        is_uncorrectable=is_flip & is_blocked,
        is_in_spin=(segments.is_opposed & is_blocked) | is_kept,
        is_spin_start=is_kept & is_active,
        key_signs=key_signs,
        key_values=key_signs * segments.keyframes.table.value,
        knot_signs=signs,
        knot_values=signs * segments.values,
        is_pinned=np.ones_like(segments.is_keyed),
        is_reshaped=np.tile(segments.layout.reduce_any(is_reversed), 4),
    )


def _plan_angle_corrections(
    segments: SegmentTable, mode: AngleMode, settings: Settings
) -> CorrectionPlan:
    """Each angle is judged between its own keys, however the other channels are keyed."""
    keyframes, curves, key_rows = segments.keyframes, segments.curves, segments.key_rows
    is_active = segments.mask_in_range(settings.tick_range)
    channels = make_indices(mode.channel_count)[:, None]
    is_angle = channels < mode.angle_count
    is_start = segments.is_keyed & segments.is_between_keys & ~segments.is_stepped & is_active
    start, keyed_change = segments.values, gather_rows(curves.change, key_rows)

    is_dense = segments.duration <= ADJACENT_FRAME_TICKS
    is_small_step = abs(dot(segments.poses, segments.next_poses)) > QUARTER_TURN_DOT
    is_small_step &= is_dense | (abs(keyed_change) <= 2 * PI).all(axis=0)
    equivalent = mode.find_equivalent_ends(
        start, start + keyed_change, segments.next_values, is_small_step
    )
    uses_equivalent = equivalent.is_intended & is_start.all(axis=0)
    uses_equivalent &= segments.is_keyed[:, segments.next_rows].all(axis=0)
    rows = np.flatnonzero(uses_equivalent)
    if rows.size:  # near gimbal lock, the nearer angles need not give the shorter path
        other_change = equivalent.values[:, rows] - start[:, rows]
        other_change = np.where(is_angle, wrap_to_period(other_change, 2 * PI), other_change)
        keyed_path, other_path = (
            measure_chord_paths(mode, start[:, rows], c)
            for c in (keyed_change[:, rows], other_change)
        )
        uses_equivalent[rows] = (other_path + MIN_PATH_GAIN < keyed_path) | (
            not mode.wraps_after_equivalent
        )
    is_value_kept = segments.layout.repeat_per_row(segments.mask_tracks(lambda c: c.keeps_values))
    is_uncorrectable = uses_equivalent & (
        is_value_kept | _mask_limited(segments, CorrectionLimit.WHOLE_TURNS)
    )
    uses_equivalent &= ~is_uncorrectable
    change = np.where(uses_equivalent, equivalent.values - start, keyed_change)

    shortest = wrap_to_period(change, 2 * PI)
    is_over_half_turn = is_start & is_angle & (abs(change) > PI + ANGLE_DEAD_BAND)
    is_in_principal_range = np.maximum(abs(start), abs(start + change)) <= PI + ANGLE_DEAD_BAND
    is_small_change = (abs(shortest) > ANGLE_DEAD_BAND) & (abs(shortest) < PI // 2)
    is_forced = (uses_equivalent & mode.wraps_after_equivalent) | (not settings.keep_spins)
    has_adjacent_keys = gather_rows(curves.duration, key_rows) <= ADJACENT_FRAME_TICKS
    is_wrap = (is_in_principal_range & is_small_change) | has_adjacent_keys
    if (is_wrap & is_over_half_turn).any():
        is_wrap &= ~_mask_continued_spins(segments)[key_rows]
        wrapped_change = np.where(is_wrap & is_over_half_turn, shortest, change)
        is_wrap &= ~_mask_lengthened_paths(segments, mode, change, wrapped_change)
    is_wrap = (is_wrap | is_forced) & is_over_half_turn & ~is_uncorrectable
    is_blocked = _mask_limited(segments, CorrectionLimit.NONE)
    is_uncorrectable |= is_wrap.any(axis=0) & is_blocked
    is_wrap &= ~is_blocked
    change = np.where(is_wrap, shortest, change)

    def mask_covered_segments(is_key_marked: MaskArray) -> MaskArray:
        return (gather_rows(is_key_marked, key_rows) & segments.is_between_keys).any(axis=0)

    is_spin = is_over_half_turn & ~is_wrap
    is_key_edited = _select_keyed(segments, is_start & (change != keyed_change))
    is_in_spin = mask_covered_segments(_select_keyed(segments, is_spin))
    # Several angles that each stay under a half turn can add up to more than one.
    is_combined_spin = segments.is_opposed & is_active & ~segments.is_hold
    is_combined_spin &= ~mask_covered_segments(is_key_edited) & ~(is_forced | is_dense)

    signs = np.where(
        equivalent.is_negated, _accumulate_signs(segments, uses_equivalent), np.int64(1)
    )
    key_signs, layout, keyed = (
        _select_keyed(segments, signs),
        keyframes.layout,
        keyframes.table.value,
    )
    key_values = layout.repeat_per_row(keyed[layout.first_rows])
    key_values += layout.sum_preceding(key_signs * _select_keyed(segments, change))
    turns = [track.signs.turns or (0,) * mode.channel_count for track in segments.tracks]
    turns = np.array(turns, np.int64).T.ravel()
    key_values += layout.repeat_per_row(2 * PI * turns)
    is_spin_start = is_spin.any(axis=0) | (is_combined_spin & ~is_in_spin)
    return CorrectionPlan(
        is_shortened=is_wrap.any(axis=0) | uses_equivalent,
        is_uncorrectable=is_uncorrectable,
        is_in_spin=is_in_spin | is_combined_spin | is_uncorrectable,
        is_spin_start=is_spin_start & ~is_uncorrectable,
        key_signs=key_signs,
        key_values=key_values,
        knot_signs=signs,
        knot_values=gather_rows(key_values, key_rows)
        + signs * (segments.values - gather_rows(keyed, key_rows)),
        is_pinned=segments.is_between_keys & ~is_key_edited[key_rows],
        is_reshaped=layout.reduce_any(is_key_edited) | (turns != 0),
    )


def _mask_limited(segments: SegmentTable, limit: CorrectionLimit) -> MaskArray:
    """Return, per knot, whether its track allows no more than `limit`."""
    is_limited = segments.mask_tracks(lambda constraints: constraints.correction_limit >= limit)
    return segments.layout.repeat_per_row(is_limited)


def _mask_lengthened_paths(
    segments: SegmentTable, mode: AngleMode, change: Q30Array, new_change: Q30Array
) -> MaskArray:
    """Return the fully keyed segments that `new_change` lengthens, as it can near gimbal lock."""
    is_keyed = segments.is_keyed.all(axis=0)
    is_lengthened = is_keyed & is_keyed[segments.next_rows] & (new_change != change).any(axis=0)
    rows = np.flatnonzero(is_lengthened)
    if rows.size:
        path, new_path = (
            measure_chord_paths(mode, segments.values[:, rows], c[:, rows])
            for c in (change, new_change)
        )
        is_lengthened[rows] = path + MIN_PATH_GAIN < new_path
    return is_lengthened


def _mask_continued_spins(segments: SegmentTable) -> MaskArray:
    """Return, per key, whether the motion beside its curve segment continues it as keyed.

    That is a dense neighbour whose change is nearer the keyed one than the shortest, or linear
    extrapolation.
    """
    curves, layout = segments.curves, segments.keyframes.layout
    change, rows = curves.change, make_indices(layout.row_count)
    is_dense = (curves.duration > 1) & (curves.duration <= ADJACENT_FRAME_TICKS)
    extrapolates = layout.repeat_per_row(segments.keyframes.stored.extrapolates)
    is_continued = np.zeros_like(is_dense)
    for neighbours in (layout.previous_indices, layout.next_indices):
        is_end = (neighbours == rows) | (curves.duration[neighbours] == 0)
        other = change[neighbours]
        is_nearer = abs(other - change) < abs(other - wrap_to_period(change, 2 * PI))
        is_continued |= is_dense & np.where(is_end, extrapolates, is_dense[neighbours] & is_nearer)
    return is_continued


def _accumulate_signs(segments: SegmentTable, is_reversed: MaskArray) -> IntArray:
    """Return, per knot, -1 after an odd number of reversed segments and 1 otherwise."""
    return 1 - 2 * (segments.layout.sum_preceding(is_reversed) & 1)


def _select_keyed(segments: SegmentTable, per_knot: ArrayT) -> ArrayT:
    """Reduce (channel, knot) to (key,)."""
    is_keyed = segments.is_keyed
    return per_knot.ravel() if is_keyed.all() else per_knot[is_keyed]  # pyright: ignore[reportReturnType]
