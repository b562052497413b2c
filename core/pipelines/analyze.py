"""Analyze: tracks in, findings out."""

from collections.abc import Sequence

import numpy as np

from ..arithmetic.quaternion import measure_angle
from ..arithmetic.trig import TURN, from_degrees
from ..continuity.correction_plan import plan_corrections
from ..continuity.detection import list_findings
from ..curves.segment_table import SegmentTable
from ..curves.validation import map_valid_tracks
from ..model.results import Finding, FindingKind, Skipped
from ..model.settings import Settings
from ..model.track import Track

MAX_AMBIGUOUS_ANGLE = from_degrees(270)  # in finished clips, a longer flip was never intended


def analyze_tracks(tracks: Sequence[Track], settings: Settings) -> list[list[Finding] | Skipped]:
    """Return each track's findings, in order of time."""

    def analyze_batch(segments: SegmentTable, _: list[int]) -> list[list[Finding]]:
        return list_findings(segments, plan_corrections(segments, settings), settings)

    return map_valid_tracks(analyze_batch, tracks)


def list_ambiguous_flips(tracks: Sequence[Track], settings: Settings) -> list[list[Finding]]:
    """Return the flips that Fix Flips would correct, but that a control may need."""

    def list_batch_flips(segments: SegmentTable, _: list[int]) -> list[list[Finding]]:
        angles = measure_angle(segments.poses, segments.next_poses)
        flips: list[list[Finding]] = [[] for _ in segments.tracks]
        for row in np.flatnonzero(
            plan_corrections(segments, settings).is_shortened & (angles < MAX_AMBIGUOUS_ANGLE)
        ):
            start, end, angle = (
                int(segments.time[row]),
                int(segments.time[row + 1]),
                int(angles[row]),
            )
            flips[segments.track_indices[row]].append(
                Finding(FindingKind.FLIP, start, end, angle, TURN - angle)
            )
        return flips

    return [[] if isinstance(r, Skipped) else r for r in map_valid_tracks(list_batch_flips, tracks)]
