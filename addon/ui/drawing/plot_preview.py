"""Shows the step plot in the panel as a preview icon, which adds no image to the user's file."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import bpy.utils.previews
import gpu
import numpy as np
from bpy.types import UILayout
from mathutils import Matrix

from ....core.model.units import to_frames
from ...blender.types import AddonContext
from ...services.formatting import AngleUnit
from ..draw_cache import draw_cache
from ..focus import MeasuredEntry, get_action_frame, get_frame_map
from ..task_scheduler import task_scheduler
from ..teardown import teardown_stack
from . import step_plot
from .draw_list import DrawList
from .step_plot import PlotBounds
from .theme import CHANGE_COLOR, PLAYHEAD_COLOR, Theme, read_theme

SIDEBAR_MARGIN_PIXELS = 46  # the sidebar's tabs, and the panel's padding
MAX_FRAME_COUNT = 240  # a longer clip shows a window around the playhead
WINDOW_FRAME_COUNT = 120
MAX_SIZE_PIXELS = 340
SMALL_SIZE_PIXELS = 180  # below which the text is smaller
CHANGE_HEIGHT_FRACTION = 0.16
ICON_PADDING_PIXELS = 8  # Blender insets a preview in its button

_collections: list[Any] = []  # one preview collection, created by the first render


def draw_plot_preview(layout: UILayout, context: AddonContext, measured: MeasuredEntry) -> None:
    """Draw this editor's last rendered plot, and schedule a render if its inputs changed."""
    theme, unit = read_theme(), context.window_manager.slerp_bake.unit
    available_width = context.region.width - SIDEBAR_MARGIN_PIXELS * theme.scale
    button_size = min(available_width, MAX_SIZE_PIXELS * theme.scale)
    size = max(round(button_size - ICON_PADDING_PIXELS), 64)
    name = f"{context.area.type} {size}"

    frame = get_action_frame(context, measured.entry)
    inputs = size, theme, unit, _choose_frame_range(context, measured, frame)

    def render_preview() -> None:
        build_plot = partial(_build_plot, measured, *inputs)
        plot, both_bounds = draw_cache.get_or_build(
            ("plot", name), (measured.entry, inputs), build_plot
        )
        playhead = DrawList(theme)
        for bounds in (b for b in both_bounds if b.first_frame <= frame <= b.last_frame):
            x = round(float(bounds.to_pixels(frame))) + 0.5
            playhead.add_lines(((x, bounds.bottom), (x, bounds.top)), PLAYHEAD_COLOR, 1.5)
        _store_preview(name, size, (plot, playhead))

    schedule_render = partial(task_scheduler.defer_call, name, render_preview)
    draw_cache.get_or_build(name, (measured.entry, inputs, frame), schedule_render)
    icon = _collections[0].get(name) if _collections else None
    pixels_per_unit = round(18 * theme.scale) + 2 * context.preferences.system.pixel_size
    icon_scale = (size + ICON_PADDING_PIXELS) / pixels_per_unit
    layout.template_icon(icon.icon_id if icon else 0, scale=icon_scale)


