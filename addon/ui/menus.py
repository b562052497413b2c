"""The entries in Blender's own menus, which also put the operators in F3 search."""

from bpy.types import Context, Menu, UILayout

from ..blender.types import PropertyValues

PARENT_MENUS = ("VIEW3D_MT_pose", "VIEW3D_MT_object_animation", "GRAPH_MT_key", "DOPESHEET_MT_key")
_OPERATOR_GROUPS = (
    ("analyze", "fix_flips", "bake"),
    ("scan_pose", "repair_range"),
    ("convert_rotation_mode",),
    ("restore", "apply"),
    ("verify", "export"),
)


class Submenu(Menu):
    bl_idname = "SLERP_BAKE_MT_commands"
    bl_label = "Slerp Bake"

    def draw(self, context: Context | None) -> None:
        assert self.layout is not None
        self.layout.operator_context = "INVOKE_DEFAULT"
        for index, names in enumerate(_OPERATOR_GROUPS):
            if index:
                self.layout.separator()
            for name in names:
                self.layout.operator(f"slerp_bake.{name}")
        self.layout.separator()
        draw_direction_buttons(
            self.layout, ("Rotate the Short Way", "Rotate the Long Way", "Rotate an Extra Turn")
        )


def draw_direction_buttons(layout: UILayout, labels: tuple[str, str, str]) -> None:
    """Draw a button for the short way, the long way and an extra turn."""
    for label, (is_long_way, extra_turns) in zip(labels, ((False, 0), (True, 0), (False, 1))):
        button: PropertyValues = layout.operator("slerp_bake.long_way", text=label)
        button.enable, button.extra_turns = is_long_way, extra_turns


def draw_submenu_entry(parent: Menu, context: Context) -> None:
    """Append the submenu to `parent`."""
    assert parent.layout is not None
    parent.layout.separator()
    parent.layout.menu(Submenu.bl_idname)
