"""Finds what reads a track's channels as numbers, and so constrains its bake."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple, cast

from bpy.types import Action

from ...core.continuity.nla_strips import Span
from ...core.model.constraints import (
    UNCONSTRAINED,
    Constraints,
    CorrectionLimit,
    create_raw_constraints,
)
from ...core.model.track import QUATERNION
from ...core.model.units import MAX_FRAME, TICKS_PER_FRAME
from ..blender import data_paths, fcurves, modifiers
from ..blender.fcurves import Curve, CurveSet
from ..storage.repository import SlotRepository
from .camera_reader import find_camera_ancestors
from .clip import Clip, find_rotatable
from .driver_reader import find_driven_rotations
from .nla_stack_reader import get_bone_mixing

_DRIVER_READS = Constraints(CorrectionLimit.NONE, keeps_values=True)
_LOCKED = Constraints(CorrectionLimit.WHOLE_TURNS, follows_channels=True)
_LEVEL_CAMERA = Constraints(keeps_constant_channels=True)
_MAX_READ_FRAME_COUNT = 100_000
_REPETITION_COUNT = 16  # of a cycle, on each side, in which the frames of steps are pinned


class Requirement(NamedTuple):
    constraints: Constraints
    cause: str  # a clause for the user, such as "a driver reads the channels"


def list_requirements(clip: Clip, bone: str, mode: str, curves: CurveSet) -> list[Requirement]:
    """Return what constrains `curves`, as the bone's in every object that uses the clip's slot."""
    repository = clip.repository
    requirements = repository.memoize(_list_user_requirements, clip.action, clip.slot, bone, mode)
    requirements = list(requirements)
    if not repository.users.is_used(clip.action, clip.slot, clip.owner):
        requirements += _iter_rig_requirements(clip, bone, mode)
    for curve in curves:
        if curve and curve.modifiers and not curve.is_muted:
            requirements += _iter_modifier_requirements(curve, curves, mode)
    return requirements


def combine_requirements(requirements: list[Requirement]) -> Constraints:
    constraints = UNCONSTRAINED
    for requirement in requirements:
        constraints = constraints.combine(requirement.constraints)
    return constraints


def _list_user_requirements(
    repository: SlotRepository, action: Action, slot: int, bone: str, mode: str
) -> list[Requirement]:
    requirements: dict[Requirement, None] = {}
    for clip in repository.memoize(_list_user_clips, action, slot):
        owner = clip.owner
        requirements.update(dict.fromkeys(_iter_rig_requirements(clip, bone, mode)))
        if constraints := get_bone_mixing(repository, owner, bone, mode).constraints.get(clip):
            requirements[Requirement(constraints, "an NLA layer mixes the channels")] = None
    return list(requirements)


def _list_user_clips(repository: SlotRepository, action: Action, slot: int) -> list[Clip]:
    return [Clip(repository, o, action, slot) for o in repository.users.get_owners(action, slot)]


def _iter_rig_requirements(clip: Clip, bone: str, mode: str) -> Iterator[Requirement]:
    key, owner = data_paths.get_rotation_key(bone, mode), clip.owner
    driven = clip.repository.memoize(find_driven_rotations)
    if driven.read and (owner, key) in driven.read:
        # The other rotation's keys keep their poses only if these channels keep their values.
        is_sampled = (owner, key) in driven.read_into_keyed
        constraints = create_raw_constraints(CorrectionLimit.NONE) if is_sampled else _DRIVER_READS
        yield Requirement(constraints, "a driver reads the channels")
    if driven.written and (owner, key) in driven.written:
        constraints = create_raw_constraints(CorrectionLimit.WHOLE_TURNS)
        yield Requirement(constraints, "a driver sets a channel")
    if mode == QUATERNION or (rotatable := find_rotatable(owner, bone)) is None:
        return
    locks = [
        *cast(Iterable[bool], rotatable.lock_rotation),  # the stubs' array is not iterable
        *map(fcurves.is_locked, clip.state.fcurves.get(key, {}).values()),
    ]
    if any(locks):
        yield Requirement(_LOCKED, "a channel is locked")
    if (owner, bone) in clip.repository.memoize(find_camera_ancestors):
        yield Requirement(_LEVEL_CAMERA, "slerp would roll a camera")


def _iter_modifier_requirements(curve: Curve, curves: CurveSet, mode: str) -> Iterator[Requirement]:
    for settings in map(dict, curve.modifiers):
        kind = settings["type"]
        if settings["mute"] or (kind == "CYCLES" and not settings["use_influence"]):
            continue
        if kind == "NOISE" and settings["blend_type"] != "MULTIPLY":
            # Negating a quaternion under additive noise only mirrors the noise.
            limit = CorrectionLimit.ANY if mode == QUATERNION else CorrectionLimit.WHOLE_TURNS
            constraints = Constraints(limit, keeps_values=True)
        elif kind == "STEPPED":
            constraints = create_raw_constraints(_find_stepped_limit(settings, curve, curves))
        elif kind.endswith("GENERATOR") and settings["use_additive"]:
            constraints = create_raw_constraints(CorrectionLimit.WHOLE_TURNS)
        else:
            constraints = create_raw_constraints(CorrectionLimit.NONE)
        pinned_times = tuple(round(f * TICKS_PER_FRAME) for f in _list_read_frames(curve, settings))
        constraints = constraints.combine(Constraints(pinned_times=pinned_times))
        yield Requirement(
            constraints, f"a {modifiers.get_type_label(kind)} modifier reads the channels"
        )


def _find_stepped_limit(
    settings: dict[str, float], curve: Curve, curves: CurveSet
) -> CorrectionLimit:
    """A key between two steps shows the curve between keys, which a correction changes."""
    step, offset = Fraction(settings["frame_step"]), Fraction(settings["frame_offset"])
    frames = {f for c in curves if c and c.channel for f in c.channel.co[0::2].tolist()}
    if step <= 0 or any(abs(f) <= MAX_FRAME and (Fraction(f) - offset) % step for f in frames):
        return CorrectionLimit.NONE
    is_uniform = all(c and not c.is_muted and c.modifiers == curve.modifiers for c in curves)
    return CorrectionLimit.ANY if is_uniform else CorrectionLimit.WHOLE_TURNS


def _list_read_frames(curve: Curve, settings: dict[str, float]) -> set[Fraction]:
    """Return the frames that a modifier of time reads the curve at."""
    if settings["type"] not in ("LIMITS", "STEPPED") or curve.channel is None:
        return set()
    frames = curve.channel.co[0::2].tolist()
    if not all(abs(frame) <= MAX_FRAME for frame in frames):  # validation will report it
        return set()
    key_frames = list(map(Fraction, frames))
    first, last = key_frames[0], key_frames[-1]
    period = last - first if curve.channel.cycles else 0
    span = first - _REPETITION_COUNT * period, last + _REPETITION_COUNT * period
    influence = _get_influence(settings)
    iter_frames = _iter_limited_frames if settings["type"] == "LIMITS" else _iter_stepped_frames
    read_frames = set(iter_frames(settings, influence, span, key_frames))
    if not (period and curve.channel.cycles):
        return read_frames
    pairs = [(frame, first + (frame - first) % period) for frame in read_frames]
    if "MIRROR" in curve.channel.cycles.modes:
        pairs += [(frame, first + last - mapped) for frame, mapped in pairs]
    influence = _get_influence(dict(curve.channel.cycles.settings))
    return {frame + influence * (mapped - frame) for frame, mapped in pairs}


def _get_influence(settings: Mapping[str, Any]) -> Fraction:
    return Fraction(settings["influence"] if settings["use_influence"] else 1)


def _iter_limited_frames(
    settings: dict[str, float], influence: Fraction, span: Span, key_frames: list[Fraction]
) -> Iterator[Fraction]:
    """Partial `influence` interpolates between a frame and its limit, not between their values."""
    for name, select_frame in (("min_x", max), ("max_x", min)):
        if not settings[f"use_{name}"]:
            continue
        limit = Fraction(settings[name])
        if influence == 1:
            yield limit
            continue
        start, end = ((frame - influence * limit) / (1 - influence) for frame in span)
        for frame in (*_list_whole_frames(start, end), *key_frames):
            yield frame + influence * (select_frame(frame, limit) - frame)


def _iter_stepped_frames(
    settings: dict[str, float], influence: Fraction, span: Span, key_frames: list[Fraction]
) -> Iterator[Fraction]:
    """Partial `influence` interpolates between a frame and its step, not between their values."""
    step, offset = Fraction(settings["frame_step"]), Fraction(settings["frame_offset"])
    if step <= 0:
        return
    start, end = span
    if influence == 1:
        indices = range((start - offset) // step, (end - offset) // step + 1)
        yield from (offset + index * step for index in indices[:_MAX_READ_FRAME_COUNT])
        return
    for frame in (*_list_whole_frames(start - step, end + step), *key_frames):
        held_frame = offset + int((frame - offset) / step) * step  # Blender rounds towards zero
        yield frame + influence * (held_frame - frame)


def _list_whole_frames(start: Fraction, end: Fraction) -> range:
    return range(start // 1, end // 1 + 1)[:_MAX_READ_FRAME_COUNT]