def _choose_frame_range(
    context: AddonContext, measured: MeasuredEntry, frame: int
) -> tuple[float, float]:
    """Return the preview range, the whole clip, or a window that moves in steps with `frame`."""
    scene, frame_map = context.scene, get_frame_map(context, measured.entry)
    first, last = to_frames(measured.comparison.times[[0, -1]]).tolist()
    if scene.use_preview_range and frame_map:
        first, last = sorted(
            map(frame_map.to_action, (scene.frame_preview_start, scene.frame_preview_end))
        )
    elif last - first > MAX_FRAME_COUNT:
        step = WINDOW_FRAME_COUNT // 3
        first = min(max((frame // step - 1) * step, first), last - WINDOW_FRAME_COUNT)
        last = first + WINDOW_FRAME_COUNT
    return first, max(last, first + 1)


def _build_plot(
    measured: MeasuredEntry,
    size: int,
    theme: Theme,
    unit: AngleUnit,
    frame_range: tuple[float, float],
) -> tuple[DrawList, tuple[PlotBounds, PlotBounds]]:
    """Return the steps over the change that a bake makes, and the bounds of each."""
    if size < SMALL_SIZE_PIXELS * theme.scale:
        theme = theme._replace(font_size=theme.font_size * 0.82)
    draw_list, label_color = DrawList(theme), theme.fade_text(0.7)
    padding, line_height = 4 * theme.scale, 1.25 * theme.font_size * theme.scale
    left, right, top = padding, size - 2 * padding, size - line_height
    draw_list.add_text(left, top, step_plot.format_axis_title(unit), label_color)
    names_width = sum(draw_list.measure_text_width(style.name) for style in theme.line_styles)
    sample_pixels, x = min((size - names_width - 4 * padding) / 3.75 / theme.scale, 20), left
    for style in theme.line_styles:
        x = (
            step_plot.add_legend_item(
                draw_list, x, top - line_height, style, style.name, sample_pixels
            )
            + padding
        )

    bounds = PlotBounds(left, line_height + padding, right, top - 2.5 * line_height, *frame_range)
    ticks = step_plot.compute_step_ticks(measured, bounds, unit)
    label_x = left + max(draw_list.measure_text_width(f"{tick:g}") for tick in ticks)
    bounds = bounds._replace(left=label_x + padding)
    change_top = bounds.bottom + CHANGE_HEIGHT_FRACTION * (bounds.top - bounds.bottom)
    title = step_plot.add_change_plot(draw_list, bounds._replace(top=change_top), measured)
    draw_list.add_text(right, change_top + padding, title, CHANGE_COLOR, align=1)
    step_bounds = bounds._replace(bottom=change_top + line_height + 2 * padding)
    step_plot.add_step_plot(draw_list, step_bounds, measured, unit, label_x)

    first, last = frame_range
    label_width = draw_list.measure_text_width(f"{max(abs(first), abs(last)):.0f}") + 4 * padding
    spacing = step_plot.round_tick_spacing(
        max((last - first) * label_width / (right - bounds.left), 1)
    )
    for frame in np.arange(math.ceil(first / spacing), last // spacing + 1) * spacing:
        x = min(float(bounds.to_pixels(frame)), size - label_width / 2 + padding)
        draw_list.add_text(x, padding, f"{frame:.0f}", label_color, align=0.5)
    return draw_list, (step_bounds, bounds._replace(top=change_top))


def _store_preview(name: str, size: int, draw_lists: Sequence[DrawList]) -> None:
    offscreen: Any = gpu.types.GPUOffScreen(size, size)
    with offscreen.bind():
        framebuffer: Any = gpu.state.active_framebuffer_get()
        framebuffer.clear(color=draw_lists[0].theme.background_color)
        to_clip = Matrix.Translation((-1, -1, 0)) @ Matrix.Diagonal((2 / size, 2 / size, 1, 1))
        for draw_list in draw_lists:
            draw_list.draw(projection=to_clip)
        pixels = framebuffer.read_color(0, 0, size, size, 4, 0, "UBYTE")
    offscreen.free()
    pixels.dimensions = size * size * 4

    if not _collections:
        _collections.append(bpy.utils.previews.new())
        teardown_stack.callback(lambda: bpy.utils.previews.remove(_collections.pop()))
    # Blender caches an icon's first pixels, so each render replaces its editor type's icon.
    previews, editor_type = _collections[0], name.split()[0]
    for stale_name in [other for other in previews if other.split()[0] == editor_type]:
        del previews[stale_name]
        if stale_name != name:
            draw_cache.discard(stale_name)
    icon = previews.new(name)
    icon.image_size = size, size
    icon.image_pixels.foreach_set(np.array(pixels, np.uint8).view(np.int32))
