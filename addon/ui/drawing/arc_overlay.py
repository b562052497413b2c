"""The bone tip's paths in the 3D View, with a dot per frame and a tick mark that shows the twist.

The paths share one radius, so where they agree they coincide, and their dots are concentric. By
default the parent is fixed in its current pose, which shows only this bone's rotation.
"""

from functools import partial
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ....core.metrics.tip_paths import TipPath, compute_tip_paths
from ....core.model.arrays import FloatArray
from ....core.model.units import to_degrees, to_frames
from ...blender.data_paths import from_public_name
from ...blender.types import AddonContext
from ...scene.clip import find_rotatable
from ...scene.clip_time import FrameMap
from ...services.report import Entry
from ..draw_cache import draw_cache
from ..focus import MeasuredEntry, get_action_frame, get_frame_map, request_measured_entry
from ..task_scheduler import task_scheduler
from . import step_plot
from .draw_list import DrawList
from .theme import PLAYHEAD_COLOR, Theme, read_theme
from .world_path import evaluate_unrotated_matrices

# Lengths are in bone lengths.
DOT_RADII = (0.036, 0.028, 0.017)  # source, nlerp and slerp
SOURCE_DOT_COLOR = (0.55, 0.55, 0.55, 1)  # opaque, since a dot's faces overlap
TWIST_MARK_LENGTHS = (0.08, 0.5)  # for a pure swing, and for a pure twist
MIN_RADIUS_PIXELS = 110  # a smaller bone's arcs are enlarged to this
WINDOW_STEP_FRAMES = 20  # the frames shown reach one and a half steps to either side
MAX_SAME_DEGREES = 0.5

