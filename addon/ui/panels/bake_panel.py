"""Is my bake current? Its state, the next step, and the commands on a whole bake."""

from typing import NamedTuple

from bpy.types import UILayout

from ...blender.types import AddonContext, IconName, PropertyValues
from ...services.bake_summary import BakeSummary
from ..bake_monitor import bake_monitor
from .text import draw_paragraph, is_narrow


class _State(NamedTuple):
    text: str
    icon: IconName
    next_step: str = ""  # a button's label
    operator: str = ""


def draw_bake_panel(layout: UILayout, context: AddonContext) -> None:
    """With no bake the buttons are disabled, so that they are in the same position once it is."""
    bake_monitor.request_update(context.object.name if context.object else "")
    summary = bake_monitor.summary
    if bake_monitor.error:
        draw_paragraph(layout, context, bake_monitor.error, "ERROR")
        return
    state, line = (
        _get_state(summary),
        layout.column() if is_narrow(context) else layout.split(factor=0.6),
    )
    line.label(text=state.text, icon=state.icon)
    if state.operator:
        line.operator(state.operator, text=state.next_step)
    else:
        line.label()

    column = layout.column(align=True)
    column.enabled = summary is not None
    row = column.row(align=True)
    for text, baked in (("Source", False), ("Baked", True)):
        is_shown = summary is not None and summary.shows_source != baked
        switch: PropertyValues = row.operator("slerp_bake.play", text=text, depress=is_shown)
        switch.baked = baked
    row = column.row(align=True)
    row.operator("slerp_bake.restore", text="Restore")
    row.operator("slerp_bake.apply", text="Apply")


def draw_delivery_panel(layout: UILayout, context: AddonContext) -> None:
    column, summary = layout.column(align=True), bake_monitor.summary
    column.operator("slerp_bake.export", text="Export Samples…")
    column.operator("slerp_bake.verify", text="Verify")
    if summary:
        button: PropertyValues = column.operator("slerp_bake.copy_digest", text="Copy Digest")
        button.digest = summary.digest
        layout.label(text=f"{summary.digest[:16]}…", translate=False)


def _get_state(summary: BakeSummary | None) -> _State:
    if summary is None:
        return _State("Not baked", "RADIOBUT_OFF")
    if summary.is_source_missing:
        return _State("Source missing", "ERROR", "Apply…", "slerp_bake.apply")
    total = summary.track_count
    if count := summary.edited_count:
        return _State(
            f"Edited: {count}/{total}",
            "GREASEPENCIL",
            "Resolve…",
            "slerp_bake.update_bake",
        )
    if count := summary.outdated_count:
        return _State(f"Outdated: {count}/{total}", "ERROR", "Update", "slerp_bake.update_bake")
    return _State("Up to date", "CHECKMARK")
