"""A stored bake: preserved data, version switching, copies, undo, rollback and corruption."""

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
    find_location_curve,
    get_store,
    inject_write_failure,
    insert_pose_key,
    list_store_names,
    make_flipped_rig,
    show_source,
    snapshot_rotation,
)
from support.oracle import IDENTITY, make_rotation
from support.scenes import (
    assign_action,
    enter_pose_mode,
    evaluate_scene_poses,
    get_action,
    get_rotation_curves,
    get_slot,
    get_track_records,
    insert_channel_keys,
    insert_rotation_keys,
    list_action_names,
    list_findings,
    list_strips,
    make_keyed_rig,
    make_rig,
    make_subframes,
    measure_path_degrees,
    ops,
    push_down,
    save_and_reopen,
    select_bones,
    snapshot_action,
    snapshot_file,
)


@pytest.fixture
def rig():
    return make_flipped_rig()


def snapshot_other_curves(action):
    return {
        path: snapshot
        for path, snapshot in snapshot_action(action).items()
        if "rotation" not in path[1]
    }


def test_bake_replaces_only_the_rotation_curves_of_the_action(rig):
    action, handle = get_action(rig), get_slot(rig)
    action.pose_markers.new("step").frame = 4
    action.use_frame_range, action.frame_end = True, 30
    action["event"] = {"frames": [3, 4], "name": "hit"}
    other_curves = snapshot_other_curves(action)
    ops.bake()
    assert (get_action(rig), get_slot(rig), list_action_names()) == (action, handle, ["Act"])
    assert [count_keys(rig, bone) for bone in ("Bone", "Other")] == [21, 21]
    assert measure_path_degrees(rig, 0, 20) == approx(70, abs=0.5)
    assert snapshot_other_curves(action) == other_curves
    assert [(marker.name, marker.frame) for marker in action.pose_markers] == [("step", 4)]
    assert (action.use_frame_range, action.frame_end) == (True, 30)
    assert action["event"].to_dict() == {"frames": [3, 4], "name": "hit"}
    assert not any(action.use_fake_user for action in bpy.data.actions)


def test_store_is_a_hidden_action_whose_paths_resolve_to_nothing(rig):
    ops.bake()
    store = get_store(get_action(rig))
    assert list_store_names() == [store.name]
    paths = {path for _, path, _ in snapshot_action(store)}
    assert len(paths) == 2
    for path in paths:
        with pytest.raises(ValueError, match="could not be resolved"):
            rig.path_resolve(path)


def test_second_bake_gives_the_same_curves_and_adds_no_action(rig):
    source = snapshot_action(get_action(rig))
    ops.bake()
    baked = snapshot_action(get_action(rig))
    ops.bake()
    assert (snapshot_action(get_action(rig)), len(bpy.data.actions)) == (baked, 2)
    ops.play(baked=False)
    assert snapshot_action(get_action(rig)) == source


def test_bake_with_other_settings_starts_from_the_source(rig):
    ops.bake()
    expected = snapshot_action(get_action(rig))
    ops.bake(method="NLERP", precision="Q16", step=4)
    assert snapshot_action(get_action(rig)) != expected
    ops.bake()
    assert snapshot_action(get_action(rig)) == expected


def test_bake_of_other_bones_keeps_the_earlier_ones(rig):
    select_bones(rig, "Bone")
    ops.bake(precision="Q16")
    first = snapshot_rotation(rig)
    assert count_keys(rig, "Other") == 3
    select_bones(rig, "Other")
    ops.bake()
    assert (snapshot_rotation(rig), count_keys(rig, "Other")) == (first, 21)
    assert_intact()


def test_switch_gives_each_version_bit_for_bit_regardless_of_selection(rig):
    source = snapshot_action(get_action(rig))
    ops.bake()
    baked = snapshot_action(get_action(rig))
    select_bones(rig, "Other")
    for shows_bake in (False, False, True, True, False, True):
        ops.play(baked=shows_bake)
        assert snapshot_action(get_action(rig)) == (baked if shows_bake else source)
        assert (list_action_names(), len(list_store_names())) == (["Act"], int(shows_bake))
        assert_intact()


