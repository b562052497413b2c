"""Reads each bone's rotation in a clip into the core's plain data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.model.channel import Channel
from ...core.model.constraints import Constraints
from ...core.model.errors import SlerpBakeError
from ...core.model.results import Skipped, SkipReason
from ...core.model.track import QUATERNION, Track
from ..blender import data_paths
from ..blender.data_paths import DELTA, OBJECT, REST_VALUES, PropertyKey
from ..blender.fcurves import CurveSet
from ..storage.slot_state import SlotState
from .animated_channels import get_animated_channels
from .clip import Clip
from .constraint_reader import combine_requirements, list_requirements
from .mode_reader import list_rotation_modes
from .selection import Selection

NO_KEYS = Skipped(SkipReason.NO_KEYS, "it has no rotation keys")
_MUTED = Skipped(SkipReason.MUTED, "its rotation channels are muted; unmute them to include it")
_PARTLY_MUTED = Skipped(
    SkipReason.MUTED, "only some of its rotation channels are in a muted group; unmute the group"
)
_SEVERAL_ORDERS = Skipped(
    SkipReason.ROTATION_MODE, "its rotation mode is keyed with several Euler orders; key only one"
)


class NoKeysError(SlerpBakeError):
    """Nothing selected has rotation keys."""


class TrackId(NamedTuple):
    """Identifies a track within one command, whichever object it is reached through."""

    state: SlotState
    key: PropertyKey


@dataclass(unsafe_hash=True, slots=True)
class Target:
    """One bone, or the object itself, in one clip and one rotation mode. Treat it as immutable."""

    clip: Clip
    bone: str
    mode: str
    key: PropertyKey = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.key = data_paths.get_rotation_key(self.bone, self.mode)

    @property
    def track_id(self) -> TrackId:
        return TrackId(self.clip.state, self.key)

    @property
    def label(self) -> str:
        return self.clip.get_label(self.bone)


@dataclass(frozen=True)
class TrackInput:
    """One version of a target's curves, as a track."""

    target: Target
    curves: CurveSet
    track: Track | Skipped
    fill: Mapping[int, float] = field(default_factory=dict)  # pose values that stand in


def list_targets(selections: Iterable[Selection], *, require_keys: bool = True) -> list[Target]:
    """Return a target for each selected bone, and for each further mode that it has keys in."""
    selections = list(selections)
    if not any(bones for _, bones in selections):
        raise SlerpBakeError("No bones are selected. Select some, or set Bones to All")
    targets, has_keys = [], False
    for clip, bones in selections:
        state = clip.state
        keyed_bones = {key.bone for key in state.list_rotation_keys()}
        has_keys = has_keys or not keyed_bones.isdisjoint(bones)
        for bone in bones:
            if bone not in keyed_bones and (bone == DELTA or (bone == OBJECT and clip.owner.pose)):
                continue  # an unkeyed delta rotation or armature object needs no row
            candidates = [Target(clip, bone, mode) for mode in list_rotation_modes(clip, bone)]
            if len(candidates) > 1:
                keyed = {t.key: t for t in reversed(candidates) if any(state.get_source(t.key))}
                candidates = list(keyed.values()) or candidates[:1]
            targets += candidates
    if require_keys and not has_keys:
        raise NoKeysError(
            f'The selection has no rotation keys in "{selections[0].clip.name}". '
            "Select bones that are keyed there, or choose another action"
        )
    return targets


def read_source(target: Target, *, include_all_columns: bool = False) -> TrackInput:
    curves = target.clip.state.get_source(target.key)
    return read_curves(target, curves, include_all_columns=include_all_columns)


def read_playing(target: Target, *, include_all_columns: bool = False) -> TrackInput:
    curves = target.clip.state.get_playing(target.key)
    return read_curves(target, curves, include_all_columns=include_all_columns)


def read_curves(
    target: Target,
    curves: CurveSet,
    *,
    include_all_columns: bool = False,
    fill: Mapping[int, float] | None = None,
    constraints: Constraints | None = None,
    kept_flips: tuple[int, ...] = (),
) -> TrackInput:
    """Read `curves` as the target's. Pass the last three arguments to repeat a bake."""
    clip, key = target.clip, target.key
    channels = [
        None
        if curve is None or curve.is_muted
        else (curve.complete_channel if include_all_columns else curve.channel)
        for curve in curves
    ]
    if skipped := _find_skip_reason(target, curves, any(channels)):
        return TrackInput(target, curves, skipped)
    values: list[Channel | float] = []
    used_fill = {}
    for index, (curve, channel) in enumerate(zip(curves, channels)):
        if channel is None:
            if curve and curve.modifiers and not curve.is_muted:
                channel = 0.0  # what a generator adds to
            else:
                channel = fill[index] if fill and index in fill else _get_pose_value(target, index)
            used_fill[index] = channel
        values.append(channel)
    is_loop = clip.is_cyclic or any(
        channel
        and channel.cycles
        and "REPEAT" in channel.cycles.modes
        and not channel.cycles.has_offset
        for channel in channels
    )
    constraints = constraints or combine_requirements(
        list_requirements(clip, key.bone, target.mode, curves)
    )
    track = Track(
        target.label,
        target.mode,
        tuple(values),
        kept_flips,
        is_loop=is_loop,
        constraints=constraints,
    )
    return TrackInput(target, curves, track, used_fill)


def _find_skip_reason(target: Target, curves: CurveSet, has_keys: bool) -> Skipped | None:
    state, key = target.clip.state, target.key
    muted_groups = state.read_group_muting(key)
    if True in muted_groups:
        return _PARTLY_MUTED if False in muted_groups else _MUTED
    if not has_keys:
        if any(curve and curve.is_muted for curve in curves):
            return _MUTED
        other_keys = (PropertyKey(key.bone, n) for n in REST_VALUES if n != key.property_path)
        if any(any(state.get_source(other_key)) for other_key in other_keys):
            return Skipped(
                SkipReason.ROTATION_MODE,
                f"its keys are for another rotation mode than its own, {target.mode}, "
                "so they do not play; Convert Rotation Mode revives them",
            )
        return NO_KEYS
    if PropertyKey(key.bone, "rotation_mode") in state.fcurves:
        modes = list_rotation_modes(target.clip, key.bone)
        if sum(data_paths.get_rotation_property(mode) == key.property_path for mode in modes) > 1:
            return _SEVERAL_ORDERS
    return None


def _get_pose_value(target: Target, index: int) -> float:
    """Return what an unkeyed channel holds: never a value that the current frame put there."""
    clip, key = target.clip, target.key
    baked = clip.state.tracks.get(key)
    recorded = baked.record.fill if baked else {}
    if index in recorded and not clip.state.was_source_shown:
        return recorded[index]
    animated = get_animated_channels(clip)
    indices = animated.fcurves.get(key, {})
    # The NLA resets a whole quaternion when any of its channels is keyed.
    is_reset = target.mode == QUATERNION and animated.uses_nla and indices
    if index not in indices and not is_reset and (rotatable := clip.find_rotatable(key.bone)):
        return getattr(rotatable, data_paths.get_attribute_name(key))[index]
    return recorded.get(index, REST_VALUES[key.property_path][index])
