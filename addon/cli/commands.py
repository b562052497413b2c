"""Runs one command on one file."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import bpy

from ...core.model.errors import SlerpBakeError
from .. import api
from ..scene.scope import resolve_scope
from ..scene.track_reader import NoKeysError
from ..services.keep_edits import EditedBakeError
from ..services.report import Report, format_count
from ..services.settings_conversion import read_options
from . import output
from .coverage import assign_placeholder_actions, find_blocked_driver, iter_unchecked_keys
from .demo import build_demo_rig
from .file_io import (
    open_file,
    require_blend_suffix,
    require_safe_output,
    resolve_output_path,
    save_blend_file,
)
from .file_scope import read_file_scope, require_file_scope
from .results import CommandResult, ExitCode, create_error_result


def run_command(path: Path, options: Namespace) -> CommandResult:
    """Run `options.command` on `path`. Any error becomes the result's "error" field."""
    try:
        exit_code, (summary, *lines), fields = _COMMANDS[options.command](path, options)
    except SlerpBakeError as error:
        message = str(error)
    except Exception as error:  # one file must not stop the rest
        message = f"it was not processed, because of an unexpected {error!r}"
    else:
        return CommandResult(
            exit_code, [f"{path}: {summary}", *lines], {"file": str(path), **fields}
        )
    return create_error_result(path, message)


def _run_edit(
    edit_file: Callable[[Namespace], CommandResult], path: Path, options: Namespace
) -> CommandResult:
    """Open `path`, edit it and save the result."""
    output_path = resolve_output_path(path, options.output)
    open_file(path)
    require_safe_output(output_path, is_in_place=options.in_place)
    exit_code, (summary, *lines), fields = edit_file(options)
    save_blend_file(output_path)
    return CommandResult(exit_code, [f"{summary}; saved {output_path}", *lines], fields)


def _run_check(path: Path, options: Namespace) -> CommandResult:
    open_file(path)
    if options.evaluated_pose:
        assign_placeholder_actions()
    scope, report = (require_file_scope if options.object else read_file_scope)(options), Report()
    if scope.objects:
        with suppress(NoKeysError):
            report = api.analyze(
                scope.objects,
                actions=scope.actions,
                evaluated_pose=options.evaluated_pose,
                report_progress=options.report_progress,
                **read_options(options),
            )
    clauses = list(iter_unchecked_keys(scope, options))
    if clauses and not any(entry.track or entry.needs_attention for entry in report.entries):
        raise SlerpBakeError(f"the {clauses[0]}")
    if driver := options.evaluated_pose and find_blocked_driver():
        clauses.append(f"pose was scanned without {driver}, which needs scripts; scan in Blender")
    report = replace(report, warnings=(*report.warnings, *(f"The {text}" for text in clauses)))
    result = _build_result(
        report, report.format_summary() if report.entries else "No rotation keys"
    )
    if driver or _has_skipped_tracks(report):
        return result._replace(exit_code=ExitCode.INVALID_INPUT)
    return result


def _fix_flips(options: Namespace) -> CommandResult:
    objects, actions = require_file_scope(options)
    report = api.fix_flips(objects, actions=actions, **read_options(options))
    return _build_result(report, report.format_summary())


def _bake_actions(options: Namespace) -> CommandResult:
    objects, actions = require_file_scope(options)
    try:
        report = api.bake(
            objects,
            actions=actions,
            keep_edits=options.keep_edits,
            discard_edits=options.discard_edits,
            report_progress=options.report_progress,
            **read_options(options),
        )
    except EditedBakeError as error:
        raise SlerpBakeError(f"{error.question} Pass --keep-edits or --discard-edits") from error
    objects, actions = read_file_scope(options)  # a linked action now has a local copy
    bakes = [
        output.serialize_bake(clip) for clip, _ in resolve_scope(objects, actions) if clip.is_baked
    ]
    messages = api.apply(objects, actions=actions) if options.apply and bakes else []
    summary = f"Baked {format_count(len(bakes), 'action')}. {report.format_summary()}"
    exit_code, lines, fields = _build_result(report, summary)
    return CommandResult(exit_code, [*lines, *messages], {**fields, "bakes": bakes})