def test_switch_to_baked_updates_outdated_bones_with_their_recorded_settings(rig):
    ops.bake(step=2, precision="Q16")
    settings = get_track_records(rig)["Bone"]["settings"]
    with show_source():
        insert_pose_key(rig, 20, make_rotation(25))
    assert measure_path_degrees(rig, 0, 20) == approx(55, abs=0.5)
    assert (count_keys(rig), get_track_records(rig)["Bone"]["settings"]) == (11, settings)
    assert_intact()


@pytest.mark.parametrize("reloads", [False, True])
def test_switch_keeps_the_edits_of_both_versions(rig, reloads, tmp_path):
    ops.bake()
    insert_pose_key(rig, 4, make_rotation(30, (0, 0, 1)))
    edited_bake = snapshot_action(get_action(rig))
    ops.play(baked=False)
    insert_pose_key(rig, 20, make_rotation(25))
    edited_source = snapshot_action(get_action(rig))
    for shows_bake in (True, False, True, False):
        if reloads:
            save_and_reopen(tmp_path / "shot.blend")
        ops.play(baked=shows_bake)
        assert snapshot_action(bpy.data.actions["Act"]) == (
            edited_bake if shows_bake else edited_source
        )


@pytest.mark.parametrize("shows_bake", [True, False])
def test_edits_of_other_curves_belong_to_both_versions(rig, shows_bake):
    ops.bake()
    ops.play(baked=shows_bake)
    find_location_curve(rig).keyframe_points[-1].co.y = 5
    compat.remove_fcurve(get_action(rig), get_slot(rig), find_location_curve(rig, "Other"))
    added = insert_channel_keys(
        rig, "Bone", "scale", 2, {0: 1, 9: 3}, "ELASTIC", amplitude=0.4, period=3
    )
    control_points = added.modifiers.new("ENVELOPE").control_points
    control_points.add(3)
    control_points.foreach_set("max", [2])  # assigning to the point's attribute can crash Blender
    expected = snapshot_other_curves(get_action(rig))
    assert_intact()
    ops.play(baked=not shows_bake)
    assert snapshot_other_curves(get_action(rig)) == expected
    for command in (ops.bake, ops.restore):
        command()
        assert snapshot_other_curves(get_action(rig)) == expected
    assert bpy.data.actions.keys() == ["Act"]


def test_fix_flips_on_a_bake_corrects_the_active_keys_and_the_source(rig):
    ops.bake()
    for curve in get_rotation_curves(rig):
        curve.keyframe_points[5].co.y *= -1
    assert measure_path_degrees(rig, 0, 20) > 600
    ops.fix_flips()
    assert (count_keys(rig), measure_path_degrees(rig, 0, 20)) == (21, approx(70, abs=0.5))
    ops.play(baked=False)
    assert (count_keys(rig), measure_path_degrees(rig, 0, 20)) == (3, approx(70, abs=0.5))


def test_analyze_reports_on_the_active_version(rig):
    ops.bake()
    ops.analyze()
    assert list_findings() == []
    ops.play(baked=False)
    ops.analyze()
    assert ("Bone", "flip", 0, 10, 320) in list_findings()


def test_every_user_of_an_action_sees_its_bake_and_can_restore_it(rig):
    action, source = get_action(rig), snapshot_action(get_action(rig))
    twin = make_rig("Bone", "Other", name="Twin")
    bpy.data.actions.remove(get_action(twin))
    assign_action(twin, action)
    enter_pose_mode(rig)
    ops.bake()
    assert (get_action(twin), measure_path_degrees(twin, 0, 20)) == (action, approx(70, abs=0.5))
    enter_pose_mode(twin)
    assert_intact()
    ops.restore()
    assert (get_action(rig), snapshot_action(action)) == (action, source)


