"""The settings, declared once for the operators, the panel and the command line.

Registration and the parser import this module, so it must not import bpy, NumPy or `core`.
"""

from itertools import permutations
from typing import Any

_EULER_ORDERS = tuple(map("".join, permutations("XYZ")))

# By name: the name of the `bpy.props` function, and its keyword arguments.
SETTING_DEFINITIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "method": ("EnumProperty", {
        "name": "Method",
        "description": "How the rotation is interpolated between keys",
        "items": (
            ("SLERP", "Slerp", "Rotate at an even rate along the shortest arc"),
            ("NLERP", "Nlerp", "Rotate as Blender does, faster mid-swing, but without flips"),
            ("SPLINE", "Spline", "Flow smoothly through the keys, ignoring their handles"),
        ),
    }),
    "timing": ("EnumProperty", {
        "name": "Timing",
        "description": "Whether your easing is kept",
        "items": (
            ("CURVES", "Curves", "Keep the easing, overshoot and arcs of your curves"),
            ("EVEN", "Even", "Rotate at constant speed from key to key"),
        ),
    }),
    "precision": ("EnumProperty", {
        "name": "Precision",
        "description": "The grid that baked rotations lie on",
        "items": (
            ("Q24", "Q24", "As fine as Blender can store"),
            ("Q16", "Q16.16", "The grid of fixed-point game engines; good to 0.002 degrees"),
        ),
    }),
    "step": ("FloatProperty", {
        "name": "Step",
        "description": "Frames between baked keys. Below one for motion blur or slow motion",
        "default": 1, "min": 0.05, "max": 1000, "soft_max": 10, "step": 25,
    }),
    "key_density": ("EnumProperty", {
        "name": "Keys",
        "description": "How many keys the bake writes",
        "items": (
            ("DENSE", "Dense", "A key on every step"),
            ("SPARSE", "Sparse", "Few Bezier keys, which stay editable. Thins motion capture"),
        ),
    }),
    "tolerance_degrees": ("FloatProperty", {
        "name": "Tolerance",
        "description": "The degrees by which sparse or converted keys may miss a pose",
        "default": 0.1, "min": 0.001, "max": 10, "soft_max": 2, "step": 1, "precision": 3,
    }),
    "keep_spins": ("BoolProperty", {
        "name": "Keep Spins",
        "description": "Leave Euler and axis-angle rotations of over 180 degrees as keyed",
        "default": True,
    }),
    "bones": ("EnumProperty", {
        "name": "Bones",
        "description": "Which bones to work on in Pose mode",
        "items": (
            ("SELECTED", "Selected", "The selected bones"),
            ("ALL", "All", "Every bone, hidden ones too"),
        ),
    }),
    "actions": ("EnumProperty", {
        "name": "Actions",
        "description": "Which actions to work on",
        "items": (
            ("ACTIVE", "Active", "The active action or, without one, the NLA strips that play"),
            ("ALL", "All", "Every action that belongs to the rig"),
        ),
    }),
    "use_range": ("BoolProperty", {
        "name": "Frame Range",
        "description": "Work on part of the action only",
    }),
    "frame_start": ("IntProperty", {
        "name": "Start", "description": "First frame of the range, in the action's own time",
        "default": 1, "min": -1_048_574, "max": 1_048_574,
    }),
    "frame_end": ("IntProperty", {
        "name": "End", "description": "Last frame of the range, in the action's own time",
        "default": 250, "min": -1_048_574, "max": 1_048_574,
    }),
    "evaluated_pose": ("BoolProperty", {
        "name": "Evaluated Pose",
        "description": "Also step through the frames, to find pops from constraints and drivers",
    }),
    "extra_turns": ("IntProperty", {
        "name": "Extra Turns", "description": "Whole turns to add in the same direction",
        "default": 0, "min": 0, "max": 100, "soft_max": 10,
    }),
    "rotation_mode": ("EnumProperty", {
        "name": "Mode",
        "description": "The rotation mode to convert to",
        "items": (
            ("QUATERNION", "Quaternion", "No gimbal lock"),
            ("AUTO_EULER", "Auto Euler", "Each bone's Euler order furthest from gimbal lock"),
            *((order, f"{order} Euler", "") for order in _EULER_ORDERS),
            ("AXIS_ANGLE", "Axis Angle", "An angle about an axis"),
        ),
    }),
}  # fmt: skip

SAMPLING_NAMES = ("method", "timing", "precision", "step")
FITTING_NAMES = ("key_density", "tolerance_degrees")
RANGE_NAMES = ("use_range", "frame_start", "frame_end")
READING_NAMES = ("keep_spins", "bones", "actions", *RANGE_NAMES)
SCENE_NAMES = (*READING_NAMES, *SAMPLING_NAMES, *FITTING_NAMES, "rotation_mode")
