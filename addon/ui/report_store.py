"""The report that the panel shows, and the data that it derives from it."""

from collections.abc import Iterable
from typing import NamedTuple

from ...core.metrics.angular_steps import Comparison
from ...core.model.results import Finding, FindingKind, Skipped
from ...core.model.units import to_frames
from ..services.live_report import ReportScope
from ..services.report import Entry, EntryKey, Report, measure_entries

_RANK_BY_KIND = {kind: rank for rank, kind in enumerate(FindingKind)}


class FindingRow(NamedTuple):
    entry: Entry
    finding: Finding
    is_fixed: bool

    @property
    def location(self) -> tuple[EntryKey, int]:
        return self.entry.key, self.finding.start


class ReportStore:
    """Plain data. `task_scheduler` fills it in and keeps it current."""

    def __init__(self) -> None:
        self.reset()

    def reset(self, report: Report | None = None, scope: ReportScope | None = None) -> None:
        """Replace the report, and discard everything derived from the previous one."""
        self.report, self.scope = report, scope
        self.is_ready = False  # whether `build_rows` has run
        self.finding_rows: list[FindingRow] = []
        self.summary = ""
        self.has_problems = False
        self.clicked_key: EntryKey | None = None
        self.long_way_rows: set[tuple[EntryKey, int]] = set()  # sent the long way from the list
        self.comparisons: dict[Entry, Comparison | Skipped] = {}  # of the entries measured so far

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.report.entries if self.report else ()

    def replace_report(self, report: Report) -> None:
        """Show an update of the current report, keeping the metrics of unchanged tracks."""
        measured = {entry.key: entry for entry in self.comparisons}
        self.comparisons = {
            entry: self.comparisons[previous]
            for entry in report.entries
            if (previous := measured.get(entry.key)) and previous.track is entry.track
        }
        self.report = report

    def build_rows(self, *, keep_positions: bool = False) -> None:
        """Compute the summary, and the findings list with the most severe first.

        With `keep_positions`, the existing rows stay where they are, as fixed if they are gone.
        """
        if (report := self.report) is None:
            return
        rows = [FindingRow(e, finding, False) for e in self.entries for finding in e.findings]
        rows += (FindingRow(e, finding, True) for e in self.entries for finding in e.fixed_findings)
        rows.sort(key=lambda row: (_RANK_BY_KIND[row.finding.kind], -row.finding.evaluated_angle))
        if keep_positions:
            entries, added = {e.key: e for e in self.entries}, {row.location: row for row in rows}
            kept = [
                added.pop(row.location, row._replace(entry=entries[row.entry.key], is_fixed=True))
                for row in self.finding_rows
                if row.entry.key in entries
            ]
            rows = [*kept, *added.values()]
        else:
            self.long_way_rows.clear()
        self.finding_rows, self.is_ready = rows, True
        counts = report.format_other_counts()
        has_keys = any(
            entry.track or entry.needs_attention or entry.findings for entry in self.entries
        )
        self.summary = (
            "; ".join((report.format_summary(), *counts)) if has_keys else "No rotation keys"
        )
        self.has_problems = report.flip_count + report.pop_count > 0

    def mark_direction(self, action: str, bone: str, frame: float, *, is_long_way: bool) -> None:
        """Remember a direction that was set within a row's frames, so that its switch shows it."""
        for row in self.finding_rows:
            entry, finding, _ = row
            is_inside = to_frames(finding.start) - 0.01 <= frame < to_frames(finding.end) - 0.01
            if is_inside and (entry.action, entry.bone) == (action, bone):
                (self.long_way_rows.add if is_long_way else self.long_way_rows.discard)(
                    row.location
                )

    def add_comparisons(self, entries: Iterable[Entry]) -> None:
        """Measure those of `entries` that are not in `comparisons` yet."""
        unmeasured = [entry for entry in dict.fromkeys(entries) if entry not in self.comparisons]
        self.comparisons.update(zip(unmeasured, measure_entries(unmeasured)))

    def get_comparison(self, entry: Entry) -> Comparison | None:
        """Return the metrics of `entry`, or None if it is unmeasured or was skipped."""
        comparison = self.comparisons.get(entry)
        return comparison if isinstance(comparison, Comparison) else None


report_store = ReportStore()