@pytest.mark.parametrize("command", ["bake", "fix_flips", "play", "restore", "apply"])
def test_command_leaves_the_store_that_a_copy_of_the_action_shares(rig, command):
    source = snapshot_action(get_action(rig))
    ops.bake()
    copy = get_action(rig).copy()
    baked = snapshot_action(copy)
    assert get_store(copy) == get_store(get_action(rig))
    options = {"bake": {"method": "NLERP"}, "play": {"baked": False}}.get(command, {})
    getattr(ops, command)(**options)
    if command == "play":
        insert_pose_key(rig, 20, make_rotation(25))
        ops.play(baked=True)
    assign_action(rig, copy)
    assert snapshot_action(copy) == baked
    assert_intact()
    ops.restore()
    assert snapshot_action(copy) == source


@pytest.mark.parametrize("assigned", [True, False])
def test_source_survives_a_purge_and_a_reload(rig, assigned, tmp_path):
    source = snapshot_action(get_action(rig))
    ops.bake()
    if not assigned:
        get_action(rig).use_fake_user = True
        rig.animation_data.action = None
    bpy.data.orphans_purge(do_recursive=True)
    save_and_reopen(tmp_path / "shot.blend")
    assert_intact(actions="ALL")
    ops.restore(actions="ALL")
    assert bpy.data.actions.keys() == ["Act"]
    assert snapshot_action(bpy.data.actions["Act"]) == source


def test_purge_removes_the_store_of_a_deleted_action(rig):
    ops.bake()
    assert len(list_store_names()) == 1
    bpy.data.actions.remove(get_action(rig))
    bpy.data.orphans_purge(do_recursive=True)
    assert bpy.data.actions.keys() == []


def prepare_unbaked(rig):
    select_bones(rig)


def prepare_baked(rig):
    ops.bake(actions="ALL", method="NLERP")


def prepare_edited(rig):
    prepare_baked(rig)
    insert_pose_key(rig, 4, make_rotation(30, (0, 0, 1)))


def prepare_outdated(rig):
    prepare_baked(rig)
    ops.play(actions="ALL", baked=False)
    insert_pose_key(rig, 20, make_rotation(25))


COMMANDS = {
    "first bake": (prepare_unbaked, "bake", {}),
    "second bake": (prepare_baked, "bake", {}),
    "bake that keeps edits": (prepare_edited, "bake", {"keep_edits": True}),
    "fix_flips": (prepare_unbaked, "fix_flips", {}),
    "fix_flips on a bake": (prepare_baked, "fix_flips", {}),
    "switch to source": (prepare_edited, "play", {"baked": False}),
    "switch to baked": (prepare_outdated, "play", {"baked": True}),
    "restore": (prepare_baked, "restore", {}),
    "restore of an edited bake": (prepare_edited, "restore", {}),
    "apply": (prepare_outdated, "apply", {}),
}
EVERY_COMMAND = pytest.mark.parametrize(
    ("prepare", "command", "options"), COMMANDS.values(), ids=COMMANDS
)


@EVERY_COMMAND
def test_each_command_is_one_undo_step(rig, prepare, command, options):
    prepare(rig)
    bpy.ops.ed.undo_push()
    before = snapshot_file()
    getattr(ops, command)("EXEC_DEFAULT", True, **options)
    after = snapshot_file()
    assert after != before
    bpy.ops.ed.undo()
    assert snapshot_file() == before
    bpy.ops.ed.redo()
    assert snapshot_file() == after


def make_layered_rig():
    """An asset action in an NLA strip, under an active action."""
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = make_flipped_rig()
    get_action(rig).asset_mark()
    push_down(rig)
    compat.create_action("Second", rig)
    insert_rotation_keys(rig, FLIPPED)
    return rig


