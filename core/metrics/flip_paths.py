"""The two paths of a flip, for Blender to evaluate the rig along."""

from typing import NamedTuple

import numpy as np

from ..batching.ragged_layout import make_indices
from ..curves.validation import require_valid_segments
from ..model.arrays import FloatArray
from ..model.results import Finding
from ..model.settings import Settings
from ..model.track import Track
from ..model.units import to_float, to_frames
from .evaluated_samples import evaluate_all_methods

STEP_COUNT = 16


class FlipPaths(NamedTuple):
    frames: FloatArray  # (time,)
    keyed: FloatArray  # (time, 4) quaternions
    corrected: FloatArray


def compute_flip_paths(track: Track, flips: list[Finding]) -> list[FlipPaths]:
    """Sample each of the track's `flips` as keyed, and as Fix Flips would leave it."""
    starts, ends = np.array([(flip.start, flip.end) for flip in flips], np.int64).T[..., None]
    times = starts + (ends - starts) * make_indices(STEP_COUNT + 1) // STEP_COUNT
    source, track_indices = require_valid_segments(track), np.zeros_like(times.ravel())
    methods = evaluate_all_methods(source, Settings(), track_indices, times.ravel())
    keyed, corrected = (to_float(np.array(s.poses).T).reshape(*times.shape, 4) for s in methods[:2])
    return list(map(FlipPaths, to_frames(times), keyed, corrected))
