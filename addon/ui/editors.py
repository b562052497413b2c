"""Finds and redraws the editors that can show the panel."""

import bpy
from bpy.types import Area

EDITOR_TYPES = ("VIEW_3D", "GRAPH_EDITOR")
SIDEBAR_CATEGORY = "Slerp Bake"


def list_editors() -> list[Area]:
    """Return the open areas of `EDITOR_TYPES`, in every window."""
    windows = bpy.context.window_manager.windows if bpy.context.window_manager else ()
    areas = (area for window in windows for area in window.screen.areas)
    return [area for area in areas if area.type in EDITOR_TYPES]


def redraw_editors() -> None:
    """Tag those areas for a redraw."""
    for area in list_editors():
        area.tag_redraw()
