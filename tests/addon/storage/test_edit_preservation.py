"""Edit sequences around a bake that must not lose or misreport keyframes."""

import json

import bpy
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.bakes import (
    FLIPPED,
    assert_fails,
    assert_intact,
    count_keys,
    find_curve,
    insert_pose_key,
    make_flipped_rig,
    snapshot_rotation,
    swap_bone_names,
)
from support.exports import export_and_import, measure_steps
from support.oracle import IDENTITY, make_rotation, measure_degrees, negate_quaternion
from support.programs import SLERP_BAKE, run_process
from support.scenes import (
    evaluate_curve_poses,
    evaluate_scene_poses,
    get_action,
    get_rotation_curves,
    get_track_records,
    insert_rotation_keys,
    list_action_names,
    list_findings,
    make_keyed_rig,
    measure_path_degrees,
    ops,
    push_down,
    save_and_reopen,
    select_bones,
    select_objects,
    snapshot_action,
)

POSE = make_rotation(30, (0, 0, 1))


@pytest.fixture
def rig():
    return make_flipped_rig()


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_export_has_one_baked_clip_under_the_original_name(rig, suffix, tmp_path):
    get_action(rig).name = "Roll"
    ops.bake()
    bpy.ops.object.mode_set(mode="OBJECT")
    imported = export_and_import(tmp_path / f"out{suffix}")
    (action,) = bpy.data.actions
    assert action.name.split("|")[-1].removesuffix("_Rig") == "Roll"
    assert measure_steps(imported, action)["Bone"].sum() == approx(70, abs=0.5)


def test_duplicated_rig_keeps_its_edited_bake_through_restore_and_reload(rig, tmp_path):
    source = snapshot_action(get_action(rig))
    ops.bake()
    baked = snapshot_action(get_action(rig))
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.preferences.edit.use_duplicate_action = True
    bpy.ops.object.duplicate()
    copy = bpy.context.object
    assert get_action(copy).name == "Act.001"
    insert_pose_key(copy, 4, POSE)
    edited = snapshot_action(get_action(copy))
    ops.restore()
    save_and_reopen(tmp_path / "shot.blend")
    assert {name: snapshot_action(bpy.data.actions[name]) for name in list_action_names()} == {
        "Act": baked,
        "Act.001": source,
        "Act.001.edited": edited,
    }
    select_objects(bpy.data.objects["Rig"])
    assert_intact()


def test_appended_bake_is_restored_while_another_action_is_assigned(rig, tmp_path):
    source = snapshot_action(get_action(rig))
    ops.bake()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.append(directory=str(tmp_path / "library.blend" / "Object"), filename="Rig")
    rig = bpy.data.objects["Rig"]
    select_objects(rig)
    compat.create_action("Second", rig)
    insert_rotation_keys(rig, FLIPPED)
    ops.restore(actions="ALL")
    assert sorted(bpy.data.actions.keys()) == ["Act", "Second"]
    assert snapshot_action(bpy.data.actions["Act"]) == source


def test_bake_of_one_bone_updates_every_bone_whose_source_was_edited(rig):
    ops.bake()
    ops.play(baked=False)
    for bone in ("Bone", "Other"):
        insert_pose_key(rig, 20, POSE, bone)
    select_bones(rig, "Bone")
    ops.bake()
    for bone in ("Bone", "Other"):
        assert count_keys(rig, bone) == 21
        assert measure_degrees(evaluate_curve_poses(rig, [20], bone), POSE) < 0.01
    assert_intact()


@pytest.mark.parametrize("shows_bake", [True, False])
def test_restore_after_swapping_bone_names_puts_each_curve_on_the_renamed_bone(rig, shows_bake):
    expected = [snapshot_rotation(rig, bone) for bone in ("Bone", "Other")]
    ops.bake()
    ops.play(baked=shows_bake)
    swap_bone_names(rig, "Bone", "Other")
    assert_intact()
    ops.restore()
    assert [snapshot_rotation(rig, bone) for bone in ("Other", "Bone")] == expected
    assert list_action_names() == ["Act"]


def test_restore_after_renaming_a_keyed_constraint_leaves_no_invalid_path(rig):
    constraint = rig.pose.bones["Bone"].constraints.new("COPY_LOCATION")
    for frame, constraint.influence in ((0, 0), (20, 0.5)):
        constraint.keyframe_insert("influence", frame=frame)
    ops.bake()
    constraint.name = "Follow"
    ops.restore()
    assert find_curve(rig, constraint.path_from_id("influence")).evaluate(20) == 0.5
    for _, path, _ in snapshot_action(get_action(rig)):
        assert rig.path_resolve(path) is not None


