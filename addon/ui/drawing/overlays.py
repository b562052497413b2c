"""Installs the overlays only while the panel is visible, so that they cost nothing otherwise."""

from collections.abc import Callable
from functools import partial

import bpy

from ...blender.types import AddonContext
from ..editors import SIDEBAR_CATEGORY, list_editors
from ..report_store import report_store
from ..task_scheduler import task_scheduler
from . import arc_overlay, graph_overlay
from .draw_handlers import add_draw_handler, has_draw_handlers, remove_draw_handlers


def request_overlays() -> None:
    """Schedule the overlays' installation if there is a report. The panel's `draw` calls this."""
    if report_store.report and not has_draw_handlers():
        task_scheduler.defer_call("install overlays", _install_overlays)


def _install_overlays() -> None:
    for space, draw, stage in (
        (bpy.types.SpaceView3D, arc_overlay.draw_arcs, "POST_VIEW"),
        (bpy.types.SpaceView3D, arc_overlay.draw_legend, "POST_PIXEL"),
        (bpy.types.SpaceGraphEditor, graph_overlay.draw_graph_overlay, "POST_PIXEL"),
    ):
        add_draw_handler(space, partial(_draw_if_panel_visible, draw), stage)


def _draw_if_panel_visible(draw: Callable[[AddonContext], None]) -> None:
    context: AddonContext = bpy.context
    # The panel is usually in the editor being drawn, so that is tested first.
    if report_store.report and (
        _is_panel_visible(context.area) or any(map(_is_panel_visible, list_editors()))
    ):
        draw(context)
    else:  # a handler cannot be removed while Blender is calling it
        bpy.app.timers.register(remove_draw_handlers)


def _is_panel_visible(area: bpy.types.Area) -> bool:
    regions = area.regions if getattr(area.spaces.active, "show_region_ui", False) else ()
    return any(r.type == "UI" and r.active_panel_category == SIDEBAR_CATEGORY for r in regions)
