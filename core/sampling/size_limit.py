"""Estimates a bake's size from end keys alone, so that an oversized one is rejected at once."""

from collections.abc import Sequence

import numpy as np

from ..model.errors import SlerpBakeError
from ..model.settings import Settings
from ..model.track import Track
from ..model.units import MAX_FRAME

MAX_KEYFRAMES = 20_000_000


def estimate_sample_counts(tracks: Sequence[Track], settings: Settings) -> list[int]:
    """Return about how many samples each track's bake has."""
    return [_estimate_sample_count(track, settings) for track in tracks]


def check_size(tracks: Sequence[Track], sample_counts: Sequence[int]) -> None:
    """Raise SlerpBakeError if the tracks together come to more than MAX_KEYFRAMES."""
    key_count = sum(count * len(track.channels) for count, track in zip(sample_counts, tracks))
    if key_count > MAX_KEYFRAMES:
        longest = tracks[sample_counts.index(max(sample_counts))]
        end_frames = [channel.co[i].item() for channel in longest.keyed_channels for i in (0, -2)]
        raise SlerpBakeError(
            f"This would write {key_count:,} keys, and the limit is {MAX_KEYFRAMES:,}. "
            f'"{longest.name}" has a key at frame {max(end_frames, key=abs):.10g}: delete it if it '
            "is unintended, or bake fewer bones, a frame range or a larger step"
        )


def _estimate_sample_count(track: Track, settings: Settings) -> int:
    channels = track.keyed_channels
    start, end = min([c.co.item(0) for c in channels]), max([c.co.item(-2) for c in channels])
    if settings.frame_range is not None:
        frames = np.concatenate([channel.co[0::2] for channel in channels])
        start = frames.max(initial=start, where=frames <= settings.frame_range[0]).item()
        end = frames.min(initial=end, where=frames >= settings.frame_range[1]).item()
    span = end - start
    if not 0 <= span <= 4 * MAX_FRAME:  # validation will name the bad key
        return 1
    return max(int(span) * settings.step[1] // settings.step[0] + 1, channels[0].key_count)
