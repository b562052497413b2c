"""What would a bake change? The preview, the plot and the figures of the focused bone."""

from bpy.types import UILayout

from ....core.model.results import Skipped
from ....core.model.units import format_frame, to_frames
from ...blender.types import AddonContext, PropertyValues
from ...services.formatting import format_angle, format_ratio
from ...services.report import Entry, format_count
from .. import focus
from ..drawing.plot_preview import draw_plot_preview
from ..focus import MeasuredEntry
from ..pose_preview import METHODS, pose_preview
from ..report_store import report_store
from ..report_updater import report_updater
from .leads import format_lead, get_column_names
from .text import draw_paragraph, draw_table_row, is_narrow

NEARBY_FRAMES = 3  # listed on either side of the current frame


def draw_compare_panel(layout: UILayout, context: AddonContext) -> None:
    """Messages come last, so that they move no button."""
    state, entry = context.window_manager.slerp_bake, focus.get_focused_entry(context)
    narrow = is_narrow(context)
    column = layout.column(align=True)
    column.label(text="Preview on the rig")
    grid = column.grid_flow(
        row_major=True, columns=2 if narrow else 4, even_columns=True, align=True
    )
    for mode in METHODS:
        button: PropertyValues = grid.operator(
            "slerp_bake.preview", text=mode.title(), depress=pose_preview.mode == mode
        )
        button.mode = mode
    row = layout.row(align=True)
    for name in ("show_arcs", "show_world_path", "show_graph"):
        row.prop(state, name, toggle=True)
    if entry is None:
        return

    names = layout.column(align=True) if narrow else layout.row()
    names.label(
        text=entry.label, icon="BONE_DATA" if entry.bone else "OBJECT_DATA", translate=False
    )
    names.label(text=entry.action, icon="ACTION", translate=False)
    if measured := focus.request_measured_entry(context):
        layout.operator(
            "slerp_bake.show_change", text=format_lead(entry, is_short=narrow), translate=False
        )
        draw_plot_preview(layout, context, measured)
        _draw_metrics(layout, context, measured)
    elif isinstance(skipped := report_store.comparisons.get(entry), Skipped):
        draw_paragraph(layout, context, f"No plot: {skipped.message}.")
    else:
        layout.label(text="Measuring…", icon="TIME")
    for message in _list_messages(entry, has_plot=measured is not None):
        draw_paragraph(layout, context, message)


def draw_frames_panel(layout: UILayout, context: AddonContext) -> None:
    """Draw a table of the focused entry's steps around the current frame."""
    state = context.window_manager.slerp_bake
    layout.row().prop(state, "unit", expand=True)
    if measured := focus.request_measured_entry(context):
        entry, comparison = measured
        current_row, row_count = _get_current_row(context, measured), 2 * NEARBY_FRAMES + 1
        first_row = max(min(current_row - NEARBY_FRAMES, len(comparison.times) - row_count), 1)
        names, profiles = ("Source", "Nlerp", "Slerp"), comparison.profiles
        if is_narrow(context):
            names, profiles = (
                get_column_names(entry, is_short=True),
                (comparison.source, comparison.baked),
            )
        table, share = layout.column(align=True), 0.26
        draw_table_row(table, "Fr." if is_narrow(context) else "Frame", *names, label_share=share)
        for row in range(first_row, min(first_row + row_count, len(comparison.times))):
            steps = (format_angle(profile.steps[row], state.unit) for profile in profiles)
            frame = format_frame(int(comparison.times[row]))
            draw_table_row(table, frame, *steps, label_share=share).active = row == current_row


def draw_bones_panel(layout: UILayout, context: AddonContext) -> None:
    """Draw the bone list, with a progress bar below while entries are being measured."""
    state, unmeasured_count = (
        context.window_manager.slerp_bake,
        len(report_updater.unmeasured_entries),
    )
    layout.template_list("SLERP_BAKE_UL_bones", "", state, "bones", state, "bone_index", rows=4)
    if unmeasured_count and len(state.bones):
        layout.progress(factor=max(1 - unmeasured_count / len(state.bones), 0), text="Measuring…")


def _draw_metrics(layout: UILayout, context: AddonContext, measured: MeasuredEntry) -> None:
    """One column is the source and the other the bake. The heading says which of them plays."""
    (entry, comparison), unit = measured, context.window_manager.slerp_bake.unit
    row, profiles = _get_current_row(context, measured), (comparison.source, comparison.baked)
    has_step, narrow = 0 < row < len(comparison.times), is_narrow(context)

    def format_angles(*angles: int) -> list[str]:
        return [format_angle(angle, unit, digits=int(unit != "BAM")) for angle in angles]

    table = layout.column(align=True)
    table.scale_y = 0.8
    for labels, cells in (
        (("Step", "Step"), get_column_names(entry, is_short=narrow)),
        (
            ("This frame", "Here"),
            format_angles(*(p.steps[row] for p in profiles)) if has_step else ("", ""),
        ),
        (("Smallest", "Least"), format_angles(*(p.min_step for p in profiles))),
        (("Largest", "Most"), format_angles(*(p.max_step for p in profiles))),
        (("Uniformity", "Ratio"), [format_ratio(p.uniformity) for p in profiles])
        if comparison.baked.uniformity
        else (("Largest change", "Jerk"), format_angles(*(p.max_step_change for p in profiles))),
    ):
        cells = (cells[0], "") if entry.is_edited else cells
        draw_table_row(table, labels[narrow], *cells, label_share=0.28 if narrow else 0.42)


def _list_messages(entry: Entry, *, has_plot: bool) -> list[str]:
    messages = []
    if entry.skipped and entry.needs_attention and has_plot:
        messages.append(f"Skipped: {entry.skipped.message}.")
    if entry.is_edited:
        messages.append("The plot is of the edited keys. Resolve keeps or discards the edits.")
    if entry.note:
        messages.append(f"{entry.note[0].upper()}{entry.note[1:]}.")
    if entry.influences:
        messages.append(f"Also rotated by {', '.join(entry.influences)}.")
    if pose_preview.mode and (count := pose_preview.skipped_count):
        messages.append(
            f"The preview leaves out {format_count(count, 'edited, layered or driven track')}."
        )
    return messages


def _get_current_row(context: AddonContext, measured: MeasuredEntry) -> int:
    first_frame = round(to_frames(measured.comparison.times[0]))
    return focus.get_action_frame(context, measured.entry) - first_frame
