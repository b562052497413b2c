"""Convert Rotation Mode, measured on what Blender evaluates."""

import bpy
import pytest

from slerp_bake.addon.blender import compat
from slerp_bake.core.model.track import ROTATION_MODES
from support.bakes import (
    FLIPPED,
    assert_fails,
    assert_intact,
    count_keys,
    inject_write_failure,
    insert_pose_key,
    retime_keys,
    show_source,
    snapshot_rotation,
)
from support.oracle import IDENTITY, X, Y, make_rotation, measure_degrees
from support.random_tracks import insert_random_keys
from support.rig_clips import count_key_times, evaluate_all_clips, load_rig, measure_largest_change
from support.scenes import (
    assign_action,
    evaluate_scene_poses,
    get_action,
    get_digest,
    get_rotation_curves,
    get_slot,
    insert_channel_keys,
    insert_rotation_keys,
    list_action_names,
    make_keyed_rig,
    make_linked_rig,
    make_rig,
    make_subframes,
    measure_path_degrees,
    ops,
    push_down,
    save_and_reopen,
    select_objects,
    snapshot_file,
    to_radians,
)

SWING = {0: IDENTITY, 20: make_rotation(160, (1, 2, 3))}
FRAMES = range(-5, 50)


def measure_conversion(rig, mode, frames=FRAMES, bone="Bone", **options):
    """Convert, and return the largest change of the evaluated pose, in degrees."""
    before = evaluate_scene_poses(rig, frames, bone)
    assert ops.convert_rotation_mode(rotation_mode=mode, **options) == {"FINISHED"}
    return measure_degrees(before, evaluate_scene_poses(rig, frames, bone)).max()


def get_mode(rig, bone="Bone"):
    return rig.pose.bones[bone].rotation_mode


@pytest.mark.parametrize("mode", ROTATION_MODES)
@pytest.mark.parametrize("source_mode", ["QUATERNION", "YXZ", "AXIS_ANGLE"])
def test_every_pair_of_modes_keeps_the_pose_on_every_frame(rng, source_mode, mode):
    rig = make_rig(mode=source_mode)
    insert_random_keys(rng, rig, "Bone", count=6, degrees=70)
    assert measure_conversion(rig, mode) <= 0.1
    assert get_mode(rig) == mode
    assert compat.list_fcurves(get_action(rig), get_slot(rig)) == get_rotation_curves(rig)


def test_unassigned_actions_and_the_unkeyed_pose_are_converted():
    rig = make_rig("Bone", "Posed", mode="XYZ")
    insert_rotation_keys(rig, {0: to_radians(), 20: to_radians(70, 40, -50)}, "BEZIER")
    spare = get_action(rig).copy()
    rig.pose.bones["Posed"].rotation_euler = to_radians(20, 30, 40)
    expected = evaluate_scene_poses(rig, FRAMES)
    assert measure_conversion(rig, "ZYX", bone="Posed") < 0.001
    assign_action(rig, spare)
    assert measure_degrees(expected, evaluate_scene_poses(rig, FRAMES)).max() <= 0.1


@pytest.mark.parametrize("frame_count", [2, 40])
@pytest.mark.parametrize("mode", ["QUATERNION", "ZYX", "AXIS_ANGLE"])
def test_spins_are_kept(mode, frame_count):
    rig = make_keyed_rig(
        {0: to_radians(0, 20, 30), frame_count: to_radians(720, 20, 30)}, mode="XYZ"
    )
    assert measure_conversion(rig, mode) <= 0.1
    assert measure_path_degrees(rig, 0, frame_count) == pytest.approx(720, rel=0.01)


def test_wrap_between_adjacent_frames_takes_the_short_way():
    rig = make_keyed_rig(
        {f: to_radians((165 + 10 * f + 180) % 360 - 180) for f in range(6)}, mode="XYZ"
    )
    assert measure_conversion(rig, "QUATERNION") <= 0.1
    assert measure_path_degrees(rig, 0, 5) == pytest.approx(50, abs=0.5)


def test_holds_and_cycles_are_kept():
    rig = make_keyed_rig({0: IDENTITY, 5: make_rotation(70, (1, 1, 0)), 12: IDENTITY}, "CONSTANT")
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("CYCLES")
    assert measure_conversion(rig, "XZY", make_subframes(-12, 30, 4)) < 0.001
    assert count_keys(rig) == 3


@pytest.mark.parametrize("mode", ["QUATERNION", "ZYX"])
def test_wheel_that_repeats_with_an_offset_keeps_turning(mode):
    rig = make_keyed_rig({0: to_radians(), 12: to_radians(360)}, mode="XYZ")
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
    assert measure_conversion(rig, mode) <= 0.1


