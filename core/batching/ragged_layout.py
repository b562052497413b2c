"""Many sequences of different lengths, laid end to end along an array's last axis."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arithmetic.vector import Vector
from ..model.arrays import IndexArray, IntArray, MaskArray, TickArray

TIME_SPAN_BITS = 46  # holds any time that Blender allows, with its sign

ArrayT = TypeVar("ArrayT", bound=np.ndarray)


@dataclass(frozen=True)
class RaggedLayout:
    """Sequence i covers rows offsets[i] up to offsets[i + 1]."""

    offsets: IndexArray

    @classmethod
    def from_lengths(cls, lengths: ArrayLike) -> "RaggedLayout":
        return cls(np.concatenate((np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64))))

    @classmethod
    def from_sequence_indices(cls, sorted_indices: IndexArray, count: int) -> "RaggedLayout":
        """Invert `sequence_indices`, for `count` sequences."""
        return cls(np.searchsorted(sorted_indices, make_indices(count + 1)).astype(np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def row_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def first_rows(self) -> IndexArray:
        return self.offsets[:-1]

    @cached_property
    def last_rows(self) -> IndexArray:
        return self.offsets[1:] - 1

    @cached_property
    def lengths(self) -> IntArray:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def sequence_indices(self) -> IndexArray:
        """Per row, the sequence that it belongs to."""
        return self.repeat_per_row(make_indices(len(self)))

    @cached_property
    def next_indices(self) -> IndexArray:
        """Per row, the next row of its sequence; for a last row, itself."""
        rows = make_indices(self.row_count) + 1
        rows[self.last_rows] -= 1
        return rows

    @cached_property
    def previous_indices(self) -> IndexArray:
        """Per row, the previous row of its sequence; for a first row, itself."""
        rows = make_indices(self.row_count) - 1
        rows[self.first_rows] += 1
        return rows

    def list_slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.offsets.tolist())]

    def repeat_per_row(self, values: ArrayT) -> ArrayT:
        """Expand (..., sequence) to (..., row)."""
        return values.repeat(self.lengths, axis=-1)  # pyright: ignore[reportReturnType]

    def reduce_any(self, mask: MaskArray) -> MaskArray:
        """Reduce (..., row) to (..., sequence). No sequence may be empty."""
        return np.logical_or.reduceat(mask, self.first_rows, axis=-1)

    def sum_preceding(self, values: IntArray | MaskArray) -> IntArray:
        """Return, per row, the sum of the earlier rows of its sequence."""
        sums = np.cumsum(values, axis=-1, dtype=np.int64) - values
        return sums - self.repeat_per_row(sums[..., self.first_rows])


def make_indices(count: int) -> IndexArray:
    """Return 0 up to `count` as int64, which is not NumPy 1's default on Windows."""
    return np.arange(count, dtype=np.int64)


def gather_rows(values: ArrayT, rows: IndexArray) -> ArrayT:
    """Return values[rows] for rows known to be in range. NumPy takes half as long this way."""
    return values.take(rows, mode="wrap")  # pyright: ignore[reportReturnType]


def gather_components(vector: Vector | IntArray, rows: IndexArray) -> Vector:
    """Apply `gather_rows` to each component."""
    return tuple(gather_rows(component, rows) for component in vector)


def pack_sort_key(sequence_indices: IndexArray, times: TickArray) -> IntArray:
    """Return integers that sort by sequence, then by time."""
    return (sequence_indices << TIME_SPAN_BITS) + times


def unpack_sort_key(sort_keys: IntArray) -> tuple[IndexArray, TickArray]:
    sequence_indices = (sort_keys + (1 << TIME_SPAN_BITS - 1)) >> TIME_SPAN_BITS
    return sequence_indices, sort_keys - (sequence_indices << TIME_SPAN_BITS)


def find_preceding_rows(
    layout: RaggedLayout, row_times: TickArray, sequence_indices: IndexArray, query_times: TickArray
) -> IndexArray:
    """Return, per query, its sequence's last row with `row_times <= query_times`, or its first."""
    row_keys = pack_sort_key(layout.sequence_indices, row_times)
    rows = np.searchsorted(row_keys, pack_sort_key(sequence_indices, query_times), side="right") - 1
    return np.maximum(rows, layout.first_rows[sequence_indices])
