"""Turns the poses that were keyed on a bake into keys of its source."""

from dataclasses import replace

import numpy as np

from ..arithmetic.fixed import ONE
from ..arithmetic.vector import dot, negate_vector_if
from ..batching.ragged_layout import gather_components, make_indices, pack_sort_key
from ..curves.handle_solver import solve_handles
from ..curves.keyframe_table import KeyframeBatch, write_keyframes
from ..curves.segment_table import SegmentTable
from ..curves.validation import read_valid_segments
from ..model.arrays import IndexArray, MaskArray
from ..model.channel import EASE_COLUMNS, Channel, HandleType, Interpolation
from ..model.results import Skipped
from ..model.settings import Settings
from ..model.track import Track
from ..model.units import TICKS_PER_FRAME
from .fix_flips import CorrectionResult, correct_tracks

POSE_TOLERANCE = ONE >> 20  # per quaternion component; about 0.0001 degrees
HANDLE_TOLERANCE = ONE >> 13
HANDLE_TOLERANCE_TICKS = TICKS_PER_FRAME >> 7

_SOURCE, _EDITED, _ORIGINAL = range(3)  # track indices in the batch


def merge_edits(
    source: Track, original: Track, edited: Track, settings: Settings
) -> dict[int, Channel] | Skipped:
    """Return the source's changed channels, by index, with every edit of the bake keyed in them.

    `original` is the bake as written with `settings`, and `edited` is the same bake now. All three
    tracks must have been read with all their columns.
    """
    # With its flips corrected, the source has the signs and whole turns that the bake has.
    (corrected,) = correct_tracks([source], settings)
    corrections = corrected.channels if isinstance(corrected, CorrectionResult) else {}
    channels = tuple(corrections.get(i, channel) for i, channel in enumerate(source.channels))
    tracks = [replace(source, channels=channels), edited, original]
    segments, skipped = read_valid_segments(tracks)
    if segments is None or skipped:
        return next(iter(skipped.values()))

    keyframes = segments.keyframes
    times = np.unique(keyframes.table.time)
    segments = SegmentTable(
        keyframes, pack_sort_key(np.repeat(make_indices(3), len(times)), np.tile(times, 3))
    )
    rows = make_indices(3 * len(times)).reshape(3, -1)  # (track, time)
    has_interpolation_edit = _mask_interpolation_edits(segments, rows)
    is_edited, is_deleted = _mask_edited_times(segments, rows, has_interpolation_edit.any(axis=0))
    if not is_edited.any():
        return corrections
    merged = _insert_keys(segments, rows, is_edited, is_deleted, has_interpolation_edit)
    is_varying = merged.layout.reduce_any(
        merged.table.value != merged.table.value[merged.layout.next_indices]
    )
    written = write_keyframes(merged)
    return {
        index: written[curve]
        for index, curve in enumerate(merged.curve_grid[:, _SOURCE].tolist())
        if isinstance(channels[index], Channel) or is_varying[curve]
    }


def _mask_interpolation_edits(segments: SegmentTable, rows: IndexArray) -> MaskArray:
    """Return (channel, time): the keys whose interpolation or evaluated handles were edited."""
    keyframes, table = segments.keyframes, segments.keyframes.table
    edited, original = segments.key_rows[:, rows[_EDITED]], segments.key_rows[:, rows[_ORIGINAL]]
    is_paired = segments.is_keyed[:, rows[_EDITED]] & segments.is_keyed[:, rows[_ORIGINAL]]
    is_changed = table.interpolation[edited] != table.interpolation[original]
    for name in ("easing", *EASE_COLUMNS):
        column = keyframes.stored.get_column(name)
        is_eased = table.interpolation[edited] > Interpolation.BEZIER
        is_changed |= is_eased & (column[edited] != column[original])
    is_bezier = table.interpolation == Interpolation.BEZIER
    is_used = np.stack((is_bezier[keyframes.layout.previous_indices], is_bezier))[:, edited]
    is_moved = (
        abs(table.handle_height[:, edited] - table.handle_height[:, original]) > HANDLE_TOLERANCE
    )
    is_moved |= (
        abs(table.handle_width[:, edited] - table.handle_width[:, original])
        > HANDLE_TOLERANCE_TICKS
    )
    # Extrapolation continues the outermost segments, so those are kept as they are.
    is_extrapolated = keyframes.stored.extrapolates[keyframes.layout.sequence_indices[edited]]
    is_extrapolated &= ~keyframes.stored.extrapolates[keyframes.layout.sequence_indices[original]]
    outermost = np.concatenate(
        (
            keyframes.layout.first_rows,
            keyframes.layout.previous_indices[keyframes.layout.last_rows],
            keyframes.layout.last_rows,
        )
    )
    is_changed |= is_extrapolated & np.isin(edited, outermost)
    return is_paired & (is_changed | (is_used & is_moved).any(axis=0))


