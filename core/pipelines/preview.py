"""Preview: the channel values that a bake would play, one time at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..batching.ragged_layout import RaggedLayout, make_indices
from ..continuity.correction_plan import plan_corrections
from ..curves.cycles import CycleTable
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import align_flat_channels
from ..curves.validation import map_valid_tracks
from ..model.settings import Method, Settings
from ..model.track import Track
from ..sampling.interpolators import Interpolator, create_interpolator
from ..sampling.sampler import sample_poses
from ..sampling.sampling_plan import SamplingPlan, plan_sampling, plan_source_sampling


@dataclass(frozen=True)
class _Batch:
    indices: list[int]  # of its tracks
    plan: SamplingPlan
    interpolator: Interpolator
    cycles: CycleTable


class PreviewSampler:
    """Samples `tracks` by `method` or, for None, as they are keyed."""

    def __init__(self, tracks: Sequence[Track], settings: Settings, method: Method | None) -> None:
        self._batches: list[_Batch] = []

        def add_batch(source: SegmentTable, indices: list[int]) -> list[int]:
            plan = plan_source_sampling(source)
            if method:
                corrections = plan_corrections(source, settings)
                plan = plan_sampling(source, corrections, replace(settings, method=method))
            cycles = CycleTable.from_channels([track.keyed_channels[0] for track in source.tracks])
            self._batches.append(
                _Batch(indices, plan, create_interpolator(plan, plan.settings.method), cycles)
            )
            return indices

        map_valid_tracks(add_batch, list(map(align_flat_channels, tracks)))

    def iter_values(self, time: int) -> Iterator[tuple[int, list[float]]]:
        """Yield (track index, channel values) for the tracks whose keys or cycles cover `time`."""
        for batch in self._batches:
            segments, tracks = batch.plan.segments, make_indices(len(batch.indices))
            first, last, times = (
                segments.first_times,
                segments.last_times,
                np.full_like(tracks, time),
            )
            is_repeated, mapped, _ = batch.cycles.map_times(tracks, times, first, last)
            times = np.where(is_repeated, mapped, times)
            tracks = tracks[(first <= times) & (times <= last)]
            if tracks.size:
                rows = segments.find_rows(tracks, times[tracks])
                samples = sample_poses(batch.plan, batch.interpolator, rows, times[tracks])
                layout, bits = (
                    RaggedLayout.from_lengths(np.ones_like(tracks)),
                    batch.plan.settings.fraction_bits,
                )
                values = segments.mode.encode_samples(layout, samples.poses, bits, samples.values)
                yield from zip((batch.indices[track] for track in tracks), values.T.tolist())
