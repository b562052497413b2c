"""Writes a track's `Signs` into its keys, preceding each change with a short constant key."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..batching.ragged_layout import make_indices, pack_sort_key
from ..curves.evaluation import CurveEvaluator
from ..curves.keyframe_table import RIGHT, KeyframeBatch
from ..curves.segment_table import SegmentTable
from ..model.arrays import IndexArray, IntArray, TickArray
from ..model.channel import HandleType, Interpolation
from ..model.float_conversion import count_lost_bits
from ..model.track import Track
from ..model.units import JUMP_GAP_TICKS
from .correction import insert_keys_to_match


def list_sign_changes(tracks: Sequence[Track]) -> tuple[IndexArray, TickArray]:
    """Return the track and the time of every sign change, sorted."""
    changes = [(i, time) for i, track in enumerate(tracks) for time in track.signs.change_times]
    track_indices, times = np.array(changes, np.int64).reshape(-1, 2).T
    return track_indices, times


def compute_jump_gap(times: TickArray) -> TickArray:
    """Return JUMP_GAP_TICKS, or as much more as float32 needs to tell two late frames apart."""
    return np.maximum(JUMP_GAP_TICKS, np.int64(1) << count_lost_bits(abs(times) + JUMP_GAP_TICKS))


def apply_signs(keyframes: KeyframeBatch) -> KeyframeBatch:
    """Return the keys negated as each track's `signs` says."""
    change_tracks, change_times = list_sign_changes(keyframes.tracks)
    changes = pack_sort_key(change_tracks, change_times)
    if changes.size:
        keyframes = _insert_boundary_keys(keyframes, changes)
    is_negated = np.array([track.signs.is_negated for track in keyframes.tracks])
    if not (changes.size or is_negated.any()):
        return keyframes
    table, tracks = keyframes.table, keyframes.track_indices
    passed = np.searchsorted(changes, pack_sort_key(tracks, table.time), side="right")
    change_counts = passed - np.searchsorted(change_tracks, tracks) + is_negated[tracks]
    signs = 1 - 2 * (change_counts.astype(np.int64) & 1)
    return keyframes.replace_columns(
        value=table.value * signs, handle_height=table.handle_height * signs
    )


def _insert_boundary_keys(keyframes: KeyframeBatch, changes: IntArray) -> KeyframeBatch:
    """Key each sign change, and add a constant key just before it. Both get free handles."""
    segments, table = SegmentTable(keyframes, changes), keyframes.table
    is_nonzero = keyframes.layout.reduce_any((table.value != 0) | table.handle_height.any(axis=0))
    is_added = np.isin(pack_sort_key(segments.track_indices, segments.time), changes)
    is_added = is_added & ~segments.is_keyed
    is_added &= is_nonzero[keyframes.layout.sequence_indices[segments.key_rows]]
    is_extended = segments.layout.reduce_any(is_added)
    is_pinned = segments.layout.repeat_per_row(is_extended)
    keyframes = insert_keys_to_match(
        segments, keyframes, segments.values, is_pinned, is_added, is_extended.ravel()
    )

    is_at_change = np.isin(pack_sort_key(keyframes.track_indices, keyframes.table.time), changes)
    rows = np.flatnonzero(is_at_change & keyframes.layout.repeat_per_row(is_nonzero))
    handle_type = keyframes.table.handle_type.copy()
    handle_type[:, rows] = HandleType.FREE
    keyframes = keyframes.replace_columns(handle_type=handle_type)
    evaluator, curves = CurveEvaluator(keyframes), keyframes.layout.sequence_indices[rows]
    times = keyframes.table.time[rows] - compute_jump_gap(keyframes.table.time[rows])
    split_rows = evaluator.find_rows(curves, times)
    split_widths, split_heights = evaluator.split_handles(split_rows, times)
    width, height = keyframes.table.handle_width.copy(), keyframes.table.handle_height.copy()
    constant_keys = replace(
        keyframes.table.select_rows(rows),
        time=times,
        stored_time=times,
        value=evaluator.evaluate(split_rows, times),
        interpolation=np.full(len(rows), Interpolation.CONSTANT, np.uint8),
        handle_width=split_widths[[1, 1]],
        handle_height=split_heights[[1, 1]],
    )
    is_bezier = evaluator.interpolation[split_rows] == Interpolation.BEZIER
    outgoing = RIGHT, split_rows[is_bezier]
    width[outgoing], height[outgoing] = split_widths[0, is_bezier], split_heights[0, is_bezier]
    keyframes = keyframes.replace_columns(handle_width=width, handle_height=height)
    return keyframes.merge_rows(make_indices(len(is_at_change)), constant_keys, curves)
