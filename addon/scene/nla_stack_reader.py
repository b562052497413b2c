"""Reads an object's NLA stack, and finds how it mixes each bone's channels."""

from collections import defaultdict
from collections.abc import Hashable
from fractions import Fraction

from bpy.types import Action, FCurve, NlaStrip, Object

from ...core.continuity.blend_intervals import BoneMixing, ClipKeys, NlaStack
from ...core.continuity.nla_strips import TIMELINE, Span, Strip, evaluate_strip_time
from ...core.model.units import MAX_FRAME
from ...core.rotation_modes.registry import MODES_BY_NAME
from ..blender import compat, data_paths, fcurves, modifiers
from ..blender.action_users import list_action_users, list_evaluated_tracks
from ..blender.data_paths import PropertyKey
from ..blender.fcurves import CurveSet
from ..storage.repository import SlotRepository
from .clip import Clip

_NO_MIXING = BoneMixing()


def has_strips(repository: SlotRepository, owner: Object) -> bool:
    """Return whether Blender evaluates any NLA strip of the owner."""
    return repository.memoize(_read_stack, owner) is not None


def get_bone_mixing(repository: SlotRepository, owner: Object, bone: str, mode: str) -> BoneMixing:
    """Return how the owner's NLA stack mixes the bone's source keys."""
    if not has_strips(repository, owner):
        return _NO_MIXING
    return repository.memoize(_analyze_bone, owner, bone, mode)


def list_mixed_clips(repository: SlotRepository, owner: Object, key: PropertyKey) -> list[Clip]:
    """Return the clips of the owner's stack that have curves for `key`, from the bottom up."""
    return repository.memoize(_index_clips, owner).get(key, [])


def _analyze_bone(repository: SlotRepository, owner: Object, bone: str, mode: str) -> BoneMixing:
    stack, key = repository.memoize(_read_stack, owner), data_paths.get_rotation_key(bone, mode)
    keys: dict[Hashable, ClipKeys] = {}
    for clip in list_mixed_clips(repository, owner, key):
        is_muted = True in clip.state.read_group_muting(key)
        if not is_muted and (clip_keys := _read_clip_keys(clip.state.get_source(key))).channels:
            keys[clip] = clip_keys
    return repository.memoize(_analyze_keys, stack, mode, tuple(keys.items()))


def _analyze_keys(
    _: SlotRepository,
    stack: NlaStack | None,
    mode: str,
    keys: tuple[tuple[Hashable, ClipKeys], ...],
) -> BoneMixing:
    """Bones that are keyed on the same frames share the result."""
    return stack.analyze_mixing(MODES_BY_NAME[mode], dict(keys)) if stack else _NO_MIXING


def _read_clip_keys(curves: CurveSet) -> ClipKeys:
    evaluated = {
        index: curve.channel
        for index, curve in enumerate(curves)
        if curve and not curve.is_muted and (curve.channel or curve.modifiers)
    }
    channels = (c for c in evaluated.values() if c and (abs(c.co[0::2]) <= MAX_FRAME).all())
    times = {time for channel in channels for time in channel.key_times.tolist()}
    is_cyclic = any(channel and channel.cycles for channel in evaluated.values())
    states = (state for index in evaluated if (curve := curves[index]) for state in curve.modifiers)
    has_remapped_values = any(map(_is_remapping_values, states))
    return ClipKeys(frozenset(evaluated), tuple(sorted(times)), is_cyclic, has_remapped_values)


def _is_remapping_values(state: modifiers.ModifierState) -> bool:
    settings = dict(state)
    if settings["mute"] or settings["type"] in ("CYCLES", "STEPPED", "SMOOTH"):
        return False
    return settings["type"] != "NOISE" or settings["blend_type"] == "MULTIPLY"


def _index_clips(repository: SlotRepository, owner: Object) -> dict[PropertyKey, list[Clip]]:
    stack, clips_by_key = repository.memoize(_read_stack, owner), defaultdict(list)
    for clip in stack.clips if stack else ():
        assert isinstance(clip, Clip)
        for key in clip.state.list_rotation_keys():
            clips_by_key[key].append(clip)
    return clips_by_key


