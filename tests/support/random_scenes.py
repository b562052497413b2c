"""Seeded random scenes: rotation keys, modifiers, locks, drivers and NLA stacks on one rig."""

import math
import random

import bpy
import numpy as np

from slerp_bake.addon.blender import compat, data_paths
from support.oracle import make_rotation, multiply_quaternions
from support.scenes import insert_channel_keys, push_down

KEYED_BONES = ("A", "B")
DRIVEN_BONE = "Driven"
BONES = (*KEYED_BONES, DRIVEN_BONE)
FIRST_FRAME, LAST_FRAME = -4, 24

EULER_ORDERS = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
MODES = ("QUATERNION",) * 7 + EULER_ORDERS + ("AXIS_ANGLE",) * 2
HANDLE_TYPES = ("FREE", "ALIGNED", "VECTOR", "AUTO", "AUTO_CLAMPED")
BLEND_TYPES = ("REPLACE",) * 5 + ("COMBINE",) * 2 + ("ADD", "SUBTRACT", "MULTIPLY")
EXTRAPOLATIONS = ("HOLD", "HOLD_FORWARD", "NOTHING")
CYCLE_MODES = ("REPEAT", "REPEAT", "REPEAT_OFFSET", "MIRROR", "NONE")


def list_enum_values(struct, name):
    return [item.identifier for item in struct.bl_rna.properties[name].enum_items]


INTERPOLATIONS = list_enum_values(bpy.types.Keyframe, "interpolation")
MODIFIER_TYPES = [t for t in list_enum_values(bpy.types.FModifier, "type") if t != "NULL"]


