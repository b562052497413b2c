"""Implements the operators: each calls the API or a service, and reports its result."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeAlias

import bpy

from ....core.model.errors import SlerpBakeError
from ....core.model.progress import ProgressCallback
from ... import api
from ...blender.data_paths import from_public_name, get_public_name
from ...blender.types import AddonContext, OperatorResult, PropertyValues
from ...scene import selection
from ...scene.clip import find_rotatable
from ...scene.clip_time import find_current_clip, to_action_frame
from ...scene.scope import resolve_scope
from ...scene.selection import Selection
from ...services.fix_flips import fix_finding
from ...services.keep_edits import EditedBakeError, get_edit_policy
from ...services.live_report import ReportScope
from ...services.report import Report, format_count
from ...services.settings_conversion import (
    read_options,
    read_settings,
)
from ...services.switch import switch_clips, update_bakes
from ..app_handlers import install_app_handlers
from ..pose_preview import pose_preview
from ..report_store import report_store
from ..report_updater import report_updater

MAX_REPORT_LINES = 50  # per call to `_report_lines`, in the Info editor; the panel lists everything
MAX_PROBLEMS = 5

Bones: TypeAlias = dict[bpy.types.Object, list[str]]


def run_operator(
    operator: PropertyValues,
    context: AddonContext,
    prompt_user: Callable[[str], OperatorResult] | None = None,
) -> OperatorResult:
    """Run `operator`, and report a SlerpBakeError. `prompt_user` asks about an edited bake."""
    name = operator.bl_idname.removeprefix("SLERP_BAKE_OT_")
    if name != "preview":
        pose_preview.stop()
    try:
        _COMMANDS[name](operator, context)
    except SlerpBakeError as error:
        if prompt_user and isinstance(error, EditedBakeError):
            return prompt_user(error.question)
        operator.report({"ERROR"}, str(error))
        return {"CANCELLED"}
    return {"FINISHED"}


def _run_analyze(operator: PropertyValues, context: AddonContext) -> None:
    bones = get_operator_bones(operator, context)
    with _show_progress(context.window_manager) as progress:
        report = api.analyze(
            bones,
            actions=operator.actions,
            evaluated_pose=operator.evaluated_pose,
            report_progress=progress,
            **read_options(operator),
        )
    publish_analysis(operator, bones, report)


def publish_analysis(operator: PropertyValues, bones: Bones, report: Report) -> None:
    """Show the `report` of an Analyze or a pose scan."""
    if not operator.evaluated_pose:
        report.require_result()
    has_no_pops = operator.evaluated_pose and not report.pop_count
    _publish_report(operator, bones, report, report.format_summary() + "; no pops" * has_no_pops)


def _run_fix_flips(operator: PropertyValues, context: AddonContext) -> None:
    bones = get_operator_bones(operator, context)
    report = api.fix_flips(bones, actions=operator.actions, **read_options(operator))
    _publish_report(operator, bones, report, report.format_summary())


def _run_bake(operator: PropertyValues, context: AddonContext) -> None:
    bones = get_operator_bones(operator, context)
    with _show_progress(context.window_manager) as progress:
        report = api.bake(
            bones,
            actions=operator.actions,
            keep_edits=operator.keep_edits,
            discard_edits=operator.discard_edits,
            report_progress=progress,
            **read_options(operator),
        )
    _publish_report(operator, bones, report, f"Baked. {report.format_summary()}")


def _run_convert(operator: PropertyValues, context: AddonContext) -> None:
    with _show_progress(context.window_manager) as progress:
        report = api.convert_rotation_mode(
            get_operator_bones(operator, context),
            operator.rotation_mode,
            tolerance_degrees=operator.tolerance_degrees,
            report_progress=progress,
        )
    warnings = report.list_warnings()
    _report_lines(operator, "WARNING", warnings)
    status_line = "; ".join((report.format_summary(), *warnings[:1]))
    _report_lines(operator, "WARNING" if warnings else "INFO", [status_line])


def _run_restore(operator: PropertyValues, context: AddonContext) -> None:
    messages = api.restore(get_operator_bones(operator, context), actions=operator.actions)
    _report_lines(operator, "INFO", messages)


def _run_apply(operator: PropertyValues, context: AddonContext) -> None:
    messages = api.apply(get_operator_bones(operator, context), actions=operator.actions)
    _report_lines(operator, "INFO", messages)


def _run_play(operator: PropertyValues, context: AddonContext) -> None:
    selections = resolve_scope(get_operator_bones(operator, context), operator.actions)
    _report_lines(operator, "WARNING", switch_clips(selections, show_baked=operator.baked))


def _run_update_bake(operator: PropertyValues, context: AddonContext) -> None:
    selections = resolve_scope(get_operator_bones(operator, context), "ACTIVE")
    policy = get_edit_policy(keep=operator.keep_edits, discard=operator.discard_edits)
    _report_lines(operator, "WARNING", update_bakes(selections, policy))


def _run_preview(operator: PropertyValues, context: AddonContext) -> None:
    if pose_preview.mode == operator.mode:
        pose_preview.stop()
    else:
        install_app_handlers()
        pose_preview.start(
            operator.mode, report_store.entries, read_settings(context.scene.slerp_bake)
        )


def _run_verify(operator: PropertyValues, context: AddonContext) -> None:
    results = api.verify(get_operator_bones(operator, context), actions=operator.actions)
    problems = [
        problem.describe(result.action) for result in results for problem in result.problems
    ]
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"and {len(problems) - MAX_PROBLEMS} more"]
    if problems:
        raise SlerpBakeError("\n".join(problems))
    _report_lines(operator, "INFO", (f'"{r.action}" is intact: {r.digest}' for r in results))


def _run_export(operator: PropertyValues, context: AddonContext) -> None:
    filepath = operator.filepath or operator.get_default_path()
    if not filepath:
        raise SlerpBakeError("Give a filepath, or save the .blend file to export beside it")
    path = bpy.path.abspath(filepath)
    report = api.export(
        get_operator_bones(operator, context),
        path,
        actions=operator.actions,
        **read_options(operator),
    )
    track_count = sum(not entry.skipped for entry in report.entries)
    _report_results(operator, report, f'Exported {format_count(track_count, "track")} to "{path}"')


def _run_long_way(operator: PropertyValues, context: AddonContext) -> None:
    target, frame = _select_target(operator, context), operator.frame
    if not operator.properties.is_property_set("frame"):
        frame = to_action_frame(target.clip, context.scene.frame_float)
    bones, action = {target.clip.owner: target.bones}, target.clip.action
    messages = api.long_way(
        bones, frame, actions=action, enable=operator.enable, extra_turns=operator.extra_turns
    )
    _report_lines(operator, "INFO", messages)
    report_store.mark_direction(
        target.clip.name, get_public_name(target.bones[0]), frame, is_long_way=operator.enable
    )
    report_updater.note_row_command()


def _run_fix_finding(operator: PropertyValues, context: AddonContext) -> None:
    frame = operator.frame if operator.properties.is_property_set("frame") else None
    report = fix_finding(_select_target(operator, context), frame, keep_spins=operator.keep_spins)
    _report_results(operator, report, report.format_summary())
    report_updater.note_row_command()


def _run_repair_range(operator: PropertyValues, context: AddonContext) -> None:
    if not all(map(operator.properties.is_property_set, ("frame_start", "frame_end"))):
        raise SlerpBakeError("Give frame_start and frame_end, between which the keys are replaced")
    if operator.properties.is_property_set("bone"):
        clip, names = _select_target(operator, context)
        bones, actions = {clip.owner: names}, clip.action
    else:
        bones, actions = get_operator_bones(operator, context), "ACTIVE"
    frame_range = operator.frame_start, operator.frame_end
    _report_lines(operator, "INFO", api.repair_range(bones, frame_range, actions=actions))
    report_updater.note_row_command()


def _select_target(operator: PropertyValues, context: AddonContext) -> Selection:
    """Return the one bone that the operator names or, by default, the active one."""
    owner = bpy.data.objects.get(operator.object) if operator.object else context.object
    if owner is None:
        raise SlerpBakeError(f'There is no object "{operator.object}"; analyze again')
    bone = from_public_name(operator.bone)
    if not operator.properties.is_property_set("bone") and owner.mode == "POSE":
        bone = selection.get_active_bone(context, owner)
    if not find_rotatable(owner, bone):
        raise SlerpBakeError(f'"{owner.name}" has no bone "{bone}"; check the spelling')
    if not operator.action:
        return Selection(find_current_clip(owner, context.scene.frame_float), [bone])
    for clip in selection.list_all_clips([owner]):
        if clip.name == operator.action:
            return Selection(clip, [bone])
    raise SlerpBakeError(f'"{owner.name}" has no action "{operator.action}"; analyze again')


_COMMANDS = {
    "analyze": _run_analyze,
    "fix_flips": _run_fix_flips,
    "bake": _run_bake,
    "convert_rotation_mode": _run_convert,
    "restore": _run_restore,
    "apply": _run_apply,
    "play": _run_play,
    "update_bake": _run_update_bake,
    "preview": _run_preview,
    "verify": _run_verify,
    "export": _run_export,
    "scan_pose": _run_analyze,
    "fix_finding": _run_fix_finding,
    "repair_range": _run_repair_range,
    "long_way": _run_long_way,
}


def get_operator_bones(operator: PropertyValues, context: AddonContext) -> Bones:
    """Return the selected objects, each with the bones that the operator covers."""
    include_unselected = getattr(operator, "bones", "ALL") == "ALL"
    return selection.get_selected_bones(context, include_unselected=include_unselected)


@contextmanager
def _show_progress(manager: bpy.types.WindowManager) -> Iterator[ProgressCallback]:
    """Yield a callback that shows progress on the mouse pointer."""
    manager.progress_begin(0, 1)
    try:
        manager.progress_update(0)
        yield lambda completed_count, total: manager.progress_update(completed_count / total)
    finally:
        manager.progress_end()


def _publish_report(operator: PropertyValues, bones: Bones, report: Report, summary: str) -> None:
    install_app_handlers()
    scope = ReportScope.from_bones(bones, all_actions=operator.actions == "ALL")
    report_updater.show_report(report, scope)
    _report_results(operator, report, summary)


def _report_results(operator: PropertyValues, report: Report, summary: str) -> None:
    """Report the findings, the warnings and then `summary`, which stays in the status bar."""
    entries = report.entries
    _report_lines(
        operator,
        "INFO",
        (e.describe_finding(f) for e in entries for f in (*e.fixed_findings, *e.findings)),
    )
    level = "WARNING" if report.needs_attention else "INFO"
    _report_lines(operator, level, report.list_warnings())
    other_counts = report.format_other_counts()
    if influenced_count := sum(bool(entry.influences and entry.track) for entry in entries):
        other_counts.append(f"{influenced_count} also rotated by constraints, drivers or modifiers")
    status_line = "; ".join((summary, *other_counts, *report.warnings[:1]))
    _report_lines(operator, level, [status_line])


def _report_lines(operator: PropertyValues, level: str, lines: Iterable[str]) -> None:
    for line in islice(lines, MAX_REPORT_LINES):
        operator.report({level}, line)
