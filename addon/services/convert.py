"""Convert Rotation Mode: changes bones' mode, and rewrites their keys in every action."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bpy.types import Object

from ...core.model.errors import SlerpBakeError
from ...core.model.progress import ProgressCallback, ignore_progress
from ...core.model.results import Skipped
from ...core.model.settings import Settings
from ...core.model.track import Track
from ...core.model.units import TICKS_PER_FRAME
from ...core.pipelines.analyze import analyze_tracks
from ...core.pipelines.convert import Conversion, convert_tracks
from ...core.pipelines.euler_orders import choose_euler_orders
from ...core.pipelines.fix_flips import correct_tracks
from ..scene.conversion_reader import (
    SharedBone,
    find_blocker,
    list_sharing_clips,
    read_shared_bones,
)
from ..scene.selection import Selection
from ..scene.track_reader import read_curves
from ..storage.repository import SlotRepository
from ..storage.slot_state import TrackVersions
from . import mode_switch
from .bake_status import find_edits
from .converted_tracks import TrackConversion, store_conversions
from .editing import open_unit_of_work, require_sources
from .report import KeyReduction, format_count, format_others

AUTO_EULER = "AUTO_EULER"

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class ConversionReport:
    modes: Mapping[tuple[str, str], str]  # the new mode by (object, bone); "" is the object itself
    refusals: Mapping[tuple[str, str], str]  # why each of the others keeps its mode
    action_count: int
    reduction: KeyReduction
    messages: tuple[str, ...]

    def format_summary(self) -> str:
        if not self.modes:
            return "Nothing to convert"
        noun = "bone" if any(bone for _, bone in self.modes) else "object"
        counts = format_count(len(self.modes), noun), format_count(self.action_count, "action")
        return f"Converted {' in '.join(counts)}; {self.reduction.describe()}"

    def list_warnings(self) -> list[str]:
        """Return one line for each reason to refuse, and then the other messages."""
        labels_by_reason = defaultdict(list)
        for (owner, bone), reason in self.refusals.items():
            labels_by_reason[reason].append(bone or owner)
        return [
            *(
                f'Not converted, "{labels[0]}"{format_others(len(labels))}: {reason}'
                for reason, labels in labels_by_reason.items()
            ),
            *self.messages,
        ]


def convert_rotation_modes(
    bones: Mapping[Object, list[str]],
    mode: str,
    tolerance: tuple[int, int],
    report_progress: ProgressCallback = ignore_progress,
) -> ConversionReport:
    """Convert each of `bones` in all its actions or, if that would change its pose, in none.

    `mode` is one of Blender's, or AUTO_EULER. `tolerance` is as in `Settings`.
    """
    if not any(bones.values()):
        raise SlerpBakeError("No bones are selected. Select some, or set Bones to All")
    with open_unit_of_work([Selection(clip, []) for clip in list_sharing_clips(bones)]) as work:
        require_sources(work.clips)
        statuses = find_edits(work.clips)
        shared_bones = read_shared_bones(bones, work.clips)
        poses = {bone: mode_switch.read_poses(bone) for bone in shared_bones}
        modes = dict(zip(shared_bones, _resolve_modes(poses, mode)))
        settings = Settings(key_density="SPARSE", tolerance=tolerance)
        planned = _plan_conversions(modes, settings, report_progress)

        repository = work.clips[0].repository if work.clips else SlotRepository()
        refusals = {}
        for bone, conversions in planned.items():
            inputs = [c.source for c in conversions if not c.is_unchanged]
            reason = find_blocker(repository, bone, modes[bone], inputs)
            if reason := reason or next(filter(None, (c.find_loss() for c in conversions)), None):
                refusals[bone] = reason
        accepted = [bone for bone in planned if bone not in refusals]
        conversions = [conversion for bone in accepted for conversion in planned[bone]]
        work.messages += _warn_of_flips(conversions)
        switched = [bone for bone in accepted if bone.mode != modes[bone]]
        for bone in switched:
            mode_switch.switch_mode(work.transaction, bone, modes[bone])
        requests = {i: (t, modes[b]) for b in switched for i, t in poses[b].items()}
        for pose_id, pose in _convert_all(requests, Settings()).items():
            if isinstance(pose, Conversion):
                mode_switch.write_pose(
                    work.transaction, pose_id, requests[pose_id][1], pose.channels
                )
        reduction = store_conversions(work, conversions, statuses, tolerance)
        report = ConversionReport(
            {(owner.name, bone.bone): modes[bone] for bone in accepted for owner in bone.owners},
            {(bone.owners[0].name, bone.bone): reason for bone, reason in refusals.items()},
            len({conversion.source.target.clip.action for conversion in conversions}),
            reduction,
            tuple(work.messages),
        )
        if refusals and not accepted:
            raise SlerpBakeError(". ".join(report.list_warnings()))
    return report


def _resolve_modes(poses: Mapping[SharedBone, Mapping[Key, Track]], mode: str) -> list[str]:
    if mode != AUTO_EULER:
        return [mode] * len(poses)
    tracks = [
        [i.track for i in bone.inputs if isinstance(i.track, Track)] or list(bone_poses.values())
        for bone, bone_poses in poses.items()
    ]
    return choose_euler_orders(tracks, [bone.mode for bone in poses])


def _plan_conversions(
    modes: Mapping[SharedBone, str], settings: Settings, report_progress: ProgressCallback
) -> dict[SharedBone, list[TrackConversion]]:
    """Convert in memory. Bones whose mode and keys are already right are left out."""
    inputs = {
        bone: [i for i in bone.inputs if {bone.mode, i.target.mode} != {mode}]
        for bone, mode in modes.items()
    }
    sources, bakes = {}, defaultdict(dict)
    for mode, source in ((modes[bone], source) for bone in inputs for source in inputs[bone]):
        target, versions = source.target, source.target.clip.state.tracks.get(source.target.key)
        if isinstance(source.track, Track):
            sources[target] = _correct_as_baked(source.track, versions), mode
        if not (versions and versions.baked):
            continue
        baked = read_curves(target, versions.baked, include_all_columns=True)
        if isinstance(baked.track, Track):
            density = versions.record.settings.key_density
            bakes[replace(settings, key_density=density)][target] = baked.track, mode
    converted, converted_bakes = _convert_all(sources, settings, report_progress), {}
    for bake_settings, requests in bakes.items():
        converted_bakes |= _convert_all(requests, bake_settings)
    return {
        bone: [
            TrackConversion(i, mode, converted.get(i.target), converted_bakes.get(i.target))
            for i in inputs[bone]
        ]
        for bone, mode in modes.items()
        if inputs[bone] or bone.mode != mode
    }


def _correct_as_baked(source: Track, versions: TrackVersions | None) -> Track:
    """Once converted, a flip that the bake had fixed would come back with the next edit."""
    if versions is None:
        return source
    (result,) = correct_tracks(
        [replace(source, kept_flips=versions.record.kept_flips)], versions.record.settings
    )
    channels = {} if isinstance(result, Skipped) else result.channels
    return source.replace_channels([channels.get(index) for index in range(len(source.channels))])


def _convert_all(
    requests: Mapping[Key, tuple[Track, str]],
    settings: Settings,
    report_progress: ProgressCallback = ignore_progress,
) -> dict[Key, Conversion | Skipped]:
    """Convert each track to its own mode, in one batch for each mode."""
    results: dict[Key, Conversion | Skipped] = {}

    def report_total(completed_count: int, _: int) -> None:
        report_progress(len(results) + completed_count, len(requests))

    for mode in {mode for _, mode in requests.values()}:
        tracks = {key: track for key, (track, m) in requests.items() if m == mode}
        results.update(
            zip(tracks, convert_tracks([*tracks.values()], mode, settings, report_total))
        )
    return results


def _warn_of_flips(conversions: Sequence[TrackConversion]) -> list[str]:
    """In another mode a flip is ordinary motion, which Fix Flips no longer recognises."""
    sources = [c.source for c in conversions if not c.is_unchanged and not c.is_baked]
    tracks = {s.target: s.track for s in sources if isinstance(s.track, Track)}
    flipped = [
        target
        for target, findings in zip(tracks, analyze_tracks([*tracks.values()], Settings()))
        if not isinstance(findings, Skipped)
        and any(f.is_fault and f.end - f.start > TICKS_PER_FRAME for f in findings)
    ]
    return [
        f'A flip of "{target.label}" in "{target.clip.name}"'
        f"{format_others(len(flipped))} is converted as it plays. "
        "To remove it, undo and run Fix Flips first"
        for target in flipped[:1]
    ]
