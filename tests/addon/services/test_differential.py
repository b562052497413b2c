"""Compares the poses that Blender evaluates in random scenes, before and after each command.

`SLERP_BAKE_SCENES=START:STOP` selects the seeds. Run pytest with `-s` to see the totals.
"""

import math
import os
from collections import Counter, defaultdict
from typing import NamedTuple

import bpy
import numpy as np

from slerp_bake.addon.blender import compat, data_paths
from support.oracle import measure_degrees
from support.random_scenes import BONES, FIRST_FRAME, KEYED_BONES, LAST_FRAME, SceneGenerator
from support.scenes import get_last_report, make_rig, make_subframes, measure_step_degrees, ops

REGRESSION_SEEDS = (359, 415, 731, 971, 1726, 3197, 3801)
SEED_RANGE = range(*map(int, os.environ.get("SLERP_BAKE_SCENES", "0:120").split(":")))
SEEDS = sorted({*SEED_RANGE, *REGRESSION_SEEDS})
COMMANDS = ("slerp", "nlerp", "fix_flips")
FAULT_KINDS = ("flip", "wrap", "blend flip")
SAMPLES_PER_FRAME = 4
FRAMES = make_subframes(FIRST_FRAME, LAST_FRAME, SAMPLES_PER_FRAME).tolist()
TOLERANCE_DEGREES = 0.01
TOLERANCE_FRAMES = 1e-4
TICKS_PER_FRAME = 2**24


def is_near_any(time, times):
    return any(abs(time - other) < TOLERANCE_FRAMES for other in times)


def get_property_name(bone):
    return data_paths.get_rotation_property(bone.rotation_mode)


def list_curves(action, bone):
    path = bone.path_from_id(get_property_name(bone))
    slot = next(iter(compat.get_slot_names(action)))
    return [curve for curve in compat.list_fcurves(action, slot) if curve.data_path == path]


def read_key_values(curve):
    return dict(point.co[:] for point in curve.keyframe_points)


def compute_action_range(action):
    """Return the frames in which the NLA evaluates an active action that does not hold."""
    frames = []
    for curve in compat.list_fcurves(action, next(iter(compat.get_slot_names(action)))):
        frames += curve.range()[:]
        for modifier in curve.modifiers[:][-1:]:  # Blender considers only the last, even if muted
            if modifier.type == "LIMITS":
                frames += [modifier.min_x] * (modifier.use_min_x and modifier.min_x < min(frames))
                frames += [modifier.max_x] * (modifier.use_max_x and modifier.max_x > max(frames))
            else:
                frames += [-math.inf] * (getattr(modifier, "mode_before", None) != "NONE")
                frames += [math.inf] * (getattr(modifier, "mode_after", None) != "NONE")
    return min(frames), max(frames)


class Cycles(NamedTuple):
    key_range: tuple[float, float]
    modes: tuple[str, str]  # before and after
    counts: tuple[int, int]
    active_range: tuple[float, float]
    influence: float

    def map_time(self, time):
        (first, last), (start, end) = self.key_range, self.active_range
        mode, count = self.modes[time > last], self.counts[time > last]
        distance = max(first - time, time - last)
        if distance <= 0 or first == last or mode == "NONE" or not start <= time <= end:
            return time
        if count and distance > count * (last - first):
            return time
        repetition, offset = divmod(time - first, last - first)
        if offset == 0 and time > last:  # a repetition ends on the last key
            repetition, offset = repetition - 1, last - first
        mapped = last - offset if mode == "MIRROR" and repetition % 2 else first + offset
        return time + self.influence * (mapped - time)


def read_cycles(curve, modifier):
    is_restricted = modifier.use_restricted_range
    return Cycles(
        curve.range()[:],
        (modifier.mode_before, modifier.mode_after),
        (modifier.cycles_before, modifier.cycles_after),
        (modifier.frame_start, modifier.frame_end) if is_restricted else (-math.inf, math.inf),
        modifier.influence if modifier.use_influence else 1,
    )


