"""Turns what a command did to each target into a report."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ...core.curves.track_constraints import has_offset_cycles, has_uneven_cycles
from ...core.model.constraints import CorrectionLimit
from ...core.model.results import Finding, Skipped
from ...core.model.settings import Settings
from ...core.model.track import Signs, Track
from ..blender.data_paths import get_public_name
from ..scene import nla_reader
from ..scene.constraint_reader import list_requirements
from ..scene.external_influences import find_rig_influences, list_modifier_influences
from ..scene.track_reader import Target, read_playing
from .report import Entry, Report


class Outcome(NamedTuple):
    """What a command did to one target."""

    settings: Settings
    track: Track | Skipped  # as `Entry.track`
    findings: Sequence[Finding] = ()
    are_faults_fixed: bool = False
    is_baked: bool = False
    skipped: Skipped | None = None  # if the track was read, but not processed
    signs: Signs = Signs()
    follows_channels: bool = False


def build_report(
    outcomes: Mapping[Target, Outcome],
    previous_blend_flips: Mapping[Target, list[Finding]] | None = None,
    warnings: Sequence[str] = (),
) -> Report:
    """Describe the clips' working copies. A previous blend flip that is gone counts as fixed."""
    blend_flips, entries = nla_reader.find_blend_flips(outcomes), []
    get_rig_influences = cache(find_rig_influences)
    for target, outcome in outcomes.items():
        clip, track, playing = target.clip, outcome.track, read_playing(target).track
        fixed, remaining = [], []
        for finding in outcome.findings:
            is_fixed = outcome.are_faults_fixed and finding.is_fault and finding.is_correctable
            (fixed if is_fixed else remaining).append(finding)
        remaining += blend_flips.get(target, ())
        spans = {(finding.start, finding.end) for finding in blend_flips.get(target, ())}
        previous = (previous_blend_flips or {}).get(target, ())
        fixed += (finding for finding in previous if (finding.start, finding.end) not in spans)
        shows_bake = target.key in clip.state.tracks and not clip.state.shows_source
        influences = get_rig_influences(clip.owner).get(target.bone, ())
        entries.append(
            Entry(
                owner=clip.owner.name,
                action=clip.name,
                slot=clip.slot,
                bone=get_public_name(target.bone),
                settings=outcome.settings,
                track=track if isinstance(track, Track) else None,
                playing=playing if isinstance(playing, Track) else None,
                influences=(*influences, *list_modifier_influences(target)),
                is_baked=outcome.is_baked,
                is_edited=shows_bake and not outcome.is_baked,
                skipped=track if isinstance(track, Skipped) else outcome.skipped,
                note=_explain_constraints(target, outcome),
                findings=tuple(remaining),
                fixed_findings=tuple(fixed),
            )
        )
    return Report(tuple(entries), tuple(warnings))


def _explain_constraints(target: Target, outcome: Outcome) -> str | None:
    """Return why a flip stays, or why slerp was not used, if either happened."""
    track = outcome.track
    if not isinstance(track, Track):
        return None
    has_flips_left = any(f.is_fault and not f.is_correctable for f in outcome.findings)
    uses_slerp = outcome.is_baked and outcome.settings.method == "SLERP"
    is_restricted = outcome.follows_channels or track.constraints.keeps_constant_channels
    if not (has_flips_left or (uses_slerp and is_restricted and _count_varying(track) > 1)):
        return None
    curves = target.clip.state.get_source(target.key)
    causes = [
        cause
        for constraints, cause in list_requirements(target.clip, target.bone, target.mode, curves)
        if constraints.correction_limit > CorrectionLimit.ANY
        or (constraints.keeps_constant_channels and not has_flips_left)
    ]
    if outcome.signs.is_frozen and has_flips_left:
        causes.append("correcting the keys would change an NLA blend")
    if has_uneven_cycles(track):
        causes.append("the channels repeat over different frames")
    if has_offset_cycles(track):
        causes.append("the channels repeat with an offset")
    cause = next(iter(causes), "a channel has no keys")
    return f"{'a flip stays' if has_flips_left else 'baked without slerp'}, since {cause}"


def _count_varying(track: Track) -> int:
    return sum((channel.co[1::2] != channel.co[1]).any() for channel in track.keyed_channels)
