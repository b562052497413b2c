"""Finds where an NLA stack mixes one bone's channel values, and what that requires of each clip."""

from bisect import insort
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from itertools import combinations, pairwise
from typing import NamedTuple, TypeAlias

from ..model.constraints import Constraints, CorrectionLimit, create_raw_constraints
from ..model.units import TICKS_PER_FRAME
from ..rotation_modes.base import RotationMode
from .nla_strips import Influence, Placement, Span, Strip, iter_placements

OFFSET_BLEND_TYPES = ("ADD", "SUBTRACT", "MULTIPLY")

_PlacementPair: TypeAlias = tuple[Placement, Placement | None]

_SAMPLED_CHANNELS = create_raw_constraints(CorrectionLimit.ANY)


class ClipKeys(NamedTuple):
    """One bone's source keys in one clip."""

    channels: frozenset[int]
    times: Sequence[int]  # sorted ticks
    is_cyclic: bool = False  # a Cycles modifier repeats them
    has_remapped_values: bool = False  # a modifier plays values that may be far from the keyed


class ClipInterval(NamedTuple):
    """The times, in the clip's own ticks, at which one side of a blend is examined."""

    clip: Hashable
    times: tuple[int, ...]  # the middle of the blend, then its ends and both sides' keys

    @property
    def start(self) -> int:
        return min(self.times)

    @property
    def end(self) -> int:
        return max(self.times)


class BlendPair(NamedTuple):
    """Two poses that are interpolated. No lower interval means the rest pose."""

    upper: ClipInterval
    lower: ClipInterval | None


class Fade(Enum):
    """A blend whose upper side's influence goes from 0 to 1, or from 1 to 0."""

    IN = auto()
    OUT = auto()


@dataclass
class BoneMixing:
    """How one bone's clips are mixed."""

    blends: list[BlendPair] = field(default_factory=list)
    constraints: dict[Hashable, Constraints] = field(default_factory=dict)  # of mixed clips
    fades: dict[BlendPair, Fade] = field(default_factory=dict, compare=False)
    # Each partial layer with the layers that show through a partial layer below it.
    indirect_blends: list[BlendPair] = field(default_factory=list, compare=False)


class NlaStack:
    """`layers` run from the bottom up, and the strips in each from early to late."""

    def __init__(self, layers: Sequence[Sequence[Strip]]) -> None:
        self._placements: dict[Hashable, list[Placement]] = defaultdict(list)
        self._transition_sides: dict[tuple[int, Span], list[Hashable]] = defaultdict(list)
        for index, strips in enumerate(layers):
            for placement in iter_placements(index, strips):
                self._placements[placement.strip.clip].append(placement)
                self._transition_sides[index, placement.span].append(placement.strip.clip)

    @property
    def clips(self) -> list[Hashable]:
        """The clips that contribute at some time, from the bottom up."""
        return list(self._placements)

    def analyze_mixing(self, mode: RotationMode, keys: Mapping[Hashable, ClipKeys]) -> BoneMixing:
        """Return the blends and constraints of a bone that is keyed in exactly these clips."""
        mixing, pinned_times = BoneMixing(), defaultdict(set)
        spans_by_pair: dict[_PlacementPair, Span] = {}
        for span, stack in self._iter_mixes(mode, keys):
            constraints, pairs = _classify_mix(mode, keys, stack)
            if len(stack) > 1 and any(_is_repeating(p, keys, span) for p in stack):
                # Keys repeat without end, so the other layers cannot be pinned at all of them.
                constraints = [required.combine(_SAMPLED_CHANNELS) for required in constraints]
            frames = _list_key_frames(stack, keys, span)
            for placement, required in zip(stack, constraints):
                clip = placement.strip.clip
                mixing.constraints[clip] = required.combine(mixing.constraints.get(clip, required))
                if len(stack) > 1:
                    pinned_times[clip].update(map(placement.to_action_ticks, frames))
            for pair in pairs:
                spans_by_pair[pair] = spans_by_pair.get(pair, span)[0], span[1]
            indirect_pairs = _iter_indirect_pairs(pairs)
            mixing.indirect_blends += (_create_blend(pair, keys, span) for pair in indirect_pairs)
        for clip, times in pinned_times.items():
            pins = Constraints(pinned_times=tuple(times.difference(keys[clip].times)))
            mixing.constraints[clip] = mixing.constraints[clip].combine(pins)
        for pair, span in spans_by_pair.items():
            mixing.blends.append(blend := _create_blend(pair, keys, span))
            if fade := _find_fade(pair[0], span):
                mixing.fades[blend] = fade
        return mixing

    def _iter_mixes(
        self, mode: RotationMode, keys: Mapping[Hashable, ClipKeys]
    ) -> Iterator[tuple[Span, list[Placement]]]:
        """Yield each span in which the bone is not simply one clip's, with the stack, top first."""
        placements = [
            self._fit_transition(p, keys) for clip in keys for p in self._placements[clip]
        ]
        frames = sorted({frame for placement in placements for frame in placement.span})
        placements.sort(key=lambda placement: placement.span[0], reverse=True)
        # A bake may key every quaternion channel, but those that stay zero hide nothing.
        opaque_channels = {0} if not mode.angle_count else set()
        opaque_channels.update(*(clip_keys.channels for clip_keys in keys.values()))
        active: list[Placement] = []
        for start, end in pairwise(frames):
            while placements and placements[-1].span[0] <= start:
                insort(active, placements.pop(), key=lambda placement: placement.depth)
            stack = []
            for index in reversed(range(len(active))):
                placement = active[index]
                if placement.span[1] <= start:
                    del active[index]
                    continue
                stack.append(placement)
                is_replacing = placement.strip.blend_type == "REPLACE" and not placement.is_partial
                is_covering = keys[placement.strip.clip].channels >= opaque_channels
                if is_replacing and is_covering and not _is_transition_top(placement):
                    break
            top = stack[0] if stack else None
            if top and (len(stack) > 1 or top.is_partial or top.is_irregular or _is_offset(top)):
                yield (start, end), stack

    def _fit_transition(self, placement: Placement, keys: Mapping[Hashable, ClipKeys]) -> Placement:
        """Where only one side of a transition keys the bone, that side fades."""
        sides = self._transition_sides[placement.depth[0], placement.span]
        is_alone = not all(clip in keys for clip in sides)
        return placement._replace(is_partial=True) if is_alone else placement