def _read_stack(repository: SlotRepository, owner: Object) -> NlaStack | None:
    """Return None if Blender evaluates the active action alone, ignoring its blend settings."""
    tracks = list_evaluated_tracks(owner)
    if not any(len(track.strips) for track in tracks):
        return None
    layers = [[_read_strip(repository, owner, strip) for strip in track.strips] for track in tracks]
    for animation, action, slot in list_action_users(owner, ()):
        if animation.use_tweak_mode or any(track.is_solo for track in tracks):
            continue
        # The active action's time is not mapped, so it holds by its curves' own extrapolation.
        extrapolation = animation.action_extrapolation
        start, end = TIMELINE if extrapolation == "HOLD" else _compute_action_span(action)
        span = start, end if extrapolation == "NOTHING" else TIMELINE[1]
        influence = ((start, Fraction(animation.action_influence)),)
        clip = Clip(repository, owner, action, slot)
        layers.append([Strip(span, clip, span, influence, animation.action_blend_type, "NOTHING")])
    return NlaStack(layers)


def _compute_action_span(action: Action) -> Span:
    """Return the range of the keys of every slot, extended by each curve's last modifier."""
    starts, ends = [], []
    for channelbag in compat.get_channelbags(action).values():
        for fcurve in channelbag.fcurves:
            if not fcurve.is_empty or len(fcurve.modifiers):
                start, end = _compute_fcurve_range(fcurve)
                starts.append(start)
                ends.append(end)
    start, end = (
        Fraction(max(-MAX_FRAME, min(MAX_FRAME, frame)))
        for frame in (min(starts, default=0), max(ends, default=0))
    )
    return start, end if end > start else start + 1


def _compute_fcurve_range(fcurve: FCurve) -> tuple[float, float]:
    has_keys = len(fcurve.keyframe_points) or len(fcurve.sampled_points)
    start, end = fcurve.range() if has_keys else (MAX_FRAME, -MAX_FRAME)
    if not len(fcurve.modifiers):
        return start, end
    settings = dict(modifiers.read_modifiers(fcurve)[-1])  # Blender reads it even if it is muted
    if settings["type"] == "LIMITS":
        return (
            min(start, settings["min_x"]) if settings["use_min_x"] else start,
            max(end, settings["max_x"]) if settings["use_max_x"] else end,
        )
    return (
        start if settings.get("mode_before") == "NONE" else -MAX_FRAME,
        end if settings.get("mode_after") == "NONE" else MAX_FRAME,
    )


def _read_strip(repository: SlotRepository, owner: Object, strip: NlaStrip) -> Strip:
    span = Fraction(strip.frame_start), Fraction(strip.frame_end)
    slot = compat.get_slot_handle(strip) if strip.action else None
    time_fcurve = strip.fcurves.find("strip_time") if strip.use_animated_time else None
    time_channel = time_fcurve and fcurves.read_channel(time_fcurve)
    action_span = Fraction(strip.action_frame_start), Fraction(strip.action_frame_end)
    if strip.use_animated_time and not time_channel:
        action_span = Fraction(strip.strip_time), Fraction(strip.strip_time)
    return Strip(
        span,
        Clip(repository, owner, strip.action, slot) if strip.action and slot is not None else None,
        action_span,
        _read_influence_keys(strip, span),
        strip.blend_type,
        strip.extrapolation,
        Fraction(strip.repeat or 1),
        is_reversed=strip.use_reverse,
        is_muted=strip.mute,
        is_transition=strip.type == "TRANSITION",
        children=tuple(_read_strip(repository, owner, child) for child in strip.strips),
        animated_times=evaluate_strip_time(time_channel, span) if time_channel else (),
        has_modifiers=any(not modifier.mute for modifier in strip.modifiers),
    )


def _read_influence_keys(strip: NlaStrip, span: Span) -> tuple[tuple[Fraction, Fraction], ...]:
    start, end = span
    if strip.use_animated_influence:
        fcurve = strip.fcurves.find("influence")
        if fcurve and (len(fcurve.modifiers) or fcurve.extrapolation == "LINEAR"):
            return ((start, Fraction(1, 2)),)  # it may be partial at any time
        points = [point.co for point in fcurve.keyframe_points] if fcurve else []
        points = points or [(start, strip.influence)]
        return tuple((Fraction(frame), Fraction(value)) for frame, value in points)
    keys = []
    if strip.blend_in:
        keys += (start, Fraction(0)), (start + Fraction(strip.blend_in), Fraction(1))
    if strip.blend_out:
        keys += (end - Fraction(strip.blend_out), Fraction(1)), (end, Fraction(0))
    return tuple(sorted(keys))
