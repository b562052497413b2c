"""Maps a clip's own frames to the scene's, and back."""

from typing import NamedTuple

from bpy.types import AnimData, Object

from ..blender.action_users import list_action_users, list_evaluated_tracks
from ..blender.compat import ActionUser
from .clip import Clip
from .selection import select_clips


class FrameMap(NamedTuple):
    """scene frame = action frame * scale + offset"""

    scale: float = 1
    offset: float = 0

    def to_scene(self, action_frame: float) -> float:
        return action_frame * self.scale + self.offset

    def to_action(self, scene_frame: float) -> float:
        return (scene_frame - self.offset) / self.scale


def find_frame_map(clip: Clip, scene_frame: float) -> FrameMap | None:
    """Return None if the clip is not evaluated. Its strip nearest `scene_frame` counts."""
    user = min(
        _list_users(clip), key=lambda user: _measure_distance(user, scene_frame), default=None
    )
    if user is None:
        return None
    if isinstance(user, AnimData):
        start, end = (user.nla_tweak_strip_time_to_scene(frame) for frame in (0, 1024))
        return FrameMap((end - start) / 1024, start)
    period = (user.frame_end - user.frame_start) / user.repeat or 1
    repetition = min(max((scene_frame - user.frame_start) // period, 0), -(-user.repeat // 1) - 1)
    scale = -user.scale if user.use_reverse else user.scale
    first_frame = user.action_frame_end if user.use_reverse else user.action_frame_start
    return FrameMap(scale, user.frame_start + repetition * period - first_frame * scale)


def to_action_frame(clip: Clip, scene_frame: float) -> float:
    return (find_frame_map(clip, scene_frame) or FrameMap()).to_action(scene_frame)


def find_current_clip(owner: Object, scene_frame: float) -> Clip:
    """Return the active action's clip, or that of the top strip nearest to `scene_frame`."""
    clips = [clip for clip, _ in select_clips({owner: []}, all_actions=False)]
    return min(
        reversed(clips),
        key=lambda clip: min(_measure_distance(user, scene_frame) for user in _list_users(clip)),
    )


def _list_users(clip: Clip) -> list[ActionUser]:
    users = list_action_users(clip.owner, list_evaluated_tracks(clip.owner))
    return [user for user, action, slot in users if (action, slot) == (clip.action, clip.slot)]


def _measure_distance(user: ActionUser, frame: float) -> float:
    return (
        -1
        if isinstance(user, AnimData)
        else max(user.frame_start - frame, frame - user.frame_end, 0)
    )
