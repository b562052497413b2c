"""Reads what a change of rotation mode involves: every action of a bone, and what prevents it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bpy.types import Object

from ...core.model.results import Skipped
from ...core.model.track import AXIS_ANGLE
from ..blender import data_paths, fcurves, modifiers
from ..blender.action_users import is_read_only
from ..blender.actions import is_linked
from ..blender.data_paths import DELTA, OBJECT, PropertyKey
from ..storage.repository import SlotRepository
from .clip import Clip, find_rotatable, list_distinct_slots
from .driver_reader import find_driven_rotations
from .mode_reader import list_rotation_modes
from .nla_stack_reader import get_bone_mixing
from .selection import list_all_clips
from .track_reader import Target, TrackInput, read_source


@dataclass(frozen=True, eq=False)
class SharedBone:
    """A bone, or OBJECT, in all the objects that share actions, so that they change together."""

    owners: Sequence[Object]
    bone: str
    mode: str
    clips: Sequence[Clip]  # one for each action slot
    inputs: Sequence[TrackInput]  # its source in each clip that keys it, in the mode of the keys

    @property
    def label(self) -> str:
        return self.bone or self.owners[0].name

    @property
    def rotation_names(self) -> tuple[str, ...]:
        return _list_rotation_names(self.bone)


def list_sharing_clips(owners: Iterable[Object]) -> list[Clip]:
    """Return every clip of `owners`, and of the objects that share an action slot with them."""
    owners = dict.fromkeys(owners)
    while True:
        clips = list_all_clips(owners)
        users = dict.fromkeys(user for clip in clips for user in _list_users(clip))
        if users.keys() <= owners.keys():
            return clips
        owners |= users


def read_shared_bones(bones: Mapping[Object, list[str]], clips: Sequence[Clip]) -> list[SharedBone]:
    """Read the selected `bones`, given their `list_sharing_clips`."""
    clips_by_owner: dict[Object, list[Clip]] = defaultdict(list)
    for clip in clips:
        clips_by_owner[clip.owner].append(clip)
    shared_bones, visited = [], set()
    for owner in bones:
        if owner in visited:
            continue
        group = [owner]
        visited.add(owner)
        for member in group:  # which grows
            for user in (u for clip in clips_by_owner[member] for u in _list_users(clip)):
                if user not in visited:
                    visited.add(user)
                    group.append(user)
        slots = list_distinct_slots([clip for member in group for clip in clips_by_owner[member]])
        names = dict.fromkeys(bone for member in group for bone in bones.get(member, ()))
        shared_bones += filter(None, (_read_shared_bone(group, bone, slots) for bone in names))
    return shared_bones


def find_blocker(
    repository: SlotRepository, bone: SharedBone, mode: str, inputs: Sequence[TrackInput]
) -> str | None:
    """Return why rewriting `inputs` in `mode` would change the evaluated pose, if it would."""
    return next(_iter_blockers(repository, bone, mode, inputs), None)


def _list_users(clip: Clip) -> list[Object]:
    return clip.repository.users.get_owners(clip.action, clip.slot)


def _list_rotation_names(bone: str) -> tuple[str, ...]:
    """An object's delta rotation has the object's mode."""
    return (OBJECT, DELTA) if bone == OBJECT else (bone,)


def _read_shared_bone(group: list[Object], bone: str, clips: list[Clip]) -> SharedBone | None:
    owners = [owner for owner in group if find_rotatable(owner, bone)]
    inputs = [i for clip in clips for n in _list_rotation_names(bone) if (i := _read_keys(clip, n))]
    if bone == DELTA or (bone == OBJECT and owners[0].pose and not inputs):
        return None  # an armature object that is not animated keeps its mode
    rotatable = find_rotatable(owners[0], bone)
    return rotatable and SharedBone(owners, bone, rotatable.rotation_mode, clips, inputs)


def _read_keys(clip: Clip, bone: str) -> TrackInput | None:
    """Read the keys that play or, if there are none, those left in another mode."""
    if not (modes := list_rotation_modes(clip, bone)):
        return None
    for mode in (*modes, *data_paths.DEFAULT_MODES.values()):
        key = data_paths.get_rotation_key(bone, mode)
        if any(clip.state.get_source(key)):
            baked = clip.state.tracks.get(key)
            mode = baked.record.mode if baked and mode not in modes else mode
            return read_source(Target(clip, bone, mode), include_all_columns=True)
    return None


def _iter_blockers(
    repository: SlotRepository, bone: SharedBone, mode: str, inputs: Sequence[TrackInput]
) -> Iterator[str]:
    driven = repository.memoize(find_driven_rotations)
    keys = [
        data_paths.get_rotation_key(n, m) for n in bone.rotation_names for m in (bone.mode, mode)
    ]
    for owner in bone.owners:
        rotatable = find_rotatable(owner, bone.bone)
        if is_read_only(owner):
            yield f'"{owner.name}" is linked from another file. Give it an editable override'
        if rotatable and rotatable.rotation_mode != bone.mode:
            yield f'"{owner.name}" shares its actions in another mode. Give it its own copies'
        if mode != bone.mode and any((owner, key) in driven.read for key in keys):
            yield "a driver reads its channels. Use a Transform Channel with a fixed Euler order"
        if mode != bone.mode and any((owner, key) in driven.written for key in keys):
            yield "a driver sets its channels. Remove the driver first"
        mixings = (get_bone_mixing(repository, owner, n, bone.mode) for n in bone.rotation_names)
        if inputs and mode != bone.mode and any(mixing.constraints for mixing in mixings):
            yield "NLA layers mix its channels, and would mix differently. Mute or merge them first"
    for clip in bone.clips:
        if PropertyKey(bone.bone, "rotation_mode") in clip.state.fcurves:
            if len(list_rotation_modes(clip, bone.bone)) > 1:
                yield f'its mode changes during "{clip.name}". Key only one mode'
            if is_linked(clip.action):
                yield _describe_linked(clip)
    for track_input in inputs:
        yield from _iter_curve_blockers(track_input, mode)


def _iter_curve_blockers(track_input: TrackInput, mode: str) -> Iterator[str]:
    clip, key, track = track_input.target.clip, track_input.target.key, track_input.track
    curves = [curve for curve in (*track_input.curves, *clip.state.get_playing(key)) if curve]
    if is_linked(clip.action):
        yield _describe_linked(clip)
    if key.bone == DELTA and mode == AXIS_ANGLE:
        yield "its delta rotation cannot be keyed as an axis and an angle. Choose another mode"
    if isinstance(track, Skipped):
        yield f'in "{clip.name}", {track.message}'
    if any(curve.is_muted for curve in curves):
        yield f'a channel is muted in "{clip.name}". Unmute or delete it'
    if any(map(fcurves.is_locked, clip.state.fcurves.get(key, {}).values())):
        yield f'a channel is locked in "{clip.name}". Unlock it'
    for kind in (dict(state)["type"] for curve in curves for state in curve.modifiers):
        if kind != "CYCLES":
            label = modifiers.get_type_label(kind)
            yield f'a {label} modifier reads its channels in "{clip.name}". Remove or bake it first'


def _describe_linked(clip: Clip) -> str:
    return f'"{clip.name}" is linked from another file. Convert it there, or make it local'