def test_auto_euler_picks_each_bones_order_furthest_from_gimbal_lock():
    rig = make_rig("Bone", "Other")
    insert_rotation_keys(rig, {0: IDENTITY, 20: make_rotation(150, Y)})
    insert_rotation_keys(rig, {0: IDENTITY, 20: make_rotation(150, X)}, bone="Other")
    assert measure_conversion(rig, "AUTO_EULER") <= 0.1
    assert get_mode(rig)[1] != "Y"
    assert get_mode(rig, "Other") == "XYZ"


def test_keys_left_in_another_mode_are_revived():
    rig = make_keyed_rig(SWING)
    expected = evaluate_scene_poses(rig, FRAMES)
    rig.pose.bones["Bone"].rotation_mode = "XYZ"
    assert_fails("bake", "Convert Rotation Mode revives them")
    ops.convert_rotation_mode(rotation_mode="XYZ")
    assert measure_degrees(expected, evaluate_scene_poses(rig, FRAMES)).max() <= 0.1


def test_overwritten_keys_of_the_new_mode_are_kept_in_a_copy():
    rig = make_keyed_rig(SWING)
    insert_channel_keys(rig, "Bone", "rotation_euler", 0, {0: 0.5, 9: 1.5})
    assert measure_conversion(rig, "XYZ") <= 0.1
    assert list_action_names() == ["Act", "Act.source"]
    assert get_rotation_curves(rig, action=bpy.data.actions["Act.source"])[0].evaluate(9) == 1.5


@pytest.mark.parametrize("key_density", ["DENSE", "SPARSE"])
def test_bake_stays_intact_and_its_source_is_converted(tmp_path, key_density):
    rig = make_keyed_rig(SWING | {35: make_rotation(100, X)})
    source = evaluate_scene_poses(rig, FRAMES)
    ops.bake(key_density=key_density)
    baked, digest = evaluate_scene_poses(rig, FRAMES), get_digest(rig)
    assert measure_conversion(rig, "ZXY") <= 0.1
    assert measure_conversion(rig, "AXIS_ANGLE") <= 0.2
    save_and_reopen(tmp_path / "shot.blend")
    rig = bpy.context.object
    with show_source():
        assert measure_degrees(source, evaluate_scene_poses(rig, FRAMES)).max() <= 0.2
    ops.bake(key_density=key_density)
    assert measure_degrees(baked, evaluate_scene_poses(rig, FRAMES)).max() <= 0.1
    assert_intact()
    assert get_digest(rig) == digest
    retime_keys(get_rotation_curves(rig), offset=3)
    assert_intact()


def test_converting_a_bake_back_restores_its_source_exactly():
    rig = make_keyed_rig(FLIPPED)
    source = snapshot_rotation(rig)
    ops.bake()
    ops.convert_rotation_mode(rotation_mode="XYZ")
    ops.convert_rotation_mode(rotation_mode="QUATERNION")
    assert_intact()
    ops.restore()
    assert snapshot_rotation(rig) == source


def test_edit_of_a_converted_source_reaches_the_bake():
    rig = make_keyed_rig(SWING)
    ops.bake()
    ops.convert_rotation_mode(rotation_mode="XYZ")
    with show_source():
        insert_pose_key(rig, 30, to_radians(25))
    assert measure_degrees(evaluate_scene_poses(rig, [30]), make_rotation(25, X)) < 0.01
    assert_intact()


def test_flip_that_a_bake_fixed_stays_fixed_after_conversion_and_an_edit():
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    ops.convert_rotation_mode(rotation_mode="XYZ")
    insert_pose_key(rig, 15, to_radians(5, 25))
    ops.bake(keep_edits=True)
    assert measure_path_degrees(rig, 0, 10) == pytest.approx(40, abs=1)


def test_edits_of_a_bake_are_converted_and_stay_edits():
    rig = make_keyed_rig(SWING)
    ops.bake()
    insert_pose_key(rig, 10, make_rotation(60))
    assert measure_conversion(rig, "XYZ") <= 0.1
    assert_fails("bake", "edited after the bake")


def test_objects_that_share_an_action_change_together():
    other = make_keyed_rig(SWING)
    rig = make_rig(name="Second")
    assign_action(rig, get_action(other))
    assert measure_conversion(other, "XYZ") <= 0.1
    assert get_mode(rig) == get_mode(other) == "XYZ"


