"""Plays a bake on the character without making it.

The preview is an unkeyed pose, set again on each frame that the user plays. It touches no action,
and only channels that keys overwrite, so a save, a render or an export evaluates without it.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import bpy
from bpy.types import Depsgraph

from ...core.model.channel import Channel
from ...core.model.settings import Method, Settings
from ...core.model.track import Track
from ...core.model.units import TICKS_PER_FRAME
from ...core.pipelines.preview import PreviewSampler
from ..blender import data_paths
from ..blender.types import AddonContext
from ..scene.clip import find_rotatable
from ..scene.clip_time import find_current_clip, to_action_frame
from ..scene.selection import list_active_clips
from ..services.report import Entry
from .editors import redraw_editors
from .pose_override import PoseOverride, revert_overrides

POLL_SECONDS = 0.03
MAX_UNDO_STEPS = 256  # Blender's own limit
METHODS: dict[str, Method | None] = {
    "SOURCE": None,
    "NLERP": "NLERP",
    "SLERP": "SLERP",
    "SPLINE": "SPLINE",
}


class _ClipPreview(NamedTuple):
    bones: list[str]
    tracks: list[Track]
    sampler: PreviewSampler


class PosePreview:
    def __init__(self) -> None:
        self.mode: str | None = None  # one of METHODS, while the preview runs
        self.skipped_count = 0  # of edited bakes, and tracks that layers or drivers read
        self._clips: dict[tuple[str, str], _ClipPreview] = {}  # by object and action
        self._overrides: list[PoseOverride] | None = None  # None if this frame has none yet
        self._frame = 0.0  # of the overrides
        self._posed: list[PoseOverride] = []  # on bones whose transform may yet be cancelled
        self._history: deque[list[PoseOverride]] = deque(maxlen=MAX_UNDO_STEPS)  # as undo has them
        self._timer_callback = self._poll_window

    def start(self, mode: str, entries: Sequence[Entry], settings: Settings) -> None:
        """Preview the tracks of `entries` by one of METHODS."""
        self.stop()
        tracks_by_clip: dict[tuple[str, str], dict[str, Track]] = defaultdict(dict)
        self.skipped_count = 0
        for entry in entries:
            if entry.track and not (entry.is_edited or entry.track.constraints.keeps_values):
                tracks_by_clip[entry.owner, entry.action][
                    data_paths.from_public_name(entry.bone)
                ] = entry.track
            elif entry.track:
                self.skipped_count += 1
        self._clips = {
            key: _ClipPreview(
                [*tracks],
                [*tracks.values()],
                PreviewSampler([*tracks.values()], settings, METHODS[mode]),
            )
            for key, tracks in tracks_by_clip.items()
        }
        self.mode = mode
        self._apply_pose()
        bpy.app.timers.register(self._timer_callback)

    def stop(self) -> None:
        """Put the keyed pose back, except on bones that the user has posed since."""
        if self.mode is None:
            return
        self._posed = revert_overrides(self._overrides or ())
        self.mode, self._clips, self._overrides = None, {}, None
        if bpy.app.timers.is_registered(self._timer_callback):
            bpy.app.timers.unregister(self._timer_callback)
        redraw_editors()

    def reset(self) -> None:
        """End the preview, and forget the file."""
        self.stop()
        self._posed = []
        self._history.clear()

    def handle_undo(self) -> None:
        """An undo step that was stored during a preview holds its pose."""
        for overrides in self._history:
            revert_overrides(overrides)

    def handle_frame_change(self, depsgraph: Depsgraph, *, is_scripted: bool) -> None:
        """The user gets the pose at once. A script, a render or a simulation gets the keys."""
        context: AddonContext = bpy.context
        if self.mode is None or depsgraph != context.view_layer.depsgraph:
            return
        self._overrides = None
        is_job = context.window_manager.is_interface_locked or bpy.app.is_job_running("RENDER")
        if not (is_scripted or is_job):
            self._apply_pose()

    def handle_update(self, *, has_key_edits: bool) -> None:
        """End the preview on an edit of the keys or of the pose."""
        if self.mode is None:
            self._posed = revert_overrides(self._posed)
            return
        context: AddonContext = bpy.context
        if context.scene.frame_float != self._frame:
            self._overrides = None
        overrides = self._overrides or []
        poses = [(values := o.find_property()) and values[:] for o in overrides]
        if poses and poses == [override.keyed_values for override in overrides]:
            self._overrides = None  # Blender evaluated the keys again, as when playback starts
        elif poses != [override.values for override in overrides]:
            self.stop()
        if has_key_edits:
            self.stop()
        if overrides and not (self._history and self._history[-1] is overrides):
            self._history.append(overrides)

    def _poll_window(self) -> float | None:
        """Catch up after a jump to another frame, and end before an exporter's file browser."""
        context: AddonContext = bpy.context
        if any(window.screen.is_temporary for window in context.window_manager.windows):
            self.stop()
            return None
        if self._overrides is None:
            self._apply_pose()
        return POLL_SECONDS

    def _apply_pose(self) -> None:
        context: AddonContext = bpy.context
        frame, overrides = context.scene.frame_float, []
        for owner in filter(None, map(bpy.data.objects.get, {name for name, _ in self._clips})):
            clip = find_current_clip(owner, frame) if list_active_clips([owner]) else None
            if not (clip and (preview := self._clips.get((owner.name, clip.name)))):
                continue
            action_frame = to_action_frame(clip, frame)
            for index, values in preview.sampler.iter_values(round(action_frame * TICKS_PER_FRAME)):
                bone, track = preview.bones[index], preview.tracks[index]
                key = data_paths.get_rotation_key(bone, track.mode)
                attribute = data_paths.get_attribute_name(key)
                if actual := getattr(find_rotatable(owner, bone), attribute, None):
                    keyed_values = actual[:]
                    is_keyed = (isinstance(channel, Channel) for channel in track.channels)
                    actual[:] = [pair[i] for pair, i in zip(zip(keyed_values, values), is_keyed)]
                    overrides.append(PoseOverride(owner.name, key, frame, keyed_values, actual[:]))
        self._overrides, self._frame = overrides, frame


pose_preview = PosePreview()
