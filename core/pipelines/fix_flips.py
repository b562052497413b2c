"""Fix Flips: corrects signs and wraps in the animator's own keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..continuity.correction import apply_corrections
from ..continuity.correction_plan import CorrectionPlan, plan_corrections
from ..continuity.detection import list_findings
from ..continuity.extrapolation import restore_extrapolation
from ..continuity.sign_changes import apply_signs
from ..curves.keyframe_table import KeyframeBatch, write_keyframes
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import align_flat_channels
from ..curves.validation import map_valid_tracks
from ..model.channel import HANDLE_COLUMNS, Channel
from ..model.results import Finding, Skipped
from ..model.settings import Settings
from ..model.track import Signs, Track
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, MAX_FRAME, TICKS_PER_FRAME


@dataclass(frozen=True)
class CorrectionResult:
    channels: dict[int, Channel]  # by index, only those whose keys changed
    findings: list[Finding]
    negation_times: tuple[int, ...] = ()  # in ticks: from each, a quaternion's sign is reversed

    def apply_negations(self, muted: Channel) -> Channel | None:
        """Return a muted channel with the same keys negated as the others, or None if none were."""
        negation_times = np.array(self.negation_times, np.int64)
        key_times = muted.key_times + KEY_MERGE_THRESHOLD_TICKS
        is_negated = np.searchsorted(negation_times, key_times, side="right") % 2 == 1
        if not is_negated.any():
            return None
        columns = {"co": muted.co, **muted.columns}
        for name in columns.keys() & {"co", *HANDLE_COLUMNS}:
            columns[name] = columns[name].copy()
            columns[name][1::2][is_negated] *= -1
        return replace(muted, co=columns.pop("co"), columns=columns)


def correct_tracks(tracks: Sequence[Track], settings: Settings) -> list[CorrectionResult | Skipped]:
    """Return one result per track. The channels must have all their columns."""
    return map_valid_tracks(
        partial(_correct_batch, settings), list(map(align_flat_channels, tracks))
    )


def write_changed_channels(source: KeyframeBatch, corrected: KeyframeBatch) -> dict[int, Channel]:
    """Return, by curve index, those of `corrected` whose keys differ from the source's."""
    table, stored_rows = corrected.table, corrected.table.stored_row
    is_moved = (table.value != source.table.value[stored_rows]) | (
        table.time != source.table.time[stored_rows]
    )
    is_changed = corrected.layout.reduce_any(is_moved)
    is_changed |= corrected.layout.lengths != source.layout.lengths
    return {i: channel for i, channel in enumerate(write_keyframes(corrected)) if is_changed[i]}


def _correct_batch(
    settings: Settings, source: SegmentTable, _: list[int]
) -> list[CorrectionResult | Skipped]:
    keyframes, plan = source.keyframes, plan_corrections(source, settings)
    findings = list_findings(source, plan, settings)
    is_requested = source.layout.reduce_any(plan.is_shortened | plan.is_spin_start)
    is_requested &= plan.is_reshaped.reshape(keyframes.curve_grid.shape).any(axis=0)
    is_requested |= [track.signs != Signs() for track in source.tracks]
    results: list[CorrectionResult | Skipped] = [CorrectionResult({}, rows) for rows in findings]
    if not is_requested.any():
        return results

    corrected = apply_signs(
        restore_extrapolation(source, plan.knot_signs, apply_corrections(source, plan))
    )
    channels = write_changed_channels(keyframes, corrected)
    for index in np.flatnonzero(is_requested).tolist():
        curves = enumerate(corrected.curve_grid[:, index].tolist())
        results[index] = CorrectionResult(
            {channel: channels[curve] for channel, curve in curves if curve in channels},
            findings[index],
            _list_negation_times(source, plan, index),
        )
    return results


def _list_negation_times(source: SegmentTable, plan: CorrectionPlan, index: int) -> tuple[int, ...]:
    """Only a quaternion track with a channel that is not evaluated needs them."""
    track = source.tracks[index]
    if source.mode.angle_count or len(track.keyed_channels) == len(track.channels):
        return ()
    rows = slice(source.layout.first_rows[index], source.layout.last_rows[index] + 1)
    is_negated = plan.knot_signs[0, rows] < 0
    times = source.time[rows][1:][is_negated[1:] != is_negated[:-1]].tolist()
    from_start = [-MAX_FRAME * TICKS_PER_FRAME] * track.signs.is_negated
    return tuple(sorted([*from_start, *times, *track.signs.change_times]))