# An octahedron, which looks like a dot from any direction.
_DOT_VERTICES = np.array(
    [np.diag((x, y, z)) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
).reshape(-1, 3)


class _Arcs(NamedTuple):
    draw_list: DrawList
    frames: FloatArray
    pivots: FloatArray  # (frame, 3)
    tips: FloatArray  # of the path that plays
    length: float


_world_arcs: dict[object, _Arcs] = {}  # the latest, by its inputs; drawn until the next is ready


def draw_arcs(context: AddonContext) -> None:
    """Draw the focused entry's source, nlerp and slerp paths in world space."""
    measured = _get_visible_entry(context)
    if measured is None:
        return
    entry, theme = measured.entry, read_theme(for_viewport=True)
    owner, frame = bpy.data.objects[entry.owner], get_action_frame(context, entry)
    center_frame = round(frame / WINDOW_STEP_FRAMES) * WINDOW_STEP_FRAMES
    frame_map, model = get_frame_map(context, entry), None
    if frame_map and context.window_manager.slerp_bake.show_world_path:
        inputs = entry, theme, center_frame, frame_map
        if (key := (inputs, task_scheduler.key_revision)) not in _world_arcs:
            task_scheduler.defer_call("world path", partial(_store_world_arcs, key, *inputs))
        arcs = next(iter(_world_arcs.values()), None)
    else:
        inputs = entry, theme, center_frame
        arcs = draw_cache.get_or_build("arcs", inputs, partial(_build_arcs, *inputs))
        model = _enlarge_to_minimum(context, theme, _compute_unrotated_matrix(owner, entry.bone))
    if arcs:
        arcs.draw_list.draw(model)
        build_marker = partial(_build_frame_marker, theme, arcs, frame)
        draw_cache.get_or_build("frame marker", (arcs.draw_list, frame), build_marker).draw(model)


def draw_legend(context: AddonContext) -> None:
    """Draw the paths' legend in pixel space, to the right of the toolbar."""
    if measured := _get_visible_entry(context):
        toolbar_width = next((r.width for r in context.area.regions if r.type == "TOOLS"), 0)
        inputs = (read_theme(for_viewport=True), toolbar_width, context.region.height)
        build_legend = partial(_build_legend, measured, *inputs)
        draw_cache.get_or_build("legend", (measured.entry, inputs), build_legend).draw()


def _get_visible_entry(context: AddonContext) -> MeasuredEntry | None:
    is_enabled = context.space_data.overlay.show_overlays and context.mode in ("POSE", "OBJECT")
    if not (is_enabled and context.window_manager.slerp_bake.show_arcs):
        return None
    measured = request_measured_entry(context)
    owner = measured and context.view_layer.objects.get(measured.entry.owner)
    if not (measured and owner and owner.visible_get()):
        return None
    return measured if find_rotatable(owner, from_public_name(measured.entry.bone)) else None


def _build_legend(
    measured: MeasuredEntry, theme: Theme, toolbar_width: int, region_height: int
) -> DrawList:
    draw_list, line_height = DrawList(theme), step_plot.LINE_HEIGHT_PIXELS * theme.scale
    comparison = measured.comparison
    gaps = (None, comparison.source_nlerp_gap, comparison.nlerp_slerp_gap)
    for index, (style, gap) in enumerate(zip(theme.line_styles, gaps)):
        is_same = gap is not None and to_degrees(gap) < MAX_SAME_DEGREES
        text = (
            f"{style.name}, same as {theme.line_styles[index - 1].name}" if is_same else style.name
        )
        x, y = toolbar_width + 0.7 * line_height, region_height - (9 + index) * line_height
        step_plot.add_legend_item(draw_list, x, y, style, text)
    return draw_list


def _store_world_arcs(
    key: object, entry: Entry, theme: Theme, center_frame: int, frame_map: FrameMap
) -> None:
    _world_arcs.clear()
    owner = bpy.data.objects.get(entry.owner)
    if owner and find_rotatable(owner, from_public_name(entry.bone)):
        _world_arcs[key] = _build_arcs(entry, theme, center_frame, frame_map)


def _build_arcs(
    entry: Entry, theme: Theme, center_frame: int, frame_map: FrameMap | None = None
) -> _Arcs:
    """Build in the bone's unrotated space or, with a `frame_map`, in the world."""
    assert entry.track is not None
    owner, half_span = bpy.data.objects[entry.owner], 3 * WINDOW_STEP_FRAMES // 2
    bone = owner.pose.bones.get(entry.bone) if owner.pose else None
    tip_axis = (0, 0, -1) if owner.type in ("CAMERA", "LIGHT") else (0, 1, 0)
    frame_range = (center_frame - half_span, center_frame + half_span)
    times, paths = compute_tip_paths(entry.track, entry.settings, frame_range, tip_axis)
    frames, length, pivots = to_frames(times), 1.0, np.zeros((len(times), 3))
    is_whole_frame = frames % 1 == 0
    mark_length = np.interp(_measure_twist_fraction(paths[0]), (0, 1), TWIST_MARK_LENGTHS)
    if frame_map:
        whole_frames = np.arange(np.floor(frames[0]), np.ceil(frames[-1]) + 1)
        scene_frames = [frame_map.to_scene(frame) for frame in whole_frames.tolist()]
        matrices = evaluate_unrotated_matrices(owner, bone.name if bone else "", scene_frames)
        columns = matrices.reshape(-1, 16).T
        matrices = np.stack([np.interp(frames, whole_frames, c) for c in columns], 1).reshape(
            -1, 4, 4
        )
        pivots, axes = matrices[:, 3, :3], matrices[:, :3, :3] * (bone.bone.length if bone else 1)
        paths = [
            TipPath(*(np.einsum("fi,fij->fj", points, axes) for points in path)) for path in paths
        ]
        extent = np.ptp(pivots + paths[0].tip, axis=0).max()  # so that a small bone's dots show
        length = float(max(np.linalg.norm(paths[0].tip[0]), extent / 4))

    draw_list = DrawList(theme)
    for path, style, radius in zip(paths, theme.line_styles, DOT_RADII):
        points = pivots + path.tip
        dots = points[is_whole_frame]
        segments = np.stack((points[:-1], points[1:]), axis=1)
        if style.is_dashed:
            segments = segments[np.arange(len(segments)) % 4 < 2]
        color = style.color if style.color[3] == 1 else SOURCE_DOT_COLOR
        marks = np.stack((dots, dots + path.side[is_whole_frame] * mark_length), axis=1)
        draw_list.add_lines(np.concatenate((segments, marks)), style.color, style.width * 0.7)
        draw_list.add_triangles(dots[:, None] + _DOT_VERTICES * radius * length, color)
    return _Arcs(draw_list, frames, pivots, pivots + paths[2 if entry.is_baked else 0].tip, length)


def _build_frame_marker(theme: Theme, arcs: _Arcs, frame: int) -> DrawList:
    draw_list, row = DrawList(theme), abs(arcs.frames - frame).argmin()
    draw_list.add_lines((arcs.pivots[row], arcs.tips[row]), PLAYHEAD_COLOR, 1.5)
    draw_list.add_triangles(arcs.tips[row] + _DOT_VERTICES * 0.055 * arcs.length, PLAYHEAD_COLOR)
    return draw_list


def _measure_twist_fraction(path: TipPath) -> float:
    """Return from 0, if the tip's path shows the whole rotation, to 1, if the tip is stationary."""
    tip_length, side_length = (
        np.linalg.norm(np.diff(points, axis=0), axis=1).sum() for points in path
    )
    return 1 - tip_length / side_length if side_length > tip_length else 0


def _enlarge_to_minimum(context: AddonContext, theme: Theme, matrix: Matrix) -> Matrix:
    view = context.region_data
    depth = (view.perspective_matrix @ matrix.translation.to_4d()).w
    pixels = (
        matrix.median_scale * view.window_matrix[1][1] * context.region.height / 2 / (depth or 1)
    )
    radius = min(
        MIN_RADIUS_PIXELS * theme.scale, context.region.width / 5, context.region.height / 5
    )
    return matrix @ Matrix.Scale(max(radius / (abs(pixels) or 1), 1), 4)


def _compute_unrotated_matrix(owner: Object, bone_name: str) -> Matrix:
    """Return the bone's world matrix without its own rotation, scaled to its length."""
    if bone := owner.pose and owner.pose.bones.get(bone_name):
        translation = Matrix.Translation(bone.location[:])
        world_matrix = owner.convert_space(
            pose_bone=bone, matrix=translation, from_space="LOCAL", to_space="WORLD"
        )
        return world_matrix @ Matrix.Scale(bone.bone.length * bone.scale.y, 4)
    parent = owner.matrix_world @ owner.matrix_basis.inverted_safe()
    return (
        parent @ Matrix.Translation(owner.location[:]) @ Matrix.Scale(max(1, *owner.dimensions), 4)
    )
