"""Switches an action between its source curves and its baked ones, keeping the edits of both."""

from collections.abc import Sequence

from ...core.model.errors import SlerpBakeError
from ..blender.fcurves import CurveSet
from ..scene.clip import Clip, list_distinct_slots
from ..scene.mode_reader import find_current_mode
from ..scene.selection import Selection
from . import refresh
from .bake_status import TrackStatus, find_edits
from .editing import UnitOfWork, open_unit_of_work, require_baked_clips, require_sources
from .keep_edits import EditPolicy, resolve_edits


def switch_clips(selections: Sequence[Selection], *, show_baked: bool) -> list[str]:
    """Show the bakes, brought up to date, or their sources. Return warnings for the user."""
    with open_unit_of_work(selections) as work:
        clips = require_baked_clips(work.clips)
        require_sources(clips)
        if show_baked:
            show_bakes(work, clips)
        else:
            clips = [clip for clip in clips if not clip.state.shows_source]
            _show_sources(work, clips)
        work.save_preserved()
        work.save(clips)
    return work.messages


def update_bakes(selections: Sequence[Selection], edit_policy: EditPolicy) -> list[str]:
    """Bake each edited or outdated bone again, with its recorded settings. Return warnings."""
    with open_unit_of_work(selections) as work:
        clips = require_baked_clips(work.clips)
        require_sources(clips)
        for status in show_bakes(work, clips):
            resolve_edits(work, status, edit_policy)
        show_bakes(work, clips)
        work.save_preserved()
        work.save(clips)
    return work.messages


def show_bakes(work: UnitOfWork, clips: list[Clip]) -> list[TrackStatus]:
    """Update the working copies to show current bakes. Return the tracks that are edited."""
    statuses = find_edits(clips)
    refresh.unbake_converted_tracks(work, statuses.values())
    for clip in clips:
        clip.state.shows_source = False
    remaining = [
        s for (state, key), s in statuses.items() if key in state.tracks and s.track.source
    ]
    return refresh.refresh_tracks(work, remaining)


def _show_sources(work: UnitOfWork, clips: list[Clip]) -> None:
    statuses = find_edits(clips)
    edited_states = {state for (state, _), status in statuses.items() if status.is_edited}
    for (state, key), status in statuses.items():
        track = status.track
        if status.is_edited:
            _require_same_mode(status)
            state.update_track(key, base=track.base or track.source)
        elif state not in edited_states and not _has_handles(track.baked):
            state.update_track(key, baked=None, base=None)  # baking again gives the same bits
    for clip in list_distinct_slots(clips):
        work.restore_pose_values(clip, clip.state.tracks)
        clip.state.shows_source = True


def _require_same_mode(status: TrackStatus) -> None:
    """The source would play wrongly on a bone whose bake Blender has converted."""
    if find_current_mode(status.clip, status.key) != (mode := status.track.record.mode):
        raise SlerpBakeError(
            f'The source of "{status.target.label}" in "{status.clip.name}" is in rotation mode '
            f"{mode}, which the bone has left. Restore converts it, and Bake keeps the new keys"
        )


def _has_handles(curves: CurveSet | None) -> bool:
    """Blender may solve handles again, so a bake cannot reproduce their last bits."""
    return any(curve and curve.channel and curve.channel.columns for curve in curves or ())
