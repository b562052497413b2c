"""Brings a report up to date, analyzing again only the bones that changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import bpy
from bpy.types import Object

from ...core.model.results import FindingKind, Skipped
from ...core.model.settings import Settings
from ..blender.data_paths import get_public_name
from ..scene.nla_stack_reader import get_bone_mixing
from ..scene.selection import Selection, list_active_clips, list_all_bones, list_all_clips
from ..scene.track_reader import NO_KEYS, Target, list_targets, read_playing
from .analyze import analyze_targets
from .report import Entry, EntryKey, Report


@dataclass(frozen=True)
class ReportScope:
    """What a report covers, in terms that stay valid through undo and renaming."""

    excluded_bones: Mapping[int, frozenset[str]]  # by each covered object's `session_uid`
    all_actions: bool

    @classmethod
    def from_bones(
        cls, bones: Mapping[Object, Iterable[str]], *, all_actions: bool
    ) -> "ReportScope":
        excluded = {o.session_uid: frozenset(list_all_bones(o)).difference(bones[o]) for o in bones}
        return cls(excluded, all_actions)

    def include_bone(self, owner: Object, bone: str) -> "ReportScope":
        excluded = self.excluded_bones.get(owner.session_uid)
        if excluded is not None and bone not in excluded:
            return self
        remaining = (excluded or frozenset(list_all_bones(owner))) - {bone}
        return replace(self, excluded_bones={**self.excluded_bones, owner.session_uid: remaining})

    def list_selections(self) -> list[Selection]:
        """Return the clips that are in scope now, with their bones."""
        bones = {
            owner: [bone for bone in list_all_bones(owner) if bone not in excluded]
            for owner in bpy.data.objects
            if (excluded := self.excluded_bones.get(owner.session_uid)) is not None
        }
        clips = (list_all_clips if self.all_actions else list_active_clips)(bones)
        return [Selection(clip, bones[clip.owner]) for clip in clips if bones[clip.owner]]


def update_report(report: Report, selections: Sequence[Selection], settings: Settings) -> Report:
    """Return `report` itself if it is current. Otherwise, unchanged entries are reused.

    Any change drops the pops, since they depend on every bone.
    """
    targets = list_targets(selections, require_keys=False) if selections else []
    previous = {entry.key: entry for entry in report.entries}
    entries = {target: previous.get(_get_key(target)) for target in targets}
    keyed = {(clip, key.bone) for clip, _ in selections for key in clip.state.list_rotation_keys()}
    unchecked = [
        target
        for target, entry in entries.items()
        if not (entry and entry.skipped == NO_KEYS) or (target.clip, target.bone) in keyed
    ]
    is_current = {target: _is_current(entries[target], target) for target in unchecked}
    changed = [target for target in unchecked if not is_current[target]]
    blended = [target for target in unchecked if is_current[target] and _is_blended(target)]
    updated = dict(zip(changed + blended, analyze_targets(changed + blended, settings).entries))
    for target in blended:  # another clip, or the NLA stack, may have changed
        if (entry := entries[target]) and entry.findings == updated[target].findings:
            del updated[target]
    current = [updated.get(target) or entry for target, entry in entries.items()]
    removed = set(report.entries).difference(current)
    if not updated and all(_has_pops(entry) for entry in removed):
        return report
    return Report(tuple(_drop_pops(entry) for entry in current if entry))


def drop_pops(report: Report) -> Report:
    """Return `report` without the findings of a pose scan."""
    return (
        replace(report, entries=tuple(map(_drop_pops, report.entries)))
        if report.pop_count
        else report
    )


def _get_key(target: Target) -> EntryKey:
    return EntryKey(
        target.clip.owner.name, target.clip.name, target.clip.slot, get_public_name(target.bone)
    )


def _is_current(entry: Entry | None, target: Target) -> bool:
    if entry is None:
        return False
    track, state = read_playing(target).track, target.clip.state
    if isinstance(track, Skipped):
        return entry.playing is None and entry.skipped == track
    shows_bake = target.key in state.tracks and not state.shows_source
    if (entry.is_baked or entry.is_edited) != shows_bake:
        return False
    return track.is_equivalent(entry.playing)


def _is_blended(target: Target) -> bool:
    return bool(
        get_bone_mixing(target.clip.repository, target.clip.owner, target.bone, target.mode).blends
    )


def _has_pops(entry: Entry) -> bool:
    return any(finding.kind == FindingKind.POP for finding in entry.findings)


def _drop_pops(entry: Entry) -> Entry:
    findings = tuple(finding for finding in entry.findings if finding.kind != FindingKind.POP)
    return replace(entry, findings=findings) if _has_pops(entry) else entry