def _mask_edited_times(
    segments: SegmentTable, rows: IndexArray, has_interpolation_edit: MaskArray
) -> tuple[MaskArray, MaskArray]:
    """Return, per time, whether the source gets a key there, and whether it loses one."""
    edited, original = (
        gather_components(segments.poses, rows[track]) for track in (_EDITED, _ORIGINAL)
    )
    original = negate_vector_if(dot(edited, original) >> 63, original)
    is_moved = abs(np.array(edited) - np.array(original)).max(axis=0) > POSE_TOLERANCE
    is_keyed, was_keyed = (segments.is_keyed[:, rows[t]].any(axis=0) for t in (_EDITED, _ORIGINAL))
    is_deleted = was_keyed & ~is_keyed
    is_edited = is_keyed & (is_moved | ~was_keyed | has_interpolation_edit)

    # A deletion or a new interpolation shapes the segment between two keys, so both are kept.
    keyed_times = np.flatnonzero(is_keyed)
    after_deletion = np.searchsorted(keyed_times, np.flatnonzero(is_deleted))
    after_edit = np.searchsorted(keyed_times, np.flatnonzero(has_interpolation_edit), side="right")
    neighbours = np.concatenate((after_deletion - 1, after_deletion, after_edit))
    is_edited[keyed_times[np.clip(neighbours, 0, len(keyed_times) - 1)]] = True
    return is_edited, is_deleted


def _insert_keys(
    segments: SegmentTable,
    rows: IndexArray,
    is_edited: MaskArray,
    is_deleted: MaskArray,
    has_interpolation_edit: MaskArray,
) -> KeyframeBatch:
    """Key the edited values on the source, in the style of its own key at or before each."""
    keyframes = segments.keyframes
    source_rows, edited_rows = rows[_SOURCE, is_edited], rows[_EDITED, is_edited]
    source_keys, has_interpolation_edit = (
        segments.key_rows[:, source_rows].ravel(),
        has_interpolation_edit[:, is_edited].ravel(),
    )
    templates = keyframes.table.select_rows(
        np.where(has_interpolation_edit, segments.key_rows[:, edited_rows].ravel(), source_keys)
    )
    has_handles = has_interpolation_edit | segments.is_keyed[:, source_rows].ravel()
    times = np.tile(segments.time[source_rows], len(segments.key_rows))
    inserted = replace(
        templates,
        time=times,
        stored_time=times,
        value=segments.values[:, edited_rows].ravel(),
        handle_type=np.where(has_handles, templates.handle_type, np.uint8(HandleType.AUTO_CLAMPED)),
    )
    replaced_rows = rows[_SOURCE, is_edited | is_deleted]
    replaced_keys = segments.key_rows[:, replaced_rows][segments.is_keyed[:, replaced_rows]]
    kept = np.setdiff1d(make_indices(len(keyframes.table.time)), replaced_keys)
    merged = keyframes.merge_rows(kept, inserted, keyframes.layout.sequence_indices[source_keys])
    return solve_handles(merged, make_indices(len(merged.layout)) % 3 == _SOURCE)
