"""Maps times outside a curve's keys into them, as its Cycles modifier does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model.arrays import IndexArray, IntArray, MaskArray, TickArray
from ..model.channel import Channel

_MODES = ("NONE", "REPEAT", "REPEAT_OFFSET", "MIRROR")
_UNLIMITED = 1 << 40


class CycleTable(NamedTuple):
    """Shape (2, curve): before the first key, and after the last."""

    modes: IntArray  # indices into _MODES
    max_counts: IntArray

    @classmethod
    def from_channels(cls, channels: Sequence[Channel]) -> "CycleTable":
        settings = [dict(channel.cycles.settings if channel.cycles else ()) for channel in channels]
        sides = ("before", "after")
        modes = [[_MODES.index(s.get(f"mode_{side}", "NONE")) for s in settings] for side in sides]
        counts = [[s.get(f"cycles_{side}") or _UNLIMITED for s in settings] for side in sides]
        return cls(np.array(modes, np.int64), np.array(counts, np.int64))

    def map_times(
        self, curves: IndexArray, times: TickArray, start: TickArray, end: TickArray
    ) -> tuple[MaskArray, TickArray, IntArray]:
        """Return, per query: whether it repeats, the time that it repeats, and its offset count.

        `start` and `end` are each query's first and last key times. An offset is the last key's
        value less the first's.
        """
        is_after, period = times > end, np.maximum(end - start, 1)
        distance = np.where(is_after, times - end, start - times)
        sides = is_after.astype(np.int64)
        modes, counts = self.modes[sides, curves], (distance - 1) // period + 1
        is_repeated = (distance > 0) & (end > start) & (modes > 0)
        is_repeated &= counts <= self.max_counts[sides, curves]
        counts = np.where(is_after, counts, -counts)
        mapped = times - counts * period
        is_mirrored = (modes == _MODES.index("MIRROR")) & (counts & 1 == 1)
        offset_counts = counts * (modes == _MODES.index("REPEAT_OFFSET"))
        return is_repeated, np.where(is_mirrored, start + end - mapped, mapped), offset_counts
