"""Flips between blending NLA strips: finding them, and choosing representations that leave none.

The winding of a blend says how far its two sides are from interpolating the short way: for
quaternions, whether they are opposed; for angles, by how many whole turns they differ.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.quaternion import IDENTITY, mask_opposed, measure_angle
from ..arithmetic.trig import TURN
from ..arithmetic.vector import Vector
from ..batching.ragged_layout import RaggedLayout
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import has_offset_cycles, resolve_constraints
from ..curves.validation import map_valid_tracks
from ..model.channel import Channel
from ..model.constraints import CorrectionLimit
from ..model.results import Finding, FindingKind, Skipped
from ..model.settings import Settings
from ..model.track import Signs, Track
from ..model.units import TICKS_PER_FRAME
from ..rotation_modes.base import ANGLE_DEAD_BAND, RotationMode
from .blend_intervals import BlendPair, ClipInterval, Fade
from .correction import apply_corrections
from .correction_plan import plan_corrections
from .path_length import measure_chord_paths


class BoneBlends(NamedTuple):
    """One bone in an NLA stack."""

    mode: RotationMode
    blends: Sequence[BlendPair]
    tracks: Mapping[Hashable, Track]  # its track in each clip that has one
    pending: Mapping[Hashable, Settings]  # the clips that are about to be corrected, and how
    fades: Mapping[BlendPair, Fade] | None = None
    indirect_blends: Sequence[BlendPair] = ()  # never listed, but they must not become flips


_Values: TypeAlias = dict[tuple[Hashable, int], Vector]
"""One bone's unit quaternions, or its angle channels, in Q30: by clip and time in ticks."""

_Winding: TypeAlias = tuple[int, ...]


def find_blend_flips(bones: Sequence[BoneBlends]) -> list[list[tuple[BlendPair, Finding]]]:
    """Return, per bone, the blends that go the long way, timed in the upper clip."""
    flips = []
    for bone, values in zip(bones, _evaluate_values(bones, are_corrected=False)):
        flips.append([])
        for blend in bone.blends:
            samples = _list_samples(bone.mode, blend, values, {})
            if sample := next((s for s in samples if any(_get_winding(bone.mode, *s))), None):
                span = blend.upper.start, blend.upper.end
                sample = _find_fade_ends(bone, blend, values) or sample
                finding = Finding(
                    FindingKind.BLEND_FLIP, *span, *_measure_blend(bone.mode, *sample)
                )
                flips[-1].append((blend, finding))
    return flips


def choose_signs(bones: Sequence[BoneBlends]) -> list[dict[Hashable, Signs]]:
    """Return, per bone, signs for each pending clip. Clips choose in the order of `tracks`.

    Every blend ends up either going the short way or exactly as it was. A clip whose correction
    would do anything else is frozen.
    """
    versions = (_evaluate_values(bones, are_corrected=flag) for flag in (False, True))
    return list(map(_choose_bone_signs, bones, *versions))


def _choose_bone_signs(
    bone: BoneBlends, keyed: _Values, corrected: _Values
) -> dict[Hashable, Signs]:
    mode, sides_by_clip = bone.mode, defaultdict(list)
    for blend in bone.blends:
        for side, other_side in (blend, blend[::-1]):
            if side:
                sides_by_clip[side.clip].append((side, other_side))
    for pairs in sides_by_clip.values():  # fitting visits a clip's blends in its own time
        pairs.sort(key=lambda pair: pair[0].times[0])
    limit = CorrectionLimit.WHOLE_TURNS if mode.angle_count else CorrectionLimit.ANY
    free = {
        c for c in bone.pending if resolve_constraints(bone.tracks[c]).correction_limit <= limit
    }
    frozen: set[Hashable] = set()
    while True:
        values = keyed | {key: value for key, value in corrected.items() if key[0] in free}
        signs = {clip: Signs() for clip in bone.tracks if clip not in free}
        for clip, track in bone.tracks.items():
            if clip in free:
                fit = _fit_turns if mode.angle_count else _fit_signs
                signs[clip] = fit(mode, track, sides_by_clip[clip], values, signs)
        conflicts = set()
        for blend in (*bone.blends, *bone.indirect_blends):
            before = [_get_winding(mode, *s) for s in _list_samples(mode, blend, keyed, {})]
            after = [_get_winding(mode, *s) for s in _list_samples(mode, blend, values, signs)]
            if after != before and any(map(any, after)):
                conflicts.update(side.clip for side in blend if side)
        if not conflicts & free:
            return {c: Signs(is_frozen=True) if c in frozen else signs[c] for c in bone.pending}
        frozen |= conflicts & free
        free -= conflicts


