"""Application handlers that keep the panel current. Its first use installs them."""

import inspect

from bpy.app import handlers
from bpy.types import Depsgraph, Scene

from .bake_monitor import bake_monitor
from .drawing.draw_handlers import remove_draw_handlers
from .pose_preview import pose_preview
from .report_updater import report_updater
from .task_scheduler import task_scheduler
from .teardown import teardown_stack


def install_app_handlers() -> None:
    """Add the handlers, unless they are installed."""
    if _handle_file_load in handlers.load_pre:
        return
    teardown_stack.callback(_reset_ui)
    for event, handler in (
        ("depsgraph_update_post", _handle_depsgraph_update),
        ("frame_change_post", _handle_frame_change),
        ("undo_pre", _stop_preview),
        ("redo_pre", _stop_preview),
        ("save_pre", _stop_preview),
        ("undo_post", _handle_undo),
        ("redo_post", _handle_undo),
        ("load_pre", _handle_file_load),
    ):
        event_handlers = getattr(handlers, event)
        event_handlers.append(handler)
        teardown_stack.callback(event_handlers.remove, handler)


@handlers.persistent
def _handle_depsgraph_update(scene: Scene, depsgraph: Depsgraph) -> None:
    # Starting playback or setting the frame updates the actions too, along with the scene.
    has_key_edits = depsgraph.id_type_updated("ACTION") and not depsgraph.id_type_updated("SCENE")
    pose_preview.handle_update(has_key_edits=has_key_edits)
    task_scheduler.note_change(has_key_edits=has_key_edits)


@handlers.persistent
def _handle_frame_change(scene: Scene, depsgraph: Depsgraph) -> None:
    if pose_preview.mode:
        frame = inspect.currentframe()  # when Blender itself changes frame, it has no caller
        pose_preview.handle_frame_change(depsgraph, is_scripted=bool(frame and frame.f_back))


@handlers.persistent
def _stop_preview(*_: object) -> None:
    pose_preview.stop()


@handlers.persistent
def _handle_undo(*_: object) -> None:
    pose_preview.handle_undo()
    task_scheduler.note_change()


@handlers.persistent
def _handle_file_load(*_: object) -> None:
    _reset_ui()


def _reset_ui() -> None:
    pose_preview.reset()
    task_scheduler.cancel_tasks()
    report_updater.show_report(None)
    bake_monitor.reset()
    remove_draw_handlers()
