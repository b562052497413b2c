"""Is something wrong? The scope, the main commands and the findings; and the other tools."""

from bpy.types import UILayout

from ....core.model.results import FindingKind
from ...blender.types import AddonContext
from ...services.formatting import format_angle
from ..app_handlers import install_app_handlers
from ..drawing.overlays import request_overlays
from ..menus import draw_direction_buttons
from ..properties import MIN_FINDING_ROWS, draw_setting_fields
from ..report_store import FindingRow, report_store
from ..report_updater import report_updater
from .text import draw_paragraph, is_narrow

EXPLANATIONS = {
    FindingKind.FLIP: "Goes the long way",
    FindingKind.WRAP: "The angle wraps round",
    FindingKind.BLEND_FLIP: "The blend goes the long way",
    FindingKind.POP: "Pops",
    FindingKind.JUMP: "The pose jumps",
    FindingKind.OPEN_LOOP: "The loop ends away from its start",
    FindingKind.SPIN: "A spin, kept as keyed",
}


def draw_main_panel(layout: UILayout, context: AddonContext) -> None:
    """Every part has a fixed height, so that no message moves a button."""
    install_app_handlers()
    request_overlays()
    report_updater.request_update()
    column, narrow = layout.column(align=True), is_narrow(context)
    for name, label in (("bones", "Bones"), ("actions", "Actions")):
        row = column.split(factor=0.36, align=True)
        row.label(text=label)
        row.row(align=True).prop(
            context.scene.slerp_bake, name, text="" if narrow else None, expand=not narrow
        )
    buttons = layout.column(align=True)
    buttons.scale_y = 1.2
    buttons.operator("slerp_bake.analyze", text="Analyze")
    row = buttons.row(align=True)
    row.operator("slerp_bake.fix_flips", text="Fix Flips")
    row.operator("slerp_bake.bake", text="Bake")
    if report_store.report is None:
        draw_paragraph(layout, context, "Analyze once, and this panel follows your edits", "INFO")
        return

    icon = (
        "ERROR" if report_store.has_problems else "CHECKMARK" if report_store.is_ready else "TIME"
    )
    draw_paragraph(layout, context, report_store.summary or "Analyzing…", icon, line_count=2)
    state, rows = context.window_manager.slerp_bake, report_store.finding_rows
    layout.template_list(
        "SLERP_BAKE_UL_findings", "", state, "findings", state, "finding_index",
        rows=MIN_FINDING_ROWS, maxrows=MIN_FINDING_ROWS,
    )  # fmt: skip
    if 0 <= state.finding_index < len(rows):
        text = _describe_finding(rows[state.finding_index])
    else:
        text = "Click a finding to go to it" if rows else ""
    draw_paragraph(layout, context, text, line_count=2)


def draw_tools_panel(layout: UILayout, context: AddonContext) -> None:
    column = layout.column(align=True)
    column.label(text="Direction at playhead")
    labels = ("Short", "Long", "+1" if is_narrow(context) else "+1 Turn")
    draw_direction_buttons(column.row(align=True), labels)
    column = layout.column(align=True)
    column.operator("slerp_bake.scan_pose", text="Scan Pose for Pops")
    column.operator("slerp_bake.repair_range", text="Repair Range…")
    column.operator("slerp_bake.convert_rotation_mode", text="Convert Mode…")


def draw_settings_panel(layout: UILayout, context: AddonContext) -> None:
    draw_setting_fields(
        layout, context.scene.slerp_bake, include_scope=False, is_narrow=is_narrow(context)
    )


def _describe_finding(row: FindingRow) -> str:
    finding = row.finding
    angles = (finding.evaluated_angle, finding.shortest_angle)
    evaluated, shortest = (format_angle(angle, digits=0) for angle in angles)
    location = f"Frames {finding.format_span()}."
    if row.location in report_store.long_way_rows:
        return f"{location} Now keyed to go the long way."
    if row.is_fixed:
        return f"{location} Fixed: it was {evaluated}."
    detail = (
        f" instead of {shortest}"
        if finding.is_fault
        else f", from {finding.cause}" * bool(finding.cause)
    )
    return f"{location} {EXPLANATIONS[finding.kind]}: {evaluated}{detail}."
