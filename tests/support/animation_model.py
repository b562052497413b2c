"""A model of what an animator keyed, and of what each command must leave in an action.

The model never reads a bake record or a source store. A curve is a `snapshot_curve` snapshot, and a
track is the list of one bone's rotation curves. Expected results come from running a command once,
on a scratch rig that has no history.
"""

import pickle
from contextlib import contextmanager
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Euler

from slerp_bake.addon.blender import compat, data_paths
from support.oracle import measure_degrees
from support.scenes import (
    KEYFRAME_COLUMNS,
    get_action,
    get_rotation_curves,
    get_slot,
    make_rig,
    ops,
    snapshot_curve,
)

POSITION_COLUMNS = ("co", "handle_left", "handle_right")
# Four samples in each frame, over every frame that the state machine can key and a margin.
SAMPLE_FRAMES = tuple(np.arange(-8, 72, 0.25).tolist())
TOLERANCE_DEGREES = 0.01

_results = {}


@dataclass
class BoneModel:
    mode: str
    source: list
    settings: dict | None = None  # None while the bone is not baked
    bake: list | None = None  # as last written or edited, whether or not the action shows it
    base: list | None = None  # the source that `bake` was made from
    is_edited: bool = False
    keyed_frames: set = field(default_factory=set)  # of the poses keyed on the bake
    # Sources and settings from before each retime of the bake that no command has seen yet.
    retime_history: list = field(default_factory=list)
    has_mixed_edits: bool = False  # the bake was both retimed and edited
    is_source_exact: bool = True  # False once retiming may have rounded it differently

    @property
    def is_baked(self):
        return self.settings is not None

    def get_expected_bake(self):
        return run_on_scratch_rig("bake", self.mode, self.source, self.settings)

    def rebake_track(self, settings):
        self.discard_bake()
        self.settings, self.base = settings, self.source
        self.bake = self.get_expected_bake()

    def discard_bake(self):
        self.settings = self.bake = self.base = None
        self.is_edited = self.has_mixed_edits = False
        self.keyed_frames, self.retime_history = set(), []


@dataclass
class ActionModel:
    bones: list[BoneModel]
    location_curves: dict = field(default_factory=dict)  # by (bone index, array index)
    shows_source: bool = False

    @property
    def is_baked(self):
        return any(bone.is_baked for bone in self.bones)

    def shows_bake_of(self, bone):
        return bone.is_baked and not self.shows_source

    def show_bake(self):
        """Show the bake, and refresh every baked bone that has no edits."""
        self.shows_source = False
        for bone in self.bones:
            if bone.is_baked and not bone.is_edited:
                bone.rebake_track(bone.settings)


def snapshot_ungrouped_curve(curve):
    """`snapshot_curve` without the group's name, which follows the bone's."""
    return snapshot_curve(curve) | {"group": None}


def get_positions(curve, column="co"):
    return np.frombuffer(curve[column], np.float32).reshape(-1, 2)


def list_key_frames(track):
    return sorted({frame for curve in track for frame in get_positions(curve)[:, 0].tolist()})


def retime_track(track, scale, offset):
    def retime_column(curve, column):
        return (get_positions(curve, column) * (scale, 1) + (offset, 0)).astype("f").tobytes()

    return [curve | {c: retime_column(curve, c) for c in POSITION_COLUMNS} for curve in track]


def match_tracks(actual, expected, *, exact=True):
    """Compare bit for bit, or with `exact=False` allow rounding in key and handle positions."""
    if exact or actual == expected:
        return actual == expected
    without_positions = dict.fromkeys(POSITION_COLUMNS)
    return len(actual) == len(expected) and all(
        first | without_positions == second | without_positions
        and all(
            np.allclose(get_positions(first, column), get_positions(second, column), atol=1e-4)
            for column in POSITION_COLUMNS
        )
        for first, second in zip(actual, expected)
    )


def write_track(rig, mode, track):
    path = data_paths.join_path("Bone", data_paths.get_rotation_property(mode))
    for index, snapshot in enumerate(track):
        curve = compat.create_fcurve(get_action(rig), get_slot(rig), path, index, "Bone")
        curve.mute, curve.lock, curve.extrapolation, curve.auto_smoothing = snapshot["settings"]
        for modifier_type, properties in snapshot["modifiers"]:
            modifier = curve.modifiers.new(modifier_type)
            for name, value in properties.items():
                if getattr(modifier, name) != value:
                    setattr(modifier, name, value)
        curve.keyframe_points.add(len(get_positions(snapshot)))
        for name, (_, dtype) in KEYFRAME_COLUMNS.items():
            curve.keyframe_points.foreach_set(name, np.frombuffer(snapshot[name], dtype).copy())


@contextmanager
def remove_new_data_blocks():
    """On exit, remove the objects, armatures and actions that the block created."""

    def list_data_blocks():
        return {*bpy.data.objects, *bpy.data.armatures, *bpy.data.actions}

    existing = list_data_blocks()
    try:
        yield
    finally:
        if bpy.context.object:
            bpy.ops.object.mode_set(mode="OBJECT")
        bpy.data.batch_remove(list_data_blocks() - existing)


def run_on_scratch_rig(command, mode, track, settings):
    """The track that one `command` makes of `track`, on a new rig."""
    cache_key = pickle.dumps((command, mode, track, settings))
    if cache_key not in _results:
        with remove_new_data_blocks():
            rig = make_rig(name="Scratch", mode=mode)
            write_track(rig, mode, track)
            getattr(ops, command)(**settings)
            _results[cache_key] = [
                snapshot_ungrouped_curve(curve) for curve in get_rotation_curves(rig)
            ]
    return _results[cache_key]


def evaluate_track(mode, track, frames=SAMPLE_FRAMES):
    """The quaternion that Blender evaluates at each of `frames`."""
    cache_key = pickle.dumps((mode, track, frames))
    if cache_key not in _results:
        owner = bpy.data.objects.new("Scratch", None)
        compat.create_action("Scratch", owner)
        write_track(owner, mode, track)
        fcurves = compat.list_fcurves(get_action(owner), get_slot(owner))
        rows = zip(*(map(curve.evaluate, frames) for curve in fcurves))
        if mode != "QUATERNION":
            rows = (Euler(row, mode).to_quaternion()[:] for row in rows)
        _results[cache_key] = np.array(list(rows))
        bpy.data.batch_remove((get_action(owner), owner))
    return _results[cache_key]


def measure_difference_degrees(mode, first, second, frames=SAMPLE_FRAMES):
    """The largest angle between the poses that Blender evaluates for two tracks."""
    if first == second or not frames:
        return 0.0
    return measure_degrees(
        *(evaluate_track(mode, track, frames) for track in (first, second))
    ).max()


def clear_cache():
    _results.clear()
