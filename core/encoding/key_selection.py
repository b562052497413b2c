"""Chooses which samples become keys: each segment extends as far as the tolerance allows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..batching.ragged_layout import make_indices
from ..model.arrays import IndexArray, MaskArray

# A search goes from key to key, so longer spans are halved first, to be searched side by side.
MAX_SEARCH_LENGTH = 512
CANDIDATE_COUNT = 4  # segment lengths that each search tries at once
MIN_WINDOW = 5

SegmentTest: TypeAlias = Callable[[IndexArray, IndexArray], MaskArray]
"""Takes first and last samples, and returns which pairs one segment can join."""


def select_added_keys(can_join: SegmentTest, starts: IndexArray, ends: IndexArray) -> IndexArray:
    """Return the samples that must become keys within the spans from `starts` to `ends`."""
    keys, searches = [starts[:0]], [np.stack((starts, ends))[:, :0]]
    spans = np.stack((starts, ends))[:, ends - starts > 1]
    while spans.size:
        spans = spans[:, ~can_join(*spans)]
        is_long = spans[1] - spans[0] > MAX_SEARCH_LENGTH
        searches.append(spans[:, ~is_long])
        starts, ends = spans[:, is_long]
        keys.append(middles := starts + ends >> 1)
        spans = np.stack((np.append(starts, middles), np.append(middles, ends)))
    return np.concatenate((*keys, *_search_spans(can_join, *np.concatenate(searches, axis=1))))


def _search_spans(can_join: SegmentTest, starts: IndexArray, ends: IndexArray) -> list[IndexArray]:
    """Return the keys. From each start, the segment to `low` fits, and those to `high` might."""
    keys, steps = [], make_indices(CANDIDATE_COUNT)[:, None] + 1
    low, high = starts + 1, np.minimum(starts + 4 * MIN_WINDOW, ends - 1)
    is_bounded = high == ends - 1  # by a segment that does not fit
    while starts.size:
        candidates = low - (low - high) * steps // CANDIDATE_COUNT
        is_tried = candidates > np.concatenate((low[None], candidates[:-1]))
        is_fitting = np.zeros_like(is_tried)
        if is_tried.any():
            is_fitting[is_tried] = can_join(starts[np.nonzero(is_tried)[1]], candidates[is_tried])
        low = np.where(is_fitting, candidates, low).max(axis=0)
        is_bounded |= low < high
        high = np.where(candidates > low, candidates - 1, high).min(axis=0)
        high = np.where(is_bounded, high, np.minimum(3 * low - 2 * starts, ends))

        is_converged = low == high
        keys.append(low[is_converged & (low < ends)])
        window = np.maximum(2 * (low - starts), MIN_WINDOW)
        starts = np.where(is_converged, low, starts)
        high = np.where(is_converged, np.minimum(starts + window, ends), high)
        low, is_bounded = low + is_converged, is_bounded & ~is_converged
        is_active = low < ends
        starts, ends, low, high, is_bounded = (
            column[is_active] for column in (starts, ends, low, high, is_bounded)
        )
    return keys