class SourceTrack:
    """One bone's curves in one action, as they are before the command."""

    def __init__(self, action, bone):
        curves = list_curves(action, bone)
        self.action_name, self.bone_name = action.name, bone.name
        self.channels = {curve.array_index for curve in curves}
        self.key_values = {curve.array_index: read_key_values(curve) for curve in curves}
        points = [point for curve in curves for point in curve.keyframe_points]
        self.key_frames = sorted({point.co[0] for point in points})
        self.has_automatic_handles = any(p.interpolation == "BEZIER" for p in points) and any(
            {p.handle_left_type, p.handle_right_type} - {"FREE", "ALIGNED"} for p in points
        )
        self.cycles, self.has_partial_time_modifier, has_noise = set(), False, False
        for curve in curves:
            cycles = None
            for modifier in (m for m in curve.modifiers if not m.mute):
                has_noise |= modifier.type == "NOISE" and modifier.blend_type != "MULTIPLY"
                if modifier.type in ("STEPPED", "LIMITS") and modifier.use_influence:
                    self.has_partial_time_modifier = True
                if modifier.type == "CYCLES":
                    cycles = read_cycles(curve, modifier)
            self.cycles.add(cycles)
        self.noisy_values = None
        if has_noise and bone.rotation_mode == "QUATERNION":
            self.noisy_values = self.evaluate_keys(curves)

    def evaluate_keys(self, curves):
        """Return the keyed channels without Noise, at 1/4 frame intervals from frame -1."""
        noise = [m for c in curves for m in c.modifiers if m.type == "NOISE" and not m.mute]
        for modifier in noise:
            modifier.mute = True
        by_channel = {curve.array_index: curve for curve in curves}
        frames = make_subframes(-1, 14, 4).tolist()
        values = [[by_channel[i].evaluate(f) for i in sorted(self.channels)] for f in frames]
        for modifier in noise:
            modifier.mute = False
        return np.array(values)

    def list_curve_times(self, time):
        """Return the times at which the curves are read, after their Cycles modifiers."""
        return {cycles.map_time(time) if cycles else time for cycles in self.cycles}

    def has_corrected_keys(self, curves, is_quaternion):
        """Return whether some keys of one curve were negated or shifted, and others were not."""
        for curve in curves:
            source = self.key_values.get(curve.array_index, {})
            pairs = [(source[f], v) for f, v in read_key_values(curve).items() if f in source]
            changes = [np.sign(a * b) if is_quaternion else b - a for a, b in pairs]
            if changes and np.ptp(changes) > 0.01:
                return True
        return False


class Contribution(NamedTuple):
    """A track that Blender evaluates on one sample."""

    track: SourceTrack
    time: float  # in its action
    is_advancing: bool  # false if its strip is held

    @property
    def curve_times(self):
        return self.track.list_curve_times(self.time)

    @property
    def is_at_key(self):
        keys = self.track.key_frames
        return is_near_any(self.time, keys) or all(is_near_any(t, keys) for t in self.curve_times)

    @property
    def is_outside_keys(self):
        return not self.track.key_frames[0] <= self.time <= self.track.key_frames[-1]

    @property
    def is_between_keys(self):
        """Whether a curve is read between two keys. That includes repetitions by Cycles."""
        keys = self.track.key_frames
        return any(keys[0] < t < keys[-1] and not is_near_any(t, keys) for t in self.curve_times)

    @property
    def is_between_baked_keys(self):
        keys = self.track.key_frames
        if self.track.has_partial_time_modifier and self.is_outside_keys:
            # The modifier interpolates the time, so it can read between keys from outside them.
            return not is_near_any(self.time, [round(self.time)])
        return any(
            keys[0] < t < keys[-1] and not is_near_any(t, (*keys, round(t)))
            for t in self.curve_times
        )


class Layer(NamedTuple):
    action_name: str
    time: float
    is_advancing: bool
    is_opaque: bool  # it replaces the channels that it keys


def iter_strip_layers(strips, frame):
    """Yield what one track of an evaluated object contributes, with Blender's own strip times."""
    started = [index for index, strip in enumerate(strips) if strip.frame_start <= frame]
    containing = [index for index in started if frame <= strips[index].frame_end]
    index = containing[0] if containing else started[-1] if started else 0
    strip = strips[index]
    holding_modes = ("HOLD", "HOLD_FORWARD") if started else ("HOLD",)
    if strip.mute or not (containing or strip.extrapolation in holding_modes):
        return
    if strip.influence <= 0:
        return
    if strip.type != "TRANSITION":
        yield from iter_clip_layers(strip, bool(containing))
        return
    for side in (strips[index - 1], strips[index + 1]):
        yield from (layer._replace(is_opaque=False) for layer in iter_clip_layers(side, False))


