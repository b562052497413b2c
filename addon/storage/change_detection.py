"""Tells whether curves differ in anything that affects playback."""

import json
from functools import partial
from zlib import crc32

import numpy as np
from bpy.types import Action

from ...core.model.arrays import Float32Array
from ...core.model.channel import (
    EASE_COLUMNS,
    HANDLE_COLUMNS,
    Channel,
    Interpolation,
    list_used_columns,
)
from ..blender import actions
from ..blender.fcurves import Curve, CurveSet
from . import bake_record

RESERVED_PROPERTIES = (bake_record.PROPERTY, bake_record.CHOICES_PROPERTY)

# Blender solves automatic handles again, in floats, whenever a curve is touched.
_is_same_handle = partial(np.isclose, rtol=1e-6, atol=1e-4)


def compute_fingerprint(curve: Curve | None) -> str | None:
    """Return a CRC-32 of the keyframes, handles, easing, extrapolation, modifiers and muting."""
    if curve is None:
        return None
    channel = curve.channel
    checksum = crc32(bytes((curve.is_muted, bool(channel and channel.extrapolates))))
    if channel:
        names = list_used_columns(channel.interpolation) if channel.columns else ()
        checksum = crc32(channel.interpolation, crc32(channel.co, checksum))
        for name in names:
            checksum = crc32(channel.columns[name], checksum)
    if curve.modifiers:
        checksum = crc32(repr(list(curve.modifiers)).encode(), checksum)
    return f"{checksum:08x}"


def compute_fingerprints(curves: CurveSet) -> tuple[str | None, ...]:
    return tuple(map(compute_fingerprint, curves))


def compute_metadata_fingerprint(action: Action) -> str:
    """Return a CRC-32 of the markers, the frame range and the user's custom properties."""
    metadata = actions.read_metadata(action, RESERVED_PROPERTIES)
    return f"{crc32(json.dumps(metadata, default=_to_json_value).encode()):08x}"


def find_first_difference(actual: CurveSet, expected: CurveSet) -> float | None:
    """Return the earliest frame at which the curves differ, or None if they evaluate alike."""
    frames = map(_compare_curves, actual, expected)
    return min((frame for frame in frames if frame is not None), default=None)


def get_curve_settings(curve: Curve | None) -> tuple[object, ...] | None:
    """Return what affects playback besides the keyframes, or None if there are no keyframes."""
    if curve is None or curve.channel is None:
        return None
    return curve.is_muted, curve.channel.extrapolates, curve.modifiers


def _compare_curves(actual: Curve | None, expected: Curve | None) -> float | None:
    if not (expected and expected.channel):
        return float(actual.channel.co[0]) if actual and actual.channel else None
    if not (actual and actual.channel) or actual.is_muted != expected.is_muted:
        return float(expected.channel.co[0])
    channels = actual.channel, expected.channel
    row = _count_equal_keyframes(*channels)
    if frames := [float(c.co[2 * row]) for c in channels if row < len(c.interpolation)]:
        return min(frames)
    is_same = get_curve_settings(actual) == get_curve_settings(expected)
    return None if is_same else float(expected.channel.co[-2])


def _count_equal_keyframes(actual: Channel, expected: Channel) -> int:
    """Return how many leading keyframes match."""
    count = min(len(actual.interpolation), len(expected.interpolation))
    has_same_points = actual.co.tobytes() == expected.co.tobytes()
    is_plain = has_same_points and not (actual.columns and expected.columns)
    if is_plain and actual.interpolation.tobytes() == expected.interpolation.tobytes():
        return count

    def get_points(column: Float32Array) -> Float32Array:
        return column.reshape(-1, 2)[:count]

    interpolation = expected.interpolation[:count]
    differs = actual.interpolation[:count] != interpolation
    if not has_same_points:
        bits = (get_points(channel.co.view(np.uint32)) for channel in (actual, expected))
        differs |= np.not_equal(*bits).any(axis=1)
    shared_columns = actual.columns.keys() & expected.columns.keys()
    if shared_columns.issuperset(HANDLE_COLUMNS):
        for name, is_used in zip(HANDLE_COLUMNS, expected.mask_used_handles()):
            handles = get_points(actual.columns[name]), get_points(expected.columns[name])
            differs |= is_used[:count] & ~_is_same_handle(*handles).all(axis=1)
    for name in shared_columns.intersection(("easing", *EASE_COLUMNS)):
        is_changed = actual.columns[name][:count] != expected.columns[name][:count]
        differs |= is_changed & (interpolation > Interpolation.BEZIER)
    return int(differs.argmax()) if differs.any() else count


def _to_json_value(value: object) -> object:
    """Convert a group or an array; anything else, such as a pointer, becomes text."""
    convert = getattr(value, "to_dict", None) or getattr(value, "to_list", None)
    return convert() if convert else repr(value)
