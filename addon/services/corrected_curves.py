"""Turns the core's corrected channels into a bone's curves."""

from ...core.model.results import Skipped, SkipReason
from ...core.pipelines.fix_flips import CorrectionResult
from ..blender import fcurves, modifiers
from ..blender.fcurves import Curve, CurveData, CurveSet
from ..scene.track_reader import TrackInput

_LOCKED = Skipped(SkipReason.READ_ONLY, "its rotation channels are locked; unlock them first")
_MUTED = Skipped(SkipReason.MUTED, "a muted channel would have to change too; unmute it first")


def find_edit_blocker(source: TrackInput, result: CorrectionResult) -> Skipped | None:
    """Return why the channels that `result` changes must not be written, if there is a reason."""
    in_action = source.target.clip.state.fcurves.get(source.target.key, {})
    for index in result.channels:
        if index in in_action and fcurves.is_locked(in_action[index]):
            return _LOCKED
        if (curve := source.curves[index]) and curve.is_muted:
            return _MUTED
    return None


def apply_correction(source: TrackInput, result: CorrectionResult) -> CurveSet:
    return tuple(_correct_curve(source, index, result) for index in range(len(source.curves)))


def _correct_curve(track_input: TrackInput, index: int, result: CorrectionResult) -> Curve | None:
    curve = track_input.curves[index]
    if channel := result.channels.get(index):
        stack = modifiers.replace_cycles(curve.modifiers if curve else (), channel.cycles)
        return CurveData(channel, modifiers=stack)
    in_action = track_input.target.clip.state.fcurves.get(track_input.target.key, {}).get(index)
    if curve and curve.is_muted and curve.complete_channel and not (in_action and in_action.lock):
        # A muted channel follows, so that unmuting it gives the poses that it gave before.
        channel = result.apply_negations(curve.complete_channel)
        return CurveData(channel, True, curve.modifiers) if channel else curve
    return curve
