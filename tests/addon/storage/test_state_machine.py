"""Seeded sequences of edits and commands, checked against a model after every step.

SLERP_BAKE_SEEDS=START:STOP runs other seeds. A failure prints the steps that led to it.
"""

import copy
import os
import random

import bpy
import pytest

from slerp_bake.addon.blender import compat, data_paths
from support.animation_model import (
    TOLERANCE_DEGREES,
    ActionModel,
    BoneModel,
    clear_cache,
    list_key_frames,
    match_tracks,
    measure_difference_degrees,
    remove_new_data_blocks,
    retime_track,
    run_on_scratch_rig,
    snapshot_ungrouped_curve,
)
from support.oracle import make_rotation, multiply_quaternions, negate_quaternion
from support.scenes import (
    enter_pose_mode,
    get_action,
    insert_channel_keys,
    insert_rotation_keys,
    list_action_names,
    list_strips,
    make_rig,
    ops,
    push_down,
    save_and_reopen,
    select_bones,
    snapshot_action,
    snapshot_file,
)

# Seed 16 shifts the bake of a frame range, and 49 swaps the names of two bones with similar keys.
SEEDS = (0, 1, 2, 3, 16, 20, 49)
if seed_range := os.environ.get("SLERP_BAKE_SEEDS"):
    SEEDS = range(*map(int, seed_range.split(":")))
STEP_COUNT = 40
MAX_RIG_COUNT = 3
MAX_STRIP_COUNT = 2
MAX_FRAME = 64
ROTATION_MODES = ("QUATERNION", "QUATERNION", "XYZ")
BONE_INDICES = range(len(ROTATION_MODES))
BAKE_SETTINGS = (
    {},
    {},
    {"method": "NLERP"},
    {"timing": "EVEN"},
    {"precision": "Q16"},
    {"step": 2},
    {"step": 0.5, "keep_spins": False},
    {"use_range": True, "frame_start": 12, "frame_end": 18},
)
RANGE_SETTINGS = ("frame_start", "frame_end")
STEP_WEIGHTS = {
    "bake": 7,
    "switch_version": 5,
    "edit_rotation": 8,
    "edit_location": 1,
    "retime_keys": 3,
    "rename_bone": 1,
    "swap_bone_names": 2,
    "rename_action": 1,
    "add_duplicate_rig": 1,
    "append_rig": 1,
    "delete_rig": 1,
    "push_down_action": 1,
    "remove_orphans": 1,
    "undo_steps": 2,
    "save_and_reload": 1,
    "fix_flips": 2,
    "restore": 1,
    "apply": 1,
    "analyze": 1,
}
FILE_STEPS = ("delete_rig", "remove_orphans", "undo_steps", "save_and_reload")


def list_bone_names(rig):
    """In creation order, which `make_rig` encodes in each bone's position."""
    return [bone.name for bone in sorted(rig.data.bones, key=lambda bone: bone.head_local.x)]


def list_action_users(rig):
    return [user for user in (rig.animation_data, *list_strips(rig)) if user.action]


def get_only_slot(action):
    (handle,) = compat.get_slot_names(action)
    return handle


def find_curves(action, bone_name, property_name):
    path = data_paths.join_path(bone_name, property_name)
    fcurves = compat.list_fcurves(action, get_only_slot(action))
    return sorted((c for c in fcurves if c.data_path == path), key=lambda c: c.array_index)


def find_rotation_curves(rig, action, bone_index):
    property_name = data_paths.get_rotation_property(ROTATION_MODES[bone_index])
    return find_curves(action, list_bone_names(rig)[bone_index], property_name)


def read_track(rig, action, bone_index):
    return [
        snapshot_ungrouped_curve(curve) for curve in find_rotation_curves(rig, action, bone_index)
    ]


def read_location_curves(rig, action):
    return {
        (bone_index, curve.array_index): snapshot_ungrouped_curve(curve)
        for bone_index, bone_name in enumerate(list_bone_names(rig))
        for curve in find_curves(action, bone_name, "location")
    }


