"""Measures the rotation along a path, which for curved channels exceeds that between its ends."""

import numpy as np

from ..arithmetic.quaternion import measure_angle
from ..batching.ragged_layout import make_indices
from ..curves.segment_table import SegmentTable
from ..model.arrays import AngleArray, IndexArray, Q30Array
from ..rotation_modes.base import RotationMode

STEP_COUNT = 32


def measure_chord_paths(mode: RotationMode, start: Q30Array, change: Q30Array) -> AngleArray:
    """Return the rotation along straight lines in channel values, of shape (channel, row)."""
    steps = make_indices(STEP_COUNT + 1)
    return _sum_steps(mode, start[..., None] + change[..., None] * steps // STEP_COUNT)


def measure_curve_paths(segments: SegmentTable, start: IndexArray, end: IndexArray) -> AngleArray:
    """Return the rotation that Blender evaluates from each `start` knot to its `end` knot."""
    duration = (segments.time[end] - segments.time[start])[:, None]
    times = (
        segments.time[start, None] + duration * make_indices(STEP_COUNT + 1) // STEP_COUNT
    ).ravel()
    knots = segments.find_rows(segments.track_indices[start].repeat(STEP_COUNT + 1), times)
    values = np.array(
        [segments.curves.evaluate(rows, times) for rows in segments.key_rows[:, knots]]
    )
    return _sum_steps(segments.mode, values.reshape(len(values), len(start), -1))


def _sum_steps(mode: RotationMode, values: Q30Array) -> AngleArray:
    """`values` has shape (channel, path, step). A step counts up to a full turn."""
    poses = mode.to_poses(values)
    earlier, later = (tuple(c[:, part] for c in poses) for part in (slice(-1), slice(1, None)))
    return measure_angle(earlier, later).sum(axis=1)
