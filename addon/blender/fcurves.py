"""Reads, writes and copies one F-curve in bulk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from bpy.types import FCurve

from ...core.model.channel import (
    CODE_COLUMNS,
    EASE_COLUMNS,
    HANDLE_COLUMNS,
    Channel,
    Interpolation,
    list_used_columns,
)
from ...core.model.units import MAX_FRAME
from . import modifiers
from .modifiers import ModifierState

_ALL_COLUMNS = (*HANDLE_COLUMNS, *CODE_COLUMNS, *EASE_COLUMNS)
_SELECTION_COLUMNS = ("select_control_point", "select_left_handle", "select_right_handle")
# Values per keyframe, and their dtype. Enums as uint8 take Blender's raw path, which is faster.
_COLUMN_FORMATS = {
    **dict.fromkeys(("co", *HANDLE_COLUMNS), (2, np.float32)),
    **dict.fromkeys(("interpolation", *CODE_COLUMNS), (1, np.uint8)),
    **dict.fromkeys(EASE_COLUMNS, (1, np.float32)),
    **dict.fromkeys(_SELECTION_COLUMNS, (1, np.bool_)),
}
_DISPLAY_SETTINGS = ("color_mode", "color", "hide", "select", "lock")
_MIN_SAMPLED_WRITE_COUNT = 32  # of keyframes; fewer are written faster directly


@dataclass(eq=False, slots=True)
class CurveData:
    """A curve that exists only in memory. Treat it as immutable."""

    channel: Channel | None
    is_muted: bool = False
    modifiers: tuple[ModifierState, ...] = ()

    @property
    def complete_channel(self) -> Channel | None:
        return self.channel


class CurveView:
    """An F-curve behind the interface of `CurveData`. Each part is read once, on first use."""

    def __init__(self, fcurve: FCurve) -> None:
        self.fcurve = fcurve

    @cached_property
    def channel(self) -> Channel | None:
        """The keyframes, with only the columns that affect evaluation."""
        return read_channel(self.fcurve)

    @cached_property
    def complete_channel(self) -> Channel | None:
        return read_channel(self.fcurve, include_all_columns=True)

    @property
    def is_muted(self) -> bool:
        """The curve's own flag, whatever its group's."""
        return self.fcurve.mute

    @cached_property
    def modifiers(self) -> tuple[ModifierState, ...]:
        return modifiers.read_modifiers(self.fcurve)


Curve: TypeAlias = CurveData | CurveView

CurveSet: TypeAlias = tuple[Curve | None, ...]
"""One rotation property's curves by array index, with None where there is no curve."""


def is_group_muted(fcurve: FCurve) -> bool:
    group = fcurve.group
    return group is not None and group.mute


def is_evaluated(fcurve: FCurve) -> bool:
    return not (fcurve.mute or fcurve.is_empty or is_group_muted(fcurve))


def is_locked(fcurve: FCurve) -> bool:
    return fcurve.lock or (fcurve.group is not None and fcurve.group.lock)


def get_group_name(fcurve: FCurve) -> str:
    return fcurve.group.name if fcurve.group else ""


def read_channel(fcurve: FCurve, *, include_all_columns: bool = False) -> Channel | None:
    """Return the keyframes or sampled points, or None if there are neither."""
    points: Any = fcurve.keyframe_points
    is_sampled = not (count := len(points))  # sampled points never extrapolate
    if not is_sampled:
        points.foreach_get("interpolation", interpolation := np.empty(count, np.uint8))
        names = _ALL_COLUMNS if include_all_columns else list_used_columns(interpolation)
    elif count := len(points := fcurve.sampled_points):
        interpolation, names = np.full(count, Interpolation.LINEAR, np.uint8), ()
    else:
        return None
    columns = _read_columns(points, count, ("co", *names))
    return Channel(
        columns.pop("co"),
        interpolation,
        columns,
        fcurve.auto_smoothing != "NONE",
        fcurve.extrapolation == "LINEAR" and not is_sampled,
        modifiers.find_cycles(modifiers.read_modifiers(fcurve)),
    )