def _get_value(
    mode: RotationMode,
    side: ClipInterval | None,
    index: int,
    values: _Values,
    signs: Mapping[Hashable, Signs],
) -> Vector | None:
    """Return one sample of one side with its signs applied, or None if its track is invalid."""
    if side is None:
        return (0,) * mode.channel_count if mode.angle_count else IDENTITY
    value, side_signs = values.get((side.clip, side.times[index])), signs.get(side.clip, Signs())
    if value and side_signs.is_negated_at(side.times[index]):
        return tuple(-component for component in value)
    if value and side_signs.turns:
        return tuple(angle + 2 * PI * turns for angle, turns in zip(value, side_signs.turns))
    return value


def _list_samples(
    mode: RotationMode, blend: BlendPair, values: _Values, signs: Mapping[Hashable, Signs]
) -> list[tuple[Vector, Vector]]:
    samples = (
        [_get_value(mode, side, index, values, signs) for side in blend]
        for index in range(len(blend.upper.times))
    )
    return [(upper, lower) for upper, lower in samples if upper and lower]


def _find_fade_ends(
    bone: BoneBlends, blend: BlendPair, values: _Values
) -> tuple[Vector, Vector] | None:
    """Return the (upper, lower) values that a fade moves between, if it goes the long way."""
    if (fade := (bone.fades or {}).get(blend)) is None:
        return None
    indices = (2, 1) if fade is Fade.IN else (1, 2)  # in `times`, 1 is the start and 2 the end
    upper, lower = (_get_value(bone.mode, side, i, values, {}) for side, i in zip(blend, indices))
    if upper and lower and any(_get_winding(bone.mode, upper, lower)):
        return upper, lower
    return None