def copy_rig(rig):
    duplicate = rig.copy()
    duplicate.data = rig.data.copy()
    bpy.context.scene.collection.objects.link(duplicate)
    return duplicate


def read_stored_sources(rig, action):
    """Each bone's track after Restore on a temporary copy of `rig` and `action`."""
    with remove_new_data_blocks():
        duplicate = copy_rig(rig)
        duplicate.animation_data_clear()
        action_copy = action.copy()
        compat.assign_action(duplicate.animation_data_create(), action_copy, get_only_slot(action))
        enter_pose_mode(duplicate)
        ops.restore()
        return [read_track(duplicate, action_copy, index) for index in BONE_INDICES]


def assert_command_fails(command, **arguments):
    state = snapshot_file()
    with pytest.raises(RuntimeError) as error:
        command(**arguments)
    assert "Traceback" not in str(error.value)
    assert snapshot_file() == state, "A command that failed changed the file"


def has_segment_in_range(track, settings):
    """Bake skips a track that has no segment in the frame range."""
    start, *_, end = list_key_frames(track)
    return start < settings.get("frame_end", end) and end > settings.get("frame_start", start)


def compute_expected_intact(bone):
    """Whether the bake evaluates like a new bake of its source, or None if inconclusive."""
    expected = bone.get_expected_bake()
    difference = measure_difference_degrees(bone.mode, bone.bake, expected)
    if difference > TOLERANCE_DEGREES:
        return False
    has_same_frames = list_key_frames(bone.bake) == list_key_frames(expected)
    return True if has_same_frames and difference < 1e-3 and not bone.is_edited else None