def move_last_handle(rig):
    """Changes the motion between frames 20 and 30, outside the baked range."""
    point = get_rotation_curves(rig)[2].keyframe_points[-1]
    point.handle_left_type = point.handle_right_type = "FREE"
    point.handle_left.y += 0.3


def mirror_cycles(rig):
    for curve in get_rotation_curves(rig):
        curve.modifiers[0].mode_after = "MIRROR"


def bake_range():
    rig = make_keyed_rig(
        {0: IDENTITY, 10: make_rotation(40), 20: make_rotation(70), 30: make_rotation(20)}, "BEZIER"
    )
    ops.bake(use_range=True, frame_start=0, frame_end=10)
    return rig


def bake_cycle():
    rig = make_keyed_rig({0: IDENTITY, 5: make_rotation(40), 20: IDENTITY})
    for curve in get_rotation_curves(rig):
        curve.modifiers.new("CYCLES")
    ops.bake()
    return rig


SETTING_EDITS = pytest.mark.parametrize(
    ("make_bake", "edit"), [(bake_range, move_last_handle), (bake_cycle, mirror_cycles)]
)


@SETTING_EDITS
def test_verify_reports_an_edited_handle_or_cycles_mode(make_bake, edit):
    rig = make_bake()
    assert_intact()
    edit(rig)
    assert_fails("verify", '"Bone".*baked keys edited')


@SETTING_EDITS
def test_apply_keeps_a_handle_or_cycles_mode_edited_on_the_source(make_bake, edit):
    rig = make_bake()
    unedited = evaluate_curve_poses(rig, [25])
    ops.play(baked=False)
    edit(rig)
    expected, source_key_count = evaluate_curve_poses(rig, [25]), count_keys(rig)
    assert measure_degrees(expected, unedited) > 5
    ops.apply()
    assert count_keys(rig) > source_key_count
    assert measure_degrees(evaluate_curve_poses(rig, [25]), expected) < 0.2
    assert bpy.data.actions.keys() == ["Act"]


@pytest.mark.parametrize(
    ("pose", "kind", "degrees"),
    [(negate_quaternion(make_rotation(20)), "flip", 356), (make_rotation(163), "jump", 147)],
)
def test_analyze_lists_a_flip_or_jump_keyed_on_a_bake(pose, kind, degrees):
    rig = make_keyed_rig({0: IDENTITY, 10: make_rotation(40)})
    ops.bake()
    insert_pose_key(rig, 5, pose)
    ops.analyze()
    assert ("Bone", kind, 4, 5, degrees) in list_findings()


@pytest.mark.parametrize("has_other_bone", [True, False])
@pytest.mark.parametrize("change", ["mute", "rotation mode"])
def test_bake_removes_the_record_of_a_muted_source_or_changed_rotation_mode(
    rig, change, has_other_bone
):
    select_bones(rig, *(() if has_other_bone else ("Bone",)))
    ops.bake()
    if change == "mute":
        ops.play(baked=False)
        for curve in get_rotation_curves(rig):
            curve.mute = True
    else:
        rig.pose.bones["Bone"].rotation_mode = "XYZ"
    assert_fails("verify", '"Bone": source changed')
    ops.bake()
    if has_other_bone:
        assert list(get_track_records(rig)) == ["Other"]
        assert_intact()
    else:
        assert_fails("verify", "has been baked|has not been baked")
    rig.pose.bones["Bone"].rotation_mode = "QUATERNION"
    assert [(len(c.keyframe_points), c.mute) for c in get_rotation_curves(rig)] == [
        (3, change == "mute")
    ] * 4


def test_keyed_rotation_mode_leaves_the_bake_intact_on_every_frame(rig):
    bone = rig.pose.bones["Bone"]
    for frame, bone.rotation_mode in ((15, "XYZ"), (0, "QUATERNION")):
        bone.keyframe_insert("rotation_mode", frame=frame)
    bpy.context.scene.frame_set(0)
    ops.bake()
    assert count_keys(rig) == 21
    for frame, mode in ((18, "XYZ"), (3, "QUATERNION")):
        bpy.context.scene.frame_set(frame)
        assert bone.rotation_mode == mode
        assert_intact()


