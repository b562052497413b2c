"""The step plot along the bottom of the Graph Editor, on the editor's time axis.

It has no background, so the keys behind it stay as bright as they are.
"""

from ...blender.types import AddonContext
from ...services.formatting import AngleUnit
from ..draw_cache import draw_cache
from ..focus import MeasuredEntry, get_frame_map, request_measured_entry
from . import step_plot
from .draw_list import DrawList
from .step_plot import PlotBounds
from .theme import Theme, read_theme

HEIGHT_FRACTION = 0.25  # of the region
SCROLLBAR_PIXELS = 20


def draw_graph_overlay(context: AddonContext) -> None:
    """Draw the focused entry's plot, if its action is evaluated."""
    is_enabled = (
        context.window_manager.slerp_bake.show_graph and context.space_data.mode == "FCURVES"
    )
    measured = is_enabled and request_measured_entry(context)
    if not measured or not (frame_map := get_frame_map(context, measured.entry)):
        return
    region, theme, unit = context.region, read_theme(), context.window_manager.slerp_bake.unit
    first_frame, last_frame = (
        frame_map.to_action(region.view2d.region_to_view(x, 0)[0]) for x in (0, region.width)
    )
    bottom = (SCROLLBAR_PIXELS + 8) * theme.scale
    top = bottom + max(region.height * HEIGHT_FRACTION, 70 * theme.scale)
    bounds = PlotBounds(0, bottom, region.width, top, first_frame, last_frame)
    draw_cache.get_or_build(
        ("graph overlay", region.as_pointer()),
        (measured.entry, theme, unit, bounds),
        lambda: _build_draw_list(theme, bounds, measured, unit),
    ).draw()


def _build_draw_list(
    theme: Theme, bounds: PlotBounds, measured: MeasuredEntry, unit: AngleUnit
) -> DrawList:
    draw_list, line_height = DrawList(theme), step_plot.LINE_HEIGHT_PIXELS * theme.scale
    label_x = bounds.right - (SCROLLBAR_PIXELS + 4) * theme.scale
    step_plot.add_step_plot(draw_list, bounds, measured, unit, label_x)
    x, y = 2.5 * line_height, bounds.top + 1.3 * line_height
    title = f"{measured.entry.label}   {step_plot.format_axis_title(unit)}"
    draw_list.add_text(x, y + 1.1 * line_height, title, theme.text_color)
    for style in theme.line_styles:
        x = step_plot.add_legend_item(draw_list, x, y, style, style.name) + line_height
    return draw_list
