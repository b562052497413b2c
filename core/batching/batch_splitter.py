"""Splits tracks into batches of bounded size and a single group, such as a rotation mode."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

# Keys or frames in one batch, which bounds the working memory. No output bit depends on it.
BATCH_SIZE = 1 << 17
MAX_BATCH_TRACKS = 1 << 12  # keeps `pack_sort_key` far from overflow


def split_into_batches(groups: Sequence[Hashable], sizes: Sequence[int]) -> Iterator[list[int]]:
    """Yield lists of track indices. Each track has a group, and a count of keys or samples."""
    indices_by_group = defaultdict(list)
    for index, group in enumerate(groups):
        indices_by_group[group].append(index)
    for indices in indices_by_group.values():
        batch, batch_size = [], 0
        for index in indices:
            if batch and (batch_size + sizes[index] > BATCH_SIZE or len(batch) == MAX_BATCH_TRACKS):
                yield batch
                batch, batch_size = [], 0
            batch.append(index)
            batch_size += sizes[index]
        yield batch
