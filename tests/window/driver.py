"""Runs inside Blender: executes each line of JSON on standard input, and prints a response.

The code that tests send can call the functions below.
"""

import importlib
import json
import select
import sys
import tempfile
import traceback
from pathlib import Path

import bpy

PACKAGE = "bl_ext.tests.slerp_bake"
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()


def install_extension(zip_as_hex):
    archive, repository = (
        Path(TEMPORARY_DIRECTORY.name, "slerp_bake.zip"),
        Path(TEMPORARY_DIRECTORY.name, "repository"),
    )
    archive.write_bytes(bytes.fromhex(zip_as_hex))
    repository.mkdir()
    repositories = bpy.context.preferences.extensions.repos
    repositories.new(name="tests", module="tests", custom_directory=str(repository))
    bpy.ops.extensions.package_install_files(
        filepath=str(archive), repo="tests", enable_on_install=True
    )


def build_demo():
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
    with override_context("VIEW_3D"):
        import_addon_module("cli.demo").build_demo_rig()
        bpy.ops.view3d.view_axis(type="RIGHT")
        bpy.ops.ed.undo_push()
    space = get_area("VIEW_3D").spaces[0]
    space.region_3d.view_location, space.region_3d.view_distance = (0, 0.2, 0), 6
    space.show_region_ui = True


def open_tab(area_type):
    get_region(area_type, "UI").active_panel_category = "Slerp Bake"
    get_area(area_type).tag_redraw()


def import_addon_module(name):
    return importlib.import_module(f"{PACKAGE}.addon.{name}")


def get_window():
    return bpy.context.window_manager.windows[0]


def get_area(area_type):
    """Return the lowest area of type `area_type`."""
    return min((a for a in get_window().screen.areas if a.type == area_type), key=lambda a: a.y)


def get_region(area_type, name):
    return next(r for r in get_area(area_type).regions if r.type == name)


def override_context(area_type, name="WINDOW"):
    return bpy.context.temp_override(
        window=get_window(), area=get_area(area_type), region=get_region(area_type, name)
    )


def get_report_store():
    return import_addon_module("ui.report_store").report_store


def is_report_measured():
    updater = import_addon_module("ui.report_updater").report_updater
    is_idle = import_addon_module("ui.task_scheduler").task_scheduler.is_idle
    return get_report_store().is_ready and is_idle and not updater.unmeasured_entries


def get_preview():
    return import_addon_module("ui.pose_preview").pose_preview


def get_bake_summary():
    return import_addon_module("ui.bake_monitor").bake_monitor.summary


def get_rig():
    return bpy.context.view_layer.objects.active


def list_fcurves():
    data, compat = get_rig().animation_data, import_addon_module("blender.compat")
    return compat.list_fcurves(data.action, compat.get_slot_handle(data))


def get_first_fcurve():
    return list_fcurves()[0]


def get_second_keyframe():
    return get_first_fcurve().keyframe_points[1]


def get_hovered_command(area_type):
    """Return the command that the button under the pointer runs."""
    bpy.context.window_manager.clipboard = ""
    with override_context(area_type, "UI"):
        if bpy.ops.ui.copy_python_command_button.poll():
            bpy.ops.ui.copy_python_command_button()
    return bpy.context.window_manager.clipboard


def handle_request():
    if select.select([sys.stdin], [], [], 0)[0]:
        line = sys.stdin.readline()
        if not line:
            bpy.ops.wm.quit_blender()
            return None
        code, expression = json.loads(line)
        try:
            exec(code, globals())
            response = {"value": eval(expression, globals())}
        except Exception:
            response = {"error": traceback.format_exc()}
        print("\n@@" + json.dumps(response, default=list), flush=True)
    return 0.01


bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.show_tooltips = False
bpy.context.preferences.use_preferences_save = False
bpy.app.timers.register(handle_request, persistent=True)
