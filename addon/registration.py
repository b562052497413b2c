"""Everything that enabling the extension adds to Blender.

The modules imported here only declare classes. They import their implementations, and NumPy
with them, on first use, so that Blender starts no slower.
"""

import sys
from typing import Any

import bpy

from .ui import menus, properties
from .ui.operators.declarations import OPERATOR_CLASSES
from .ui.operators.panel_operators import PANEL_OPERATOR_CLASSES
from .ui.panels.declarations import PANEL_CLASSES
from .ui.teardown import teardown_stack


def register() -> None:
    """Register the classes, properties, menu entries and the `blender -c` command."""
    operators = (*OPERATOR_CLASSES, *PANEL_OPERATOR_CLASSES)
    for cls in (*properties.PROPERTY_CLASSES, *operators, *PANEL_CLASSES, menus.Submenu):
        bpy.utils.register_class(cls)
        teardown_stack.callback(bpy.utils.unregister_class, cls)
    for owner, group in (
        (bpy.types.Scene, properties.SceneSettings),
        (bpy.types.WindowManager, properties.PanelState),
    ):
        setattr(owner, "slerp_bake", bpy.props.PointerProperty(type=group))  # noqa: B010
        teardown_stack.callback(delattr, owner, "slerp_bake")
    for name in menus.PARENT_MENUS:
        parent = getattr(bpy.types, name)
        parent.append(menus.draw_submenu_entry)
        teardown_stack.callback(parent.remove, menus.draw_submenu_entry)
    handle: Any = bpy.utils.register_cli_command("slerp_bake", _run_command_line)
    teardown_stack.callback(bpy.utils.unregister_cli_command, handle)


def unregister() -> None:
    """Undo `register`, and remove the handlers and timers that were added since."""
    teardown_stack.close()


def _run_command_line(arguments: list[str]) -> int:
    from .cli.main import main

    return main(arguments, "blender -c slerp_bake", [bpy.app.binary_path, *sys.argv[1:]])
