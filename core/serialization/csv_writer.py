"""Samples, with their steps by both methods, as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import BITS
from ..batching.ragged_layout import RaggedLayout
from ..continuity.correction_plan import plan_corrections
from ..curves.segment_table import SegmentTable
from ..curves.track_constraints import align_flat_channels
from ..curves.validation import map_valid_tracks
from ..metrics.evaluated_samples import evaluate_samples, measure_step_angles
from ..model.arrays import AngleArray, IntArray
from ..model.settings import Settings
from ..model.units import to_bam, to_frames
from ..sampling.sampling_plan import plan_sampling
from .exported_track import ExportedTrack, map_by_settings, sort_by_name

HEADER = "object,action,bone,frame,t,w,x,y,z,nlerp_step_bam,slerp_step_bam\r\n"
_NUMBER_FORMAT = ",%.17g,%d,%d,%d,%d,%d,%.4f,%.4f\r\n"
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "'")


class _StepColumns(NamedTuple):
    """A row for each sample."""

    progress: IntArray  # with the precision's fraction bits
    nlerp_steps: AngleArray
    slerp_steps: AngleArray


def to_csv(items: Sequence[ExportedTrack]) -> str:
    items, lines = sort_by_name(items), [HEADER]
    for item, (progress, *steps) in zip(items, map_by_settings(_measure_steps, items)):
        names = io.StringIO()
        csv.writer(names).writerow(map(_escape_formula, item[:3]))
        row_format = names.getvalue().removesuffix("\r\n").replace("%", "%%") + _NUMBER_FORMAT
        columns = (to_frames(item.bake.times), progress, *item.bake.poses, *map(to_bam, steps))
        lines += (row_format % cells for cells in zip(*(column.tolist() for column in columns)))
    return "".join(lines)


def _measure_steps(items: list[ExportedTrack], settings: Settings) -> list[_StepColumns]:
    def measure_batch(source: SegmentTable, indices: list[int]) -> list[_StepColumns]:
        layout = RaggedLayout.from_lengths([len(items[index].bake.times) for index in indices])
        plan = plan_sampling(source, plan_corrections(source, settings), settings)
        times = np.concatenate([items[index].bake.times for index in indices])
        times = np.maximum(times, layout.repeat_per_row(plan.segments.first_times))
        nlerp = evaluate_samples(plan, "NLERP", layout.sequence_indices, times)
        slerp = evaluate_samples(plan, "SLERP", layout.sequence_indices, times)
        progress = slerp.progress >> BITS - settings.fraction_bits
        columns = (progress, measure_step_angles(nlerp, layout), measure_step_angles(slerp, layout))
        return [_StepColumns(*(c[rows] for c in columns)) for rows in layout.list_slices()]

    # Every item has been baked, so none is skipped here.
    tracks = [align_flat_channels(item.source) for item in items]
    results = map_valid_tracks(measure_batch, tracks, [len(item.bake.times) for item in items])
    return [result for result in results if isinstance(result, _StepColumns)]


def _escape_formula(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the name as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_PREFIXES) else name
