"""Text that fits the sidebar, whose labels do not wrap."""

from functools import lru_cache

import blf
from bpy.types import UILayout

from ...blender.types import AddonContext, IconName
from ..drawing.theme import get_ui_scale

MARGIN_PIXELS = 52  # the sidebar's tabs, and a panel's padding
ICON_PIXELS = 22
NARROW_PIXELS = 240


def is_narrow(context: AddonContext) -> bool:
    return context.region.width < NARROW_PIXELS * get_ui_scale()


def draw_paragraph(
    layout: UILayout,
    context: AddonContext,
    text: str,
    icon: IconName = "NONE",
    *,
    line_count: int = 0,
) -> UILayout:
    """Draw wrapped `text`. At least `line_count` lines are used, so that nothing below moves.

    A narrow sidebar gets one line more.
    """
    scale = get_ui_scale()
    width = context.region.width - (MARGIN_PIXELS + ICON_PIXELS * (icon != "NONE")) * scale
    lines = _wrap_text(text, width, context.preferences.ui_styles[0].widget.points * scale)
    column = layout.column(align=True)
    column.scale_y = 0.8
    padding = [""] * (line_count + (line_count and is_narrow(context)) - len(lines))
    for index, line in enumerate((*lines, *padding)):
        column.label(
            text=line, icon="BLANK1" if index and icon != "NONE" else icon, translate=False
        )
    return column


def draw_table_row(
    layout: UILayout, label: str, *cells: str, label_share: float = 0.42
) -> UILayout:
    """Draw `label`, and then right-aligned `cells` of equal width."""
    row = layout.split(factor=label_share, align=True)
    row.label(text=label, translate=False)
    columns = row.split(align=True)
    columns.alignment = "RIGHT"
    for cell in cells:
        columns.label(text=cell, translate=False)
    return row


@lru_cache(maxsize=256)
def _wrap_text(text: str, width: float, font_size: float) -> tuple[str, ...]:
    blf.size(0, font_size)
    lines: list[str] = []
    for word in text.split():
        if lines and blf.dimensions(0, f"{lines[-1]} {word}")[0] <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return tuple(lines)
