"""Apply: brings a bake up to date, and drops its stored source."""

from collections.abc import Sequence

from ...core.model.errors import SlerpBakeError
from ..blender.actions import is_linked
from ..scene.clip import list_distinct_slots
from ..scene.selection import Selection
from .editing import SOURCE_SUFFIX, open_unit_of_work, require_baked_clips
from .switch import show_bakes


def apply_bakes(selections: Sequence[Selection]) -> list[str]:
    """Make each bake ordinary keys. Return messages for the user."""
    with open_unit_of_work(selections) as work:
        clips = list_distinct_slots(require_baked_clips(work.clips))
        for clip in clips:
            if is_linked(clip.action):
                raise SlerpBakeError(f'"{clip.name}" is linked from another file; apply it there')
        for status in show_bakes(work, clips):
            if status.is_outdated and status.track.source:
                work.preserve_version(status.clip.state, SOURCE_SUFFIX)
        for state in (clip.state for clip in clips):
            for key in list(state.tracks):
                state.drop_bake(key, state.get_playing(key))
        work.save_preserved()
        work.save(clips)
        names = dict.fromkeys(clip.name for clip in clips)
    return [*(f'Applied the bake of "{name}"' for name in names), *work.messages]
