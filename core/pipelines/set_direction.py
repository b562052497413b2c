"""Set Direction: makes one segment go the short way, the long way or round extra turns."""

import numpy as np

from ..arithmetic.fixed import BITS, ONE
from ..batching.ragged_layout import make_indices
from ..continuity.direction_keys import (
    MAX_STEP_ANGLE,
    find_direction_span,
    insert_direction_keys,
    remove_direction_keys,
)
from ..continuity.turn_paths import (
    SHORT_WAY,
    AnglePath,
    Direction,
    EndChange,
    QuaternionPath,
    TurnPath,
)
from ..curves.cycles import CycleTable
from ..curves.evaluation import compute_slope
from ..curves.handle_solver import solve_handles
from ..curves.keyframe_table import KeyframeBatch
from ..curves.segment_table import SegmentTable
from ..curves.splitting import split_curves
from ..curves.track_constraints import align_flat_channels, has_offset_cycles, resolve_constraints
from ..curves.validation import require_valid_segments
from ..model.arrays import Q30Array, TickArray
from ..model.channel import Channel
from ..model.constraints import CorrectionLimit
from ..model.errors import SlerpBakeError
from ..model.float_conversion import round_to_float32
from ..model.track import Track
from ..model.units import JUMP_GAP_TICKS, KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME, format_frame
from ..sampling.sampling_plan import plan_source_sampling
from ..sampling.segment_points import SegmentPoints
from .fix_flips import CorrectionResult, write_changed_channels

PROBE_COUNT = 1 << 12  # intervals at which a segment's timing is measured
MIN_CHORD_LENGTH = ONE >> 7  # a shorter one does not show the timing


def set_direction(track: Track, time: int, direction: Direction) -> CorrectionResult:
    """Rewrite the segment that contains `time`, in ticks. The track needs all its columns.

    Raises SlerpBakeError, with a clause that continues the track's name, if it cannot be done.
    """
    source = require_valid_segments(align_flat_channels(track))
    first, last = find_direction_span(source, _find_segment_row(source, time))
    start, end = source.time[[first, last]].tolist()
    values, angle_count = source.values[:, first : last + 1], source.mode.angle_count
    path: TurnPath = AnglePath(values, angle_count) if angle_count else QuaternionPath(values)
    change = path.get_end_change(direction)
    if change.sign < 0 or change.offset.any():
        _require_changeable_values(track, is_quaternion=not angle_count)
    elif direction == SHORT_WAY and last == first + 1:
        return CorrectionResult({}, [])

    base = remove_direction_keys(
        split_curves(split_curves(source.keyframes, start), end), start, end
    )
    result = _change_end(base, end, change)
    if direction != SHORT_WAY:
        step_count = _count_steps(path.measure_angle(direction), end - start)
        is_still = abs(np.diff(path.divide_path(SHORT_WAY, 1))).max() < MIN_CHORD_LENGTH
        timed = _change_end(base, end, path.get_end_change(Direction(is_long_way=bool(is_still))))
        times, rates = _compute_step_times(SegmentTable(timed), start, end, step_count)
        result = insert_direction_keys(
            result, times, path.divide_path(direction, step_count), rates
        )
        result = solve_handles(result, np.ones(len(values), bool))
    channels = write_changed_channels(source.keyframes, result)
    return CorrectionResult(
        {i: c for i, c in channels.items() if _needs_curve(track.channels[i], c)},
        [],
        (end,) * (change.sign < 0),
    )


