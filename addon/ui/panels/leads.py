"""What a bone's figures lead with, and which version of its keys each figure describes."""

from ....core.model.units import format_frame, to_degrees
from ...services.formatting import format_angle
from ...services.report import Entry
from ..report_store import report_store

MIN_VISIBLE_DEGREES = 0.5


def format_lead(entry: Entry, *, is_short: bool) -> str:
    """Return what can be acted on, such as "15° off slerp at frame 12"."""
    at = "at" if is_short else "at frame"
    if flip := next((finding for finding in entry.findings if finding.is_fault), None):
        return f"{flip.kind.capitalize()} {at} {flip._replace(end=flip.start).format_span()}"
    if entry.is_edited:
        return "Edited bake" if is_short else "Edited since it was baked"
    comparison = report_store.get_comparison(entry)
    if comparison is None:
        return "Skipped" if entry.needs_attention else "No keys" if entry.skipped else "Measuring…"
    if to_degrees(comparison.max_change) < MIN_VISIBLE_DEGREES:
        if is_short:
            return "No visible change"
        return (
            "Bake changed nothing visible"
            if entry.is_baked
            else "Bake would change nothing visible"
        )
    angle = format_angle(comparison.max_change, digits=int(to_degrees(comparison.max_change) < 10))
    location = f"{at} {format_frame(comparison.max_change_time)}"
    if entry.is_baked:
        return f"{'Moved' if is_short else 'Bake moved it'} {angle} {location}"
    return f"{angle} off {entry.settings.method.lower()} {location}"


def get_column_names(entry: Entry, *, is_short: bool) -> tuple[str, str]:
    """Return headings for the source's figures and the bake's. "Now" is the one that plays."""
    if entry.is_edited:  # a bake would start from the source, or from the source with the edits
        return "Now", ""
    if entry.is_baked:
        return "Before" if is_short else "Source", "Now"
    return "Now", "After" if is_short else "If baked"
