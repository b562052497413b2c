"""Results as JSON objects and as text tables. The JSON keys are a documented format."""

from collections.abc import Iterable, Sequence

from ...core.metrics.angular_steps import Comparison
from ...core.model.units import to_degrees
from ..scene.clip import Clip
from ..services.convert import ConversionReport
from ..services.formatting import format_angle, format_ratio
from ..services.report import KeyReduction, Report, ReportedFinding, measure_entries
from ..services.verify import Problem, Status, Verification
from .results import JsonObject
from .terminal import escape_text


def serialize_report(report: Report) -> JsonObject:
    """Return the fields that `check`, `fix`, `bake` and `export` share."""
    return {
        "flips": report.flip_count,
        "findings": list(map(_serialize_finding, report.findings)),
        "warnings": report.list_warnings(),
        **(_serialize_reduction(report.reduction) if report.reduction else {}),
    }


def serialize_conversion(report: ConversionReport) -> JsonObject:
    """Return the fields of the `convert` command."""
    return {
        "converted": [
            {"object": owner, "bone": bone or None, "rotation_mode": mode}
            for (owner, bone), mode in report.modes.items()
        ],
        "warnings": report.list_warnings(),
        **_serialize_reduction(report.reduction),
    }


def serialize_bake(clip: Clip) -> JsonObject:
    """Return one item of the `bake` command's "bakes"."""
    return {"object": clip.owner.name, "action": clip.name, "digest": clip.state.digest}


def serialize_verification(verification: Verification) -> JsonObject:
    """Return one item of the `verify` command's "bakes"."""
    problems = verification.problems
    return {
        "object": verification.object,
        "action": verification.action,
        "bake": verification.bake,
        "digest": verification.digest,
        "status": (problems[0].status if problems else Status.INTACT).value,
        "problems": [
            {"status": problem.status.value, "bone": problem.bone, "frame": problem.frame}
            for problem in problems
        ],
    }


def format_report(report: Report, summary: str) -> list[str]:
    """Return `summary`, a table of the findings, and the warnings."""
    table = _format_table(
        ("Object", "Action", "Bone", "Finding", "Frames", "Rotation", "Short way", ""),
        (
            (
                finding.object,
                finding.action,
                finding.bone or "",
                f"{finding.kind}{' (fixed)' * finding.is_fixed}",
                f"{finding.start:.10g} to {finding.end:.10g}",
                f"{finding.degrees:.0f}°",
                f"{finding.shortest_degrees:.0f}°",
                _format_hint(finding),
            )
            for finding in report.findings
        ),
    )
    return ["; ".join((summary, *report.format_other_counts())), *table, *report.list_warnings()]


def format_verification_table(verifications: Iterable[Verification]) -> list[str]:
    """Return a table with one row per problem or intact bake."""
    return _format_table(
        ("Object", "Bake", "Digest", "Status", "Bone", "Frame"),
        (
            (
                owner,
                bake,
                digest[:12],
                problem.status,
                problem.bone or "",
                "" if problem.frame is None else f"{problem.frame:.7g}",
            )
            for owner, _, bake, digest, problems in verifications
            for problem in problems or [Problem(Status.INTACT)]
        ),
    )


def format_comparison_table(report: Report) -> list[str]:
    """Measure a bake's `report`, and return a table of each bone's steps before and after."""
    return _format_table(
        ("Bone", "", "Flips", "Total rotation", "Smallest step", "Largest step", "Uniformity"),
        (
            (
                label,
                stage,
                str(flip_count),
                format_angle(profile.steps.sum(), digits=0),
                format_angle(profile.min_step, digits=2),
                format_angle(profile.max_step, digits=2),
                format_ratio(profile.uniformity),
            )
            for entry, comparison in zip(report.entries, measure_entries(report.entries))
            if isinstance(comparison, Comparison)
            for label, stage, flip_count, profile in (
                (entry.label, "before", len(entry.fixed_findings), comparison.source),
                ("", "after", len(entry.findings), comparison.baked),
            )
        ),
    )


def _serialize_reduction(reduction: KeyReduction) -> JsonObject:
    return {
        "keys_before": reduction.before,
        "keys_after": reduction.after,
        "largest_error_degrees": round(to_degrees(reduction.max_error), 6),
    }


def _serialize_finding(finding: ReportedFinding) -> JsonObject:
    return {
        "object": finding.object,
        "action": finding.action,
        "bone": finding.bone,
        "kind": finding.kind.value,
        "start": finding.start,
        "end": finding.end,
        "degrees": finding.degrees,
        "shortest_degrees": finding.shortest_degrees,
        "mended": finding.is_fixed,
        "cause": finding.cause,
        "repair_frames": finding.repair_frames,
    }


def _format_hint(finding: ReportedFinding) -> str:
    if frames := finding.repair_frames:
        return f"returns: repair --frames {frames[0]} {frames[1]}"
    return f"from {finding.cause}" if finding.cause else ""


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Return aligned columns, or no lines if there are no rows."""
    lines = [header, *([*map(escape_text, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    padded = ("  ".join(cell.ljust(width) for cell, width in zip(line, widths)) for line in lines)
    return [f"  {line}".rstrip() for line in padded] if len(lines) > 1 else []
