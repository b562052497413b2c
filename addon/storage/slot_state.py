"""The working copy of one action slot: commands edit it in memory, and then it is saved."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bpy.types import Action

from ...core.pipelines.bake import combine_digests
from ..blender.data_paths import REST_VALUES, FCurveTable, PropertyKey
from ..blender.fcurves import CurveSet, CurveView, is_group_muted
from .bake_record import OriginRecord, TrackRecord
from .change_detection import compute_fingerprints


@dataclass(frozen=True)
class TrackVersions:
    """The versions of one baked rotation property. The action shows `source` or `baked`."""

    record: TrackRecord
    source: CurveSet | None  # None if the store was deleted
    baked: CurveSet | None  # None if it is to be computed from the source
    base: CurveSet | None = None  # of an edited bake: its source, if that may have changed since
    origin: CurveSet | None = None  # the curves that `record.origin` describes

    def get_origin(self, source: CurveSet) -> tuple[OriginRecord, CurveSet] | None:
        """Return what `source` was converted from, unless it has been edited since."""
        origin = self.record.origin
        if origin and self.origin and origin.source_fingerprints == compute_fingerprints(source):
            return origin, self.origin
        return None


@dataclass(eq=False)
class SlotState:
    action: Action
    slot: int
    fcurves: FCurveTable  # every F-curve of the slot, as loaded
    loaded_curves: dict[PropertyKey, CurveSet]  # those of rotation properties
    tracks: dict[PropertyKey, TrackVersions] = field(default_factory=dict)
    shows_source: bool = False

    def __post_init__(self) -> None:
        self.was_source_shown = self.shows_source
        self.loaded_tracks = dict(self.tracks)
        self._edited_curves: dict[PropertyKey, CurveSet] = {}
        self._group_muting: dict[PropertyKey, set[bool]] = {}

    @property
    def digest(self) -> str:
        return combine_digests(track.record.digest for track in self.tracks.values())

    def list_rotation_keys(self) -> list[PropertyKey]:
        """Return every rotation property that has curves in either version."""
        return list(self.loaded_curves | self._edited_curves | self.tracks)

    def get_source(self, key: PropertyKey) -> CurveSet:
        """Return the animator's own curves or, if those are missing, the baked ones."""
        if track := self.tracks.get(key):
            return track.source or track.baked or create_empty_curves(key)
        return self._edited_curves.get(key) or self.get_loaded(key)

    def get_playing(self, key: PropertyKey) -> CurveSet:
        track = self.tracks.get(key)
        return (track and not self.shows_source and track.baked) or self.get_source(key)

    def read_group_muting(self, key: PropertyKey) -> set[bool]:
        """Return whether each curve's group is muted. That holds for either version."""
        if key not in self._group_muting:
            self._group_muting[key] = set(map(is_group_muted, self.fcurves.get(key, {}).values()))
        return self._group_muting[key]

    def get_loaded(self, key: PropertyKey) -> CurveSet:
        return self.loaded_curves.get(key) or create_empty_curves(key)

    def set_source(self, key: PropertyKey, curves: CurveSet) -> None:
        if key in self.tracks:
            self.update_track(key, source=curves)
        else:
            self._edited_curves[key] = curves

    def update_track(self, key: PropertyKey, **changes: object) -> None:
        self.tracks[key] = replace(self.tracks[key], **changes)

    def drop_bake(self, key: PropertyKey, curves: CurveSet) -> None:
        """Make a baked track an ordinary one, with these `curves`."""
        del self.tracks[key]
        self._edited_curves[key] = curves


def create_empty_curves(key: PropertyKey) -> CurveSet:
    return (None,) * len(REST_VALUES[key.property_path])


def create_rotation_views(fcurves: FCurveTable) -> dict[PropertyKey, CurveSet]:
    return {
        key: tuple(
            CurveView(by_index[index]) if index in by_index else None
            for index in range(len(REST_VALUES[key.property_path]))
        )
        for key, by_index in fcurves.items()
        if key.property_path in REST_VALUES
    }


def list_bones(keys: Iterable[PropertyKey]) -> list[str]:
    """Return the distinct bones, in order of first occurrence."""
    return list(dict.fromkeys(key.bone for key in keys))