def iter_clip_layers(strip, is_advancing):
    if strip.type == "META":
        # Rounding decides which child plays where two meet, so use Blender's precision.
        start, end, fraction = np.float32((strip.frame_start, strip.frame_end, strip.strip_time))
        frame = float(fraction * (end - start) + start)
        for layer in iter_strip_layers(strip.strips[:], frame):
            yield layer._replace(is_advancing=is_advancing and layer.is_advancing)
    elif strip.influence > 0:
        is_opaque = strip.blend_type == "REPLACE" and strip.influence >= 1
        yield Layer(strip.action.name, strip.strip_time, is_advancing, is_opaque)


def list_layers(animation, action_range, frame):
    """Return the actions that evaluated `animation` data mixes on `frame`, from the bottom up."""
    solo_tracks = [track for track in animation.nla_tracks if track.is_solo]
    tracks = solo_tracks or [track for track in animation.nla_tracks if not track.mute]
    layers = [layer for track in tracks for layer in iter_strip_layers(track.strips[:], frame)]
    if animation.action and not solo_tracks:
        start, end = action_range
        extrapolation = animation.action_extrapolation if tracks else "HOLD"
        if (frame >= start or extrapolation == "HOLD") and (
            frame <= max(end, start + 1) or extrapolation != "NOTHING"
        ):
            is_opaque = animation.action_blend_type == "REPLACE" and animation.action_influence >= 1
            layers.append(Layer(animation.action.name, frame, True, is_opaque))
    return layers


class Playback:
    """What Blender evaluates on each of `frames`."""

    def __init__(self, rig, frames=FRAMES, *, include_layers=False):
        scene, bones = bpy.context.scene, [rig.pose.bones[name] for name in BONES]
        channels = {bone.name: getattr(bone, get_property_name(bone)) for bone in bones}
        poses, values, locations = defaultdict(list), defaultdict(list), []
        self.layers, action = [], rig.animation_data.action
        action_range = action and compute_action_range(action)
        for frame in frames:
            scene.frame_set(math.floor(frame), subframe=frame % 1)
            for name, bone in zip(BONES, bones):
                poses[name].append(bone.matrix_basis.to_quaternion()[:])
                values[name].append(channels[name][:])
            locations.append(bones[-1].location[:])
            if include_layers:
                evaluated = rig.evaluated_get(bpy.context.view_layer.depsgraph)
                self.layers.append(list_layers(evaluated.animation_data, action_range, frame))
        self.poses = {name: np.array(rows) for name, rows in poses.items()}
        self.values = {name: np.array(rows) for name, rows in values.items()}
        self.driven_locations = np.array(locations)
        self.quaternion_bones = {b.name for b in bones if b.rotation_mode == "QUATERNION"}

    def measure_steps(self, name):
        """Return the degrees between consecutive samples of the bone `name`."""
        poses = self.poses[name].copy()
        if name in self.quaternion_bones:
            # A zero quaternion has no direction, so a sample that lands on one is not a pose.
            for index in np.flatnonzero(np.linalg.norm(self.values[name][1:], axis=1) < 1e-6):
                poses[index + 1] = poses[index]
        return measure_step_degrees(poses)


def iter_continuity_violations(before, after, frames):
    """Yield (kind, description) for each bone whose path or largest step grows materially."""
    for name in BONES:
        old, new = (playback.measure_steps(name) for playback in (before, after))
        # A flip adds up to 360°. Handles that are solved again add far less.
        if new.sum() > 1.15 * old.sum() + 60:
            yield "path length", f"{name} from {old.sum():.0f}° to {new.sum():.0f}°"
        if new.max() > 1.5 * old.max() + 20:
            frame = frames[new.argmax()]
            yield "largest step", f"{name} at {frame}, from {old.max():.0f}° to {new.max():.0f}°"


def collect_findings(attribute, kinds=FAULT_KINDS):
    """Return the last report's findings by (action, bone), as (kind, first frame, last frame)."""
    findings = defaultdict(list)
    for entry in get_last_report().entries:
        findings[entry.action, entry.bone] += (
            (str(f.kind), f.start / TICKS_PER_FRAME, f.end / TICKS_PER_FRAME)
            for f in getattr(entry, attribute)
            if f.kind in kinds
        )
    return findings


