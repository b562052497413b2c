"""The operators' names, options and tooltips. `commands` implements them."""

from pathlib import Path
from typing import TypeVar, cast

import bpy
from bpy.props import BoolProperty, FloatProperty, StringProperty
from bpy.types import Context, Event, Menu, Operator
from bpy_extras.io_utils import ExportHelper

from ...blender.compat import RELATIVE_PATH_OPTIONS
from ...blender.types import AddonContext, OperatorResult, PropertyValues
from ...services.setting_definitions import (
    FITTING_NAMES,
    READING_NAMES,
    SAMPLING_NAMES,
    SCENE_NAMES,
)
from ..properties import declare_settings, draw_setting_fields

_Class = TypeVar("_Class", bound=type)


class CommandOperator(Operator):
    """From a script it uses its own defaults; from a button or menu, the panel's settings."""

    field_names = cast(tuple[str, ...], ())  # what `draw` shows, if not the usual settings

    @classmethod
    def poll(cls, context: Context) -> bool:
        if reason := cls.get_poll_error(context):
            cls.poll_message_set(reason)
        return not reason

    @classmethod
    def get_poll_error(cls, context: AddonContext) -> str | None:
        """Return why the operator is unavailable, or None."""
        if context.mode not in ("POSE", "OBJECT"):
            return "Switch to Pose mode or Object mode"
        if context.mode == "OBJECT" and not len(context.view_layer.objects.selected):
            return "Nothing is selected. Select bones in Pose mode, or an animated object"
        return None

    def execute(self, context: Context) -> OperatorResult:
        from . import commands

        return commands.run_operator(self, context)

    def invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        for name in SCENE_NAMES:
            if hasattr(self, name) and not self.properties.is_property_set(name):
                setattr(self, name, getattr(context.scene.slerp_bake, name))
        return self.handle_invoke(context, event)

    def handle_invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        """Respond to a click, after `invoke` has copied the scene's settings."""
        return self.execute(context)

    def draw(self, context: Context) -> None:
        if self.layout and self.field_names:
            self.layout.use_property_split = True
            for name in self.field_names:
                self.layout.prop(self, name)
        elif self.layout:
            draw_setting_fields(self.layout, self)


@declare_settings("actions")
class ExistingBakeOperator(CommandOperator):
    """Works on whole bakes, whichever bones are selected."""

    @classmethod
    def get_poll_error(cls, context: AddonContext) -> str | None:
        if not any("slerp_bake" in action for action in bpy.data.actions):
            return "Nothing has been baked yet. Bake first"
        return super().get_poll_error(context)


@declare_settings(*READING_NAMES, *SAMPLING_NAMES, "evaluated_pose")
class Analyze(CommandOperator):
    """List flips, spins and jumps, and measure how evenly each bone rotates. Changes nothing"""

    bl_idname = "slerp_bake.analyze"
    bl_label = "Analyze Rotations"


@declare_settings(*READING_NAMES, *SAMPLING_NAMES)
class ScanPose(CommandOperator):
    """Step through the frames, and list the pops that constraints and drivers cause. Esc cancels"""

    bl_idname = "slerp_bake.scan_pose"
    bl_label = "Scan Evaluated Pose"

    evaluated_pose = True

    def handle_invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        from .modal_scan import ModalScan

        self._scan = ModalScan(self, context)
        return self._scan.start(context)

    def modal(self, context: Context, event: Event) -> OperatorResult:
        return self._scan.handle_event(context, event)

    def cancel(self, context: Context) -> None:
        self._scan.stop(context)


@declare_settings(*READING_NAMES)
class FixFlips(CommandOperator):
    """Make bones take the short way round, by fixing your own keys. They stay editable"""

    bl_idname = "slerp_bake.fix_flips"
    bl_label = "Fix Rotation Flips"
    bl_options = {"REGISTER", "UNDO"}


class RebakingOperator(CommandOperator):
    """From a button or menu, it asks what to do with an edited bake."""

    keep_edits: BoolProperty(
        name="Keep Edits",
        description="Convert the poses that were keyed on the bake to source keys",
        options={"SKIP_SAVE", "HIDDEN"},
    )
    discard_edits: BoolProperty(
        name="Discard Edits",
        description="Replace baked rotation keys even if they were edited",
        options={"SKIP_SAVE", "HIDDEN"},
    )

    def handle_invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        from . import commands

        def prompt_user(question: str) -> OperatorResult:
            settings = {n: getattr(self, n) for n in SCENE_NAMES if hasattr(self, n)}

            def draw_choices(menu: Menu, context: Context) -> None:
                assert menu.layout is not None
                menu.layout.operator_context = "EXEC_DEFAULT"
                menu.layout.label(text=question, translate=False)
                for option, text in (
                    ("keep_edits", "Keep Edits"),
                    ("discard_edits", "Discard Edits"),
                ):
                    button = menu.layout.operator(self.bl_idname, text=text)
                    for name, value in (settings | {option: True}).items():
                        setattr(button, name, value)

            context.window_manager.popup_menu(draw_choices, title="Bake again?", icon="QUESTION")
            return {"INTERFACE"}

        return commands.run_operator(self, context, prompt_user)


@declare_settings(*READING_NAMES, *SAMPLING_NAMES, *FITTING_NAMES)
class Bake(RebakingOperator):
    """Key every frame with even, flip-free rotation. Restore brings your own keys back"""

    bl_idname = "slerp_bake.bake"
    bl_label = "Slerp Bake"
    bl_options = {"REGISTER", "UNDO"}


