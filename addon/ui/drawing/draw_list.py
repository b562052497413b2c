"""A list of GPU draw calls that is built once and drawn many times."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import blf
import gpu
import numpy as np
from gpu.types import GPUBatch, GPUShader
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix
from numpy.typing import ArrayLike

from .theme import Color, Theme


class DrawList:
    """Points have shape (..., 2) in pixels, or (..., 3) in world units."""

    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self._draw_calls: list[Callable[[], None]] = []

    def draw(self, model: Matrix | None = None, projection: Matrix | None = None) -> None:
        """Draw in order. `model` multiplies the current view, and `projection` replaces it."""
        matrix: Any = gpu.matrix
        with matrix.push_pop(), matrix.push_pop_projection():
            if projection is not None:
                matrix.load_identity()
                matrix.load_projection_matrix(projection)
            if model is not None:
                matrix.multiply_matrix(model)
            for draw_call in self._draw_calls:
                gpu.state.blend_set("ALPHA")  # drawing text disables blending
                draw_call()
        gpu.state.blend_set("NONE")

    def add_lines(
        self, points: ArrayLike, color: Color, width: float = 1, *, is_strip: bool = False
    ) -> None:
        """Add a line per pair of `points`, or one strip. `width` is in unscaled pixels."""
        primitive = "LINE_STRIP" if is_strip else "LINES"
        shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
        self._add_batch(shader, primitive, points, color, width * self.theme.scale)

    def add_triangles(self, points: ArrayLike, color: Color) -> None:
        """Add a triangle per three `points`."""
        self._add_batch(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", points, color)

    def add_rectangles(
        self, left: ArrayLike, bottom: float, right: ArrayLike, top: float, color: Color
    ) -> None:
        """Add a rectangle per element of `left` and `right`, in pixels."""
        left, right = np.atleast_1d(left), np.atleast_1d(right)
        x = np.stack((left, right, right, left, right, left), axis=1)
        y = np.broadcast_to((bottom, bottom, top, bottom, top, top), x.shape)
        self.add_triangles(np.stack((x, y), axis=2), color)

    def add_text(self, x: float, y: float, text: str, color: Color, align: float = 0) -> None:
        """Add `text` at a pixel position. `align` is 0 for left, 0.5 for centre, 1 for right."""
        x -= align * self.measure_text_width(text)
        self._draw_calls.append(
            partial(_draw_text, round(x), round(y), text, color, self._font_size)
        )

    def measure_text_width(self, text: str) -> float:
        """Return the width in pixels."""
        blf.size(0, self._font_size)
        return blf.dimensions(0, text)[0]

    @property
    def _font_size(self) -> float:
        return self.theme.font_size * self.theme.scale

    def _add_batch(
        self,
        shader: GPUShader,
        primitive: Literal["LINES", "LINE_STRIP", "TRIS"],
        points: ArrayLike,
        color: Color,
        line_width: float | None = None,
    ) -> None:
        vertices: Any = np.ascontiguousarray(points, np.float32)
        if vertices.size:
            attributes = {"pos": vertices.reshape(-1, vertices.shape[-1])}
            batch = batch_for_shader(shader, primitive, attributes)
            self._draw_calls.append(partial(_draw_batch, shader, batch, color, line_width))


def _draw_batch(shader: GPUShader, batch: GPUBatch, color: Color, line_width: float | None) -> None:
    shader.bind()
    shader.uniform_float("color", color)
    if line_width is not None:
        shader.uniform_float("lineWidth", line_width)
        shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    batch.draw(shader)


def _draw_text(x: int, y: int, text: str, color: Color, font_size: float) -> None:
    blf.size(0, font_size)
    blf.color(0, *color)
    blf.position(0, x, y, 0)
    blf.draw(0, text)
