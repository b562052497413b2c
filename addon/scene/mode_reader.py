"""Which rotation mode a bone is in, whatever the current frame."""

from ...core.model.track import ROTATION_MODES
from ..blender import data_paths, fcurves
from ..blender.data_paths import PropertyKey
from .animated_channels import get_animated_channels
from .clip import Clip


def list_rotation_modes(clip: Clip, bone: str) -> list[str]:
    """Return the bone's modes during the clip: several if `rotation_mode` is keyed."""
    state, key = (
        clip.state,
        PropertyKey(data_paths.OBJECT if bone == data_paths.DELTA else bone, "rotation_mode"),
    )
    fcurve = state.fcurves.get(key, {}).get(0)
    if fcurve and fcurves.is_evaluated(fcurve) and (channel := fcurves.read_channel(fcurve)):
        codes = (int(code) for code in channel.co[1::2].tolist() if -1 <= code < 7)
        if modes := list(dict.fromkeys(ROTATION_MODES[code] for code in codes)):
            return modes
    rotatable = clip.find_rotatable(bone)
    modes = [str(rotatable.rotation_mode)] if rotatable else []
    keys = (PropertyKey(bone, name) for name in data_paths.REST_VALUES if state.tracks)
    baked_modes = [state.tracks[key].record.mode for key in keys if key in state.tracks]
    # A mode that a driver or another action animates says nothing about this clip.
    if baked_modes not in ([], modes) and (not modes or key in get_animated_channels(clip).fcurves):
        return baked_modes
    return modes


def find_current_mode(clip: Clip, key: PropertyKey) -> str | None:
    """Return the mode in which a baked track is evaluated now, or None if no user evaluates it."""
    baked_mode, modes = clip.state.tracks[key].record.mode, list_rotation_modes(clip, key.bone)
    if baked_mode not in modes:
        for owner in clip.repository.users.get_owners(clip.action, clip.slot):
            other_clip = Clip(clip.repository, owner, clip.action, clip.slot)
            if other_clip.find_rotatable(key.bone):
                modes += list_rotation_modes(other_clip, key.bone)
    modes = [mode for mode in modes if data_paths.get_rotation_property(mode) == key.property_path]
    return baked_mode if baked_mode in modes else next(iter(modes), None)
