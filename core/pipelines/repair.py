"""Repair Range: replaces the keys between two frames with a slerp between the poses on them."""

from collections.abc import Sequence

import numpy as np

from ..continuity.direction_keys import remove_inner_keys
from ..curves.keyframe_table import write_keyframes
from ..curves.splitting import split_curves
from ..curves.track_constraints import align_flat_channels
from ..curves.validation import require_valid_segments
from ..model.channel import Channel, Interpolation
from ..model.results import Skipped
from ..model.settings import Settings
from ..model.track import Track
from ..model.units import TICKS_PER_FRAME
from .bake import bake_tracks
from .fix_flips import CorrectionResult


def clear_range(track: Track, frame_range: tuple[int, int]) -> Track | None:
    """Return the track with one linear segment over `frame_range`, or None if it is unkeyed there.

    Raises SlerpBakeError, with a clause that continues the track's name, if it cannot be done.
    """
    source = require_valid_segments(align_flat_channels(track))
    start, end = np.clip(
        np.array(frame_range, np.int64) * TICKS_PER_FRAME, *source.time[[0, -1]]
    ).tolist()
    if start == end:
        return None
    keyframes = remove_inner_keys(
        split_curves(split_curves(source.keyframes, start), end), start, end
    )
    codes = np.where(
        keyframes.table.time == start, np.uint8(Interpolation.LINEAR), keyframes.table.interpolation
    )
    channels = write_keyframes(keyframes.replace_columns(interpolation=codes))
    pairs = zip(channels, track.channels)
    return track.replace_channels([new if isinstance(old, Channel) else None for new, old in pairs])


def fill_range(
    cleared: Sequence[Track], frame_range: tuple[int, int]
) -> list[CorrectionResult | Skipped]:
    """Key every frame of the range in tracks from `clear_range`, along the shortest arc."""
    settings = Settings(timing="EVEN", keep_spins=False, frame_range=frame_range)
    return [
        result
        if isinstance(result, Skipped)
        else CorrectionResult({i: c for i, c in enumerate(result.channels) if c}, [])
        for result in bake_tracks(cleared, settings)
    ]