def _find_segment_row(source: SegmentTable, time: int) -> int:
    """On a key, that is the segment which starts there. In a cycle, it is the one repeated."""
    first, last, curves = source.first_times, source.last_times, np.zeros(1, np.int64)
    cycles = CycleTable.from_channels(source.tracks[0].keyed_channels)
    is_repeated, mapped, _ = cycles.map_times(
        curves, curves + time + KEY_MERGE_THRESHOLD_TICKS, first, last
    )
    row = (
        int(
            np.searchsorted(
                source.time,
                mapped[0] if is_repeated[0] else time + KEY_MERGE_THRESHOLD_TICKS,
                side="right",
            )
        )
        - 1
    )
    if not 0 <= row < len(source.time) - 1:
        raise SlerpBakeError(
            f"frame {format_frame(time)} is not between two of its rotation keys. Choose one from "
            f"{format_frame(first[0])} up to {format_frame(last[0])}"
        )
    if source.is_hold[row]:
        raise SlerpBakeError(
            f"it holds its pose at frame {format_frame(time)}. "
            "Give that key another interpolation than Constant"
        )
    return row


def _require_changeable_values(track: Track, *, is_quaternion: bool) -> None:
    limit = resolve_constraints(track).correction_limit
    is_limited = limit > CorrectionLimit.ANY or has_offset_cycles(track)
    if is_limited if is_quaternion else limit > CorrectionLimit.WHOLE_TURNS:
        raise SlerpBakeError(
            "a driver, a modifier or an NLA layer reads its channels, and its later poses would "
            "change. Set the direction before adding that"
        )


def _change_end(keyframes: KeyframeBatch, end: int, change: EndChange) -> KeyframeBatch:
    table, is_later = keyframes.table, keyframes.table.time >= end
    signs = np.where(is_later, np.int64(change.sign), np.int64(1))
    changed = keyframes.replace_columns(
        value=table.value * signs + keyframes.layout.repeat_per_row(change.offset) * is_later,
        handle_height=table.handle_height * signs,
    )
    return solve_handles(changed, np.ones(len(change.offset), bool))


def _count_steps(angle: int, duration: int) -> int:
    """Prefer a count that puts linear steps on whole frames, and leave room between the keys."""
    count, frame_count = max(-(-angle // MAX_STEP_ANGLE), 2), duration // TICKS_PER_FRAME
    divisors = (n for n in range(count, min(2 * count, frame_count + 1)) if frame_count % n == 0)
    count = min(next(divisors, count), duration // (8 * JUMP_GAP_TICKS))
    if 5 * count * MAX_STEP_ANGLE < angle:
        raise SlerpBakeError("those keys are too close for that rotation. Move them further apart")
    return count


def _compute_step_times(
    segments: SegmentTable, start: int, end: int, step_count: int
) -> tuple[TickArray, Q30Array]:
    """Return when the segment's progress reaches each step, and its rate at the inner ones."""
    probes = start + (end - start) // PROBE_COUNT * make_indices(PROBE_COUNT + 1)
    rows = np.full_like(probes, np.searchsorted(segments.time, start))
    progress = SegmentPoints(plan_source_sampling(segments), rows, probes, is_eased=True).progress
    progress = np.maximum.accumulate(progress * step_count)
    targets = make_indices(step_count)[1:] << BITS
    after = np.clip(np.searchsorted(progress, targets), 1, PROBE_COUNT)
    rise, run = np.maximum(progress[after] - progress[after - 1], 1), probes[1] - probes[0]
    times = probes[after] - run * np.clip(progress[after] - targets, 0, rise) // rise
    whole_frames = (times + TICKS_PER_FRAME // 2) // TICKS_PER_FRAME * TICKS_PER_FRAME
    times = np.where(abs(times - whole_frames) < KEY_MERGE_THRESHOLD_TICKS, whole_frames, times)
    gaps = make_indices(step_count)[1:] * 2 * JUMP_GAP_TICKS  # Blender merges closer keys
    times = np.clip(np.maximum.accumulate(times - gaps), start, end - gaps[-1] - gaps[0]) + gaps
    rates = compute_slope(rise * PROBE_COUNT, np.array([end - start], np.int64))
    return np.concatenate(([start], round_to_float32(times), [end])), rates


def _needs_curve(source: Channel | float, channel: Channel) -> bool:
    return isinstance(source, Channel) or bool((channel.co[1::2] != source).any())