class UpdateBake(RebakingOperator):
    """Bake the edited and outdated bones again, each with the settings that it was baked with"""

    bl_idname = "slerp_bake.update_bake"
    bl_label = "Update Slerp Bake"
    bl_options = {"UNDO", "INTERNAL"}


@declare_settings("rotation_mode", "tolerance_degrees", "bones")
class ConvertRotationMode(CommandOperator):
    """Change the bones' rotation mode, and convert their keys in every action of the rig"""

    bl_idname = "slerp_bake.convert_rotation_mode"
    bl_label = "Convert Rotation Mode"
    bl_options = {"REGISTER", "UNDO"}

    def handle_invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Convert")

    field_names = ("bones", "rotation_mode", "tolerance_degrees")


class Restore(ExistingBakeOperator):
    """Put your own keys back. A bake that you have edited is kept as a copy"""

    bl_idname = "slerp_bake.restore"
    bl_label = "Restore Source Keys"
    bl_options = {"REGISTER", "UNDO"}


class Apply(ExistingBakeOperator):
    """Make the bake final: bring it up to date, and delete the stored source"""

    bl_idname = "slerp_bake.apply"
    bl_label = "Apply Slerp Bake"
    bl_options = {"REGISTER", "UNDO"}

    def handle_invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        return context.window_manager.invoke_confirm(
            self,
            event,
            title="Apply the bake?",
            message="The stored source keys are deleted.",
            confirm_text="Apply",
            icon="WARNING",
        )


class Verify(ExistingBakeOperator):
    """Check that the baked keys are, bit for bit, what the source gives"""

    bl_idname = "slerp_bake.verify"
    bl_label = "Verify Slerp Bake"


class Play(ExistingBakeOperator):
    """Switch playback between your own keys and the bake. Both are kept"""

    bl_idname = "slerp_bake.play"
    bl_label = "Play Source or Bake"
    bl_options = {"UNDO"}

    baked: BoolProperty(name="Baked", default=True)


@declare_settings(*READING_NAMES, *SAMPLING_NAMES)
class Export(CommandOperator, ExportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Save the integer samples and their step metrics as .json or .csv"""

    bl_idname = "slerp_bake.export"
    bl_label = "Export Slerp Samples"

    filename_ext = ".slerp.json"
    check_extension = None  # the file browser must not replace .csv with `filename_ext`

    # Redeclared, because `ExportHelper` does not accept paths relative to the .blend file.
    filepath: StringProperty(subtype="FILE_PATH", options=RELATIVE_PATH_OPTIONS)
    filter_glob: StringProperty(default="*.json;*.csv", options={"HIDDEN"})

    def handle_invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        self.filepath = self.filepath or self.get_default_path() or f"untitled{self.filename_ext}"
        ExportHelper.invoke(self, context, event)
        return {"RUNNING_MODAL"}

    def get_default_path(self) -> str:
        """Return a path next to the .blend file, or an empty string if that is unsaved."""
        return bpy.data.filepath and str(Path(bpy.data.filepath).with_suffix(self.filename_ext))


def declare_target(cls: _Class) -> _Class:
    """Declare the properties by which a row of the findings list names its bone."""
    defaults = {
        "object": "the active object",
        "action": "its active action",
        "bone": "the active or selected bones. Empty for the object itself",
    }
    for name, default in defaults.items():
        cls.__annotations__[name] = StringProperty(
            description=f"By default {default}", options={"SKIP_SAVE", "HIDDEN"}
        )
    return cls


@declare_target
@declare_settings("extra_turns")
class LongWay(CommandOperator):
    """Set which way the active bone rotates between the keys around the playhead"""

    bl_idname = "slerp_bake.long_way"
    bl_label = "Set Rotation Direction"
    bl_options = {"REGISTER", "UNDO"}

    frame: FloatProperty(
        description="In the action's time; by default the playhead", options={"SKIP_SAVE", "HIDDEN"}
    )
    enable: BoolProperty(name="Long Way", default=True, options={"SKIP_SAVE"})

    field_names = ("enable", "extra_turns")


@declare_target
@declare_settings("keep_spins")
class FixFinding(CommandOperator):
    """Fix this flip, and leave the others"""

    bl_idname = "slerp_bake.fix_finding"
    bl_label = "Fix Rotation Flip"
    bl_options = {"UNDO", "INTERNAL"}

    frame: FloatProperty(
        description="Where the flip starts; unset for a blend flip", options={"SKIP_SAVE"}
    )


@declare_target
@declare_settings("bones", "frame_start", "frame_end")
class RepairRange(CommandOperator):
    """Replace the rotation keys between two frames with a slerp between the poses on them"""

    bl_idname = "slerp_bake.repair_range"
    bl_label = "Repair Rotation Range"
    bl_options = {"REGISTER", "UNDO"}

    def invoke(self, context: AddonContext, event: Event) -> OperatorResult:
        if self.properties.is_property_set("frame_start"):
            return self.execute(context)
        scene, values = context.scene, cast(PropertyValues, self)
        values.frame_start, values.frame_end = (
            (scene.frame_preview_start, scene.frame_preview_end)
            if scene.use_preview_range
            else (scene.frame_current - 1, scene.frame_current + 1)
        )
        return context.window_manager.invoke_props_dialog(self, confirm_text="Repair")

    field_names = ("bones", "frame_start", "frame_end")


OPERATOR_CLASSES = (
    Analyze,
    ScanPose,
    FixFlips,
    Bake,
    ConvertRotationMode,
    Restore,
    Apply,
    Verify,
    Play,
    Export,
    LongWay,
    FixFinding,
    RepairRange,
    UpdateBake,
)
