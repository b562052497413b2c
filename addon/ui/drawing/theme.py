"""Colours, line styles and sizes, derived from Blender's theme."""

from typing import NamedTuple, TypeAlias

import bpy

from ...blender.types import AddonContext

Color: TypeAlias = tuple[float, ...]
"""Red, green, blue and alpha, from 0 to 1."""

WARNING_COLOR = (0.9, 0.3, 0.35, 1)
CHANGE_COLOR = (0.8, 0.47, 0.65, 1)
PLAYHEAD_COLOR = (0.1, 0.8, 0.45, 1)


class LineStyle(NamedTuple):
    """Each style differs in lightness and pattern as well as in hue."""

    name: str
    color: Color
    width: float  # pixels, before the UI scale
    is_dashed: bool = False


class Theme(NamedTuple):
    background_color: Color
    text_color: Color
    font_size: float  # points, before the UI scale
    scale: float

    @property
    def line_styles(self) -> tuple[LineStyle, LineStyle, LineStyle]:
        """Grey, and Okabe and Ito's orange and blue: their darker pair on a light theme."""
        is_dark = _is_light(self.text_color)
        orange = (0.9, 0.62, 0, 1) if is_dark else (0.84, 0.37, 0, 1)
        blue = (0.34, 0.71, 0.91, 1) if is_dark else (0, 0.45, 0.7, 1)
        return (
            LineStyle("Source", self.fade_text(0.5), 5),
            LineStyle("Nlerp", orange, 2, is_dashed=True),
            LineStyle("Slerp", blue, 2),
        )

    def fade_text(self, alpha: float) -> Color:
        """Return the text colour with opacity `alpha`."""
        return (*self.text_color[:3], alpha)


def read_theme(*, for_viewport: bool = False) -> Theme:
    """Return the current theme. A light one can have a dark viewport, with its own text colour."""
    context: AddonContext = bpy.context
    theme = context.preferences.themes[0]
    box = theme.user_interface.wcol_box
    text_color = theme.view_3d.space.text_hi if for_viewport else box.text
    # A light theme's boxes are a translucent grey, with too little contrast to the lines.
    background_color = box.inner[:3] if _is_light(text_color) else (0.92, 0.92, 0.92)
    font_size = context.preferences.ui_styles[0].widget.points
    return Theme((*background_color, 1), (*text_color, 1), font_size, get_ui_scale())


def get_ui_scale() -> float:
    """Return the pixels per unscaled UI pixel."""
    context: AddonContext = bpy.context
    return context.preferences.system.ui_scale or 1


def _is_light(color: Color) -> bool:
    return sum(color[:3]) > 1.5
