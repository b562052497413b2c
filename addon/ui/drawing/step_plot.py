"""Builds the step plot, for both the panel and the Graph Editor overlay."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....core.model.arrays import FloatArray, TickArray
from ....core.model.results import FindingKind
from ....core.model.units import TICKS_PER_FRAME, to_degrees, to_frames
from ...services.formatting import ANGLE_CONVERTERS, AngleUnit, format_angle
from ..focus import MeasuredEntry
from .draw_list import DrawList
from .theme import CHANGE_COLOR, WARNING_COLOR, Color, LineStyle

LINE_HEIGHT_PIXELS = 15
DASH_PIXELS = 5
MAX_DASH_COUNT = 3000
MAX_TICK_COUNT = 4
SPIKE_HEADROOM = 1.3

_ARROW_VERTICES = ((-4, 0), (4, 0), (0, -7))
_DIAMOND_VERTICES = ((-3.5, 0), (3.5, 0), (0, 3.5), (-3.5, 0), (3.5, 0), (0, -3.5))


class PlotBounds(NamedTuple):
    """The plot's edges in pixels, and the action frames at its left and right edges."""

    left: float
    bottom: float
    right: float
    top: float
    first_frame: float
    last_frame: float

    def to_pixels(self, frames: ArrayLike) -> FloatArray:
        """Return the x coordinate of each action frame."""
        pixels_per_frame = (self.right - self.left) / (self.last_frame - self.first_frame)
        return self.left + (np.asarray(frames) - self.first_frame) * pixels_per_frame


def compute_step_ticks(measured: MeasuredEntry, bounds: PlotBounds, unit: AngleUnit) -> list[float]:
    """Return the vertical axis's ticks in `unit`, from zero to just over the largest step shown.

    A spike inside a finding is left out, so that the other steps stay readable.
    """
    entry, comparison = measured
    rows = _select_visible_rows(comparison.times, bounds)
    times, steps = comparison.times[rows], np.array([p.steps[rows] for p in comparison.profiles])
    is_spike = np.zeros(steps.shape, bool)
    for finding in (
        f for f in (*entry.findings, *entry.fixed_findings) if f.kind != FindingKind.SPIN
    ):
        is_inside = (finding.start < times) & (times < finding.end + TICKS_PER_FRAME)
        is_spike[: 1 if finding.is_fault else None] |= is_inside
    if entry.is_baked:  # the source's flips are no longer listed
        is_spike[0] |= steps[0] > 2 * steps[1].max(initial=0)
    max_step, max_ordinary = steps.max(initial=0), steps.max(initial=0, where=~is_spike)
    if max_step > 2 * max_ordinary > 0:
        max_step = SPIKE_HEADROOM * max_ordinary
    limit = max(ANGLE_CONVERTERS[unit](max_step), 0.01) * 1.02
    spacing = round_tick_spacing(limit / MAX_TICK_COUNT)
    return [index * spacing for index in range(math.ceil(limit / spacing) + 1)]


def round_tick_spacing(min_spacing: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(min_spacing))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_spacing)


def add_step_plot(
    draw_list: DrawList,
    bounds: PlotBounds,
    measured: MeasuredEntry,
    unit: AngleUnit,
    label_x: float,
) -> None:
    """Add the grid, faults, profiles and key markers. Axis labels end at pixel `label_x`."""
    entry, comparison = measured
    theme, ticks = draw_list.theme, compute_step_ticks(measured, bounds, unit)
    left, bottom, right, top, *_ = bounds
    pixels_per_unit = (top - bottom) / ticks[-1]
    heights = [round(bottom + tick * pixels_per_unit) + 0.5 for tick in ticks]
    draw_list.add_lines([((left, y), (right, y)) for y in heights], theme.fade_text(0.12))
    draw_list.add_lines([(left, heights[0]), (right, heights[0])], theme.fade_text(0.4))
    for tick, y in zip(ticks, heights):
        draw_list.add_text(label_x, y - 4 * theme.scale, f"{tick:g}", theme.fade_text(0.7), align=1)

    spans = [(f.start, f.end) for f in entry.findings if f.is_fault]
    if spans:
        start, end = np.clip(np.sort(bounds.to_pixels(to_frames(np.array(spans)))), left, right).T
        start, end = start[start < end], end[start < end]
        draw_list.add_rectangles(start, bottom, end, top, (*WARNING_COLOR[:3], 0.12))
        _add_markers(draw_list, (start + end) / 2, top, _ARROW_VERTICES, WARNING_COLOR)

    # A step is plotted midway between its two frames.
    rows = _select_visible_rows(comparison.times[1:], bounds)
    x = np.clip(bounds.to_pixels(to_frames(comparison.times[1:][rows]) - 0.5), left, right)
    for profile, style in zip(comparison.profiles, theme.line_styles):
        y = bottom + ANGLE_CONVERTERS[unit](profile.steps[1:][rows]) * pixels_per_unit
        _add_polyline(draw_list, _decimate_points(x, np.minimum(y, top)), style)
    steps = comparison.source.steps[1:][rows]
    if steps.size and ANGLE_CONVERTERS[unit](steps.max()) > ticks[-1]:
        text = f"↑ {format_angle(steps.max(), unit, digits=0)}"
        half_width = draw_list.measure_text_width(text) / 2
        peak_x = min(max(x[steps.argmax()], left + half_width), right - half_width)
        draw_list.add_text(peak_x, top + 3 * theme.scale, text, theme.text_color, align=0.5)

    key_x = bounds.to_pixels(to_frames(comparison.key_times))
    key_x = np.unique(key_x[(key_x >= left - 1) & (key_x <= right + 1)].round())
    _add_markers(draw_list, key_x, bottom, _DIAMOND_VERTICES, theme.text_color)