def _create_blend(pair: _PlacementPair, keys: Mapping[Hashable, ClipKeys], span: Span) -> BlendPair:
    sides = [side for side in pair if side]
    frames = (sum(span, Fraction()) / 2, *span, *_list_key_frames(sides, keys, span))
    upper, *lower = (
        ClipInterval(side.strip.clip, tuple(map(side.to_action_ticks, frames))) for side in sides
    )
    return BlendPair(upper, lower[0] if lower else None)


def _iter_indirect_pairs(pairs: Sequence[_PlacementPair]) -> Iterator[_PlacementPair]:
    """`pairs` run from the top down, as `_classify_mix` returns them."""
    lerps = [pair for pair in pairs if pair[0].strip.blend_type == "REPLACE"]
    return ((upper, lower) for (upper, _), (_, lower) in combinations(lerps, 2))


def _is_transition_top(placement: Placement) -> bool:
    return placement.depth[1] == 1


def _find_fade(upper: Placement, span: Span) -> Fade | None:
    if _is_transition_top(upper):
        return Fade.IN
    if upper.held_frame is not None:
        return None
    influences = tuple(map(upper.strip.get_influence, span))
    if influences == (Influence.ZERO, Influence.FULL):
        return Fade.IN
    return Fade.OUT if influences == (Influence.FULL, Influence.ZERO) else None


def _is_offset(placement: Placement) -> bool:
    return placement.strip.blend_type in OFFSET_BLEND_TYPES


def _is_repeating(placement: Placement, keys: Mapping[Hashable, ClipKeys], span: Span) -> bool:
    """Return whether a Cycles modifier repeats the clip's keys somewhere within `span`."""
    strip, clip_keys = placement.strip, keys[placement.strip.clip]
    if not (clip_keys.is_cyclic and clip_keys.times):
        return False
    times = [placement.to_action_ticks(frame) for frame in span]
    if placement.held_frame is None:
        times += strip.animated_times
        if strip.repeat > 1:
            times += (round(frame * TICKS_PER_FRAME) for frame in strip.action_span)
    return min(times) < clip_keys.times[0] or max(times) > clip_keys.times[-1]


def _list_key_frames(
    placements: Sequence[Placement], keys: Mapping[Hashable, ClipKeys], span: Span
) -> list[Fraction]:
    return sorted(
        {f for p in placements for f in p.list_key_frames(keys[p.strip.clip].times, span)}
    )


def _classify_mix(
    mode: RotationMode, keys: Mapping[Hashable, ClipKeys], stack: list[Placement]
) -> tuple[list[Constraints], list[_PlacementPair]]:
    """Return each placement's constraints, and the pairs that are interpolated as rotations."""
    combine_count = 0  # only quaternions combine as rotations
    while (
        not mode.angle_count
        and combine_count < len(stack)
        and stack[combine_count].strip.blend_type == "COMBINE"
    ):
        combine_count += 1
    combined, replaced = stack[:combine_count], stack[combine_count:]
    channel_sets = [keys[placement.strip.clip].channels for placement in replaced]
    if not mode.angle_count and all(len(channels) == 4 for channels in channel_sets[:-1]):
        channel_sets = []  # what the lowest leaves unkeyed has its default value
    is_blend = (
        all(placement.strip.blend_type == "REPLACE" for placement in replaced)
        and all(placement.is_partial for placement in replaced[:-1])
        and len(set(channel_sets)) <= 1
        and not any(placement.is_irregular for placement in stack)
    )
    if any(placement.is_partial for placement in stack):
        is_blend &= not any(keys[placement.strip.clip].has_remapped_values for placement in stack)
    if not is_blend:
        return list(_iter_raw_constraints(stack)), []
    pairs: list[_PlacementPair] = [(p, None) for p in combined if p.is_partial]
    lerps = [pair for pair in zip(replaced, (*replaced[1:], None)) if pair[0].is_partial]
    limit = CorrectionLimit.WHOLE_TURNS if mode.angle_count else CorrectionLimit.ANY
    lerped = Constraints(limit, keeps_values=bool(lerps))
    return [Constraints()] * len(combined) + [lerped] * len(replaced), pairs + lerps


def _iter_raw_constraints(stack: list[Placement]) -> Iterator[Constraints]:
    """Whole turns make no difference to a sum, unless they are scaled first."""
    is_scaled = any(placement.is_irregular for placement in stack)
    for placement in stack:
        blend_type = placement.strip.blend_type
        if _is_offset(placement):
            yield create_raw_constraints(CorrectionLimit.OFFSET)
        elif is_scaled or placement.is_partial:
            yield create_raw_constraints(CorrectionLimit.NONE)
        else:
            yield create_raw_constraints(CorrectionLimit.WHOLE_TURNS)
        is_scaled |= blend_type == "MULTIPLY" or (blend_type == "REPLACE" and placement.is_partial)
