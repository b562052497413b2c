"""What the writers take."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ..model.settings import Settings
from ..model.track import Track
from ..pipelines.bake import BakeResult

Result = TypeVar("Result")


class ExportedTrack(NamedTuple):
    object_name: str
    action_name: str
    bone_name: str  # empty for the object's own rotation
    source: Track
    settings: Settings
    bake: BakeResult


def sort_by_name(items: Sequence[ExportedTrack]) -> list[ExportedTrack]:
    return sorted(items, key=lambda item: (item.object_name, item.action_name, item.bone_name))


def map_by_settings(
    measure: Callable[[list[ExportedTrack], Settings], Sequence[Result]],
    items: Sequence[ExportedTrack],
) -> list[Result]:
    """Call `measure` once for the items of each distinct `settings`. Return a result per item."""
    indices_by_settings, results = defaultdict(list), {}
    for index, item in enumerate(items):
        indices_by_settings[item.settings].append(index)
    for settings, indices in indices_by_settings.items():
        results.update(zip(indices, measure([items[index] for index in indices], settings)))
    return [results[index] for index in range(len(items))]
