"""Judges a control's flips at the joints that it drives. This is the one decision in floats."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...core.metrics import joint_rotations
from ...core.metrics.flip_paths import compute_flip_paths
from ...core.model.arrays import FloatArray
from ...core.model.results import Finding, Skipped
from ...core.model.settings import Settings
from ...core.model.track import QUATERNION, Track
from ...core.pipelines.analyze import list_ambiguous_flips
from ...core.pipelines.fix_flips import CorrectionResult, correct_tracks
from ..blender import compat, data_paths
from ..blender.data_paths import PropertyKey
from ..blender.evaluation import open_evaluation_scene
from ..blender.fcurves import write_channel
from .clip import Clip, find_rotatable
from .rig_graph import find_controls, read_rig_graph
from .track_reader import TrackInput


def judge_flips(inputs: Sequence[TrackInput], settings: Settings) -> list[TrackInput]:
    """Return `inputs`, with each track's `kept_flips` set to those that its joints need."""
    tracks = {
        index: replace(item.track, kept_flips=())
        for index, item in enumerate(inputs)
        if isinstance(item.track, Track) and item.track.mode == QUATERNION and _list_rigs(item)
    }
    flips_by_clip: dict[Clip, dict[int, list[Finding]]] = defaultdict(dict)
    for index, flips in zip(tracks, list_ambiguous_flips([*tracks.values()], settings)):
        if flips and settings.keep_spins:
            flips_by_clip[inputs[index].target.clip][index] = flips
    for clip, flips in flips_by_clip.items():
        controls = {inputs[index].target.bone: (tracks[index], flips[index]) for index in flips}
        rigs = sorted(
            {rig for i in flips for rig in _list_rigs(inputs[i])}, key=lambda r: r.name_full
        )
        undecided = {
            i: replace(tracks[i], kept_flips=tuple(f.start for f in flips[i])) for i in flips
        }
        others = {
            item.target.key: undecided.get(index, item.track)
            for index, item in enumerate(inputs)
            if item.target.clip == clip and isinstance(item.track, Track)
        }
        corrections = dict(zip(others, correct_tracks([*others.values()], settings)))
        for index, starts in zip(flips, _judge_clip(clip, rigs, controls, corrections)):
            tracks[index] = replace(tracks[index], kept_flips=starts)
    return [
        replace(item, track=tracks[i]) if i in tracks else item for i, item in enumerate(inputs)
    ]


def _list_rigs(item: TrackInput) -> set[Object]:
    clip = item.target.clip
    return clip.repository.memoize(find_controls).get((clip.owner, item.target.bone), set())


def _judge_clip(
    clip: Clip,
    rigs: list[Object],
    controls: Mapping[str, tuple[Track, list[Finding]]],
    corrections: Mapping[PropertyKey, CorrectionResult | Skipped],
) -> list[tuple[int, ...]]:
    """Return, per control, the start times of the flips whose correction lengthens the path.

    The rig is evaluated with the `corrections` of the flips that are certain.
    """
    graphs, kept = {rig: read_rig_graph(rig) for rig in rigs if rig.pose}, []
    with open_evaluation_scene([clip.owner, *rigs]) as scene:
        action = scene.play_alone(clip.owner, clip.action, clip.slot)
        fcurves = data_paths.group_by_property(compat.list_fcurves(action, clip.slot))
        for key, result in corrections.items():
            for index, channel in ({} if isinstance(result, Skipped) else result.channels).items():
                if fcurve := fcurves.get(key, {}).get(index):
                    write_channel(fcurve, channel)

        def measure_path(bone: str, frames: FloatArray, poses: FloatArray) -> float:
            control, matrices = find_rotatable(scene.copies[clip.owner], bone), defaultdict(list)
            assert control is not None
            for frame, pose in zip(frames.tolist(), poses.tolist()):
                control.rotation_quaternion = pose
                scene.set_frame(frame)
                for rig in graphs:
                    matrices[rig].append(scene.read_matrices(rig))
            return sum(
                joint_rotations.measure_path_degrees(
                    np.array(matrices[rig]), graph.parents, graph.is_visible
                )
                for rig, graph in graphs.items()
            )

        for bone, (track, flips) in controls.items():
            curves = fcurves.get(data_paths.get_rotation_key(bone, QUATERNION), {}).values()
            evaluated = [fcurve for fcurve in curves if not fcurve.mute]
            for fcurve in evaluated:
                fcurve.mute = True
            losses = [
                measure_path(bone, frames, corrected) - measure_path(bone, frames, keyed)
                for frames, keyed, corrected in compute_flip_paths(track, flips)
            ]
            for fcurve in evaluated:
                fcurve.mute = False
            limit = joint_rotations.MIN_PATH_LOSS_DEGREES
            kept.append(tuple(flip.start for flip, loss in zip(flips, losses) if loss > limit))
    return kept
