"""Keeps the report store current with the file, the scene's settings and the active bone."""

from contextlib import suppress
from dataclasses import replace
from time import perf_counter

import bpy

from ...core.model.errors import SlerpBakeError
from ...core.model.settings import Settings
from ..blender.types import AddonContext
from ..scene.selection import get_selected_bones
from ..services.live_report import ReportScope, drop_pops, update_report
from ..services.report import Entry, Report
from ..services.settings_conversion import read_settings
from .draw_cache import draw_cache
from .editors import redraw_editors
from .pose_preview import pose_preview
from .report_store import report_store
from .task_scheduler import task_scheduler

BATCH_FRAME_COUNT = 60_000  # measured in one uninterruptible call
TIME_SLICE_SECONDS = 0.05


class ReportUpdater:
    def __init__(self) -> None:
        self.unmeasured_entries: list[Entry] = []  # a stack: the last is measured first
        self._settings = Settings()
        self._scope_settings = ("", "")
        self._revision = self._key_revision = 0
        self._keeps_rows = False
        self._is_report_new = False

    def show_report(self, report: Report | None, scope: ReportScope | None = None) -> None:
        """Make a command's report the current one."""
        report_store.reset(report, scope)
        draw_cache.clear()
        self.unmeasured_entries, self._is_report_new = [], True
        if report:
            self._settings, self._scope_settings = self._read_settings(), _read_scope_settings()
            redraw_editors()

    def note_row_command(self) -> None:
        """Have the next update leave the findings' rows where they are, under the pointer."""
        self._keeps_rows = True
        task_scheduler.note_change()

    def request_update(self) -> None:
        """Schedule whatever is pending. The panel and the overlays call this as they draw."""
        if report_store.report is None:
            return
        if self._is_report_new or self._revision != task_scheduler.revision:
            task_scheduler.defer_call("update report", self.update_store)
        elif self.unmeasured_entries:
            task_scheduler.defer_call("measure", self.measure_batches)

    def prioritize_entry(self, entry: Entry) -> None:
        """Measure `entry` next, unless it has been measured."""
        stack = self.unmeasured_entries
        if entry not in report_store.comparisons and stack and stack[-1] is not entry:
            stack.append(entry)

    def update_store(self) -> None:
        """Analyze what changed, and rebuild the rows if anything did."""
        report, scope = report_store.report, report_store.scope
        if report is None or scope is None:
            return
        settings, scope_settings = self._read_settings(), _read_scope_settings()
        updated = report if settings == self._settings else Report()
        if self._key_revision != task_scheduler.key_revision and not self._is_report_new:
            updated = drop_pops(updated)
        scope = report_store.scope = _update_scope(
            scope, is_reset=scope_settings != self._scope_settings
        )
        try:
            updated = update_report(updated, scope.list_selections(), settings)
        except SlerpBakeError:  # as for a damaged record, which any command then reports
            updated = Report()
        self._settings, self._scope_settings = settings, scope_settings
        self._revision, self._key_revision = task_scheduler.revision, task_scheduler.key_revision
        if not set(report.entries).issubset(updated.entries):
            pose_preview.stop()  # its tracks are out of date
        if updated is not report or self._is_report_new:
            self._publish_update(updated)
        self._keeps_rows = self._is_report_new = False

    def measure_batches(self) -> None:
        """Measure entries for one time slice."""
        deadline = perf_counter() + TIME_SLICE_SECONDS
        while self.unmeasured_entries and perf_counter() < deadline:
            batch, frame_count = [], 0.0
            while self.unmeasured_entries and frame_count < BATCH_FRAME_COUNT:
                batch.append(self.unmeasured_entries.pop())
                frame_count += batch[-1].frame_count
            report_store.add_comparisons(batch)

    def _publish_update(self, report: Report) -> None:
        shown_keys = {entry.key for entry in report_store.comparisons}
        report_store.replace_report(report)
        report_store.build_rows(keep_positions=self._keeps_rows)
        unmeasured = [e for e in reversed(report.entries) if e not in report_store.comparisons]
        self.unmeasured_entries = unmeasured
        if shown_keys:  # in the same step, so that the plots and arcs never go blank
            self.measure_batches()
        draw_cache.clear()
        context: AddonContext = bpy.context
        context.window_manager.slerp_bake.resize_lists(
            len(report_store.finding_rows), len(report.entries)
        )

    def _read_settings(self) -> Settings:
        context: AddonContext = bpy.context
        with suppress(SlerpBakeError):  # the frame range is empty while the user edits one end
            return read_settings(context.scene.slerp_bake)
        return self._settings


def _read_scope_settings() -> tuple[str, str]:
    context: AddonContext = bpy.context
    return context.scene.slerp_bake.bones, context.scene.slerp_bake.actions


def _update_scope(scope: ReportScope, *, is_reset: bool) -> ReportScope:
    """Add the active bone or, once the scope settings change, start again from the selection."""
    context: AddonContext = bpy.context
    if is_reset:
        bones, actions = _read_scope_settings()
        selected = get_selected_bones(context, include_unselected=bones == "ALL")
        updated = ReportScope.from_bones(selected, all_actions=actions == "ALL")
        return updated if selected else replace(scope, all_actions=updated.all_actions)
    owner = context.view_layer.objects.active
    bone = owner and owner.mode == "POSE" and owner.data.bones.active
    return scope.include_bone(owner, bone.name) if bone else scope


report_updater = ReportUpdater()