def snapshot_identities(rig):
    """What `snapshot_file` omits, and what replacing an action with a copy would change."""
    actions = [bpy.data.actions[name] for name in list_action_names()]
    return (
        [(action.session_uid, action.users, action.asset_data is None) for action in actions],
        [compat.get_slot_handle(user) for user in (rig.animation_data, *list_strips(rig))],
    )


@pytest.mark.parametrize("progress", [0, 0.4, 0.7, 1])
@EVERY_COMMAND
def test_write_failure_rolls_back_the_command(prepare, command, options, progress, monkeypatch):
    prepare(make_layered_rig())
    with monkeypatch.context() as patch:
        calls = inject_write_failure(patch, None)
        getattr(ops, command)(actions="ALL", **options)
    expected = {name: snapshot_action(bpy.data.actions[name]) for name in list_action_names()}
    assert len(calls) >= 4

    rig = make_layered_rig()
    prepare(rig)

    def evaluate_bones():
        return [
            evaluate_scene_poses(rig, make_subframes(0, 20, 2), bone).tolist()
            for bone in ("Bone", "Other")
        ]

    before = evaluate_bones(), snapshot_identities(rig), snapshot_file()
    with monkeypatch.context() as patch:
        inject_write_failure(patch, round(progress * calls[-1]))
        with pytest.raises(RuntimeError, match="MemoryError"):
            getattr(ops, command)(actions="ALL", **options)
    assert (evaluate_bones(), snapshot_identities(rig), snapshot_file()) == before

    getattr(ops, command)(actions="ALL", **options)
    assert {
        name: snapshot_action(bpy.data.actions[name]) for name in list_action_names()
    } == expected


def test_missing_source_stops_every_command_but_analyze_and_apply(rig):
    ops.bake()
    baked = snapshot_action(get_action(rig))
    bpy.data.actions.remove(get_store(get_action(rig)))
    for command in ("bake", "restore", "verify"):
        assert_fails(command, r'"Act".*missing')
    assert_fails("play", r'"Act".*missing', baked=False)
    assert ops.analyze() == ops.apply() == {"FINISHED"}
    assert snapshot_action(get_action(rig)) == baked
    assert "slerp_bake" not in get_action(rig)


def test_custom_properties_of_the_wrong_type_are_reported_or_replaced():
    action = get_action(make_keyed_rig({0: IDENTITY, 10: make_rotation(40)}))
    action["slerp_bake"], action["slerp_bake_long_way"] = 1, "yes"
    assert_fails("bake", 'choices on "Act" are damaged')
    del action["slerp_bake_long_way"]
    assert ops.bake() == ops.verify() == {"FINISHED"}


RECORD_COMMANDS = ("bake", "play", "restore", "apply", "verify")


def get_entry(rig):
    (entry,) = get_action(rig)["slerp_bake"]["slots"].values()
    return entry


@pytest.mark.parametrize("text", ["", "{", "null", "[]", "{}", '{"bone_order":[],"tracks":[1]}', 7])
def test_unparsable_record_is_reported_as_damaged(rig, text):
    ops.bake()
    get_entry(rig)["record"] = text
    for command in RECORD_COMMANDS:
        assert_fails(command, '"Act" is damaged')


@pytest.mark.parametrize(
    ("field", "value"),
    [("bone", 3), ("mode", "ZZZ"), ("settings", None), ("signs", []), ("fingerprints", 1)],
)
def test_record_field_of_the_wrong_type_is_reported_as_damaged(rig, field, value):
    ops.bake()
    record = json.loads(get_entry(rig)["record"])
    record["tracks"][0][field] = value
    get_entry(rig)["record"] = json.dumps(record)
    for command in RECORD_COMMANDS:
        assert_fails(command, '"Act" is damaged')


@pytest.mark.parametrize("command", [*RECORD_COMMANDS, "fix_flips"])
def test_record_from_a_newer_release_is_rejected(rig, command):
    ops.bake()
    get_action(rig)["slerp_bake"]["format"] += 1
    assert_fails(command, "newer Slerp Bake")
