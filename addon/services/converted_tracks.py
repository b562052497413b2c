"""Puts converted keys in their slots' working copies, bakes included."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.model.results import Skipped
from ...core.pipelines.convert import Conversion
from ..blender import modifiers
from ..blender.fcurves import CurveData, CurveSet
from ..scene.track_reader import Target, TrackId, TrackInput
from ..storage import slot_writer
from ..storage.bake_record import OriginRecord
from ..storage.change_detection import compute_fingerprints
from ..storage.slot_state import TrackVersions, create_empty_curves
from .bake_status import TrackStatus
from .editing import SOURCE_SUFFIX, UnitOfWork
from .refresh import store_bake
from .report import KeyReduction, count_keys
from .track_baking import ComputedBake, create_job, run_jobs


@dataclass(frozen=True)
class TrackConversion:
    source: TrackInput
    mode: str
    converted: Conversion | Skipped | None  # None if `source` could not be read
    converted_bake: Conversion | Skipped | None  # of its baked curves, if it has any

    @property
    def target(self) -> Target:
        """The bone in its new mode."""
        return replace(self.source.target, mode=self.mode)

    @property
    def is_baked(self) -> bool:
        return self.source.target.key in self.source.target.clip.state.tracks

    @property
    def is_unchanged(self) -> bool:
        """Whether the curves stay as they are."""
        results = filter(None, (self.converted_bake,))
        return all(isinstance(r, Conversion) and r.is_unchanged for r in (self.converted, *results))

    def find_loss(self) -> str | None:
        """Return why the converted keys would play differently, if they would."""
        action_name = self.source.target.clip.name
        for result in (self.converted, self.converted_bake):
            if isinstance(result, Skipped):
                return f'in "{action_name}", {result.message}'
            if result and result.loss:
                advice = "which the new mode cannot follow. Key that motion first"
                return f'in "{action_name}", {result.loss}, {advice}'
        return None


def to_curves(conversion: Conversion, curves: CurveSet) -> CurveSet:
    """Return the curves that replace `curves`."""
    if conversion.is_unchanged:
        return curves
    return tuple(
        c and CurveData(c, modifiers=modifiers.replace_cycles((), c.cycles))
        for c in conversion.channels
    )


def store_conversions(
    work: UnitOfWork,
    conversions: Sequence[TrackConversion],
    statuses: Mapping[TrackId, TrackStatus],
    tolerance: tuple[int, int],
) -> KeyReduction:
    """Replace each track's curves and save its clip. The bones must be in their new modes."""
    _preserve_overwritten_keys(work, conversions)
    previous_count, jobs, edited = _count_playing_keys(c.source.target for c in conversions), [], {}
    for conversion in conversions:
        (old, curves), new, converted = (
            (conversion.source.target, conversion.source.curves),
            conversion.target,
            conversion.converted,
        )
        assert isinstance(converted, Conversion)
        state, source = old.clip.state, to_curves(converted, curves)
        versions = state.tracks.pop(old.key, None)
        state.tracks.pop(new.key, None)
        state.set_source(old.key, create_empty_curves(old.key))
        if versions is None:
            state.set_source(new.key, source)
            continue
        state.tracks[new.key] = _convert_versions(versions, conversion, source, tolerance)
        is_edited = statuses[old.track_id].is_edited
        if is_edited and versions.baked and isinstance(conversion.converted_bake, Conversion):
            edited[new] = to_curves(conversion.converted_bake, versions.baked)
        jobs.append((new, state.tracks[new.key].record))

    for clip in work.clips[:1]:
        clip.repository.clear_memo()
    jobs = [
        create_job(t, t.clip.state.get_source(t.key), r.settings, kept_flips=r.kept_flips)
        for t, r in jobs
    ]
    for job, result in zip(jobs, run_jobs(jobs)):
        state, key = job.source.target.track_id
        if isinstance(result, ComputedBake):
            store_bake(result)
            state.update_track(key, baked=edited.get(job.source.target, result.curves))
        else:
            state.drop_bake(key, job.source.curves)
    errors = (c.converted.max_error for c in conversions if isinstance(c.converted, Conversion))
    key_count = _count_playing_keys(conversion.target for conversion in conversions)
    work.save(conversion.target.clip for conversion in conversions)
    return KeyReduction(previous_count, key_count, max(errors, default=0))


def _count_playing_keys(targets: Iterable[Target]) -> int:
    return sum(count_keys(target.clip.state.get_playing(target.key)) for target in targets)


def _convert_versions(
    versions: TrackVersions,
    conversion: TrackConversion,
    source: CurveSet,
    tolerance: tuple[int, int],
) -> TrackVersions:
    """Keep the keys that the bake was made from: a bake of the converted ones would differ."""
    record, old = versions.record, conversion.source
    first_origin = OriginRecord(
        old.target.mode, old.fill, record.constraints, record.kept_flips, tolerance, ()
    )
    origin, origin_curves = versions.get_origin(old.curves) or (first_origin, old.curves)
    if origin.mode == conversion.mode:
        record = replace(
            record, mode=origin.mode, fill=origin.fill, kept_flips=origin.kept_flips, origin=None
        )
        return TrackVersions(record, origin_curves, None)
    origin = replace(origin, source_fingerprints=compute_fingerprints(source))
    record = replace(record, mode=conversion.mode, fill={}, kept_flips=(), origin=origin)
    return TrackVersions(record, source, None, origin=origin_curves)


def _preserve_overwritten_keys(work: UnitOfWork, conversions: Sequence[TrackConversion]) -> None:
    """Copy each action whose keys in the new mode, which did not play, are about to be replaced."""
    for action in dict.fromkeys(
        c.target.clip.action
        for c in conversions
        if c.target.key != c.source.target.key and any(c.target.clip.state.get_source(c.target.key))
    ):
        copy = slot_writer.save_copy(work.transaction, action, SOURCE_SUFFIX, {})
        work.report_kept(action, copy, SOURCE_SUFFIX)
