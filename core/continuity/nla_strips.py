"""When each NLA strip is evaluated, and at which action time, in exact arithmetic."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arithmetic.fixed import BITS
from ..batching.ragged_layout import make_indices
from ..curves.validation import read_valid_segments
from ..model.channel import Channel
from ..model.track import EULER_ORDERS, Track
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, MAX_FRAME, TICKS_PER_FRAME, TIME_BITS

Span: TypeAlias = tuple[Fraction, Fraction]
"""Frames from and to, inclusive."""

TIMELINE: Span = (Fraction(-MAX_FRAME), Fraction(MAX_FRAME))


class Influence(Enum):
    ZERO = auto()
    PARTIAL = auto()
    FULL = auto()


@dataclass(frozen=True, eq=False)
class Strip:
    """A clip, a transition, or a meta strip with `children`."""

    span: Span  # in the scene
    clip: Hashable | None = None
    action_span: Span = (Fraction(0), Fraction(1))
    influence_keys: tuple[tuple[Fraction, Fraction], ...] = ()  # (frame, influence); none means 1
    blend_type: str = "REPLACE"
    extrapolation: str = "HOLD"
    repeat: Fraction = Fraction(1)
    is_reversed: bool = False
    is_muted: bool = False
    is_transition: bool = False
    children: tuple["Strip", ...] = ()
    animated_times: tuple[int, ...] = ()  # action ticks on each whole frame from the span's start
    has_modifiers: bool = False

    def to_action_ticks(self, frame: Fraction) -> int:
        (start, end), (first, last) = self.span, self.action_span
        frame = min(max(frame, start), end)
        if self.animated_times:
            return self.animated_times[min(round(frame - start // 1), len(self.animated_times) - 1)]
        repetitions = self.repeat * (frame - start) / (end - start or 1)
        # A repetition ends on its last frame, not on its first.
        fraction = repetitions % 1 or min(repetitions, 1)
        fraction = 1 - fraction if self.is_reversed else fraction
        return round((first + fraction * (last - first)) * TICKS_PER_FRAME)

    def list_key_frames(self, key_times: Sequence[int], span: Span) -> list[Fraction]:
        """Return the scene frames within `span` at which one of the sorted `key_times` plays."""
        (start, end), (first, last) = self.span, self.action_span
        low, high = max(span[0], start), min(span[1], end)
        if self.animated_times:
            frames = map(Fraction, range(-(-low // 1), high // 1 + 1))
            return [f for f in frames if _is_near_any(key_times, self.to_action_ticks(f))]
        if low > high or start == end or first == last:
            return []
        period, frames = (end - start) / self.repeat, []
        origin, direction = (last, -1) if self.is_reversed else (first, 1)
        ticks_per_frame = direction * (last - first) * TICKS_PER_FRAME / period
        for repetition in range((low - start) // period, (high - start) // period + 1):
            offset = start + repetition * period
            bounds = (max(low, offset), min(high, offset + period))
            ticks = sorted(
                origin * TICKS_PER_FRAME + (f - offset) * ticks_per_frame for f in bounds
            )
            keys = key_times[bisect_left(key_times, ticks[0]) : bisect_right(key_times, ticks[1])]
            frames += (offset + (key - origin * TICKS_PER_FRAME) / ticks_per_frame for key in keys)
        return frames

    def get_influence(self, frame: Fraction) -> Influence:
        """Classify the influence at `frame`, without solving its curve."""
        keys = self.influence_keys or ((frame, Fraction(1)),)
        before = max(bisect_right(keys, frame, key=lambda key: key[0]) - 1, 0)
        after = min(bisect_left(keys, frame, key=lambda key: key[0]), len(keys) - 1)
        values = keys[before][1], keys[after][1]
        if max(values) <= 0:
            return Influence.ZERO
        return Influence.FULL if min(values) >= 1 else Influence.PARTIAL


class Placement(NamedTuple):
    """A time in which one clip strip contributes, with an influence that is full or is not."""

    depth: tuple[int, int]  # its layer from the bottom, and its side of a transition
    span: Span
    strip: Strip
    is_partial: bool
    held_frame: Fraction | None = None  # the frame that it is held at, if it is not advancing
    is_irregular: bool = False  # its values are mixed in a way that is not modelled

    def to_action_ticks(self, frame: Fraction) -> int:
        return self.strip.to_action_ticks(frame if self.held_frame is None else self.held_frame)

    def list_key_frames(self, key_times: Sequence[int], span: Span) -> list[Fraction]:
        return self.strip.list_key_frames(key_times, span) if self.held_frame is None else []


def evaluate_strip_time(channel: Channel, span: Span) -> tuple[int, ...]:
    """Return `Strip.animated_times` from the strip's time curve, or () if that is invalid."""
    segments, _ = read_valid_segments([Track("", EULER_ORDERS[0], (channel,))])
    if segments is None:
        return ()
    times = (make_indices(-(-span[1] // 1) - span[0] // 1 + 1) + span[0] // 1) * TICKS_PER_FRAME
    rows = segments.curves.find_rows(np.zeros_like(times), times)
    return tuple((segments.curves.evaluate(rows, times) >> BITS - TIME_BITS).tolist())


def iter_placements(
    layer_index: int, strips: Sequence[Strip], span: Span = TIMELINE
) -> Iterator[Placement]:
    """Yield what one track's strips, from early to late, contribute within `span`."""
    for previous, strip, following in zip((None, *strips), strips, (*strips[1:], None)):
        if strip.is_muted:  # it still ends the previous strip's hold
            continue
        start, end = strip.span
        cuts = sorted({start, end, *(f for f, _ in strip.influence_keys if start < f < end)})
        intervals: list[tuple[Span, Fraction | None]] = [(pair, None) for pair in pairwise(cuts)]
        if previous is None and strip.extrapolation == "HOLD":
            intervals.append(((TIMELINE[0], start), start))
        if strip.extrapolation != "NOTHING":
            intervals.append(((end, following.span[0] if following else TIMELINE[1]), end))
        for (low, high), held_frame in intervals:
            interval = max(low, span[0]), min(high, span[1])
            influence = strip.get_influence((low + high) / 2 if held_frame is None else held_frame)
            if interval[0] >= interval[1] or influence is Influence.ZERO:
                continue
            placement = Placement(
                (layer_index, 0), interval, strip, influence is Influence.PARTIAL, held_frame,
                strip.has_modifiers,
            )  # fmt: skip
            if strip.is_transition:
                yield from _iter_transition_sides(placement, previous, following)
            elif strip.children:
                yield from _iter_children(placement)
            elif strip.clip is not None:
                yield placement


def _iter_transition_sides(
    transition: Placement, previous: Strip | None, following: Strip | None
) -> Iterator[Placement]:
    """A transition between Replace strips is the later one fading in over the earlier."""
    if previous is None or following is None:
        return
    # With partial influence, the later strip also uncovers the layers below the earlier.
    is_uncovering = following.get_influence(following.span[0]) is Influence.PARTIAL
    is_irregular = transition.is_irregular or is_uncovering
    sides = []
    for side, (strip, frame) in enumerate(
        ((previous, previous.span[1]), (following, following.span[0]))
    ):
        influence = strip.get_influence(frame)
        if influence is not Influence.ZERO:
            is_partial = side == 1 or is_uncovering or influence is Influence.PARTIAL
            placement = transition._replace(
                depth=(transition.depth[0], side),
                strip=strip,
                is_partial=is_partial,
                held_frame=frame,
            )
            is_regular = strip.blend_type == "REPLACE" and not strip.has_modifiers
            sides.append(placement._replace(is_irregular=is_irregular or not is_regular))
    for placement in sides:
        if placement.strip.children:
            yield from (p._replace(is_partial=True) for p in _iter_children(placement))
        elif placement.strip.clip is not None:
            yield placement._replace(is_partial=placement.is_partial or len(sides) == 1)


def _iter_children(meta: Placement) -> Iterator[Placement]:
    """A meta strip's children blend by their own settings, whatever its influence."""
    strip, frame = meta.strip, meta.held_frame
    is_remapped = strip.is_reversed or bool(strip.animated_times)
    children = [
        child._replace(
            depth=meta.depth if meta.depth[1] else child.depth,
            is_partial=child.is_partial or is_remapped,  # when it has full influence is unknown
            is_irregular=child.is_irregular or meta.is_irregular or is_remapped,
        )
        for child in iter_placements(meta.depth[0], strip.children)
    ]
    if frame is not None and not is_remapped:
        children = list(_iter_held_children(children, frame))
    for child in children:
        if frame is not None or is_remapped:
            held_frame = frame if child.held_frame is None else child.held_frame
            yield child._replace(span=meta.span, held_frame=held_frame)
            continue
        start, end = max(child.span[0], meta.span[0]), min(child.span[1], meta.span[1])
        if start < end:
            yield child._replace(span=(start, end))


def _iter_held_children(children: Sequence[Placement], frame: Fraction) -> Iterator[Placement]:
    """Yield the children that contribute on `frame`, with the influence that they have on it."""
    span = next((c.span for c in children if c.span[0] <= frame <= c.span[1]), None)
    for child in children:
        if child.span != span:
            continue
        if child.held_frame is not None:
            yield child
        elif (influence := child.strip.get_influence(frame)) is not Influence.ZERO:
            yield child._replace(is_partial=influence is Influence.PARTIAL)


def _is_near_any(sorted_times: Sequence[int], time: int) -> bool:
    index = bisect_left(sorted_times, time - KEY_MERGE_THRESHOLD_TICKS)
    return index < len(sorted_times) and sorted_times[index] <= time + KEY_MERGE_THRESHOLD_TICKS
