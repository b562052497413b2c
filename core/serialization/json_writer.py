"""Samples, their settings and their summary metrics, as JSON."""

import json
from collections.abc import Sequence

import numpy as np

from ..arithmetic import constants
from ..curves.track_constraints import align_flat_channels
from ..metrics.angular_steps import Comparison, compare_methods
from ..model.results import Skipped
from ..model.settings import ALGORITHM_VERSION, Settings
from ..model.units import TICKS_PER_FRAME, to_degrees, to_float
from ..pipelines.bake import combine_digests
from .exported_track import ExportedTrack, map_by_settings, sort_by_name

FORMAT_VERSION = 1


def to_json(items: Sequence[ExportedTrack]) -> str:
    items = sort_by_name(items)
    digests = [item.bake.compute_digest() for item in items]
    tracks = [
        {
            "object": item.object_name,
            "action": item.action_name,
            "bone": item.bone_name or None,
            "rotation_mode": item.source.mode,
            "settings": item.settings.to_json(),
            "summary": summary,
            "digest": digest,
            "ticks": item.bake.times.tolist(),
            "quaternions": item.bake.poses.T.tolist(),
            "holds": np.flatnonzero(item.bake.is_hold).tolist(),
        }
        for item, summary, digest in zip(items, map_by_settings(_summarize_tracks, items), digests)
    ]
    document = {
        "format": FORMAT_VERSION,
        "algorithm": ALGORITHM_VERSION,
        "constants": constants.compute_fingerprint(),
        "ticks_per_frame": TICKS_PER_FRAME,
        "digest": combine_digests(digests),
        "tracks": tracks,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def _summarize_tracks(items: list[ExportedTrack], settings: Settings) -> list[object]:
    tracks = [align_flat_channels(item.source) for item in items]
    return [
        None if isinstance(comparison, Skipped) else _summarize_track(comparison)
        for comparison in compare_methods(tracks, settings)
    ]


def _summarize_track(comparison: Comparison) -> dict[str, object]:
    profile = comparison.baked
    angles = {
        "smallest_step_degrees": profile.min_step,
        "largest_step_degrees": profile.max_step,
        "largest_step_change_degrees": profile.max_step_change,
        "largest_change_degrees": comparison.max_change,
        "nlerp_slerp_gap_degrees": comparison.nlerp_slerp_gap,
    }
    ratios = {
        "uniformity_source": comparison.source.uniformity,
        "uniformity": profile.uniformity,
        "raw_step_ratio": profile.raw_ratio,
    }
    return {
        **{name: round(to_degrees(angle), 6) for name, angle in angles.items()},
        **{name: ratio and round(to_float(ratio), 6) for name, ratio in ratios.items()},
    }
