"""Lists a track's findings. It reads keys, so it sees a flip between adjacent frames."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..arithmetic.quaternion import measure_angle
from ..arithmetic.trig import TURN, from_degrees, from_radians, sin_cos
from ..arithmetic.vector import dot
from ..batching.ragged_layout import gather_components, make_indices
from ..curves.segment_table import SegmentTable
from ..model.arrays import AngleArray, IndexArray
from ..model.constraints import CorrectionLimit
from ..model.results import Finding, FindingKind
from ..model.settings import Settings
from ..model.units import TICKS_PER_FRAME
from .correction_plan import ADJACENT_FRAME_TICKS, CorrectionPlan
from .path_length import STEP_COUNT, measure_curve_paths

# Angles between poses, as the dot products of their quaternions.
JUMP_DOT = sin_cos(from_degrees(90) // 2)[1]  # 90 degrees within one frame
MIN_DISCONTINUITY_DOT = sin_cos(from_degrees(1) // 20)[1]  # a tenth of a degree
MAX_RETURN_TICKS = 16 * TICKS_PER_FRAME


def list_findings(
    segments: SegmentTable, plan: CorrectionPlan, settings: Settings
) -> list[list[Finding]]:
    """Return each track's findings, in order of time."""
    similarity = abs(dot(segments.poses, segments.next_poses))
    is_jump = (segments.duration <= ADJACENT_FRAME_TICKS) & (similarity < JUMP_DOT)
    is_jump |= (segments.duration == 1) & (similarity < MIN_DISCONTINUITY_DOT)
    is_jump &= segments.mask_in_range(settings.tick_range)
    # Between adjacent frames, a pose that is far away by either direction stays a jump.
    is_jump &= plan.is_shortened | ~(plan.is_in_spin | plan.is_spin_start)
    loops = np.flatnonzero([track.is_loop for track in segments.tracks])
    first, last = segments.layout.first_rows[loops], segments.layout.last_rows[loops]
    end_poses = (gather_components(segments.poses, rows) for rows in (first, last))
    is_open = abs(dot(*end_poses)) < MIN_DISCONTINUITY_DOT

    findings: list[list[Finding]] = [[] for _ in segments.tracks]

    def add_findings(
        kind: FindingKind, start: IndexArray, end: IndexArray, evaluated: AngleArray | None = None
    ) -> None:
        angle = _measure_knot_angles(segments, start, end)
        shortest = np.minimum(angle, TURN - angle)
        times = segments.time[start], segments.time[end]
        evaluated = shortest if evaluated is None else evaluated
        columns = (
            segments.track_indices[start],
            *times,
            evaluated,
            shortest,
            ~plan.is_uncorrectable[start],
        )
        for track, *fields in zip(*(column.tolist() for column in columns)):
            findings[track].append(Finding(kind, *fields))

    fault = FindingKind.WRAP if segments.mode.angle_count else FindingKind.FLIP
    is_fault = (plan.is_shortened & ~is_jump) | plan.is_uncorrectable
    for kind, is_start in ((fault, is_fault), (FindingKind.SPIN, plan.is_spin_start)):
        if is_start.any():
            start = np.flatnonzero(is_start)
            add_findings(kind, start, *_measure_rotations(segments, start))
    if is_jump.any():
        add_findings(FindingKind.JUMP, np.flatnonzero(is_jump), segments.next_rows[is_jump])
    if is_open.any():
        add_findings(FindingKind.OPEN_LOOP, last[is_open], first[is_open])
    for track, index, frame_range in _iter_returning_jumps(segments, findings):
        findings[track][index] = findings[track][index]._replace(repair_range=frame_range)
    return [
        sorted(listed, key=lambda finding: finding.start)
        if constraints.correction_limit < CorrectionLimit.OFFSET
        else []
        for listed, constraints in zip(findings, segments.constraints)
    ]


def _iter_returning_jumps(
    segments: SegmentTable, findings: list[list[Finding]]
) -> Iterator[tuple[int, int, tuple[int, int]]]:
    """Yield (track, finding, frames) for both jumps of each pair that leaves a pose and returns."""
    pairs = [
        (
            track,
            first,
            second,
            listed[first].start,
            listed[second].end,
            listed[first].shortest_angle,
        )
        for track, listed in enumerate(findings)
        for first, second in pairwise(i for i, f in enumerate(listed) if f.kind == FindingKind.JUMP)
        if listed[second].start - listed[first].start <= MAX_RETURN_TICKS
    ]
    if not pairs:
        return
    tracks, _, _, starts, ends, _ = np.array(pairs, np.int64).T
    gaps = _measure_knot_angles(segments, *(segments.find_rows(tracks, t) for t in (starts, ends)))
    paired = set()
    for (track, first, second, start, end, angle), gap in zip(pairs, gaps.tolist()):
        if 2 * min(gap, TURN - gap) < angle and (track, first) not in paired:
            paired.add((track, second))
            frame_range = start // TICKS_PER_FRAME, -(-end // TICKS_PER_FRAME)
            yield from ((track, index, frame_range) for index in (first, second))


def _measure_knot_angles(segments: SegmentTable, start: IndexArray, end: IndexArray) -> AngleArray:
    return measure_angle(*(gather_components(segments.poses, rows) for rows in (start, end)))


def _measure_rotations(segments: SegmentTable, start: IndexArray) -> tuple[IndexArray, AngleArray]:
    """Return the knot at which each rotation from `start` ends, and its evaluated angle."""
    end = segments.next_rows[start]
    if not (angle_count := segments.mode.angle_count):
        angles, is_curved = _measure_knot_angles(segments, start, end), ~segments.is_linear[start]
        if is_curved.any():
            angles[is_curved] = measure_curve_paths(segments, start[is_curved], end[is_curved])
        return end, angles
    key_rows = segments.key_rows[:angle_count, start]
    change = abs(segments.curves.change[key_rows]) * segments.is_keyed[:angle_count, start]
    widest = key_rows[change.argmax(axis=0), make_indices(len(start))]
    end_time = segments.keyframes.table.time[widest] + segments.curves.duration[widest]
    end = np.maximum(segments.find_rows(segments.track_indices[start], end_time), end)
    # The measurement cannot follow more than a full turn per step.
    keyed_angles = from_radians(change.max(axis=0))
    is_too_fast = keyed_angles > STEP_COUNT * TURN // 4
    return end, np.where(is_too_fast, keyed_angles, measure_curve_paths(segments, start, end))
