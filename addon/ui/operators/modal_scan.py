"""Runs the evaluated pose scan in time slices, so that it shows progress and can be cancelled."""

from time import perf_counter

from bpy.types import Event

from ....core.model.errors import SlerpBakeError
from ...blender.types import AddonContext, OperatorResult, PropertyValues
from ...scene.scope import resolve_scope
from ...services.analyze import analyze_clips
from ...services.pose_scan import PoseScan, scan_poses
from ...services.settings_conversion import read_settings
from ..pose_preview import pose_preview
from .commands import get_operator_bones, publish_analysis

TIME_SLICE_SECONDS = 0.1


class ModalScan:
    """It blocks other input, since the scan holds temporary data-blocks."""

    def __init__(self, operator: PropertyValues, context: AddonContext) -> None:
        pose_preview.stop()
        self._operator, self._scan = operator, self._run_scan(context)
        self._slice_end = perf_counter()
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)

    def start(self, context: AddonContext) -> OperatorResult:
        context.window_manager.progress_begin(0, 1)
        context.window_manager.modal_handler_add(self._operator)
        return {"RUNNING_MODAL"}

    def handle_event(self, context: AddonContext, event: Event) -> OperatorResult:
        if event.type == "ESC":
            self._operator.report({"INFO"}, "Scan cancelled")
            self.stop(context)
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"RUNNING_MODAL"}
        # In a scene that is slow to draw, the scan still gets half of the time.
        deadline = perf_counter() + max(TIME_SLICE_SECONDS, perf_counter() - self._slice_end)
        try:
            for completed_count, total in self._scan:
                if perf_counter() > deadline:
                    self._slice_end = perf_counter()
                    context.window_manager.progress_update(completed_count / total)
                    context.workspace.status_text_set(
                        f"Scanning frame {completed_count:,} of {total:,}. Esc cancels"
                    )
                    return {"RUNNING_MODAL"}
        except SlerpBakeError as error:
            self._operator.report({"ERROR"}, str(error))
        self.stop(context)
        return {"FINISHED"}

    def stop(self, context: AddonContext) -> None:
        self._scan.close()
        context.window_manager.event_timer_remove(self._timer)
        context.window_manager.progress_end()
        if context.workspace:
            context.workspace.status_text_set(None)

    def _run_scan(self, context: AddonContext) -> PoseScan:
        operator, settings = self._operator, read_settings(self._operator)
        bones = get_operator_bones(operator, context)
        selections = resolve_scope(bones, operator.actions)
        pops = yield from scan_poses([clip for clip, _ in selections], settings)
        publish_analysis(operator, bones, analyze_clips(selections, settings, pops))
        return pops
