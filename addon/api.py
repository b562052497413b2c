"""The Python API, which the operators and the command line call too.

It needs no selection, context or registration. Each function completes or changes nothing, and
raises SlerpBakeError for a problem that the user can correct.
"""

import os
from pathlib import Path
from typing import Unpack

import bpy

from ..core.continuity.turn_paths import Direction
from ..core.model.errors import SlerpBakeError
from ..core.model.progress import ProgressCallback, ignore_progress
from .scene.scope import Actions, Objects, resolve_bones, resolve_scope
from .services import fix_flips as flip_service
from .services import key_edits
from .services.analyze import analyze_clips
from .services.apply import apply_bakes
from .services.bake import bake_clips
from .services.convert import ConversionReport, convert_rotation_modes
from .services.export import export_samples
from .services.keep_edits import get_edit_policy
from .services.pose_scan import complete_scan, scan_poses
from .services.report import Report, ReportedFinding
from .services.restore import restore_sources
from .services.settings_conversion import (
    Options,
    check_frame_range,
    check_option,
    create_settings,
    to_tolerance,
)
from .services.verify import Verification, verify_bakes

__all__ = ["ConversionReport", "Report", "ReportedFinding", "SlerpBakeError", "Verification"]


def analyze(
    objects: Objects,
    *,
    actions: Actions = "ACTIVE",
    evaluated_pose: bool = False,
    report_progress: ProgressCallback = ignore_progress,
    **options: Unpack[Options],
) -> Report:
    """List the findings in the keys that play and, with `evaluated_pose`, the pops."""
    selections, settings, pops = resolve_scope(objects, actions), create_settings(options), None
    if evaluated_pose:
        pops = complete_scan(
            scan_poses([clip for clip, _ in selections], settings), report_progress
        )
    return analyze_clips(selections, settings, pops)


def fix_flips(
    objects: Objects, *, actions: Actions = "ACTIVE", **options: Unpack[Options]
) -> Report:
    """Correct flips and wraps in the keys themselves."""
    return flip_service.fix_flips(resolve_scope(objects, actions), create_settings(options))


def bake(
    objects: Objects,
    *,
    actions: Actions = "ACTIVE",
    keep_edits: bool = False,
    discard_edits: bool = False,
    report_progress: ProgressCallback = ignore_progress,
    **options: Unpack[Options],
) -> Report:
    """Replace the rotation curves with a bake, and store their source with the action."""
    return bake_clips(
        resolve_scope(objects, actions),
        create_settings(options),
        edit_policy=get_edit_policy(keep=keep_edits, discard=discard_edits),
        report_progress=report_progress,
    )


def restore(objects: Objects, *, actions: Actions = "ACTIVE") -> list[str]:
    """Put the sources of whole bakes back. Return messages for the user."""
    return restore_sources(resolve_scope(objects, actions))


def apply(objects: Objects, *, actions: Actions = "ACTIVE") -> list[str]:
    """Bring whole bakes up to date, and drop their sources. Return messages for the user."""
    return apply_bakes(resolve_scope(objects, actions))


def verify(objects: Objects, *, actions: Actions = "ACTIVE") -> list[Verification]:
    """Compare each bake with what its source gives, bit for bit."""
    return verify_bakes(resolve_scope(objects, actions))


def export(
    objects: Objects,
    filepath: str | os.PathLike[str],
    *,
    actions: Actions = "ACTIVE",
    **options: Unpack[Options],
) -> Report:
    """Write the integer samples as JSON or CSV, by the extension of `filepath`."""
    path = Path(bpy.path.abspath(os.fspath(filepath)))
    return export_samples(resolve_scope(objects, actions), create_settings(options), path)


def convert_rotation_mode(
    objects: Objects,
    rotation_mode: str,
    *,
    tolerance_degrees: float = 0.1,
    report_progress: ProgressCallback = ignore_progress,
) -> ConversionReport:
    """Change the rotation mode, and convert the keys of every action."""
    check_option("rotation_mode", rotation_mode)
    tolerance = to_tolerance(tolerance_degrees)
    return convert_rotation_modes(resolve_bones(objects), rotation_mode, tolerance, report_progress)


def long_way(
    objects: Objects,
    frame: float,
    *,
    actions: Actions = "ACTIVE",
    enable: bool = True,
    extra_turns: int = 0,
) -> list[str]:
    """Key the direction of one track's segment at `frame`. Return messages for the user."""
    check_option("extra_turns", extra_turns)
    return key_edits.set_direction(
        resolve_scope(objects, actions), frame, Direction(enable, int(extra_turns))
    )


def repair_range(
    objects: Objects, frame_range: tuple[int, int], *, actions: Actions = "ACTIVE"
) -> list[str]:
    """Replace the keys within `frame_range` with slerp. Return messages for the user."""
    return key_edits.repair_range(resolve_scope(objects, actions), check_frame_range(frame_range))
