"""Verify: bakes again in memory, and compares bit for bit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from ...core.model.settings import ALGORITHM_VERSION
from ...core.pipelines.bake import combine_digests
from ..scene.selection import Selection
from ..storage.change_detection import find_first_difference
from ..storage.local_copies import has_library_changed
from .bake_status import TrackStatus, check_sources, find_edits
from .editing import require_baked_clips
from .track_baking import ComputedBake


class Status(StrEnum):
    INTACT = "intact"
    EDITED = "baked keys edited"
    SOURCE_CHANGED = "source changed"
    SOURCE_MISSING = "source missing"
    OTHER_VERSION = "another algorithm version"


_ADVICE = {
    Status.EDITED: "Bake again to keep or discard the edits, or Apply the bake as it is",
    Status.SOURCE_CHANGED: "Bake again to bring it up to date",
    Status.SOURCE_MISSING: "Apply keeps the bake as an ordinary action",
    Status.OTHER_VERSION: "Bake again, or verify with the version that baked it",
}


class Problem(NamedTuple):
    status: Status
    bone: str | None = None
    frame: float | None = None

    def describe(self, action_name: str) -> str:
        frame = f" at frame {self.frame:.7g}" if self.frame is not None else ""
        location = f', "{self.bone}"{frame}' if self.bone else ""
        return f'"{action_name}"{location}: {self.status}. {_ADVICE[self.status]}'


class Verification(NamedTuple):
    """One bake, by name."""

    object: str
    action: str
    bake: str  # the action that holds it, which for a format 1 bake is not `action`
    digest: str
    problems: list[Problem]

    @property
    def is_intact(self) -> bool:
        return not self.problems


def verify_bakes(selections: Sequence[Selection]) -> list[Verification]:
    """Return a result for each baked clip. Raises if there is none."""
    clips = require_baked_clips([clip for clip, _ in selections])
    problems, digests = defaultdict(list), defaultdict(list)
    statuses = find_edits(clips).values()
    for status in statuses:
        if status.track.source is None:
            problems[status.clip.state] = [Problem(Status.SOURCE_MISSING)]
            digests[status.clip.state].append(status.track.record.digest)
    for status in check_sources([status for status in statuses if status.track.source]):
        problems[status.clip.state] += iter_problems(status)
        # A bake that was shifted in time has other samples than those recorded.
        record = status.track.record
        if isinstance(status.expected, ComputedBake) and not status.is_outdated:
            record = status.expected.record
        digests[status.clip.state].append(record.digest)

    is_behind_library = cache(has_library_changed)
    return [
        Verification(
            clip.owner.name,
            clip.name,
            clip.action.name,
            combine_digests(digests[clip.state]),
            problems[clip.state]
            + [Problem(Status.SOURCE_CHANGED)] * is_behind_library(clip.repository, clip.action),
        )
        for clip in clips
    ]


def iter_problems(status: TrackStatus) -> Iterator[Problem]:
    label, track = status.target.label, status.track
    if status.is_edited:
        frame = None
        if status.original and track.baked:
            frame = find_first_difference(track.baked, status.original.curves)
        yield Problem(Status.EDITED, label, frame)
    if status.is_outdated:
        is_same_version = track.record.algorithm == ALGORITHM_VERSION
        yield Problem(Status.SOURCE_CHANGED if is_same_version else Status.OTHER_VERSION, label)