def test_keyed_rotation_mode_follows():
    rig = make_keyed_rig(SWING)
    rig.pose.bones["Bone"].keyframe_insert("rotation_mode", frame=0)
    assert measure_conversion(rig, "YZX") <= 0.1
    assert get_mode(rig) == "YZX"


def test_object_is_converted_with_its_delta_rotation():
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    bpy.context.scene.collection.objects.link(camera)
    select_objects(camera)
    camera.delta_rotation_euler = to_radians(10, 20, 30)
    insert_pose_key(camera, 0, to_radians(60), "")
    insert_pose_key(camera, 20, to_radians(100, 0, 120), "")
    assert measure_conversion(camera, "QUATERNION", bone="") <= 0.1


def test_constraint_keeps_its_euler_order():
    rig = make_keyed_rig({0: to_radians(), 20: to_radians(70, 40, -50)}, mode="XYZ")
    bone = rig.pose.bones["Bone"]
    constraint = bone.constraints.new("LIMIT_ROTATION")
    constraint.use_limit_x, constraint.max_x, constraint.owner_space = True, 0.3, "LOCAL"
    bpy.context.scene.frame_set(20)
    expected = bone.matrix.to_quaternion()[:]
    ops.convert_rotation_mode(rotation_mode="ZYX")
    bpy.context.scene.frame_set(20)
    assert measure_degrees(bone.matrix.to_quaternion()[:], expected) < 0.01


def add_reading_driver(rig):
    target = rig.driver_add("location", 0).driver.variables.new().targets[0]
    target.id, target.data_path = rig, 'pose.bones["Bone"].rotation_quaternion[1]'


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (add_reading_driver, "a driver reads"),
        (lambda rig: rig.pose.bones["Bone"].driver_add("rotation_quaternion", 0), "a driver sets"),
        (lambda rig: push_down(rig, blend_in=10), "NLA layers mix"),
        (lambda rig: get_rotation_curves(rig)[1].modifiers.new("NOISE"), "Noise modifier"),
        (lambda rig: setattr(get_rotation_curves(rig)[1], "mute", True), "is muted"),
        (lambda rig: setattr(get_rotation_curves(rig)[1], "lock", True), "is locked"),
        (
            lambda rig: setattr(get_rotation_curves(rig)[1], "extrapolation", "LINEAR"),
            "extrapolate",
        ),
    ],
)
def test_bone_whose_pose_would_change_is_refused_and_others_are_converted(prepare, message):
    rig = make_rig("Bone", "Other")
    insert_rotation_keys(rig, SWING)
    prepare(rig)
    assert measure_conversion(rig, "XYZ") == 0
    assert (get_mode(rig), get_mode(rig, "Other")) == ("QUATERNION", "XYZ")
    assert_fails("convert_rotation_mode", f'"Bone": .*{message}', rotation_mode="XYZ")


def test_linked_rig_is_refused(tmp_path):
    make_linked_rig(SWING, tmp_path)
    assert_fails("convert_rotation_mode", "linked from another file", rotation_mode="XYZ")


def test_failure_changes_nothing(monkeypatch):
    rig = make_keyed_rig(SWING)
    rig.pose.bones["Bone"].rotation_euler = 1, 2, 3
    bpy.context.view_layer.update()
    before = snapshot_file()
    inject_write_failure(monkeypatch, 1)
    with pytest.raises(RuntimeError, match="MemoryError"):
        ops.convert_rotation_mode(rotation_mode="XYZ")
    assert snapshot_file() == before
    assert (get_mode(rig), rig.pose.bones["Bone"].rotation_euler[:]) == ("QUATERNION", (1, 2, 3))


def test_conversion_is_one_undo_step():
    make_keyed_rig(SWING)
    before = snapshot_file()
    bpy.ops.ed.undo_push()
    ops.convert_rotation_mode("EXEC_DEFAULT", True, rotation_mode="XYZ")
    bpy.ops.ed.undo()
    assert (snapshot_file(), get_mode(bpy.context.object)) == (before, "QUATERNION")


@pytest.mark.parametrize("mode", ["XYZ", "AUTO_EULER"])
def test_knight_keeps_every_frame_with_at_most_half_more_key_times(mode):
    rig = load_rig("KnightCharacter.blend")
    before, key_time_count = evaluate_all_clips(rig), count_key_times(rig)
    ops.convert_rotation_mode(rotation_mode=mode, bones="ALL")
    assert "QUATERNION" not in {bone.rotation_mode for bone in rig.pose.bones}
    assert measure_largest_change(before, evaluate_all_clips(rig)) <= 0.1
    assert count_key_times(rig) <= 1.5 * key_time_count
