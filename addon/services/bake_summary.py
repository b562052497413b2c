"""The state of an object's bakes, for the panel. Unchanged tracks are not baked again."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from ..scene.clip import Clip
from ..scene.constraint_reader import list_requirements
from ..scene.mode_reader import find_current_mode
from ..storage.change_detection import compute_fingerprints
from .bake_status import TrackStatus, check_sources, find_edits


class BakeSummary(NamedTuple):
    shows_source: bool
    digest: str
    track_count: int
    edited_count: int
    outdated_count: int
    is_source_missing: bool
    outdated_by_inputs: Mapping[Hashable, bool]  # for the next call to reuse


def summarize_bakes(clips: Sequence[Clip], previous: BakeSummary | None) -> BakeSummary | None:
    """Return None if none of `clips` is baked."""
    clips = [clip for clip in clips if clip.is_baked]
    if not clips:
        return None
    statuses = list(find_edits(clips).values())
    with_sources = [status for status in statuses if status.track.source]
    inputs, known = (
        list(map(_list_inputs, with_sources)),
        previous.outdated_by_inputs if previous else {},
    )
    unknown = {key: status for key, status in zip(inputs, with_sources) if key not in known}
    checked = {key: s.is_outdated for key, s in zip(unknown, check_sources([*unknown.values()]))}
    outdated = {key: checked[key] if key in checked else known[key] for key in inputs}
    return BakeSummary(
        clips[0].state.shows_source,
        clips[0].state.digest,
        len(statuses),
        sum(status.is_edited for status in statuses),
        sum(map(outdated.__getitem__, inputs)),
        len(with_sources) < len(statuses),
        outdated,
    )


def _list_inputs(status: TrackStatus) -> Hashable:
    """Return everything that decides whether the track is outdated."""
    clip, key, record = status.clip, status.key, status.track.record
    source = clip.state.get_source(key)
    requirements = tuple(list_requirements(clip, key.bone, record.mode, source))
    versions = record.fingerprints, compute_fingerprints(source), status.is_edited
    return versions, record.settings, find_current_mode(clip, key), requirements
