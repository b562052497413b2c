"""The evaluated pose scan: steps through each clip's frames, and lists its pops."""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeAlias

import bpy
import numpy as np
from bpy.types import Object

from ...core.metrics.pops import PoseSample, iter_pops
from ...core.model.errors import SlerpBakeError
from ...core.model.progress import ProgressCallback, ignore_progress
from ...core.model.results import Finding, FindingKind
from ...core.model.settings import Settings
from ...core.model.units import MAX_FRAME, TICKS_PER_FRAME
from ..blender import compat
from ..blender.evaluation import EvaluationScene, open_evaluation_scene
from ..scene.clip import Clip
from ..scene.clip_time import FrameMap, find_frame_map
from ..scene.external_influences import find_rig_influences
from ..scene.rig_graph import Node, list_external_targets, list_graph_nodes, read_rig_graph
from .report import EntryKey

MAX_FRAME_COUNT = 100_000

Pops: TypeAlias = dict[EntryKey, list[Finding]]
PoseScan: TypeAlias = Generator[tuple[int, int], None, Pops]


class _Pass(NamedTuple):
    """One run through the frames."""

    frame_map: FrameMap | None  # None for a clip that does not play
    frames: range
    only_clip: Clip | None


def scan_poses(clips: Sequence[Clip], settings: Settings) -> PoseScan:
    """Yield (frames scanned, total) after each frame, and return the pops. Close it to cancel.

    A clip that plays is evaluated as the scene plays it, and any other alone.
    """
    influences = {owner: find_rig_influences(owner) for owner in {clip.owner for clip in clips}}
    influenced = {o for o, bone in list_graph_nodes(*influences) if bone in influences[o]}
    groups = _group_clips([clip for clip in clips if clip.owner in influenced], settings)
    total, completed_count = sum(len(group.frames[1:]) for group in groups), 0
    pops: Pops = defaultdict(list)
    for (frame_map, frames, _), clips_by_owner in groups.items():
        owners = list(clips_by_owner)
        nodes, targets = list_graph_nodes(*owners), list_external_targets(*owners)
        with open_evaluation_scene(owners) as scene:
            for clip in clips_by_owner.values() if frame_map is None else ():
                scene.play_alone(clip.owner, clip.action, clip.slot)
            evaluate = partial(_evaluate_pose, scene, targets, frame_map or FrameMap())
            for frame_pops in iter_pops(read_rig_graph(*owners), frames, evaluate):
                for row, frame, angle in frame_pops:
                    (owner, bone), start = nodes[row], frame * TICKS_PER_FRAME
                    clip, cause = clips_by_owner[owner], " or ".join(influences[owner][bone])
                    finding = Finding(
                        FindingKind.POP, start, start + TICKS_PER_FRAME, angle, angle, cause=cause
                    )
                    pops[EntryKey(owner.name, clip.name, clip.slot, bone)].append(finding)
                completed_count += 1
                yield completed_count, total
    return dict(pops)


def complete_scan(scan: PoseScan, report_progress: ProgressCallback = ignore_progress) -> Pops:
    """Run what is left of `scan`, and return its pops."""
    with closing(scan):
        while True:
            try:
                report_progress(*next(scan))
            except StopIteration as stop:
                return stop.value


def _group_clips(clips: Sequence[Clip], settings: Settings) -> dict[_Pass, dict[Object, Clip]]:
    """Return the clips by the pass that evaluates them together."""
    groups: dict[_Pass, dict[Object, Clip]] = defaultdict(dict)
    for clip in clips:
        frame_map = find_frame_map(clip, -MAX_FRAME)
        key = _Pass(frame_map, _get_frames(clip, frame_map, settings), None)
        is_separate = frame_map is None or clip.owner in groups.get(key, ())
        groups[key._replace(only_clip=clip) if is_separate else key][clip.owner] = clip
    return groups


def _evaluate_pose(
    scene: EvaluationScene, targets: list[Node], frame_map: FrameMap, frame: float
) -> PoseSample:
    scene.set_frame(frame_map.to_scene(frame))
    external = [scene.read_target_matrix(*target)[None] for target in targets]
    local = (scene.read_all_matrices(is_basis=is_basis) for is_basis in (False, True))
    return PoseSample(*(np.concatenate((matrices, *external)) for matrices in local))


def _get_frames(clip: Clip, frame_map: FrameMap | None, settings: Settings) -> range:
    """Return the frame range or, without one, the whole frames that the clip's keys span.

    Other objects can move a rig at any time, so then the scene's frames count too, as they do
    for a clip with no keys.
    """
    fcurves = (
        f
        for f in compat.list_fcurves(clip.action, clip.slot)
        if len(f.keyframe_points) or len(f.sampled_points)
    )
    ends = [frame for fcurve in fcurves for frame in fcurve.range() if math.isfinite(frame)]
    if (
        frame_map
        and (scene := bpy.context.scene)
        and (not ends or list_external_targets(clip.owner))
    ):
        ends += map(frame_map.to_action, (scene.frame_start, scene.frame_end))
    start, end = settings.frame_range or (
        math.floor(min(ends, default=0)),
        math.ceil(max(ends, default=0)),
    )
    frames = range(start, end + 1)
    if frames.stop - frames.start > MAX_FRAME_COUNT:
        raise SlerpBakeError(
            f'"{clip.name}" spans frames {frames.start} to {frames.stop - 1}, and a '
            f"scan covers at most {MAX_FRAME_COUNT:,}. Delete the stray key, or set a frame range"
        )
    return frames