def add_change_plot(draw_list: DrawList, bounds: PlotBounds, measured: MeasuredEntry) -> str:
    """Add the angle from the source to the bake on each frame. Return a title with its scale."""
    entry, comparison = measured
    rows, theme = _select_visible_rows(comparison.times, bounds), draw_list.theme
    degrees = to_degrees(comparison.changes[rows])
    limit = degrees.max(initial=0)
    x = np.clip(bounds.to_pixels(to_frames(comparison.times[rows])), bounds.left, bounds.right)
    y = bounds.bottom + degrees / max(limit, 1) * (bounds.top - bounds.bottom)
    draw_list.add_lines(
        [(bounds.left, bounds.bottom), (bounds.right, bounds.bottom)], theme.fade_text(0.4)
    )
    _add_polyline(draw_list, _decimate_points(x, y), LineStyle("", CHANGE_COLOR, 1.5))
    return f"Off {entry.settings.method.lower()}, to {limit:.{int(limit < 10)}f}°"


def add_legend_item(
    draw_list: DrawList, x: float, y: float, style: LineStyle, text: str, sample_pixels: float = 25
) -> float:
    """Add a sample of `style` and `text` at a pixel position. Return the x where the text ends."""
    scale = draw_list.theme.scale
    sample_y = round(y + 4 * scale)
    _add_polyline(
        draw_list, np.array(((x, sample_y), (x + sample_pixels * scale, sample_y))), style
    )
    x += 1.25 * sample_pixels * scale
    draw_list.add_text(x, y, text, draw_list.theme.text_color)
    return x + draw_list.measure_text_width(text)


def format_axis_title(unit: AngleUnit) -> str:
    """Return the title of the vertical axis."""
    return f"{'BAM' if unit == 'BAM' else 'Degrees'} per frame"


def _select_visible_rows(times: TickArray, bounds: PlotBounds) -> slice:
    """Return the rows within `bounds`, and one more on either side."""
    frames = sorted((bounds.first_frame, bounds.last_frame))
    start, stop = np.searchsorted(times, np.multiply(frames, TICKS_PER_FRAME)).tolist()
    return slice(max(start - 1, 0), stop + 1) if start < len(times) and stop else slice(0)


def _add_polyline(draw_list: DrawList, points: FloatArray, style: LineStyle) -> None:
    if not len(points):
        return
    if len(points) == 1:
        points = points + np.array(((-4, 0), (4, 0))) * draw_list.theme.scale
    dash_length = DASH_PIXELS * draw_list.theme.scale
    distances = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))
    if style.is_dashed and 0 < distances[-1] < MAX_DASH_COUNT * dash_length:
        offsets = np.arange(2 * math.ceil(distances[-1] / (2 * dash_length))) * dash_length
        endpoints = np.stack([np.interp(offsets, distances, column) for column in points.T], axis=1)
        draw_list.add_lines(endpoints, style.color, style.width)
    else:
        draw_list.add_lines(points, style.color, style.width, is_strip=True)


def _decimate_points(x: FloatArray, y: FloatArray) -> FloatArray:
    """Above two points per pixel, keep the minimum and maximum of every two pixel columns."""
    if len(x) > 2 and len(x) > 2 * abs(x[-1] - x[0]):
        starts = np.flatnonzero(np.diff(x // 2, prepend=-1e9))
        extremes = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
        x, y = np.repeat(x[starts], 2), np.stack(extremes, axis=1).ravel()
    return np.stack((x, y), axis=1)


def _add_markers(
    draw_list: DrawList, x: FloatArray, y: float, vertices: Sequence[Sequence[float]], color: Color
) -> None:
    centers = np.stack((x, np.full(len(x), y)), axis=1)
    draw_list.add_triangles(centers[:, None] + np.array(vertices) * draw_list.theme.scale, color)
