"""Chooses the entry that the plots show, and takes the user to a bone, an action and a frame."""

import math
from typing import NamedTuple

import bpy

from ...core.metrics.angular_steps import Comparison
from ...core.model.units import MAX_FRAME, to_frames
from ..blender import compat
from ..blender.action_users import is_read_only
from ..blender.types import AddonContext
from ..scene.clip import Clip
from ..scene.clip_time import FrameMap, find_frame_map
from ..scene.selection import list_all_clips, list_evaluated_clips
from ..services.report import Entry, EntryKey
from .draw_cache import draw_cache
from .report_store import report_store
from .report_updater import report_updater
from .task_scheduler import task_scheduler


class MeasuredEntry(NamedTuple):
    entry: Entry
    comparison: Comparison


def get_focused_entry(context: AddonContext) -> Entry | None:
    """Return the active bone's entry, or else the one last clicked, or else the most severe."""
    if not report_store.is_ready:
        return None
    owner, bone = context.object, context.active_pose_bone
    names = owner.name if owner else "", bone.name if bone else ""
    inputs = names, report_store.clicked_key, task_scheduler.revision
    return draw_cache.get_or_build("focus", inputs, lambda: _choose_entry(context, names))


def request_measured_entry(context: AddonContext) -> MeasuredEntry | None:
    """Return the focused entry with its metrics. If they are pending, schedule them first."""
    entry = get_focused_entry(context)
    if entry:
        report_updater.prioritize_entry(entry)
    report_updater.request_update()
    comparison = report_store.get_comparison(entry) if entry else None
    return MeasuredEntry(entry, comparison) if entry and comparison else None


def get_frame_map(context: AddonContext, entry: Entry) -> FrameMap | None:
    """Return None if the entry's action is not evaluated."""
    frame = context.scene.frame_current
    inputs = entry.key, frame, task_scheduler.revision
    return draw_cache.get_or_build("frame map", inputs, lambda: _find_frame_map(entry.key, frame))


def get_action_frame(context: AddonContext, entry: Entry) -> int:
    """Return the scene's current frame in the time of the entry's action."""
    return round(
        (get_frame_map(context, entry) or FrameMap()).to_action(context.scene.frame_current)
    )


def focus_finding(context: AddonContext, index: int) -> None:
    """Show the bone, the action and the first frame of row `index` of the findings list."""
    if 0 <= index < len(report_store.finding_rows):
        entry, finding, _ = report_store.finding_rows[index]
        show_entry(context, entry, finding.start)


def focus_bone(context: AddonContext, index: int) -> None:
    """Show row `index` of the bone list, on the frame that the row leads with."""
    if 0 <= index < len(report_store.entries):
        entry = report_store.entries[index]
        show_entry(context, entry, find_lead_time(entry))


def find_lead_time(entry: Entry) -> int | None:
    """Return the ticks of the entry's first flip, or else of the bake's largest change."""
    comparison = report_store.get_comparison(entry)
    flip_times = (finding.start for finding in entry.findings if finding.is_fault)
    return next(flip_times, comparison and comparison.max_change_time)


def show_entry(context: AddonContext, entry: Entry, time: int | None) -> None:
    """Select the entry's bone, play its action, and go to `time`, in the action's ticks."""
    report_store.clicked_key = entry.key
    _select_bone(context, entry)
    frame = context.scene.frame_current
    frame_map = _find_frame_map(entry.key, frame) or _assign_action(entry.key)
    if (
        frame_map and time is not None and abs(to_frames(time)) < MAX_FRAME
    ):  # a blend may have no start
        context.scene.frame_current = math.floor(frame_map.to_scene(to_frames(time)) + 0.01)


def _choose_entry(context: AddonContext, names: tuple[str, str]) -> Entry | None:
    entries = report_store.entries
    clicked = next((entry for entry in entries if entry.key == report_store.clicked_key), None)
    bone_entries = [entry for entry in entries if (entry.owner, entry.bone) == names]
    if bone_entries:
        frame = context.scene.frame_current
        candidates = sorted(bone_entries, key=lambda entry: entry is not clicked)
        return next((e for e in candidates if _find_frame_map(e.key, frame)), candidates[0])
    most_severe = report_store.finding_rows[0].entry if report_store.finding_rows else None
    return clicked or most_severe or next((entry for entry in entries if entry.track), None)


def _find_clip(key: EntryKey, *, is_evaluated: bool) -> Clip | None:
    owners = [owner] if (owner := bpy.data.objects.get(key.owner)) else []
    clips = (list_evaluated_clips if is_evaluated else list_all_clips)(owners)
    return next((clip for clip in clips if (clip.name, clip.slot) == (key.action, key.slot)), None)


def _find_frame_map(key: EntryKey, frame: int) -> FrameMap | None:
    clip = _find_clip(key, is_evaluated=True)
    return clip and find_frame_map(clip, frame)


def _assign_action(key: EntryKey) -> FrameMap | None:
    """Make the entry's action the active one, as one undo step, if the object allows it."""
    clip = _find_clip(key, is_evaluated=False)
    if clip is None or is_read_only(clip.owner):
        return None
    animation = clip.owner.animation_data_create()
    if animation is None or animation.use_tweak_mode:
        return None
    previous = animation.action
    compat.assign_action(animation, clip.action, clip.slot)
    if previous and not previous.users:
        previous.use_fake_user = True  # it would be lost on saving
    bpy.ops.ed.undo_push(message="Show Action")
    return FrameMap()


def _select_bone(context: AddonContext, entry: Entry) -> None:
    """Extend the selection, so that the next Fix Flips still covers what was analyzed."""
    owner = context.view_layer.objects.get(entry.owner)
    if owner is None or context.mode not in ("POSE", "OBJECT"):
        return
    if owner.mode == context.mode:
        context.view_layer.objects.active = owner
        owner.select_set(True)
    if owner.pose and entry.bone in owner.pose.bones:
        compat.select_bone(owner.pose.bones[entry.bone], True)
        owner.data.bones.active = owner.data.bones[entry.bone]
