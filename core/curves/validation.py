"""Validates tracks once, so that no later stage needs to."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from ..arithmetic.fixed import ONE
from ..batching.batch_splitter import split_into_batches
from ..model.arrays import IndexArray, MaskArray
from ..model.channel import EASE_COLUMNS, HANDLE_COLUMNS
from ..model.errors import SlerpBakeError
from ..model.progress import ProgressCallback, ignore_progress
from ..model.results import Skipped, SkipReason
from ..model.track import Track
from ..model.units import MAX_FRAME, format_frame
from .channel_batch import ChannelBatch
from .keyframe_table import read_keyframes
from .segment_table import SegmentTable

MAX_KEY_VALUE = 1 << 17  # over 20,000 turns; float32 cannot hold such an angle to half a degree
MAX_HANDLE_COORDINATE = 2 * MAX_FRAME
MIN_QUATERNION_COMPONENT = ONE >> 14  # a shorter quaternion is no longer accurate to 0.01 degrees

Result = TypeVar("Result")

BatchJob: TypeAlias = Callable[[SegmentTable, list[int]], Sequence[Result]]
"""Takes valid tracks of one mode, and their indices in the input. Returns a result for each."""


def map_valid_tracks(
    job: BatchJob[Result],
    tracks: Sequence[Track],
    sizes: Sequence[int] | None = None,
    tick_range: tuple[int, int] | None = None,
    *,
    get_group: Callable[[Track], Hashable] = lambda track: None,
    report_progress: ProgressCallback = ignore_progress,
) -> list[Result | Skipped]:
    """Return one result per track, in order: the job's, or why the track was skipped.

    `sizes` bounds the batches, and defaults to key counts. A track must reach into `tick_range`.
    The tracks of a batch share their mode and their `get_group`.
    """
    if sizes is None:
        sizes = [track.keyed_channels[0].key_count for track in tracks]
    results: dict[int, Result | Skipped] = {}
    for indices in split_into_batches([(t.mode, get_group(t)) for t in tracks], sizes):
        segments, skipped = read_valid_segments([tracks[index] for index in indices], tick_range)
        results.update((indices[position], reason) for position, reason in skipped.items())
        if segments is not None:
            valid_indices = [i for position, i in enumerate(indices) if position not in skipped]
            results.update(zip(valid_indices, job(segments, valid_indices)))
        report_progress(len(results), len(tracks))
    return [results[index] for index in range(len(tracks))]


def read_valid_segments(
    tracks: Sequence[Track], tick_range: tuple[int, int] | None = None
) -> tuple[SegmentTable | None, dict[int, Skipped]]:
    """Return the valid tracks' segments, or None if there are none, and the rest by index."""
    stored = ChannelBatch(tracks)
    skipped = _validate_stored_keys(stored)
    indices = [index for index in range(len(tracks)) if index not in skipped]
    if not indices:
        return None, skipped
    segments = _read_segments(tracks, indices) if skipped else SegmentTable(read_keyframes(stored))
    if invalid := _validate_segments(segments, tick_range):
        skipped |= {indices[position]: reason for position, reason in invalid.items()}
        indices = [index for index in indices if index not in skipped]
        return _read_segments(tracks, indices) if indices else None, skipped
    return segments, skipped


def require_valid_segments(track: Track) -> SegmentTable:
    """Return one track's segments. Raises SlerpBakeError with the reason to skip it."""
    segments, skipped = read_valid_segments([track])
    if segments is None:
        raise SlerpBakeError(skipped[0].message)
    return segments


def _read_segments(tracks: Sequence[Track], indices: list[int]) -> SegmentTable:
    return SegmentTable(read_keyframes(ChannelBatch([tracks[index] for index in indices])))


def _validate_stored_keys(stored: ChannelBatch) -> dict[int, Skipped]:
    """Reject what the integers cannot hold. Comparisons with NaN are false, so it fails too."""
    frames, skipped = stored.co[0::2], {}

    def require_valid(is_valid: MaskArray, describe_row: Callable[[int], str]) -> None:
        if not is_valid.all():
            track_indices = stored.layout.sequence_indices % len(stored.tracks)
            for track, row in _iter_first_rows(~is_valid, track_indices):
                message = f"its keyframe at frame {frames[row]:.7g} {describe_row(row)}"
                skipped.setdefault(track, Skipped(SkipReason.INVALID_KEY, message))

    def require_finite(values: np.ndarray, name: str, limit: int) -> None:
        advice = f"expected a finite value within ±{limit:,}. Delete or retype it"
        require_valid(abs(values) <= limit, lambda row: f"has {name} {values[row]:.7g}; {advice}")

    require_valid(
        abs(frames) <= MAX_FRAME, lambda _: f"is outside frames ±{MAX_FRAME:,}. Delete or move it"
    )
    require_finite(stored.co[1::2], "value", MAX_KEY_VALUE)
    for name in sorted(stored.column_names.intersection(HANDLE_COLUMNS)):
        for coordinates in stored.get_column(name).reshape(-1, 2).T:
            require_finite(coordinates, name, MAX_HANDLE_COORDINATE)
    for name in sorted(stored.column_names.intersection(EASE_COLUMNS)):
        require_finite(stored.get_column(name), name, MAX_KEY_VALUE)
    require_valid(
        frames[stored.layout.next_indices] >= frames,
        lambda _: "is out of order. Move it in the Graph Editor to have the curve sorted",
    )
    return skipped


def _validate_segments(
    segments: SegmentTable, tick_range: tuple[int, int] | None
) -> dict[int, Skipped]:
    skipped, layout, times = {}, segments.layout, segments.time
    if tick_range is not None:
        start, end = tick_range
        is_outside = (times[layout.last_rows] < start) | (times[layout.first_rows] > end)
        reason = Skipped(SkipReason.OUT_OF_RANGE, "it has no keys to bake in the frame range")
        skipped = dict.fromkeys(np.flatnonzero(is_outside).tolist(), reason)
    if not segments.mode.angle_count:
        is_zero = abs(segments.values).max(axis=0) < MIN_QUATERNION_COMPONENT
        # Where values are mixed as numbers, zero is as good as any other.
        is_zero &= layout.repeat_per_row(
            np.array([not t.constraints.follows_channels for t in segments.tracks])
        )
        for track, row in _iter_first_rows(is_zero, segments.track_indices):
            skipped[track] = Skipped(
                SkipReason.INVALID_KEY,
                f"its rotation at frame {format_frame(times[row])} is all zero; expected a "
                "nonzero quaternion. Pose it and key it again",
            )
    return skipped


def _iter_first_rows(mask: MaskArray, track_indices: IndexArray) -> Iterator[tuple[int, int]]:
    """Yield (track, row) for the first masked row of each track that has one."""
    if mask.any():
        rows = np.flatnonzero(mask)
        tracks, positions = np.unique(track_indices[rows], return_index=True)
        yield from zip(tracks.tolist(), rows[positions].tolist())