def _get_winding(mode: RotationMode, upper: Vector, lower: Vector) -> _Winding:
    if not mode.angle_count:
        return (-mask_opposed(upper, lower),)
    differences = (a - b for a, b in zip(upper[: mode.angle_count], lower))
    return tuple(0 if abs(d) <= PI + ANGLE_DEAD_BAND else (d + PI) // (2 * PI) for d in differences)


def _measure_blend(mode: RotationMode, upper: Vector, lower: Vector) -> tuple[int, int]:
    """Return the binary angles that a blend rotates by, and that lie between its two poses."""
    angle = measure_angle(mode.to_poses(upper), mode.to_poses(lower))
    start, end = (np.array(side, np.int64)[:, None] for side in (lower, upper))
    return int(measure_chord_paths(mode, start, end - start)[0]), min(angle, TURN - angle)


def _evaluate_values(bones: Sequence[BoneBlends], *, are_corrected: bool) -> list[_Values]:
    """Evaluate both sides of every blend: all clips as keyed, or the pending ones corrected."""
    requests = defaultdict(list)  # by settings: (bone index, clip, times)
    for index, bone in enumerate(bones):
        times_by_clip = defaultdict(set)
        blends = (*bone.blends, *bone.indirect_blends)
        for interval in (side for blend in blends for side in blend if side):
            times_by_clip[interval.clip].update(interval.times)
        for clip, times in times_by_clip.items():
            if clip in (bone.pending if are_corrected else bone.tracks):
                settings = bone.pending[clip] if are_corrected else None
                requests[settings].append((index, clip, sorted(times)))

    values: list[_Values] = [{} for _ in bones]
    for settings, group in requests.items():
        tracks = [bones[index].tracks[clip] for index, clip, _ in group]
        job = partial(_evaluate_batch, [times for *_, times in group], settings)
        for (index, clip, times), result in zip(group, map_valid_tracks(job, tracks)):
            if not isinstance(result, Skipped):
                values[index].update(zip(((clip, time) for time in times), result))
    return values


def _evaluate_batch(
    times_by_track: Sequence[list[int]],
    settings: Settings | None,
    segments: SegmentTable,
    indices: list[int],
) -> list[list[Vector]]:
    if settings:
        segments = SegmentTable(apply_corrections(segments, plan_corrections(segments, settings)))
    layout = RaggedLayout.from_lengths([len(times_by_track[index]) for index in indices])
    tracks = layout.sequence_indices
    times = np.array([time for index in indices for time in times_by_track[index]], np.int64)
    times = np.clip(times, segments.first_times[tracks], segments.last_times[tracks])
    key_rows = segments.key_rows[:, segments.find_rows(tracks, times)]
    values = tuple(segments.curves.evaluate(rows, times) for rows in key_rows)
    values = values if segments.mode.angle_count else segments.mode.to_poses(values)
    rows = list(map(tuple, np.array(values).T.tolist()))
    return [rows[track_rows] for track_rows in layout.list_slices()]


def _fit_turns(
    mode: RotationMode,
    track: Track,
    pairs: Sequence[tuple[ClipInterval, ClipInterval | None]],
    values: _Values,
    decided: Mapping[Hashable, Signs],
) -> Signs:
    """Return the whole turns that make the clip's first blend with a decided clip short."""
    for side, other in pairs:
        if other is None or other.clip in decided:
            for sample in _list_samples(mode, BlendPair(side, other), values, decided)[:1]:
                winding = (*_get_winding(mode, *sample), *[0] * mode.channel_count)
                turns = tuple(-w * isinstance(c, Channel) for w, c in zip(winding, track.channels))
                return Signs(turns=turns if any(turns) else ())
    return Signs()


def _fit_signs(
    mode: RotationMode,
    track: Track,
    pairs: Sequence[tuple[ClipInterval, ClipInterval | None]],
    values: _Values,
    decided: Mapping[Hashable, Signs],
) -> Signs:
    """Go through one clip's blends in its own time, changing sign between them as needed."""
    signs, blending_until = Signs(), None
    for side, other in pairs:
        known = {side.clip: signs}
        if other and other.clip == side.clip and other.times[0] < side.times[0]:  # into itself
            blending_until = other.end if blending_until is None else max(blending_until, other.end)
        elif other and other.clip in decided:
            known[other.clip] = decided[other.clip]
        elif other:
            continue
        samples = _list_samples(mode, BlendPair(side, other), values, known)
        if samples and mask_opposed(*samples[0]):
            if blending_until is None:
                signs = Signs(is_negated=True)
            elif (time := _find_change_time(track, blending_until, side.start)) is not None:
                signs = Signs(signs.is_negated, (*signs.change_times, time))
        blending_until = side.end if blending_until is None else max(blending_until, side.end)
    return signs


def _find_change_time(track: Track, after: int, until: int) -> int | None:
    """Return a whole frame between two blends: the keyed one nearest the middle, if any is."""
    if has_offset_cycles(track):
        return None
    key_times = track.keyed_channels[0].key_times.tolist()
    after, until = max(after, key_times[0]), min(until, key_times[-1])
    middle = (after + until + TICKS_PER_FRAME) // (2 * TICKS_PER_FRAME) * TICKS_PER_FRAME
    candidates = [t for t in key_times if after < t <= until and t % TICKS_PER_FRAME == 0]
    time = min(candidates, key=lambda candidate: abs(candidate - middle), default=middle)
    return time if after < time <= until else None
