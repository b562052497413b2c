"""Resolves an edited bake before it is baked again, by keeping its edits or discarding them."""

from dataclasses import replace
from enum import Enum, auto

from ...core.model.channel import Channel
from ...core.model.errors import SlerpBakeError
from ...core.model.results import Skipped
from ...core.model.track import Track
from ...core.pipelines.merge_edits import merge_edits
from ..blender import modifiers
from ..blender.fcurves import Curve, CurveData, CurveSet
from ..scene.track_reader import read_curves
from ..storage.change_detection import get_curve_settings
from .bake_status import TrackStatus
from .editing import EDITED_SUFFIX, SOURCE_SUFFIX, UnitOfWork
from .retime import detect_curve_retime, retime_curves, retime_source


class EditPolicy(Enum):
    ASK = auto()
    KEEP = auto()
    DISCARD = auto()


class EditedBakeError(SlerpBakeError):
    """Raised under `EditPolicy.ASK`."""

    def __init__(self, bone: str, action: str) -> None:
        self.question = f'The keys of "{bone}" in "{action}" were edited after the bake.'
        super().__init__(
            f"{self.question} Pass keep_edits=True to make the edits source keys, "
            "or discard_edits=True to drop them"
        )


def get_edit_policy(*, keep: bool, discard: bool) -> EditPolicy:
    if keep and discard:
        raise SlerpBakeError("keep_edits and discard_edits contradict each other; pass only one")
    return EditPolicy.KEEP if keep else EditPolicy.DISCARD if discard else EditPolicy.ASK


def resolve_edits(work: UnitOfWork, status: TrackStatus, policy: EditPolicy) -> None:
    """Leave the edited track with only a source, so that it is baked again."""
    if policy is EditPolicy.ASK:
        raise EditedBakeError(status.target.label, status.clip.name)
    state = status.clip.state
    if policy is EditPolicy.KEEP:
        state.set_source(status.key, _merge_into_source(work, status))
    state.update_track(status.key, baked=None, base=None)
    status.clip.repository.clear_memo()


def _merge_into_source(work: UnitOfWork, status: TrackStatus) -> CurveSet:
    state, key, edited = status.clip.state, status.key, status.track.baked
    assert edited is not None
    if status.original is None:
        # Without the bake as written, edits cannot be told from the rest, so all keys are kept.
        work.preserve_version(state, SOURCE_SUFFIX)
        return edited
    original = status.original.curves
    if retime := detect_curve_retime(original, edited):
        retime_source(state, key, retime.time_map)
        original = retime_curves(original, retime.time_map)
    source, record = state.get_source(key), status.track.record
    # Deleting or muting a curve edits no pose; `_merge_settings` carries it over.
    posed = tuple(
        CurveData(curve.complete_channel, bool(written and written.is_muted))
        if curve and curve.channel
        else written
        for curve, written in zip(edited, original)
    )
    source_track, original_track, edited_track = (
        read_curves(status.target, curves, include_all_columns=True).track
        for curves in (source, original, posed)
    )
    if not (
        isinstance(source_track, Track)
        and isinstance(original_track, Track)
        and isinstance(edited_track, Track)
    ):  # muted or deleted, so there is nothing to key the edits in
        work.preserve_version(state, EDITED_SUFFIX)
        return source
    source_track = replace(source_track, signs=record.signs, kept_flips=record.kept_flips)
    channels = merge_edits(source_track, original_track, edited_track, record.settings)
    if isinstance(channels, Skipped):
        raise SlerpBakeError(
            f'Cannot keep the edits of "{status.target.label}" in "{status.clip.name}": '
            f"{channels.message}"
        )
    return tuple(
        _merge_settings(curve, original[index], edited[index], channels.get(index))
        for index, curve in enumerate(source)
    )


def _merge_settings(
    source: Curve | None, original: Curve | None, edited: Curve | None, merged: Channel | None
) -> Curve | None:
    """Return the source curve with the `merged` keys, and the settings that were edited."""
    if original is None or original.channel is None or original.is_muted:  # it was not baked
        return edited
    if edited is None or edited.channel is None:
        return None
    if merged is None and get_curve_settings(edited) == get_curve_settings(original):
        return source
    is_evaluated = source and source.channel and not source.is_muted
    channel = merged or (source if source and is_evaluated else edited).complete_channel
    assert channel is not None
    stack = edited.modifiers
    if stack == original.modifiers and source and is_evaluated:
        stack = source.modifiers
    if edited.channel.extrapolates != original.channel.extrapolates:
        channel = replace(channel, extrapolates=edited.channel.extrapolates)
    return CurveData(replace(channel, cycles=modifiers.find_cycles(stack)), edited.is_muted, stack)