def _convert_modes(options: Namespace) -> CommandResult:
    report = api.convert_rotation_mode(
        require_file_scope(options).objects,
        options.rotation_mode,
        tolerance_degrees=options.tolerance_degrees,
        report_progress=options.report_progress,
    )
    return CommandResult(
        ExitCode.PROBLEMS_FOUND if report.refusals else ExitCode.SUCCESS,
        [report.format_summary(), *report.list_warnings()],
        output.serialize_conversion(report),
    )


def _repair_range(options: Namespace) -> CommandResult:
    objects, actions = require_file_scope(options, "ACTIVE")  # frames belong to one action
    return _build_edit_result(api.repair_range(objects, options.frame_range, actions=actions))


def _set_direction(options: Namespace) -> CommandResult:
    objects, actions = require_file_scope(options, "ACTIVE")
    return _build_edit_result(
        api.long_way(
            objects,
            options.frame,
            actions=actions,
            enable=not options.short,
            extra_turns=options.extra_turns,
        )
    )


def _run_verify(path: Path, options: Namespace) -> CommandResult:
    open_file(path)
    objects, actions = require_file_scope(options)
    if not any(clip.is_baked for clip, _ in resolve_scope(objects, actions)):
        raise SlerpBakeError("it holds no bake to verify. An applied bake has no source to check")
    results = api.verify(objects, actions=actions)
    intact_count = sum(result.is_intact for result in results)
    summary = f"{intact_count} of {format_count(len(results), 'bake')} intact"
    return CommandResult(
        ExitCode.SUCCESS if intact_count == len(results) else ExitCode.PROBLEMS_FOUND,
        [summary, *output.format_verification_table(results)],
        {"bakes": [output.serialize_verification(result) for result in results]},
    )


def _run_export(path: Path, options: Namespace) -> CommandResult:
    open_file(path)
    objects, actions = require_file_scope(options)
    report = api.export(objects, options.output, actions=actions, **read_options(options))
    track_count = sum(not entry.skipped for entry in report.entries)
    return _build_result(
        report, f"Exported {format_count(track_count, 'track')} to {options.output}"
    )


def _run_demo(path: Path, options: Namespace) -> CommandResult:
    require_blend_suffix(path)
    if path.exists():
        raise SlerpBakeError("it already exists; delete it, or choose another name with -o")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    report = api.bake(build_demo_rig())
    save_blend_file(path)
    lines = [report.format_summary(), "", *output.format_comparison_table(report)]
    return CommandResult(ExitCode.SUCCESS, lines, {})


_COMMANDS = {
    "check": _run_check,
    "fix": partial(_run_edit, _fix_flips),
    "bake": partial(_run_edit, _bake_actions),
    "convert": partial(_run_edit, _convert_modes),
    "repair": partial(_run_edit, _repair_range),
    "long-way": partial(_run_edit, _set_direction),
    "verify": _run_verify,
    "export": _run_export,
    "demo": _run_demo,
}


def _has_skipped_tracks(report: Report) -> bool:
    return any(entry.needs_attention and entry.track for entry in report.entries)


def _build_result(report: Report, summary: str) -> CommandResult:
    has_problems = report.flip_count + report.pop_count > 0 or _has_skipped_tracks(report)
    return CommandResult(
        ExitCode.PROBLEMS_FOUND if has_problems else ExitCode.SUCCESS,
        output.format_report(report, summary),
        output.serialize_report(report),
    )


def _build_edit_result(messages: list[str]) -> CommandResult:
    *warnings, summary = messages
    return CommandResult(ExitCode.SUCCESS, [summary, *warnings], {"warnings": warnings})
