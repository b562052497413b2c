"""Declares the panels and lists. The other modules, imported on first use, draw them."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Literal

from bpy.types import Context, Panel, UILayout, UIList

from ...blender.types import AddonContext, FilterResult, PropertyValues
from ..editors import EDITOR_TYPES, SIDEBAR_CATEGORY


def _import_lists() -> ModuleType:
    return import_module(".lists", __package__)


def _has_report() -> bool:
    """Every sidebar polls its panels, so this must not import the store, and NumPy with it."""
    module = sys.modules.get(f"{__name__.rsplit('.', 2)[0]}.report_store")
    return bool(module and module.report_store.report)


def _create_panel_class(
    space: Literal["VIEW_3D", "GRAPH_EDITOR"],
    name: str,
    label: str,
    module: str,
    *,
    is_closed: bool = False,
    needs_report: bool = False,
) -> type[Panel]:
    """Return a panel that `draw_<name>_panel` in `module` draws."""

    class SidebarPanel(Panel):
        bl_idname = f"SLERP_BAKE_PT_{space.lower()}_{name}"
        bl_label = label
        bl_space_type = space
        bl_region_type = "UI"
        bl_category = SIDEBAR_CATEGORY
        bl_options = {"DEFAULT_CLOSED"} if is_closed else set()

        @classmethod
        def poll(cls, context: AddonContext) -> bool:
            is_ready = not needs_report or _has_report()
            return is_ready and getattr(context.space_data, "mode", None) != "DRIVERS"

        def draw(self, context: Context) -> None:
            draw_panel = getattr(import_module(f".{module}", __package__), f"draw_{name}_panel")
            draw_panel(self.layout, context)

    return SidebarPanel


class ReportList(UIList):
    """Each row is drawn from its index, by the function in `lists` named `draw_function_name`."""

    draw_function_name = ""

    def draw_item(
        self, context: AddonContext, layout: UILayout, data: object, item: object, icon: object,
        active_data: object, active_property: object, index: int | None, flt_flag: object,
    ) -> None:  # fmt: skip
        getattr(_import_lists(), self.draw_function_name)(layout, context, index)


class FindingList(ReportList):
    bl_idname = "SLERP_BAKE_UL_findings"
    draw_function_name = "draw_finding_row"

    def filter_items(
        self, context: AddonContext, data: PropertyValues, property: str | None
    ) -> FilterResult:
        return _import_lists().filter_findings(self)


class BoneList(ReportList):
    bl_idname = "SLERP_BAKE_UL_bones"
    draw_function_name = "draw_bone_row"

    def draw_filter(self, context: AddonContext, layout: UILayout) -> None:
        state, row = context.window_manager.slerp_bake, layout.row(align=True)
        row.prop(self, "filter_name", text="", icon="VIEWZOOM")
        row.prop(state, "only_findings", text="", icon="ERROR")
        row = layout.row(align=True)
        row.prop(state, "sort", text="")
        row.prop(self, "use_filter_sort_reverse", text="", icon="SORT_DESC")

    def filter_items(
        self, context: AddonContext, data: PropertyValues, property: str | None
    ) -> FilterResult:
        return _import_lists().filter_bones(self, data)


PANEL_CLASSES = (
    FindingList,
    BoneList,
    *(
        panel
        for space in EDITOR_TYPES
        for panel in (
            _create_panel_class(space, "main", "Slerp Bake", "main_panel"),
            _create_panel_class(space, "bake", "Bake", "bake_panel"),
            _create_panel_class(space, "compare", "Compare", "compare_panel", needs_report=True),
            _create_panel_class(space, "settings", "Settings", "main_panel", is_closed=True),
            _create_panel_class(space, "tools", "Tools", "main_panel", is_closed=True),
            _create_panel_class(
                space, "bones", "Bones", "compare_panel", is_closed=True, needs_report=True
            ),
            _create_panel_class(
                space,
                "frames",
                "Steps by Frame",
                "compare_panel",
                is_closed=True,
                needs_report=True,
            ),
            _create_panel_class(
                space, "delivery", "Verify and Export", "bake_panel", is_closed=True
            ),
        )
    ),
)