@pytest.mark.skipif(
    "rotation_mode_convert" not in dir(bpy.ops.anim), reason="the converter arrived in Blender 5.3"
)
@pytest.mark.parametrize("every_frame", [False, True])
def test_restore_after_blenders_mode_conversion_reproduces_the_source_motion(every_frame):
    rig = make_keyed_rig(
        {0: IDENTITY, 10: make_rotation(150, (1, 2, 0)), 20: make_rotation(40, (0, 1, 1))}, "BEZIER"
    )
    frames = range(21)
    expected = evaluate_scene_poses(rig, frames)
    ops.bake()
    assert measure_degrees(evaluate_scene_poses(rig, frames), expected).max() > 1
    bpy.ops.anim.rotation_mode_convert(mode="XYZ", bake=every_frame)
    ops.restore()
    assert rig.pose.bones["Bone"].rotation_mode == "XYZ"
    assert measure_degrees(evaluate_scene_poses(rig, frames), expected).max() < 0.01
    paths = {path for _, path, _ in snapshot_action(get_action(rig))}
    assert paths == {'pose.bones["Bone"].rotation_euler'}


def test_asset_action_stays_the_asset_through_bake_and_apply(rig):
    action = get_action(rig)
    action.asset_mark()
    action.asset_data.description = "A forward roll"
    for command in (ops.bake, ops.apply):
        command()
        assert [other for other in bpy.data.actions if other.asset_data] == [action]
    assert (get_action(rig), action.name) == (action, "Act")
    assert action.asset_data.description == "A forward roll"
    assert measure_path_degrees(rig, 0, 20) == approx(70, abs=0.5)


def test_bake_in_tweak_mode_leaves_a_trimmed_strip_with_sync_length_unchanged(rig):
    strip = push_down(rig, start=100, action_frame_end=12, use_sync_length=True)
    animation = rig.animation_data
    animation.nla_tracks.active, strip.select = animation.nla_tracks[0], True
    area = bpy.context.window_manager.windows[0].screen.areas[0]
    area.type = "NLA_EDITOR"
    with bpy.context.temp_override(area=area):
        bpy.ops.nla.tweakmode_enter()
    strip.action_frame_end = 12
    for command, key_count in ((ops.bake, 21), (ops.restore, 3)):
        command()
        assert (animation.use_tweak_mode, count_keys(rig)) == (True, key_count)
        assert (strip.frame_start, strip.frame_end, strip.action_frame_end) == (100, 112, 12)


def list_record_fields():
    """Each required field of docs/formats.md, with the level that holds it."""
    return [
        *(("group", name) for name in ("format", "slots")),
        *(("entry", name) for name in ("shows_source", "record")),
        *(("record", name) for name in ("bone_order", "tracks")),
        *(("track", name) for name in ("bone", "mode", "algorithm", "settings", "digest")),
        *(("track", name) for name in ("fill", "signs", "fingerprints", "probes")),
    ]


def delete_record_field(action, level, name):
    group = action["slerp_bake"]
    (entry,) = group["slots"].values()
    record = json.loads(entry["record"])
    del {"group": group, "entry": entry, "record": record, "track": record["tracks"][0]}[level][
        name
    ]
    if level in ("record", "track"):
        entry["record"] = json.dumps(record)


@pytest.mark.parametrize(("level", "name"), list_record_fields())
def test_record_with_a_field_missing_is_reported_as_damaged(rig, level, name):
    ops.bake()
    delete_record_field(get_action(rig), level, name)
    for command in ("verify", "bake", "restore"):
        assert_fails(command, '"Act" is damaged')


def test_record_with_a_field_missing_exits_2_and_later_files_are_verified(tmp_path):
    fields = [("group", "slots"), ("entry", "record"), ("track", "mode"), None]
    paths = [tmp_path / f"{index}.blend" for index in range(len(fields))]
    for field, path in zip(fields, paths):
        bpy.ops.wm.read_homefile(use_empty=True)
        rig = make_flipped_rig()
        ops.bake()
        if field:
            delete_record_field(get_action(rig), *field)
        bpy.ops.wm.save_as_mainfile(filepath=str(path))
    *damaged, valid = json.loads(
        run_process(SLERP_BAKE, "verify", *paths, "--json", exit_code=2).stdout
    )["files"]
    assert ['"Act" is damaged' in result["error"] for result in damaged] == [True] * 3
    assert [bake["status"] for bake in valid["bakes"]] == ["intact"]