class SceneCheck:
    """Runs one command on one scene. `violations` maps each kind to its first occurrence."""

    def __init__(self, rig, seed, totals):
        self.rig, self.seed, self.totals, self.violations = rig, seed, totals, {}
        self.command = COMMANDS[seed % len(COMMANDS)]
        SceneGenerator(rig, seed).build_scene()
        tracks = (SourceTrack(a, rig.pose.bones[b]) for a in bpy.data.actions for b in KEYED_BONES)
        self.tracks = {(t.action_name, t.bone_name): t for t in tracks if t.channels}
        self.driven_bones = {
            name for name in BONES for f in rig.animation_data.drivers if f'"{name}"' in f.data_path
        }
        self.before = Playback(rig, include_layers=True)

    def add_violation(self, kind, description):
        self.violations.setdefault(kind, f"{self.command}: {description}")

    def run_checks(self):
        try:
            if self.command == "fix_flips":
                ops.fix_flips(actions="ALL")
            else:
                ops.bake(actions="ALL", method=self.command.upper())
        except RuntimeError as error:
            if "Skipped" not in str(error):
                self.add_violation("error", str(error)[-400:])
            self.totals["bones"] += len(self.tracks)
            self.totals["skipped bones"] += len(self.tracks)
            return
        entries = [e for e in get_last_report().entries if (e.action, e.bone) in self.tracks]
        self.totals["bones"] += len(entries)
        self.totals["skipped bones"] += sum(entry.skipped is not None for entry in entries)
        self.fixed, remaining = collect_findings("fixed_findings"), collect_findings("findings")
        self.totals["fixed findings"] += sum(map(len, self.fixed.values()))
        self.totals["remaining findings"] += sum(map(len, remaining.values()))
        # A flip between adjacent frames is corrected, but is listed as a jump if over 90°.
        for key, jumps in collect_findings("findings", ["jump"]).items():
            if jumps and self.has_corrected_keys(self.tracks[key]):
                self.fixed[key] += jumps
        self.after = Playback(self.rig)
        for name in BONES:
            self.check_poses(name)
        self.check_channels()
        if any(self.fixed.values()):
            self.check_findings()
        if self.command != "fix_flips":
            self.check_verification()
        self.check_continuity()

    def has_corrected_keys(self, track):
        action, bone = bpy.data.actions[track.action_name], self.rig.pose.bones[track.bone_name]
        is_quaternion = bone.rotation_mode == "QUATERNION"
        return track.has_corrected_keys(list_curves(action, bone), is_quaternion)

    def list_contributions(self, bone_name, index):
        """Return the tracks that determine a bone's pose on the sample `index`."""
        contributions = []
        for name in {bone_name, "A"} if bone_name in self.driven_bones else {bone_name}:
            replaced_channels = set()
            for layer in reversed(self.before.layers[index]):
                track = self.tracks.get((layer.action_name, name))
                if track and not track.channels <= replaced_channels:
                    contributions.append(Contribution(track, layer.time, layer.is_advancing))
                    replaced_channels |= track.channels if layer.is_opaque else set()
        return contributions

    def find_rule(self, contributions, frame, is_locked):
        """Return the rule that forbids a change on this sample, if there is one."""
        if any(c.is_at_key and c.is_advancing for c in contributions):
            return "key pose"
        # Cycles repeat the bake, so of a repetition only the repeated keys keep their poses.
        if not any(c.is_between_keys for c in contributions):
            return "outside range"
        if frame % 1 == 0 and is_locked:
            return "locked channel"
        return "nlerp frame" if frame % 1 == 0 and self.command == "nlerp" else None

    def find_exemption(self, contributions):
        """Return why this sample may change although a rule covers it, if it may."""
        for contribution in contributions:
            track = contribution.track
            for kind, start, end in self.fixed[track.action_name, track.bone_name]:
                # A fix changes the frames inside its finding. A blend may be partial at its ends.
                margin = TOLERANCE_FRAMES if kind == "blend flip" else -TOLERANCE_FRAMES
                times = {contribution.time, *contribution.curve_times}
                if any(start - margin < time < end + margin for time in times):
                    return "inside a fixed finding"
        # Noise is added after the keys are negated, which mirrors its effect on the pose.
        if any(map(self.is_noise_mirrored, contributions)):
            return "noise on negated keys"
        # A dense bake is linear between its keys, which are on whole frames and source keys.
        if self.command != "fix_flips" and any(c.is_between_baked_keys for c in contributions):
            return "between baked keys"
        # A correction solves automatic handles again.
        for contribution in contributions:
            track = contribution.track
            kinds = {kind for kind, *_ in self.fixed[track.action_name, track.bone_name]}
            is_solved = track.has_automatic_handles and kinds - {"blend flip"}
            if is_solved and contribution.is_between_keys:
                return "handles solved again"
        return None

    def is_noise_mirrored(self, contribution):
        track = contribution.track
        if track.noisy_values is None:
            return False
        action, bone = bpy.data.actions[track.action_name], self.rig.pose.bones[track.bone_name]
        products = (track.noisy_values * track.evaluate_keys(list_curves(action, bone))).sum(axis=1)
        rows = (round(4 * (min(max(time, -1), 14) + 1)) for time in contribution.curve_times)
        return any(products[row] < 0 for row in rows)

    def check_poses(self, name):
        before, after, bone = self.before, self.after, self.rig.pose.bones[name]
        errors = measure_degrees(before.poses[name], after.poses[name])
        if name == BONES[-1]:  # its location is a copy of a rotation channel
            offsets = abs(after.driven_locations - before.driven_locations).max(axis=1)
            errors = np.maximum(errors, np.degrees(offsets))
        lock_errors = np.zeros_like(errors)
        if bone.rotation_mode != "QUATERNION":
            first_axis = int(bone.rotation_mode == "AXIS_ANGLE")
            locked = [first_axis + axis for axis in range(3) if bone.lock_rotation[axis]]
            path = bone.path_from_id(get_property_name(bone))
            drivers = self.rig.animation_data.drivers  # they ignore locks
            locked = [i for i in locked if not drivers.find(path, index=i)]
            changes = np.degrees(after.values[name] - before.values[name])[:, locked]
            lock_errors = abs((changes + 180) % 360 - 180).max(axis=1, initial=0)
        self.totals["samples"] += len(FRAMES)
        for index in np.flatnonzero(~(np.maximum(errors, lock_errors) <= TOLERANCE_DEGREES)):
            contributions = self.list_contributions(name, index)
            is_locked = lock_errors[index] > TOLERANCE_DEGREES
            rule = self.find_rule(contributions, FRAMES[index], is_locked)
            error = lock_errors[index] if rule == "locked channel" else errors[index]
            if rule is None or error <= TOLERANCE_DEGREES:
                continue
            if exemption := self.find_exemption(contributions):
                self.totals[f"exempt samples, {exemption}"] += 1
            else:
                times = [(c.track.action_name, round(c.time, 3)) for c in contributions]
                self.add_violation(rule, f"{name} at {FRAMES[index]} by {error:.3f}°, {times}")

    def check_continuity(self):
        """Run last, since it may rebuild the scene."""
        if not any(iter_continuity_violations(self.before, self.after, FRAMES)):
            return
        # Coarse samples underestimate a fast rotation, so measure both versions again.
        frames = make_subframes(FIRST_FRAME, LAST_FRAME, 32).tolist()
        after = Playback(self.rig, frames)
        SceneGenerator(self.rig, self.seed).build_scene()
        for violation in iter_continuity_violations(Playback(self.rig, frames), after, frames):
            self.add_violation(*violation)

    def check_channels(self):
        for (action_name, name), track in self.tracks.items():
            bone = self.rig.pose.bones[name]
            channels = {c.array_index for c in list_curves(bpy.data.actions[action_name], bone)}
            if bone.rotation_mode != "QUATERNION" and channels != track.channels:
                self.add_violation("added channel", f"{name} in {action_name}: {channels}")

    def check_findings(self):
        ops.analyze(actions="ALL")
        for key, findings in collect_findings("findings").items():
            for finding in set(findings).intersection(self.fixed[key]):
                self.add_violation("not fixed", f"{key}: {finding}")

    def check_verification(self):
        try:
            result = ops.verify(actions="ALL")
        except RuntimeError as error:
            result = str(error)
        if result != {"FINISHED"}:
            self.add_violation("verify", result)


def test_commands_preserve_evaluated_poses_in_random_scenes():
    rig, totals, failures = make_rig(*BONES), Counter(), defaultdict(dict)
    for seed in SEEDS:
        check = SceneCheck(rig, seed, totals)
        check.run_checks()
        for kind, description in check.violations.items():
            failures[kind][seed] = description
    lines = [f"scenes: {len(SEEDS)}", *(f"{name}: {n}" for name, n in sorted(totals.items()))]
    lines.append(f"violations: { {kind: len(seeds) for kind, seeds in failures.items()} }")
    for kind, descriptions in failures.items():
        lines += (f"{kind}, seed {seed}, {text}" for seed, text in descriptions.items())
    print("", *lines, sep="\n")
    assert list(failures) == []
    assert totals["skipped bones"] < 0.02 * totals["bones"]
