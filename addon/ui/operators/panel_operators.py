"""The operators that only the panel's own buttons call. None of them changes a key."""

from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Context, Operator

from ...blender.types import AddonContext, OperatorResult


class Preview(Operator):
    """Play this version on the rig, without baking. Click again, or edit anything, to end it"""

    bl_idname = "slerp_bake.preview"
    bl_label = "Preview Rotation"
    bl_options = {"INTERNAL"}

    mode: EnumProperty(items=[(m, m.title(), "") for m in ("SOURCE", "NLERP", "SLERP", "SPLINE")])

    def execute(self, context: Context) -> OperatorResult:
        from . import commands

        return commands.run_operator(self, context)


class ShowChange(Operator):
    """Go to the frame of the first flip, or where the bake differs most from the source"""

    bl_idname = "slerp_bake.show_change"
    bl_label = "Go to Frame"
    bl_options = {"INTERNAL"}

    def execute(self, context: Context) -> OperatorResult:
        from .. import focus

        if entry := focus.get_focused_entry(context):
            focus.show_entry(context, entry, focus.find_lead_time(entry))
        return {"FINISHED"}


class SelectRow(Operator):
    """Select the bone, and go to its action and frame"""

    bl_idname = "slerp_bake.select_row"
    bl_label = "Go to Row"
    bl_options = {"INTERNAL"}

    index_name: EnumProperty(items=[(name, name, "") for name in ("finding_index", "bone_index")])
    index: IntProperty()

    def execute(self, context: AddonContext) -> OperatorResult:
        setattr(context.window_manager.slerp_bake, self.index_name, self.index)
        return {"FINISHED"}


class CopyDigest(Operator):
    """Copy the bake's SHA-256. The same keys and settings give the same digest on every machine"""

    bl_idname = "slerp_bake.copy_digest"
    bl_label = "Copy Digest"
    bl_options = {"INTERNAL"}

    digest: StringProperty(options={"SKIP_SAVE"})

    def execute(self, context: AddonContext) -> OperatorResult:
        context.window_manager.clipboard = self.digest
        self.report({"INFO"}, f"Copied {self.digest}")
        return {"FINISHED"}


PANEL_OPERATOR_CLASSES = (Preview, ShowChange, SelectRow, CopyDigest)
