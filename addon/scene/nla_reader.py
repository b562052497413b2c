"""Finds and avoids flips where an object's NLA strips blend."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...core.continuity import blend_signs
from ...core.continuity.blend_signs import BoneBlends
from ...core.model.results import Finding
from ...core.model.settings import Settings
from ...core.model.track import Signs, Track
from ...core.rotation_modes.registry import MODES_BY_NAME
from .clip import Clip, list_distinct_slots
from .nla_stack_reader import get_bone_mixing, has_strips, list_mixed_clips
from .track_reader import Target, TrackId, read_playing


class PendingTrack(NamedTuple):
    """A track that is about to be baked or corrected with `settings`."""

    track: Track
    settings: Settings


def choose_signs(pending: Mapping[Target, PendingTrack]) -> dict[TrackId, Signs]:
    """Return the signs that the tracks need, once corrected, in every stack that blends them.

    Tracks that are in no blend are left out.
    """
    owners_by_state = {
        clip.state: [
            owner
            for owner in clip.repository.users.get_owners(clip.action, clip.slot)
            if has_strips(clip.repository, owner)
        ]
        for clip in list_distinct_slots([*dict.fromkeys(target.clip for target in pending)])
    }
    if not any(owners_by_state.values()):
        return {}
    pending_by_id = {target.track_id: track for target, track in pending.items()}
    targets = (
        replace(target, clip=replace(target.clip, owner=owner))
        for target in {target.track_id: target for target in pending}.values()
        for owner in owners_by_state[target.clip.state]
    )
    bones, signs = _read_bone_blends(targets, pending_by_id), {}
    for target, signs_by_clip in zip(bones, blend_signs.choose_signs(list(bones.values()))):
        for clip, clip_signs in signs_by_clip.items():
            track_id = _move_to_clip(target, clip).track_id
            # Objects that share a slot share its keys, so they must agree.
            is_agreed = signs.setdefault(track_id, clip_signs) == clip_signs
            signs[track_id] = clip_signs if is_agreed else Signs(is_frozen=True)
    return signs


def find_blend_flips(targets: Iterable[Target]) -> dict[Target, list[Finding]]:
    """Return the flips in what plays, each under one target that takes part, in its own time."""
    targets = dict.fromkeys(t for t in targets if has_strips(t.clip.repository, t.clip.owner))
    bones, flips = _read_bone_blends(targets, {}), defaultdict(list)
    for bone, bone_flips in zip(bones, blend_signs.find_blend_flips(list(bones.values()))):
        for blend, finding in bone_flips:
            for side in filter(None, blend):
                if (target := _move_to_clip(bone, side.clip)) in targets:
                    flips[target].append(finding._replace(start=side.start, end=side.end))
                    break
    return flips


def _move_to_clip(target: Target, clip: Hashable) -> Target:
    assert isinstance(clip, Clip)
    return replace(target, clip=clip)


def _read_bone_blends(
    targets: Iterable[Target], pending: Mapping[TrackId, PendingTrack]
) -> dict[Target, BoneBlends]:
    """Return the blends of each owner's bone, under one of its `targets`."""
    bones = {}
    for target in {(t.clip.owner, t.bone, t.mode): t for t in targets}.values():
        repository, owner = target.clip.repository, target.clip.owner
        mixing = get_bone_mixing(repository, owner, target.bone, target.mode)
        if mixing.blends:
            tracks, settings = {}, {}
            for clip in list_mixed_clips(repository, owner, target.key):
                side = _move_to_clip(target, clip)
                if side.track_id in pending:
                    tracks[clip], settings[clip] = pending[side.track_id]
                elif isinstance(track := read_playing(side).track, Track):
                    tracks[clip] = track
            bones[target] = BoneBlends(
                MODES_BY_NAME[target.mode],
                mixing.blends,
                tracks,
                settings,
                mixing.fades,
                mixing.indirect_blends,
            )
    return bones