class SceneGenerator(random.Random):
    """Replaces the animation of `rig`, which has the `BONES`, with the scene of one seed."""

    def __init__(self, rig, seed):
        super().__init__(seed)
        self.rig = rig

    def draw_boolean(self, probability):
        return self.random() < probability

    def draw_vector(self, limit):
        return [self.uniform(-limit, limit) for _ in range(3)]

    def build_scene(self):
        self.rig.animation_data_clear()
        bpy.data.batch_remove(bpy.data.actions[:])
        for bone in self.rig.pose.bones:
            self.reset_bone(bone)
        if self.draw_boolean(0.6):
            self.add_nla_stack()
        else:
            self.add_action()
        if self.draw_boolean(0.15):
            self.add_driver()

    def reset_bone(self, bone):
        bone.rotation_mode = self.choice(MODES)
        bone.location = (0, 0, 0)
        bone.rotation_quaternion, bone.rotation_axis_angle = (1, 0, 0, 0), (0, 0, 1, 0)
        bone.rotation_euler = self.draw_vector(1) if self.draw_boolean(0.3) else (0, 0, 0)
        has_locks = self.draw_boolean(0.12)
        bone.lock_rotation = [has_locks and self.draw_boolean(0.5) for _ in range(3)]

    def add_action(self):
        compat.create_action(f"Act{len(bpy.data.actions)}", self.rig)
        bones = KEYED_BONES if self.draw_boolean(0.7) else [self.choice(KEYED_BONES)]
        for name in bones:
            self.add_track(self.rig.pose.bones[name])

    def draw_key_frames(self):
        frames = sorted(self.sample(range(13), self.randint(2, 5)))
        if self.draw_boolean(0.1):
            frames = [frame + self.choice((0, 0.25, 0.5)) for frame in frames]
        if self.draw_boolean(0.06):
            frames = sorted([*frames, self.choice(frames)])
        return frames

    def draw_quaternions(self, count):
        is_unit, flip_probability = self.draw_boolean(0.7), self.choice((0, 0, 0.4))
        pose, values = make_rotation(self.uniform(0, 200), self.draw_vector(1)), []
        for _ in range(count):
            scale = 1 if is_unit else self.uniform(0.5, 1.6)
            values.append(
                np.array(pose) * (-scale if self.draw_boolean(flip_probability) else scale)
            )
            if self.draw_boolean(0.9):
                step = make_rotation(self.uniform(5, 130), self.draw_vector(1))
                pose = multiply_quaternions(pose, step)
        return values

    def draw_angles(self, mode, count):
        is_wrapped, has_turns = self.draw_boolean(0.4), self.draw_boolean(0.15)
        angles, values = np.array(self.draw_vector(self.choice((1, 3)))), []
        axis = np.array(self.draw_vector(1))
        for _ in range(count):
            value = (angles + math.pi) % math.tau - math.pi if is_wrapped else angles.copy()
            if has_turns and self.draw_boolean(0.4):
                value[self.randrange(3)] += self.choice((-math.tau, math.tau))
            is_equivalent = self.draw_boolean(0.06)
            if mode == "AXIS_ANGLE":
                value = np.array(
                    [value[0], *axis / np.linalg.norm(axis) * self.choice((1, 1, 1.5))]
                )
                value *= -1 if is_equivalent else 1
            elif is_equivalent:
                value["XYZ".index(mode[1])] *= -1
                value = value % math.tau - math.pi
            values.append(value)
            if self.draw_boolean(0.9):
                angles, axis = angles + self.draw_vector(1.2), axis + self.draw_vector(0.4)
        return values

    def add_track(self, bone):
        mode, frames = bone.rotation_mode, self.draw_key_frames()
        if mode == "QUATERNION":
            values = self.draw_quaternions(len(frames))
        else:
            values = self.draw_angles(mode, len(frames))
        channels = range(len(values[0]))
        if self.draw_boolean(0.15):
            channels = sorted(self.sample(channels, self.randint(1, len(channels) - 1)))
        is_ragged, is_mixed = self.draw_boolean(0.15), self.draw_boolean(0.15)
        interpolation = self.choice(("BEZIER", "BEZIER", "LINEAR"))
        interpolations = [
            self.choice(INTERPOLATIONS) if is_mixed else interpolation for _ in frames
        ]
        has_custom_handles, extrapolates = self.draw_boolean(0.25), self.draw_boolean(0.12)
        smoothing, curves = self.choice(("CONT_ACCEL", "CONT_ACCEL", "NONE")), []
        for channel in channels:
            rows = range(len(frames))
            if is_ragged:
                rows = sorted(self.sample(rows, self.randint(1, len(rows))))
            curve = insert_channel_keys(
                self.rig, bone.name, data_paths.get_rotation_property(mode), channel,
                [(frames[row], values[row][channel]) for row in rows], smoothing=smoothing,
            )  # fmt: skip
            curve.extrapolation = "LINEAR" if extrapolates else "CONSTANT"
            curve.lock = self.draw_boolean(0.002)
            for point, row in zip(curve.keyframe_points, rows):
                point.interpolation = interpolations[row]
                if has_custom_handles:
                    self.set_handles(point)
            curves.append(curve)
        if self.draw_boolean(0.25):
            self.add_modifiers(curves)
        for curve in curves:
            curve.keyframe_points.handles_recalc()

    def set_handles(self, point):
        frame, value = point.co
        point.handle_left_type = point.handle_right_type = "FREE"
        point.handle_left = frame - self.uniform(0.3, 2), value + self.uniform(-0.15, 0.15)
        point.handle_right = frame + self.uniform(0.3, 2), value + self.uniform(-0.15, 0.15)
        point.handle_left_type, point.handle_right_type = self.choices(HANDLE_TYPES, k=2)

    def add_modifiers(self, curves):
        kinds = self.sample(MODIFIER_TYPES, self.choice((1, 1, 1, 2)))
        if self.draw_boolean(0.25):
            kinds = ["CYCLES"]
        # Blender accepts Cycles and Smooth only as the first modifier.
        first_only = [kind for kind in kinds if kind in ("CYCLES", "SMOOTH")]
        for kind in first_only[:1] + [kind for kind in kinds if kind not in first_only]:
            settings = self.draw_modifier_settings(kind)
            for curve in curves if self.draw_boolean(0.7) else [self.choice(curves)]:
                modifier = curve.modifiers.new(kind)
                for name, value in settings.items():
                    setattr(modifier, name, value)
                if kind == "ENVELOPE":
                    modifier.control_points.add(5)
                    # Assigning to a control point's attribute can crash Blender.
                    modifier.control_points.foreach_set("min", [-0.6])
                    modifier.control_points.foreach_set("max", [1.1])

    def draw_modifier_settings(self, kind):
        settings = {}
        if kind == "CYCLES" and self.draw_boolean(0.6):
            settings = {f"mode_{side}": self.choice(CYCLE_MODES) for side in ("before", "after")}
            settings["cycles_after"] = self.choice((0, 0, 1))
        elif kind == "NOISE":
            blend_type = self.choice(("REPLACE", "ADD", "SUBTRACT", "MULTIPLY"))
            settings = {"blend_type": blend_type, "strength": 0.2, "scale": 3}
        elif kind == "GENERATOR":
            settings = {"use_additive": self.draw_boolean(0.7), "coefficients": (0.2, 0.01)}
        elif kind == "FNGENERATOR":
            settings = {
                "use_additive": self.draw_boolean(0.7),
                "amplitude": 0.2,
                "value_offset": 0.3,
            }
        elif kind == "LIMITS":
            limits = {"min_x": 2.5, "max_x": 9, "min_y": -0.5, "max_y": 0.6}
            settings = {f"use_{name}": self.draw_boolean(0.5) for name in limits} | limits
        elif kind == "STEPPED":
            settings = {
                "frame_step": self.choice((2, 3, 1.5)),
                "frame_offset": self.choice((0, 0.5)),
            }
        if self.draw_boolean(0.1):
            settings |= {"use_influence": True, "influence": 0.5}
        if self.draw_boolean(0.1):
            settings |= {"use_restricted_range": True, "frame_end": 16, "frame_start": 3}
        return settings | {"mute": self.draw_boolean(0.05)}

    def add_driver(self):
        """Drive a channel of another bone by a rotation channel of bone A."""
        bones = self.rig.pose.bones
        target = bones[self.choice((DRIVEN_BONE, DRIVEN_BONE, "B"))]
        name = data_paths.get_rotation_property(target.rotation_mode)
        if target.name == DRIVEN_BONE and self.draw_boolean(0.5):
            name = "location"
        driver = target.driver_add(name, self.randrange(3)).driver
        driver.type = self.choice(("AVERAGE", "SUM"))
        source = driver.variables.new().targets[0]
        path = bones["A"].path_from_id(data_paths.get_rotation_property(bones["A"].rotation_mode))
        source.id, source.data_path = self.rig, f"{path}[{self.randrange(3)}]"

    def add_nla_stack(self):
        has_active_action = self.draw_boolean(0.35)
        for index in range(self.choice((1, 1, 2) if has_active_action else (1, 2, 2, 2, 3))):
            self.add_nla_track(is_bottom=index == 0)
        animation = self.rig.animation_data
        if self.draw_boolean(0.06):
            self.choice(animation.nla_tracks).is_solo = True
        if has_active_action:
            self.add_action()
            animation.action_blend_type = self.choice(BLEND_TYPES)
            animation.action_extrapolation = self.choice(EXTRAPOLATIONS)
            animation.action_influence = self.choice((1, 0.5, self.random()))

    def add_nla_track(self, is_bottom):
        self.add_action()
        strips = [push_down(self.rig, start=self.randint(-1, 5))]
        track = self.rig.animation_data.nla_tracks[-1]
        self.configure_strip(strips[0], is_bottom)
        if self.draw_boolean(0.35):
            action = strips[0].action
            if self.draw_boolean(0.75):
                self.add_action()
                action, self.rig.animation_data.action = self.rig.animation_data.action, None
            start = math.ceil(strips[0].frame_end) + self.choice((0, 2, 4))
            strips.append(track.strips.new(action.name, start, action))
            compat.assign_action(strips[1], action, next(iter(compat.get_slot_names(action))))
            self.configure_strip(strips[1], is_bottom)
            if start > strips[0].frame_end and self.draw_boolean(0.6):
                self.run_strip_operator(bpy.ops.nla.transition_add, track)
        if self.draw_boolean(0.12):
            self.run_strip_operator(bpy.ops.nla.meta_add, track)
            if self.draw_boolean(0.5):
                self.configure_blending(track.strips[0], is_bottom)
                track.strips[0].use_reverse = self.draw_boolean(0.2)
        track.mute = self.draw_boolean(0.05)

    def configure_strip(self, strip, is_bottom):
        if self.draw_boolean(0.12):
            strip.scale = self.choice((0.5, 1.5, 2))
        if self.draw_boolean(0.1):
            strip.repeat = self.choice((1.5, 2))
        strip.use_reverse, strip.mute = self.draw_boolean(0.1), self.draw_boolean(0.05)
        self.configure_blending(strip, is_bottom)

    def configure_blending(self, strip, is_bottom):
        if not is_bottom or self.draw_boolean(0.25):
            strip.blend_type = self.choice(BLEND_TYPES)
        strip.extrapolation = self.choice(EXTRAPOLATIONS)
        style = self.choice(("full", "fade", "constant", "animated") + ("full",) * 5 * is_bottom)
        if style == "fade":
            strip.blend_in, strip.blend_out = self.choice((0, 2, 4)), self.choice((0, 2, 3))
        elif style != "full":
            strip.use_animated_influence = True
            curve = strip.fcurves.find("influence")
            curve.keyframe_points.clear()
            for offset in self.sample(range(10), 1 if style == "constant" else 3):
                value = self.choice((0, 1, 1, 0.5)) if style == "animated" else self.random()
                curve.keyframe_points.insert(strip.frame_start + offset, value)

    def run_strip_operator(self, operator, selected_track):
        """Run `operator` on the strips of `selected_track`."""
        for track in self.rig.animation_data.nla_tracks:
            for strip in track.strips:
                strip.select = track == selected_track
        area = bpy.context.window_manager.windows[0].screen.areas[0]
        area.type = "NLA_EDITOR"
        with bpy.context.temp_override(area=area):
            operator()