class StateMachine:
    """Each step changes the file and the model. It returns False if it does not apply."""

    def __init__(self, seed, directory):
        self.random = random.Random(seed)
        self.directory = directory
        self.name_count = 0
        self.actions = {}  # an ActionModel by action name
        self.backups = {}  # the `snapshot_action` of each .edited or .source action, by name
        self.undo_stack = []
        rig = make_rig("A", "B", "C")
        for bone_name, mode in zip(list_bone_names(rig), ROTATION_MODES):
            rig.pose.bones[bone_name].rotation_mode = mode
        bpy.data.actions.remove(get_action(rig))
        self.create_action(rig)
        self.push_undo()

    def run_step(self):
        while True:
            (name,) = self.random.choices(list(STEP_WEIGHTS), list(STEP_WEIGHTS.values()))
            rig = self.random.choice(self.list_rigs())
            rig_name, rig_names = rig.name, bpy.data.objects.keys()
            print(f"{name} on {rig_name}")
            if getattr(self, name)(rig) is not False:
                break
            print("    not applicable")
        self.check_curves()
        # Verify is the slowest check, so it skips the rigs that the step cannot affect.
        unaffected = set() if name in FILE_STEPS else set(rig_names) - {rig_name}
        self.check_verify([rig for rig in self.list_rigs() if rig.name not in unaffected])
        if name != "undo_steps":
            self.push_undo()

    def push_undo(self):
        bpy.ops.ed.undo_push()
        self.undo_stack.append(copy.deepcopy((self.actions, self.backups)))

    def list_rigs(self):
        return sorted(bpy.data.objects, key=lambda rig: rig.name)

    def create_name(self, prefix):
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    def choose_action(self, rig):
        action = self.random.choice(list_action_users(rig)).action
        return action, self.actions[action.name]

    def choose_bone_indices(self):
        return sorted(self.random.sample(BONE_INDICES, self.random.choice((1, 2, 3, 3))))

    def choose_scope(self, rig, bone_indices=BONE_INDICES):
        """Select the bones. Return the `actions` argument, and the actions that it covers."""
        enter_pose_mode(rig)
        select_bones(rig, *(list_bone_names(rig)[index] for index in bone_indices))
        # 'ALL' would include the backups, which have no model.
        scope = "ALL" if not self.backups and self.random.random() < 0.4 else "ACTIVE"
        users = list_action_users(rig)
        if scope == "ACTIVE" and get_action(rig):
            users = users[:1]
        return scope, [(user.action, self.actions[user.action.name]) for user in users]

    def create_action(self, rig):
        compat.create_action(self.create_name("Clip"), rig)
        action, bone_names, uniform = get_action(rig), list_bone_names(rig), self.random.uniform
        for bone_index, mode in enumerate(ROTATION_MODES):
            # Two bones with identical keys are the hardest to tell apart after a rename.
            if bone_index != 1 or self.random.random() < 0.8:
                interpolation = self.random.choice(("LINEAR", "BEZIER", "BEZIER", "SINE"))
                keys, pose = {}, make_rotation(0)
                for frame in (6, self.random.randint(10, 13), self.random.randint(16, 19), 24):
                    axis = [uniform(-1, 1) for _ in range(3)]
                    pose = multiply_quaternions(pose, make_rotation(uniform(30, 80), axis))
                    if mode == "QUATERNION":
                        keys[frame] = (
                            negate_quaternion(pose) if self.random.random() < 0.3 else pose
                        )
                    else:
                        keys[frame] = axis
            insert_rotation_keys(rig, keys, interpolation, bone_names[bone_index])
            insert_channel_keys(
                rig, bone_names[bone_index], "location", 0, {6: 0, 24: uniform(1, 2)}
            )
        bones = [BoneModel(m, read_track(rig, action, i)) for i, m in enumerate(ROTATION_MODES)]
        self.actions[action.name] = ActionModel(bones, read_location_curves(rig, action))

    # Invariants

    def check_curves(self):
        assert list_action_names() == sorted(self.actions | self.backups)
        for name, snapshot in self.backups.items():
            assert snapshot_action(bpy.data.actions[name]) == snapshot, f"{name} changed"
        for rig in self.list_rigs():
            for user in list_action_users(rig):
                self.check_action(rig, user.action)

    def check_action(self, rig, action):
        model = self.actions[action.name]
        assert read_location_curves(rig, action) == model.location_curves
        curve_count = len(model.location_curves) + sum(len(bone.source) for bone in model.bones)
        fcurves = compat.list_fcurves(action, get_only_slot(action))
        assert len(fcurves) == curve_count
        assert all(c.group.name == data_paths.split_path(c.data_path)[0] for c in fcurves)
        for bone_index, bone in enumerate(model.bones):
            label = f"{action.name}, bone {bone_index}"
            track = read_track(rig, action, bone_index)
            if not model.shows_bake_of(bone):
                is_match = match_tracks(track, bone.source, exact=bone.is_source_exact)
                assert is_match, f"{label}: the source is not as keyed"
                bone.source, bone.is_source_exact = track, True
            elif bone.is_edited:
                assert track == bone.bake, f"{label}: the edited bake is not as keyed"
            else:
                difference = measure_difference_degrees(bone.mode, track, bone.bake)
                assert difference < TOLERANCE_DEGREES, f"{label}: not the source's bake"
                assert list_key_frames(track) == list_key_frames(bone.bake), label

    def check_verify(self, rigs):
        state = snapshot_file()
        for rig in rigs:
            predictions = {
                (action.name, bone_index): compute_expected_intact(bone)
                for action, model in self.list_active_actions(rig)
                for bone_index, bone in enumerate(model.bones)
                if bone.is_baked
            }
            enter_pose_mode(rig)
            try:
                ops.verify()
                message = None
            except RuntimeError as error:
                message = str(error)
                assert "Traceback" not in message
            if not predictions or False in predictions.values():
                assert message, f"Verify passed {rig.name}; expected {predictions}"
            elif None not in predictions.values():
                assert not message, f"Verify failed {rig.name}; expected {predictions}"
        assert snapshot_file() == state, "Verify changed the file"

    def list_active_actions(self, rig):
        users = list_action_users(rig)[: 1 if get_action(rig) else None]
        return [(user.action, self.actions[user.action.name]) for user in users]

    def check_stored_sources(self):
        for rig in self.list_rigs():
            for action in (user.action for user in list_action_users(rig)):
                model = self.actions[action.name]
                if model.is_baked:
                    for bone, track in zip(model.bones, read_stored_sources(rig, action)):
                        assert match_tracks(track, bone.source, exact=bone.is_source_exact)

    def register_backup(self, rig, action, suffix, expected_tracks):
        """Check that a new `action`.`suffix` holds `expected_tracks`, a dict by bone index."""
        names = set(list_action_names()) - set(self.actions | self.backups)
        names = [name for name in names if name.startswith(f"{action.name}.{suffix}")]
        assert len(names) == 1, f"Expected one new {action.name}.{suffix}"
        backup = bpy.data.actions[names[0]]
        for bone_index, expected in expected_tracks.items():
            assert match_tracks(read_track(rig, backup, bone_index), expected, exact=False)
        assert read_location_curves(rig, backup) == self.actions[action.name].location_curves
        self.backups[backup.name] = snapshot_action(backup)

    # Commands

    def bake(self, rig):
        bone_indices = self.choose_bone_indices()
        scope, actions = self.choose_scope(rig, bone_indices)
        settings = self.random.choice(BAKE_SETTINGS)
        policy = self.random.choice(({}, {"keep_edits": True}, {"discard_edits": True}))
        bones = [model.bones[index] for _, model in actions for index in bone_indices]
        if not all(has_segment_in_range(bone.source, settings) for bone in bones):
            return False
        print("   ", scope, bone_indices, settings, policy)
        if any(bone.is_edited for bone in bones) and not policy:
            return assert_command_fails(ops.bake, actions=scope, **settings)
        ops.bake(actions=scope, **settings, **policy)
        for action, model in actions:
            for bone_index in bone_indices:
                bone = model.bones[bone_index]
                if bone.is_edited and "keep_edits" in policy:
                    self.check_merged_source(bone, read_stored_sources(rig, action)[bone_index])
                bone.rebake_track(settings)
            model.show_bake()
        return None

    def check_merged_source(self, bone, merged):
        """Keep Edits must keep the poses keyed on the bake, and the source's other key poses."""
        frames = sorted(bone.keyed_frames)
        assert set(frames) <= set(list_key_frames(merged))
        difference = measure_difference_degrees(bone.mode, merged, bone.bake, frames)
        has_same_modifiers = all(
            a["modifiers"] == b["modifiers"] for a, b in zip(merged, bone.bake)
        )
        if not has_same_modifiers:
            tracks = ([c | {"modifiers": []} for c in track] for track in (merged, bone.bake))
            difference = measure_difference_degrees(bone.mode, *tracks, frames)
        assert difference < TOLERANCE_DEGREES, f"Keep Edits lost a pose at frames {frames}"
        if not bone.has_mixed_edits:
            frames = sorted(set(list_key_frames(bone.source)) - bone.keyed_frames)
            tracks = ([c | {"modifiers": []} for c in track] for track in (merged, bone.source))
            difference = measure_difference_degrees(bone.mode, *tracks, frames)
            assert difference < TOLERANCE_DEGREES, f"Keep Edits moved a source key of {frames}"
        bone.source, bone.is_source_exact = merged, True

    def switch_version(self, rig):
        scope, actions = self.choose_scope(rig, self.choose_bone_indices())
        models = [model for _, model in actions if model.is_baked]
        if not models:
            return assert_command_fails(ops.play, actions=scope, baked=False)
        to_bake = all(model.shows_source for model in models)
        print("   ", scope, "to the bake" if to_bake else "to the source")
        ops.play(actions=scope, baked=to_bake)
        for model in models:
            if to_bake:
                model.show_bake()
            else:
                model.shows_source = True
        return None

    def fix_flips(self, rig):
        bone_indices = self.choose_bone_indices()
        scope, actions = self.choose_scope(rig, bone_indices)
        print("   ", scope, bone_indices)
        ops.fix_flips(actions=scope)
        for _, model in actions:
            for bone in (model.bones[index] for index in bone_indices):
                previous_source = bone.source
                bone.source = run_on_scratch_rig("fix_flips", bone.mode, bone.source, {})
                if model.shows_bake_of(bone) and bone.is_edited:
                    bone.bake = run_on_scratch_rig("fix_flips", bone.mode, bone.bake, {})
                elif model.shows_bake_of(bone) and bone.source != previous_source:
                    bone.rebake_track(bone.settings)

    def restore(self, rig):
        scope, actions = self.choose_scope(rig, self.choose_bone_indices())
        if not any(model.is_baked for _, model in actions):
            assert_command_fails(ops.restore, actions=scope)
            return
        ops.restore(actions=scope)
        for action, model in actions:
            if edits := {i: bone.bake for i, bone in enumerate(model.bones) if bone.is_edited}:
                self.register_backup(rig, action, "edited", edits)
            model.shows_source = False
            for bone in model.bones:
                bone.discard_bake()

    def apply(self, rig):
        scope, actions = self.choose_scope(rig, self.choose_bone_indices())
        if not any(model.is_baked for _, model in actions):
            assert_command_fails(ops.apply, actions=scope)
            return
        ops.apply(actions=scope)
        for action, model in actions:
            model.show_bake()
            self.check_action(rig, action)
            edited = {i: bone for i, bone in enumerate(model.bones) if bone.is_edited}
            conflicts = {
                index: bone.source
                for index, bone in edited.items()
                if measure_difference_degrees(
                    bone.mode,
                    bone.get_expected_bake(),
                    run_on_scratch_rig("bake", bone.mode, bone.base, bone.settings),
                )
                > TOLERANCE_DEGREES
            }
            # A source edit that does not change the bake may be kept too.
            new_names = set(list_action_names()) - set(self.actions | self.backups)
            has_backup = any(name.startswith(f"{action.name}.source") for name in new_names)
            has_source_edits = any(bone.source != bone.base for bone in edited.values())
            if conflicts or (has_backup and has_source_edits):
                self.register_backup(rig, action, "source", conflicts)
            for bone_index, bone in enumerate(model.bones):
                bone.source, bone.is_source_exact = read_track(rig, action, bone_index), True
                bone.discard_bake()

    def analyze(self, rig):
        scope, _ = self.choose_scope(rig, self.choose_bone_indices())
        state = snapshot_file()
        ops.analyze(actions=scope, **self.random.choice(BAKE_SETTINGS))
        assert snapshot_file() == state, "Analyze changed the file"

    # Edits

    def edit_rotation(self, rig):
        action, model = self.choose_action(rig)
        bone_index = self.random.choice(BONE_INDICES)
        bone = model.bones[bone_index]
        fcurves = find_rotation_curves(rig, action, bone_index)
        edit = self.random.choice(
            (
                self.insert_pose_key,
                self.insert_pose_key,
                self.edit_value,
                self.move_handle,
                self.edit_easing,
                self.edit_noise,
                self.edit_extrapolation,
            )
        )
        previous = read_track(rig, action, bone_index)
        keyed_frame = edit(fcurves)
        for curve in fcurves:
            curve.update()
        track = read_track(rig, action, bone_index)
        version = "bake" if model.shows_bake_of(bone) else "source"
        print("   ", action.name, bone_index, version, edit.__name__, keyed_frame)
        assert track != previous
        if version == "source":
            bone.source = track
            return
        bone.bake, bone.is_edited = track, True
        bone.keyed_frames |= {keyed_frame} - {None}
        self.resolve_mixed_edits(rig, action, bone_index)

    def choose_key(self, fcurves):
        """A key other than the last, so that a segment starts at it."""
        return self.random.choice(self.random.choice(fcurves).keyframe_points[:-1])

    def choose_offset(self):
        return self.random.choice((-1, 1)) * self.random.uniform(0.05, 0.2)

    def insert_pose_key(self, fcurves):
        start, end = fcurves[0].range()
        frame = float(self.random.randint(int(start) + 1, int(end) - 1))
        # Offset an adjacent key: within a flip, the evaluated quaternion is close to zero.
        for curve in fcurves:
            nearest = min(curve.keyframe_points, key=lambda point: abs(point.co.x - frame))
            curve.keyframe_points.insert(frame, nearest.co.y + self.choose_offset())
        return frame

    def edit_value(self, fcurves):
        point, offset = self.choose_key(fcurves), self.choose_offset()
        for position in (point.co, point.handle_left, point.handle_right):
            position.y += offset
        return point.co.x

    def move_handle(self, fcurves):
        point = self.choose_key(fcurves)
        point.interpolation = "BEZIER"
        point.handle_left_type = point.handle_right_type = "FREE"
        point.handle_right.y += self.choose_offset()

    def edit_easing(self, fcurves):
        point = self.choose_key(fcurves)
        if point.interpolation != "BACK":
            point.interpolation, point.back = "BACK", 1.70158
        elif point.easing != "EASE_IN":
            point.easing = "EASE_IN"
        else:
            point.back += self.random.uniform(0.5, 1)

    def edit_noise(self, fcurves):
        modifiers = fcurves[1].modifiers
        noise = next((m for m in modifiers if m.type == "NOISE"), None) or modifiers.new("NOISE")
        noise.strength, noise.phase = self.random.uniform(0.05, 0.2), self.random.uniform(0, 9)

    def edit_extrapolation(self, fcurves):
        """Each call goes one stage further, so that none reverts another."""
        if fcurves[0].extrapolation == "CONSTANT" and self.random.random() < 0.3:
            for curve in fcurves:
                curve.extrapolation = "LINEAR"
        elif not any(curve.modifiers for curve in fcurves):
            for curve in fcurves:
                curve.modifiers.new("CYCLES")
        elif fcurves[0].modifiers and fcurves[0].modifiers[0].mode_after == "REPEAT":
            for curve in fcurves:
                curve.modifiers[0].mode_after = "MIRROR"
        else:
            self.edit_noise(fcurves)

    def edit_location(self, rig):
        action, model = self.choose_action(rig)
        fcurves = find_curves(action, self.random.choice(list_bone_names(rig)), "location")
        self.random.choice((self.insert_pose_key, self.move_handle, self.edit_easing))(fcurves)
        model.location_curves = read_location_curves(rig, action)

    def retime_keys(self, rig):
        action, model = self.choose_action(rig)
        bone_indices = self.choose_bone_indices()
        scale, offset = self.random.choice(((1, 5), (1, -3), (1, 0.5), (2, 0), (1.5, -4), (0.5, 2)))
        tracks = {index: read_track(rig, action, index) for index in bone_indices}
        for track in tracks.values():
            start, *_, end = list_key_frames(retime_track(track, scale, offset))
            if start < 0 or end > MAX_FRAME or end - start < 8:
                return False
        # The manual does not say how a retimed frame range is rounded to whole frames.
        for bone in (model.bones[index] for index in bone_indices):
            limits = [(bone.settings or {}).get(name) for name in RANGE_SETTINGS]
            if any((frame * scale + offset) % 1 for frame in limits if frame is not None):
                return False
            retimed_source = retime_track(bone.source, scale, offset)
            if model.shows_source and not has_segment_in_range(retimed_source, bone.settings or {}):
                return False
        print("   ", action.name, bone_indices, f"frame * {scale} + {offset}")
        for bone_index in bone_indices:
            bone = model.bones[bone_index]
            for curve in find_rotation_curves(rig, action, bone_index):
                for point in curve.keyframe_points:
                    for position in (point.co, point.handle_left, point.handle_right):
                        position.x = position.x * scale + offset
                curve.update()
            track = read_track(rig, action, bone_index)
            if not model.shows_bake_of(bone):
                bone.source = track
                continue
            bone.retime_history.append((bone.source, bone.base, bone.settings))
            bone.source = retime_track(bone.source, scale, offset)
            bone.base = retime_track(bone.base, scale, offset)
            bone.settings = {
                name: int(value * scale + offset) if name in RANGE_SETTINGS else value
                for name, value in bone.settings.items()
            }
            bone.bake, bone.is_source_exact = track, False
            bone.keyed_frames = {frame * scale + offset for frame in bone.keyed_frames}
            self.resolve_mixed_edits(rig, action, bone_index)
        return None

    def resolve_mixed_edits(self, rig, action, bone_index):
        """The source of a bake that is both retimed and edited may have either timing."""
        bone = self.actions[action.name].bones[bone_index]
        if not (bone.is_edited and bone.retime_history):
            return
        stored = read_stored_sources(rig, action)[bone_index]
        candidates = [*bone.retime_history, (bone.source, bone.base, bone.settings)]
        matches = [item for item in candidates if match_tracks(stored, item[0], exact=False)]
        assert matches, "The stored source is not as keyed, in any timing"
        bone.source, bone.base, bone.settings = matches[-1]
        bone.has_mixed_edits, bone.retime_history = True, []

    # Operations on data-blocks and the file

    def rename_bone(self, rig):
        old_name = self.random.choice(list_bone_names(rig))
        rig.data.bones[old_name].name = self.create_name(self.random.choice(("Bone", 'a"b].')))

    def swap_bone_names(self, rig):
        first, second = self.random.sample(list_bone_names(rig), 2)
        print("   ", first, second)
        for old_name, new_name in ((first, "Temporary"), (second, first), ("Temporary", second)):
            rig.data.bones[old_name].name = new_name

    def rename_action(self, rig):
        action, _ = self.choose_action(rig)
        old_name, action.name = action.name, self.create_name("Clip")
        self.actions[action.name] = self.actions.pop(old_name)

    def register_rig_copy(self, rig, duplicate):
        duplicate.name = self.create_name("Rig")
        for user, new_user in zip(
            list_action_users(rig), list_action_users(duplicate), strict=True
        ):
            if new_user.action == user.action:
                compat.assign_action(new_user, user.action.copy(), compat.get_slot_handle(user))
            new_user.action.name = self.create_name("Clip")
            self.actions[new_user.action.name] = copy.deepcopy(self.actions[user.action.name])

    def add_duplicate_rig(self, rig):
        if len(self.list_rigs()) == MAX_RIG_COUNT:
            return False
        return self.register_rig_copy(rig, copy_rig(rig))

    def append_rig(self, rig):
        if len(self.list_rigs()) == MAX_RIG_COUNT:
            return False
        path = str(self.directory / f"{self.create_name('library')}.blend")
        bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)
        with bpy.data.libraries.load(path, link=False) as (_, appended):
            appended.objects = [rig.name]
        bpy.context.scene.collection.objects.link(appended.objects[0])
        return self.register_rig_copy(rig, appended.objects[0])

    def delete_rig(self, rig):
        """Its copies may share its source stores, which must survive the purge."""
        if len(self.list_rigs()) == 1:
            return False
        enter_pose_mode(next(other for other in self.list_rigs() if other != rig))
        for user in list_action_users(rig):
            del self.actions[user.action.name]
        bpy.data.objects.remove(rig)
        return self.remove_orphans(None)

    def push_down_action(self, rig):
        if not get_action(rig):
            return self.create_action(rig)
        if len(list_strips(rig)) == MAX_STRIP_COUNT:
            return False
        push_down(rig)
        return None

    def remove_orphans(self, _rig):
        bpy.data.orphans_purge(do_recursive=True)

    def undo_steps(self, _rig):
        step_count = self.random.randint(1, 3)
        if len(self.undo_stack) <= step_count:
            return False
        print("   ", step_count)
        for _ in range(step_count):
            bpy.ops.ed.undo()
            self.undo_stack.pop()
        self.actions, self.backups = copy.deepcopy(self.undo_stack[-1])
        return None

    def save_and_reload(self, _rig):
        save_and_reopen(self.directory / "scene.blend")
        self.undo_stack.clear()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_steps_preserve_keyed_work_and_verify_matches_playback(seed, tmp_path):
    clear_cache()
    machine = StateMachine(seed, tmp_path)
    for _ in range(STEP_COUNT):
        machine.run_step()
    machine.remove_orphans(None)
    machine.save_and_reload(None)
    machine.check_curves()
    machine.check_verify(machine.list_rigs())
    machine.check_stored_sources()
