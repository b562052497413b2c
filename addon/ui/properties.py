"""The property groups: the scene's settings, and the panel's transient state.

Blender 4.2 never releases update callbacks. If their globals reach the `bpy` module, it is never
finalized and the process crashes at exit, so the callbacks import what they call.
"""

import inspect
from collections.abc import Callable
from typing import TypeVar

from bpy import props
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, IntProperty
from bpy.types import Context, PropertyGroup, UILayout

from ..blender.types import PropertyValues
from ..services.setting_definitions import RANGE_NAMES, SCENE_NAMES, SETTING_DEFINITIONS

MIN_FINDING_ROWS = 2

_Class = TypeVar("_Class", bound=type)


def declare_settings(
    *names: str, options: frozenset[str] = frozenset({"SKIP_SAVE"})
) -> Callable[[_Class], _Class]:
    """Return a class decorator that declares the named settings as Blender properties."""

    def add_annotations(cls: _Class) -> _Class:
        annotations = {}
        for name in names:
            property_type, arguments = SETTING_DEFINITIONS[name]
            annotations[name] = getattr(props, property_type)(**arguments, options=set(options))
        cls.__annotations__ = annotations | inspect.get_annotations(cls)
        return cls

    return add_annotations


def draw_setting_fields(
    layout: UILayout, values: PropertyValues, *, include_scope: bool = True, is_narrow: bool = False
) -> None:
    """Draw a field for each bake setting that `values` has."""
    layout.use_property_split, layout.use_property_decorate = not is_narrow, False
    is_sparse = getattr(values, "key_density", None) == "SPARSE"
    for names in (
        ("bones", "actions") * include_scope,
        ("method", "key_density", "tolerance_degrees", "timing", "precision", "step"),
        ("keep_spins", *RANGE_NAMES),
    ):
        column = layout.column()
        for name in filter(lambda name: hasattr(values, name), names):
            row = column.row()
            row.active = (
                is_sparse
                if name == "tolerance_degrees"
                else name not in RANGE_NAMES[1:] or values.use_range
            )
            if is_narrow and isinstance(getattr(values, name), str):
                row = row.split(factor=0.42)
                row.label(text=SETTING_DEFINITIONS[name][1]["name"])
                row.prop(values, name, text="")
            else:
                row.prop(values, name)


@declare_settings(*SCENE_NAMES, options=frozenset())
class SceneSettings(PropertyGroup):
    """What the panel's buttons and the menu entries use. Saved with the scene."""


class ListItem(PropertyGroup):
    """A `UIList` needs one item per row. The row's content comes from the report store."""


def _handle_finding_click(state: PropertyValues, context: Context) -> None:
    from .focus import focus_finding

    focus_finding(context, state.finding_index)


def _handle_bone_click(state: PropertyValues, context: Context) -> None:
    from .focus import focus_bone

    focus_bone(context, state.bone_index)


def _handle_display_change(state: PropertyValues, context: Context) -> None:
    from .editors import redraw_editors

    redraw_editors()


class PanelState(PropertyGroup):
    """Stored on the window manager, so it is never saved or undone."""

    findings: CollectionProperty(type=ListItem)
    bones: CollectionProperty(type=ListItem)
    finding_index: IntProperty(
        name="Finding",
        description="Click to select the bone and go to the frame",
        default=-1,
        update=_handle_finding_click,
    )
    bone_index: IntProperty(
        name="Bone", description="Click to select the bone", default=-1, update=_handle_bone_click
    )
    sort: EnumProperty(
        name="Sort By",
        items=(
            ("WORST", "Worst First", "Most flips, then the largest change"),
            ("STEP", "Step", "Fastest rotation first"),
            ("NAME", "Name", "Alphabetical"),
        ),
    )
    only_findings: BoolProperty(
        name="Only Findings", description="Hide the bones that have nothing listed"
    )
    unit: EnumProperty(
        name="Unit",
        items=(
            ("DEGREES", "Degrees", "360 per revolution"),
            ("BAM", "BAM", "Binary angles, 65,536 per revolution"),
        ),
        update=_handle_display_change,
    )
    show_arcs: BoolProperty(
        name="Arcs",
        description="Draw the bone's path in the 3D View, with a dot for each frame",
        default=True,
        update=_handle_display_change,
    )
    show_world_path: BoolProperty(
        name="World",
        description="Draw the arcs where the tip goes in the world, as its parents play now",
        update=_handle_display_change,
    )
    show_graph: BoolProperty(
        name="Graph",
        description="Draw the step plot over the Graph Editor",
        default=True,
        update=_handle_display_change,
    )

    def resize_lists(self, finding_count: int, bone_count: int) -> None:
        """Give each list one item per row."""
        if self.finding_index >= finding_count:
            self.finding_index = -1
        for items, count in (
            (self.findings, max(finding_count, MIN_FINDING_ROWS)),
            (self.bones, bone_count),
        ):
            if len(items) != count:
                items.clear()
                for _ in range(count):
                    items.add()


PROPERTY_CLASSES = (SceneSettings, ListItem, PanelState)