def write_channel(fcurve: FCurve, channel: Channel) -> None:
    """Replace the keyframes. Blender solves the handles only if `channel` has none."""
    points: Any = fcurve.keyframe_points
    count, first_frame = len(channel.interpolation), channel.co.item(0)
    if not channel.columns or len(points) != count:  # otherwise the selection is kept
        _clear_points(fcurve, points)
    smoothing = "CONT_ACCEL" if channel.uses_smoothing else "NONE"
    _set_handle_rules(fcurve, smoothing, "LINEAR" if channel.extrapolates else "CONSTANT")
    is_dense = not channel.columns and count >= _MIN_SAMPLED_WRITE_COUNT
    if is_dense and first_frame.is_integer() and abs(first_frame) + count <= MAX_FRAME:
        # Only a sampled point's `co` has a raw path. Given a range that starts on the first point,
        # Blender copies each one into a linear keyframe, whatever its time, and solves the handles.
        frame_range = int(first_frame), int(first_frame) + count
        _write_sampled_points(fcurve, channel.co, frame_range)
        fcurve.convert_to_keyframes(*frame_range)
        if Interpolation.CONSTANT in channel.interpolation.tobytes():
            points.foreach_set("interpolation", channel.interpolation)
        return
    points.add(count - len(points))
    _write_columns(
        points, {"co": channel.co, "interpolation": channel.interpolation, **channel.columns}
    )
    if not channel.columns:
        points.handles_recalc()


def write_curve(fcurve: FCurve, curve: Curve) -> None:
    """Make `fcurve` evaluate as `curve`. A `CurveView` is copied bit for bit."""
    if isinstance(curve, CurveView):
        copy_fcurve(curve.fcurve, fcurve)
        return
    modifiers.write_modifiers(fcurve, curve.modifiers)
    if fcurve.mute != curve.is_muted:  # an assignment sends notifiers
        fcurve.mute = curve.is_muted
    if curve.channel:
        write_channel(fcurve, curve.channel)
    else:
        _clear_points(fcurve, fcurve.keyframe_points)


def copy_fcurve(source: FCurve, target: FCurve) -> None:
    """Copy the points, modifiers and evaluation settings, bit for bit."""
    points: Any = target.keyframe_points
    _clear_points(target, points)
    modifiers.copy_modifiers(source, target)
    _set_handle_rules(target, source.auto_smoothing, source.extrapolation)
    target.mute = source.mute
    if count := len(keyframes := source.keyframe_points):
        points.add(count)
        columns = _read_columns(keyframes, count, _COLUMN_FORMATS)
        for name in _SELECTION_COLUMNS:  # slow to write, and a new keyframe is selected already
            if False not in columns[name].tobytes():
                del columns[name]
        _write_columns(points, columns)
    elif count := len(samples := source.sampled_points):
        _write_sampled_points(target, _read_columns(samples, count, ("co",))["co"], (0, count))


def copy_display_settings(source: FCurve, target: FCurve) -> None:
    for name in _DISPLAY_SETTINGS:
        setattr(target, name, getattr(source, name))


def _clear_points(fcurve: FCurve, keyframe_points: Any) -> None:
    if not len(keyframe_points) and len(fcurve.sampled_points):
        fcurve.convert_to_keyframes(0, 1)
    keyframe_points.clear()


def _write_sampled_points(fcurve: Any, co: np.ndarray, frame_range: tuple[int, int]) -> None:
    """`fcurve` must be empty, and `frame_range` as long as there are points, end excluded."""
    fcurve.keyframe_points.add(1)
    fcurve.convert_to_samples(*frame_range)
    fcurve.sampled_points.foreach_set("co", co)


def _set_handle_rules(fcurve: Any, auto_smoothing: str, extrapolation: str) -> None:
    """Call before writing keyframes: Blender solves every handle when either setting is set."""
    if fcurve.auto_smoothing != auto_smoothing:
        fcurve.auto_smoothing = auto_smoothing
    if fcurve.extrapolation != extrapolation:
        fcurve.extrapolation = extrapolation


def _read_columns(points: Any, count: int, names: Iterable[str]) -> dict[str, np.ndarray]:
    columns, read_column = {}, points.foreach_get
    for name in names:
        width, dtype = _COLUMN_FORMATS[name]
        columns[name] = column = np.empty(count * width, dtype)
        read_column(name, column)
    return columns


def _write_columns(points: Any, columns: Mapping[str, np.ndarray]) -> None:
    write_column = points.foreach_set
    for name, column in columns.items():
        write_column(name, column)
