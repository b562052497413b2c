"""Draws, filters and sorts the rows of the findings list and the bone list."""

from fnmatch import fnmatch
from functools import partial

from bpy.types import UILayout, UIList

from ....core.model.results import FindingKind
from ....core.model.units import to_frames
from ...blender.types import AddonContext, IconName, PropertyValues
from ...services.formatting import format_angle
from ...services.report import Entry
from ..draw_cache import draw_cache
from ..properties import MIN_FINDING_ROWS
from ..report_store import report_store
from ..report_updater import report_updater
from .leads import format_lead
from .text import is_narrow

ICON_BY_KIND: dict[FindingKind, IconName] = {
    FindingKind.FLIP: "ERROR",
    FindingKind.WRAP: "ERROR",
    FindingKind.BLEND_FLIP: "NLA",
    FindingKind.POP: "CONSTRAINT_BONE",
    FindingKind.JUMP: "IPO_CONSTANT",
    FindingKind.OPEN_LOOP: "LOOP_BACK",
    FindingKind.SPIN: "FORCE_VORTEX",
}
REVERSIBLE_KINDS = (FindingKind.FLIP, FindingKind.WRAP, FindingKind.SPIN)


def draw_finding_row(layout: UILayout, context: AddonContext, index: int) -> None:
    """Draw the bone, its action, the frames and the row's buttons."""
    column, narrow = layout.column(align=True), is_narrow(context)
    if index >= len(report_store.finding_rows):  # padding, which keeps the list's height
        for _ in range(2 + narrow):
            column.label()
        return
    entry, finding, is_fixed = row = report_store.finding_rows[index]
    icon = "CHECKMARK" if is_fixed else ICON_BY_KIND[finding.kind]
    draw_line = partial(_draw_row_line, "finding_index", index)
    if narrow:
        column.label(text=entry.label, translate=False)
        draw_line(column, entry.action)
        split = column.split(factor=0.58, align=True)
        draw_line(split, finding._replace(end=finding.start).format_span(), icon)
    else:
        angle = format_angle(finding.evaluated_angle, digits=0)
        _draw_label_pair(column, entry.label, f"{finding.format_span()}  {angle}", icon)
        split = column.split(factor=0.78, align=True)
        draw_line(split, entry.action, "BLANK1")
    line = split.row(align=True)
    line.alignment = "RIGHT"

    def add_button(name: str, icon: IconName, *, depress: bool = False) -> PropertyValues:
        button: PropertyValues = line.operator(
            f"slerp_bake.{name}", text="", icon=icon, depress=depress
        )
        button.object, button.action, button.bone = entry.owner, entry.action, entry.bone
        return button

    if finding.kind in REVERSIBLE_KINDS:
        is_long = row.location in report_store.long_way_rows or (
            finding.kind == FindingKind.SPIN and not is_fixed
        )
        switch = add_button("long_way", "ARROW_LEFTRIGHT", depress=is_long)
        switch.frame, switch.enable = to_frames(finding.start), not is_long
    if finding.is_fault and finding.is_correctable and not is_fixed:
        button = add_button("fix_finding", "MODIFIER")
        if finding.kind != FindingKind.BLEND_FLIP:
            button.frame = to_frames(finding.start)
    elif finding.repair_range and not is_fixed:
        button = add_button("repair_range", "MODIFIER")
        button.frame_start, button.frame_end = finding.repair_range
    else:
        line.label(icon="BLANK1")


def draw_bone_row(layout: UILayout, context: AddonContext, index: int) -> None:
    """Draw the bone, its action, and what can be acted on."""
    if index >= len(report_store.entries):
        return
    entry, column = report_store.entries[index], layout.column(align=True)
    column.scale_y = 0.9
    icon = "ERROR" if entry.needs_attention or _count_faults(entry) else "BONE_DATA"
    draw_line = partial(_draw_row_line, "bone_index", index, column)
    if is_narrow(context):
        column.label(text=entry.label, translate=False)
        draw_line(entry.action, icon if icon == "ERROR" else "ACTION")
    else:
        _draw_label_pair(column, entry.label, entry.action, icon)
    draw_line(format_lead(entry, is_short=is_narrow(context)))


def filter_findings(ui_list: UIList) -> tuple[list[int], list[int]]:
    """Return the flags and order that `UIList.filter_items` expects."""
    rows = report_store.finding_rows
    if not ui_list.filter_name or len(rows) < MIN_FINDING_ROWS:
        return [], []
    flags = draw_cache.get_or_build(
        ("finding flags", ui_list.filter_name),
        len(rows),
        lambda: [_get_filter_flag(ui_list, row.entry) for row in rows],
    )
    return flags, []


def filter_bones(ui_list: UIList, state: PropertyValues) -> tuple[list[int], list[int]]:
    """Return the flags and order that `UIList.filter_items` expects."""
    entries = report_store.entries
    if len(entries) != len(state.bones):
        return [], []

    def compute_flags_and_order() -> tuple[list[int], list[int]]:
        flags = [
            0 if state.only_findings and not _has_findings(e) else _get_filter_flag(ui_list, e)
            for e in entries
        ]
        indices = range(len(entries))
        ranking = sorted(indices, key=lambda index: _get_sort_key(entries[index], state.sort))
        return flags, sorted(indices, key=ranking.__getitem__)

    # The order depends on the metrics, so it is computed again once all are measured.
    is_measuring = bool(report_updater.unmeasured_entries)
    key = ("bone order", ui_list.filter_name, state.only_findings, state.sort)
    return draw_cache.get_or_build(key, is_measuring, compute_flags_and_order)


def _draw_row_line(
    index_name: str, index: int, layout: UILayout, text: str, icon: IconName = "NONE"
) -> None:
    """Draw a row's further line as a flat button, since a list takes clicks only on the first."""
    left_aligned = layout.row(align=True)
    left_aligned.alignment = "LEFT"
    button: PropertyValues = left_aligned.operator(
        "slerp_bake.select_row", text=text, icon=icon, emboss=False, translate=False
    )
    button.index_name, button.index = index_name, index


def _draw_label_pair(layout: UILayout, left: str, right: str, icon: IconName = "NONE") -> None:
    row = layout.row(align=True)
    row.label(text=left, icon=icon, translate=False)
    right_aligned = row.row(align=True)
    right_aligned.alignment = "RIGHT"
    right_aligned.label(text=right, translate=False)


def _get_filter_flag(ui_list: UIList, entry: Entry) -> int:
    pattern = f"*{ui_list.filter_name.lower()}*"
    names = (entry.label.lower(), entry.action.lower())
    return ui_list.bitflag_filter_item * any(fnmatch(name, pattern) for name in names)


def _count_faults(entry: Entry) -> int:
    return sum(finding.is_fault for finding in entry.findings)


def _has_findings(entry: Entry) -> bool:
    return bool(entry.findings or entry.fixed_findings or entry.needs_attention)


def _get_sort_key(entry: Entry, sort: str) -> tuple[str | int, ...]:
    if sort == "NAME":
        return entry.label.lower(), entry.action
    metric = -1
    if comparison := report_store.get_comparison(entry):
        metric = comparison.source.max_step if sort == "STEP" else comparison.max_change
    counts = (_count_faults(entry), entry.needs_attention, len(entry.findings))
    return *(-count for count in counts if sort == "WORST"), -metric
