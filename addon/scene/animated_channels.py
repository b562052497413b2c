"""Which of an object's channels a change of frame overwrites."""

from typing import NamedTuple

from bpy.types import Object

from ..blender import data_paths, fcurves
from ..blender.action_users import list_action_users, list_evaluated_tracks
from ..blender.data_paths import FCurveTable
from ..storage.repository import SlotRepository
from .clip import Clip


class AnimatedChannels(NamedTuple):
    fcurves: FCurveTable  # of the evaluated actions, and drivers
    uses_nla: bool


def get_animated_channels(clip: Clip) -> AnimatedChannels:
    """Return those of the clip's owner, read once per command."""
    return clip.repository.memoize(_read_animated_channels, clip.owner)


def _read_animated_channels(repository: SlotRepository, owner: Object) -> AnimatedChannels:
    tracks = list_evaluated_tracks(owner)
    slots = {(action, slot) for _, action, slot in list_action_users(owner, tracks)}
    tables = (repository.get_state(*slot).fcurves for slot in slots)
    curves = [
        curve for table in tables for by_index in table.values() for curve in by_index.values()
    ]
    curves += owner.animation_data.drivers if owner.animation_data else ()
    table = data_paths.group_by_property(filter(fcurves.is_evaluated, curves))
    return AnimatedChannels(table, any(len(track.strips) for track in tracks))
