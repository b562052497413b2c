"""Moves a stored source in time, to follow baked keys that were shifted or scaled."""

from dataclasses import replace

from ...core.model.units import TICKS_PER_FRAME
from ...core.pipelines.retime import Retime, TimeMap, detect_retime, retime_channel
from ..blender.data_paths import PropertyKey
from ..blender.fcurves import CurveData, CurveSet
from ..storage.change_detection import compute_fingerprints
from ..storage.slot_state import SlotState


def detect_curve_retime(original: CurveSet, moved: CurveSet) -> Retime | None:
    pairs = [(a.channel, b.channel) for a, b in zip(original, moved) if a and b]
    pairs = [(a, b) for a, b in pairs if a and b]
    return detect_retime(*zip(*pairs)) if pairs else None


def retime_source(state: SlotState, key: PropertyKey, time_map: TimeMap) -> None:
    """Move the source curves, and every input of the bake that is a time."""
    record = state.tracks[key].record
    settings = record.settings
    if settings.frame_range:
        start, end = map(time_map.map_frame, settings.frame_range)
        settings = replace(settings, frame_range=(min(start, end - 1), end))
    change_times = tuple(
        time_map.map_frame(time // TICKS_PER_FRAME) * TICKS_PER_FRAME
        for time in record.signs.change_times
    )
    record = replace(
        record,
        settings=settings,
        kept_flips=tuple(map(time_map.map_time, record.kept_flips)),
        signs=replace(record.signs, change_times=change_times),
    )
    source, origin_curves = retime_curves(state.get_source(key), time_map), None
    if stored := state.tracks[key].get_origin(state.get_source(key)):
        origin = replace(
            stored[0],
            kept_flips=tuple(map(time_map.map_time, stored[0].kept_flips)),
            source_fingerprints=compute_fingerprints(source),
        )
        record, origin_curves = replace(record, origin=origin), retime_curves(stored[1], time_map)
    state.update_track(key, record=record, source=source, origin=origin_curves)


def retime_curves(curves: CurveSet, time_map: TimeMap) -> CurveSet:
    return tuple(
        CurveData(retime_channel(channel, time_map), curve.is_muted, curve.modifiers)
        if curve and (channel := curve.complete_channel)
        else curve
        for curve in curves
    )
