"""Files saved by release 1.0.0, in format 1. tests/fixtures/format-1/generate.py describes them.

The release baked with algorithm 1. Such a bake is intact only if the current algorithm gives the
same keys. Otherwise Verify reports another algorithm version, and a refresh updates the keys.
"""

import json
import re
import shlex
import shutil
import sys
from functools import cache, partial
from itertools import cycle, islice, product
from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np
import pytest
from pytest import approx

import slerp_bake
from slerp_bake.addon.blender import compat
from support.bakes import count_keys
from support.oracle import measure_degrees
from support.programs import SLERP_BAKE, run_process
from support.scenes import (
    ROOT,
    enter_pose_mode,
    evaluate_curve_poses,
    get_action,
    get_digest,
    get_slot,
    list_action_names,
    list_findings,
    list_strips,
    measure_path_degrees,
    ops,
    save_and_reopen,
    select_bones,
    select_objects,
    snapshot_action,
    snapshot_file,
)

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures" / "format-1"
STATUS_PATTERN = "baked keys edited|source changed|source missing|another algorithm version"
OTHER_VERSION = "another algorithm version"
HALF_FRAME_COUNT = 46

# The rigs whose baked keys are identical in algorithm 1 and the current algorithm. All use nlerp.
UNCHANGED_BAKES = ("Settings", "TwoBakesOther", "MixedOther")

requires_slots = pytest.mark.skipif(not compat.HAS_SLOTS, reason="slots need Blender 4.4")
each_fixture_file = pytest.mark.parametrize(
    "fixture_name",
    [
        *("clips", "shared", "rotation-edits", "other-edits", "linked"),
        pytest.param("slots", marks=requires_slots),
    ],
)

COMMANDS = {
    "bake": ops.bake,
    "play_baked": partial(ops.play, baked=True),
    "play_source": partial(ops.play, baked=False),
    "fix_flips": ops.fix_flips,
    "restore": ops.restore,
    "apply": ops.apply,
}
SOURCE_COMMANDS = ("play_source", "restore")  # These leave the source curves in the action.
# These update an outdated bake. Fix Flips updates only the visible tracks that it corrects.
REFRESH_COMMANDS = ("bake", "play_baked", "apply", "fix_flips")
FINAL_COMMANDS = ("restore", "apply")  # These remove the bake record.
each_command = pytest.mark.parametrize("command", COMMANDS)

# The rigs in clips.blend whose bake and source are unedited, with the arguments that baked them.
BAKE_ARGUMENTS = {
    "Plain": {},
    "Settings": {"method": "NLERP", "timing": "EVEN", "precision": "Q16", "step": 0.5},
    "FrameRange": {"use_range": True, "frame_start": 4, "frame_end": 15},
    "SourceShown": {},
    "FakeUser": {},
    "Asset": {},
    "Modifiers": {},
    "Unkeyed": {},
    "Unassigned": {},
    "NlaNegated": {},
    "NlaSignChange": {},
    "Camera": {},
}


def pair_with_commands(scenarios, commands=COMMANDS):
    """Return the fewest (*scenario, command) rows that include every scenario and command."""
    rows = [scenario if isinstance(scenario, tuple) else (scenario,) for scenario in scenarios]
    pairs = islice(zip(cycle(rows), cycle(commands)), max(len(rows), len(commands)))
    return [(*row, command) for row, command in pairs]


def pair_with_both_command_kinds(scenarios):
    """Like `pair_with_commands`, but each scenario gets a refresh command and a source command."""
    return [
        *pair_with_commands(scenarios, REFRESH_COMMANDS),
        *pair_with_commands(scenarios, SOURCE_COMMANDS),
    ]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy_fixture(fixture_name):
    if fixture_name == "linked":
        shutil.copy(FIXTURE_DIRECTORY / "library.blend", Path.cwd())
    return Path(shutil.copy(FIXTURE_DIRECTORY / f"{fixture_name}.blend", Path.cwd()))


def open_file(path):
    bpy.ops.wm.open_mainfile(filepath=str(Path(path).absolute()), use_scripts=False)


def open_fixture(fixture_name, object_name):
    open_file(copy_fixture(fixture_name))
    return select_object(object_name)


def read_json(name):
    return json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text("utf-8"))


def select_object(name):
    owner = bpy.context.scene.objects[name]
    select_objects(owner)
    return owner


def save_and_reload():
    """Return the active object."""
    save_and_reopen(Path("saved.blend").absolute())
    return bpy.context.view_layer.objects.active


def get_local_action(name):
    """The local action, where a library has one of the same name."""
    return bpy.data.actions[name, None]


def list_clip_actions(name):
    """The action `name` and those derived from it, such as `name.baked`."""
    return [other for other in list_action_names() if other.split(".")[0] == name]


def get_format(action):
    return action["slerp_bake"]["format"] if "slerp_bake" in action else None


def get_slot_digests(action):
    return {key: entry["digest"] for key, entry in action["slerp_bake"]["slots"].items()}


def filter_snapshot(snapshot, *, slot_handle=None, path_part=""):
    return {k: v for k, v in snapshot.items() if slot_handle in (None, k[0]) and path_part in k[1]}


def get_location_values(action, slot_index=0):
    """The last key's value on each of Arm's location curves, by array index."""
    handle = list(compat.get_slot_names(action))[slot_index]
    return {
        curve.array_index: curve.keyframe_points[-1].co.y
        for curve in compat.list_fcurves(action, handle)
        if curve.data_path.endswith(".location")
    }


def get_editable_values(action):
    """The four values that other-edits.blend edits."""
    (marker,) = action.pose_markers
    return {
        "Curve": get_location_values(action)[0],
        "Marker": marker.frame,
        "Range": action.frame_end if action.use_frame_range else None,
        "Property": action["speed"],
    }


UNEDITED_VALUES = {"Curve": 1, "Marker": 3, "Range": None, "Property": 1}


def snapshot_file_and_metadata():
    metadata = {
        action.name_full: (
            [(marker.name, marker.frame) for marker in action.pose_markers],
            (action.use_frame_range, action.frame_start, action.frame_end),
            bool(action.asset_data),
        )
        for action in bpy.data.actions
    }
    return snapshot_file(), metadata, bpy.context.scene.get("slerp_bake_long_way")


def evaluate_poses(*object_names):
    """Local matrices on every half frame, by object. With no names, for every object."""
    scene = bpy.context.scene
    owners = [scene.objects[name] for name in object_names] or scene.objects[:]
    matrices = {owner.name: [] for owner in owners}
    for half_frame in range(HALF_FRAME_COUNT):
        scene.frame_set(half_frame // 2, subframe=half_frame % 2 / 2)
        for owner in owners:
            for rotatable in owner.pose.bones if owner.pose else [owner]:
                matrices[owner.name] += [value for row in rotatable.matrix_basis for value in row]
    return matrices


def assert_poses_equal(expected_poses, tolerance=1e-6):
    for name, matrices in evaluate_poses(*expected_poses).items():
        np.testing.assert_allclose(
            matrices, expected_poses[name], rtol=0, atol=tolerance, err_msg=name
        )


def get_statuses(actions="ALL"):
    """What Verify reports for the selected object, or None if it has no bake."""
    try:
        ops.verify(actions=actions)
    except RuntimeError as error:
        assert "Traceback" not in str(error)
        return sorted(set(re.findall(STATUS_PATTERN, str(error)))) or None
    return ["intact"]


def get_export_digest():
    """None if Export fails."""
    path = Path("samples.json").absolute()
    try:
        ops.export(actions="ALL", filepath=str(path))
    except RuntimeError as error:
        assert "Traceback" not in str(error)
        return None
    return json.loads(path.read_text("utf-8"))["digest"]


def get_expected_statuses(name, command=None):
    """What Verify reports for the unedited bake of the rig `name`, after `command`."""
    return ["intact" if name in UNCHANGED_BAKES or command in REFRESH_COMMANDS else OTHER_VERSION]


def convert_release_statuses(name, statuses):
    """Return what Verify reports now, given the `statuses` that the release reported.

    The record does not show whether an algorithm 1 bake differs because its source changed.
    """
    if name in UNCHANGED_BAKES or statuses in (None, ["source missing"]):
        return statuses
    return sorted({*statuses, OTHER_VERSION} - {"intact", "source changed"})


class ReferenceBake(NamedTuple):
    snapshot: dict
    slot_digests: dict
    poses: dict
    export_digest: str


@cache
def compute_reference_bake(fixture_name, name, **bake_arguments):
    """Restore the rig's source and bake it with the current algorithm. Replaces the open file."""
    owner = open_fixture(fixture_name, name)
    ops.restore(actions="ALL")
    ops.bake(actions="ALL", **bake_arguments)
    action = get_action(owner) or get_local_action(name)
    return ReferenceBake(
        snapshot_action(action), get_slot_digests(action), evaluate_poses(name), get_export_digest()
    )


def assert_fails_without_changes(command, message_pattern):
    expected_state = snapshot_file_and_metadata()
    with pytest.raises(RuntimeError, match=message_pattern) as raised:
        command()
    assert "Traceback" not in str(raised.value)
    assert snapshot_file_and_metadata() == expected_state


# Read-only commands


@each_fixture_file
def test_opening_a_file_changes_nothing(fixture_name):
    path = copy_fixture(fixture_name)
    slerp_bake.unregister()
    try:
        open_file(path)
        expected_state = snapshot_file_and_metadata()
    finally:
        slerp_bake.register()
    open_file(path)
    assert snapshot_file_and_metadata() == expected_state
    assert {get_format(action) for action in bpy.data.actions} == {None, 1}


@each_fixture_file
def test_verify_reports_the_bakes_that_the_algorithm_changed_and_changes_nothing(fixture_name):
    open_file(copy_fixture(fixture_name))
    expected_state = snapshot_file_and_metadata()
    for name, release_results in read_json(fixture_name).items():
        select_object(name)
        assert get_statuses() == convert_release_statuses(name, release_results["statuses"]), name
    assert snapshot_file_and_metadata() == expected_state


@pytest.mark.parametrize("command", [ops.verify, partial(ops.export, filepath="samples.json")])
def test_error_names_only_the_bone_that_the_algorithm_changed(command):
    open_fixture("clips", "Plain")
    assert_fails_without_changes(command, f'(?s)^(?!.*Leg).*"Plain", "Arm": {OTHER_VERSION}')


@each_fixture_file
def test_export_rejects_outdated_bakes_and_changes_nothing(fixture_name):
    unbaked_digest = compute_reference_bake("clips", "Plain").export_digest
    assert unbaked_digest is not None
    open_file(copy_fixture(fixture_name))
    expected_state = snapshot_file_and_metadata()
    for name, release_results in read_json(fixture_name).items():
        if name == "RotationMode":  # The next test covers it.
            continue
        expected_digest = None
        if name in UNCHANGED_BAKES:
            expected_digest = release_results["export_digest"]
        elif release_results["statuses"] is None:  # Every unbaked rig has the keys of "Plain".
            expected_digest = unbaked_digest
        select_object(name)
        assert get_export_digest() == expected_digest, name
    assert snapshot_file_and_metadata() == expected_state


def test_export_skips_a_bone_whose_rotation_mode_changed():
    open_fixture("rotation-edits", "RotationMode")
    expected_state = snapshot_file_and_metadata()
    ops.export(filepath=str(Path("samples.json").absolute()))
    tracks = json.loads(Path("samples.json").read_text("utf-8"))["tracks"]
    assert [track["bone"] for track in tracks] == ["Leg"]
    assert snapshot_file_and_metadata() == expected_state


@each_fixture_file
def test_analyze_changes_nothing(fixture_name):
    open_file(copy_fixture(fixture_name))
    expected_state = snapshot_file_and_metadata()
    for name in read_json(fixture_name):
        select_object(name)
        assert ops.analyze(actions="ALL") == {"FINISHED"}
    assert snapshot_file_and_metadata() == expected_state


@pytest.mark.parametrize(("name", "flip_count"), [("Plain", 0), ("SourceShown", 2)])
def test_analyze_reports_on_the_active_version(name, flip_count):
    open_fixture("clips", name)
    ops.analyze()
    assert [finding[:2] for finding in list_findings()] == [("Arm", "flip")] * flip_count


def test_check_analyzes_the_active_version_and_writes_nothing():
    """`test_released_command_line_examples_run` covers exit code 0, for a visible bake."""
    path = copy_fixture("clips")
    run_process(SLERP_BAKE, "check", path, "--object", "SourceShown", exit_code=1)
    assert path.read_bytes() == (FIXTURE_DIRECTORY / path.name).read_bytes()
    assert list(Path.cwd().iterdir()) == [path]


def test_command_line_verify_reports_edits_and_the_algorithm_version():
    process = run_process(
        SLERP_BAKE, "verify", copy_fixture("rotation-edits"), "--json", exit_code=1
    )
    (file_result,) = json.loads(process.stdout)["files"]
    statuses = {
        bake["object"]: sorted({problem["status"] for problem in bake["problems"]})
        for bake in file_result["bakes"]
    }
    assert statuses == {
        name: convert_release_statuses(name, results["statuses"])
        for name, results in read_json("rotation-edits").items()
    }


# A bake and its source


@pytest.mark.parametrize("name", BAKE_ARGUMENTS)
def test_current_algorithm_keeps_the_poses_at_the_first_and_last_source_key(name):
    reference = compute_reference_bake("clips", name, **BAKE_ARGUMENTS[name])
    open_fixture("clips", name)
    is_unchanged = snapshot_action(get_local_action(f"{name}.baked")) == reference.snapshot
    assert is_unchanged == (name in UNCHANGED_BAKES)
    release_poses, current_poses = (
        np.reshape(poses[name], (HALF_FRAME_COUNT, -1))[[2 * 1, 2 * 21]]
        for poses in (evaluate_poses(name), reference.poses)
    )
    np.testing.assert_allclose(current_poses, release_poses, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "command"),
    sorted(
        {
            *product(("Plain", "Settings", "SourceShown"), COMMANDS),
            *pair_with_both_command_kinds(BAKE_ARGUMENTS),
            ("NlaSignChange", "fix_flips"),
        }
    ),
)
def test_command_moves_the_bake_into_its_source_action(name, command):
    reference = compute_reference_bake("clips", name, **BAKE_ARGUMENTS[name])
    owner = open_fixture("clips", name)
    source, bake = get_local_action(name), get_local_action(f"{name}.baked")
    source_snapshot, baked_snapshot = snapshot_action(source), snapshot_action(bake)
    expected_digest, expected_poses = get_digest(owner, bake), evaluate_poses()
    if name not in UNCHANGED_BAKES and command in REFRESH_COMMANDS:
        (expected_digest,) = reference.slot_digests.values()
        baked_snapshot = reference.snapshot
        expected_poses |= reference.poses
    shows_source = command in SOURCE_COMMANDS or (name, command) == ("SourceShown", "fix_flips")
    # Fix Flips adds the hidden sign change to the source as keys, and the bake follows those.
    if shows_source or name == "SourceShown" or (name, command) == ("NlaSignChange", "fix_flips"):
        del expected_poses[name]  # The command itself changes them.

    COMMANDS[command](actions="ALL", **(BAKE_ARGUMENTS[name] if command == "bake" else {}))
    assert get_local_action(name) == source
    owner = save_and_reload()

    action = get_local_action(name)
    assert list_clip_actions(name) == [name]
    assert name == "Unassigned" or action in [
        get_action(owner),
        *(s.action for s in list_strips(owner)),
    ]
    assert_poses_equal(expected_poses)
    if command in SOURCE_COMMANDS:
        assert snapshot_action(action) == source_snapshot
    elif command in ("play_baked", "apply"):
        assert snapshot_action(action) == baked_snapshot
    if command in FINAL_COMMANDS:
        assert get_format(action) is None
        return
    if (name, command) == ("SourceShown", "fix_flips"):
        ops.play(baked=True)  # The hidden bake is outdated until the switch.
    assert (get_format(action), get_statuses()) == (2, get_expected_statuses(name, command))
    if command != "fix_flips":  # Fix Flips edits the source.
        assert get_digest(owner, action) == expected_digest
        ops.restore(actions="ALL")
        assert snapshot_action(get_local_action(name)) == source_snapshot


@pytest.mark.parametrize("name", ["Plain", "Settings"])
def test_switch_to_the_source_and_back_gives_the_current_bake(name):
    reference = compute_reference_bake("clips", name, **BAKE_ARGUMENTS[name])
    open_fixture("clips", name)
    ops.play(baked=False)
    rig = save_and_reload()
    ops.play(baked=True)
    assert snapshot_action(get_action(rig)) == reference.snapshot
    assert (get_statuses(), get_export_digest()) == (["intact"], reference.export_digest)


def test_fix_flips_updates_a_bake_within_its_frame_range():
    reference = compute_reference_bake("clips", "FrameRange", **BAKE_ARGUMENTS["FrameRange"])
    open_fixture("clips", "FrameRange")
    ops.fix_flips()
    assert get_statuses() == ["intact"]
    assert_poses_equal(reference.poses, tolerance=1e-5)  # The corrected source rounds differently.


def test_fix_flips_keeps_the_outdated_bake_of_a_bone_without_flips():
    rig = open_fixture("clips", "Modifiers")
    leg_snapshot = filter_snapshot(snapshot_action(get_action(rig)), path_part="Leg")
    ops.fix_flips()
    assert filter_snapshot(snapshot_action(get_action(rig)), path_part="Leg") == leg_snapshot
    assert_fails_without_changes(ops.verify, f'(?s)^(?!.*Arm).*"Leg": {OTHER_VERSION}')


def test_migration_keeps_showing_the_source():
    rig = open_fixture("clips", "SourceShown")
    ops.long_way(bone="Arm", frame=1, enable=False)
    assert measure_path_degrees(rig, 1, 11, "Arm") == approx(40, abs=0.01)
    assert list_clip_actions("SourceShown") == ["SourceShown"]
    assert get_format(get_action(rig)) == 2
    assert count_keys(rig, "Arm") == 3


@pytest.mark.parametrize("name", ["Plain", "SourceShown"])
def test_fix_flips_corrects_the_source(name):
    rig = open_fixture("clips", name)
    ops.fix_flips()
    ops.restore()
    assert measure_path_degrees(rig, 1, 21, "Arm") == approx(90, abs=0.01)


@each_command
def test_command_leaves_other_clips_in_format_1(command):
    def snapshot_other_actions():
        actions = snapshot_file()[0].items()
        return {name: state for name, state in actions if not name.startswith(("Plain", "."))}

    open_fixture("clips", "Plain")
    expected_actions = snapshot_other_actions()
    COMMANDS[command]()
    assert snapshot_other_actions() == expected_actions


@each_command
def test_command_leaves_no_unused_source_store(command):
    open_fixture("clips", "Plain")
    COMMANDS[command]()
    stores = [action for action in bpy.data.actions if action.name.startswith(".")]
    needs_no_store = command in (*FINAL_COMMANDS, "play_source")
    assert stores == ([] if needs_no_store else [get_local_action("Plain")["slerp_bake"]["store"]])


@pytest.mark.parametrize(
    ("name", "use_fake_user", "command"),
    pair_with_commands([("Plain", False), ("FakeUser", True)], ["play_baked", *FINAL_COMMANDS]),
)
def test_migration_resets_the_fake_user_that_format_1_set(name, use_fake_user, command):
    open_fixture("clips", name)
    assert get_local_action(name).use_fake_user
    COMMANDS[command]()
    assert get_local_action(name).use_fake_user == use_fake_user


@each_command
def test_asset_source_keeps_its_asset_data(command):
    open_fixture("clips", "Asset")
    COMMANDS[command]()
    rig = save_and_reload()
    assert get_action(rig).asset_data.description == "A walk"
    assert [action.name for action in bpy.data.actions if action.asset_data] == ["Asset"]


def test_unbaked_bone_stays_unbaked():
    rig = open_fixture("clips", "OneBone")
    ops.restore()
    enter_pose_mode(rig)
    select_bones(rig, "Arm")
    ops.bake()
    expected_digest = get_digest(rig)

    rig = open_fixture("clips", "OneBone")
    leg_snapshot = filter_snapshot(snapshot_action(get_local_action("OneBone")), path_part="Leg")
    enter_pose_mode(rig)
    select_bones(rig, "Arm")
    ops.bake()
    assert (get_action(rig).name, get_digest(rig)) == ("OneBone", expected_digest)
    assert filter_snapshot(snapshot_action(get_action(rig)), path_part="Leg") == leg_snapshot


@pytest.mark.parametrize("command", SOURCE_COMMANDS)
def test_unkeyed_channels_get_their_pose_values_back(command):
    rig = open_fixture("clips", "Unkeyed")
    bpy.context.scene.frame_set(15)
    COMMANDS[command]()
    bpy.context.scene.frame_set(16)
    assert rig.pose.bones["Leg"].rotation_quaternion[2:] == (0.125, 0.25)


@pytest.mark.parametrize(
    ("name", "command"), pair_with_both_command_kinds(["Renamed", "RenamedSourceShown"])
)
def test_bone_renamed_after_the_bake_keeps_its_curves(name, command):
    def rename_bone(snapshot):
        return {
            (handle, path.replace("Arm", "Wing"), index): curve
            | {"group": curve["group"].replace("Arm", "Wing")}
            for (handle, path, index), curve in snapshot.items()
        }

    open_fixture("clips", name)
    source_snapshot = rename_bone(snapshot_action(get_local_action(name)))
    COMMANDS[command]()
    rig = save_and_reload()
    assert list_clip_actions(name) == [name]
    assert snapshot_action(get_action(rig)).keys() == source_snapshot.keys()
    if command not in SOURCE_COMMANDS:
        assert measure_path_degrees(rig, 1, 21, "Wing") == approx(90, abs=0.01)
    if (name, command) == ("RenamedSourceShown", "fix_flips"):
        ops.play(baked=True)  # The hidden bake is outdated until the switch.
    if command not in FINAL_COMMANDS:
        assert get_statuses() == get_expected_statuses(name, command)
        ops.restore()
    if command not in ("apply", "fix_flips"):
        assert snapshot_action(get_action(rig)) == source_snapshot


@pytest.mark.parametrize("name", ["LongWay", "LongWayAfterBake"])
def test_long_way_choice_survives(name):
    open_fixture("clips", name)
    ops.play(baked=False)
    rig = save_and_reload()
    assert get_statuses() == [OTHER_VERSION]
    ops.bake()
    assert measure_path_degrees(rig, 1, 11, "Arm") == approx(320, abs=0.01)
    ops.restore()
    ops.fix_flips()
    assert measure_path_degrees(rig, 1, 11, "Arm") == approx(320, abs=0.01)
    assert "slerp_bake_long_way" not in get_action(rig)


# Edits to baked bones


@pytest.mark.parametrize("command", ["bake", "play_source", "restore"])
def test_edited_source_rotation_survives(command):
    open_fixture("rotation-edits", "Source")
    source_snapshot = snapshot_action(get_local_action("Source"))
    COMMANDS[command]()
    rig = save_and_reload()
    if command != "restore":
        assert get_statuses() == get_expected_statuses("Source", command)
        ops.restore()
    assert snapshot_action(get_action(rig)) == source_snapshot
    assert list_clip_actions("Source") == ["Source"]


@pytest.mark.parametrize("command", ["bake", "play_baked", "apply"])
def test_outdated_bake_is_updated_from_the_edited_source(command):
    open_fixture("rotation-edits", "Source")
    ops.restore()
    ops.bake()
    expected_poses = evaluate_poses("Source")
    open_fixture("rotation-edits", "Source")
    if command == "play_baked":
        ops.play(baked=False)
    COMMANDS[command]()
    assert_poses_equal(expected_poses)


EDITED_BAKES = ["Bake", "BakeHidden", "SameBone", "DifferentBones"]


@pytest.mark.parametrize("name", EDITED_BAKES)
def test_switching_keeps_the_edits_of_both_versions(name):
    open_fixture("rotation-edits", name)
    source_snapshot = snapshot_action(get_local_action(name))
    edited_snapshot = filter_snapshot(
        snapshot_action(get_local_action(f"{name}.baked")), path_part="Arm"
    )
    ops.play(baked=False)
    rig = save_and_reload()
    assert snapshot_action(get_action(rig)) == source_snapshot
    assert get_statuses() == [OTHER_VERSION, "baked keys edited"]
    ops.play(baked=True)
    assert filter_snapshot(snapshot_action(get_action(rig)), path_part="Arm") == edited_snapshot
    assert list_clip_actions(name) == [name]


@pytest.mark.parametrize("name", EDITED_BAKES)
def test_restore_keeps_an_edited_bake_as_a_copy(name):
    open_fixture("rotation-edits", name)
    source_snapshot = snapshot_action(get_local_action(name))
    edited_snapshot = snapshot_action(get_local_action(f"{name}.baked"))
    ops.restore()
    rig = save_and_reload()
    assert list_clip_actions(name) == [name, f"{name}.edited"]
    assert snapshot_action(get_action(rig)) == source_snapshot
    assert snapshot_action(get_local_action(f"{name}.edited")) == edited_snapshot


@pytest.mark.parametrize("name", EDITED_BAKES)
def test_apply_keeps_an_edited_bake(name):
    open_fixture("rotation-edits", name)
    source_snapshot = filter_snapshot(snapshot_action(get_local_action(name)), path_part="Arm")
    edited_snapshot = filter_snapshot(
        snapshot_action(get_local_action(f"{name}.baked")), path_part="Arm"
    )
    ops.apply()
    rig = save_and_reload()
    assert filter_snapshot(snapshot_action(get_action(rig)), path_part="Arm") == edited_snapshot
    # The edited bake is outdated, so Apply cannot exclude a source edit and keeps a copy.
    assert list_clip_actions(name) == [name, f"{name}.source"]
    kept_snapshot = snapshot_action(get_local_action(f"{name}.source"))
    assert filter_snapshot(kept_snapshot, path_part="Arm") == source_snapshot


@pytest.mark.parametrize("command", ["apply", "bake"])
def test_edit_of_a_bake_with_unchanged_keys_is_kept_without_a_copy(command):
    def get_arm_curves():
        curves = compat.list_fcurves(get_action(rig), get_slot(rig))
        return [c for c in curves if c.data_path.endswith('"Arm"].rotation_quaternion')]

    rig = open_fixture("clips", "Settings")
    curve = get_arm_curves()[3]
    curve.keyframe_points[2].co.y += 0.125
    curve.update()
    frame = curve.keyframe_points[2].co.x
    expected_values = np.array([curve.evaluate(frame) for curve in get_arm_curves()])
    assert get_statuses() == ["baked keys edited"]
    arguments = BAKE_ARGUMENTS["Settings"] | {"keep_edits": True} if command == "bake" else {}
    COMMANDS[command](**arguments)
    rig = save_and_reload()
    assert list_clip_actions("Settings") == ["Settings"]
    values = np.array([curve.evaluate(frame) for curve in get_arm_curves()])
    expected_pose = expected_values / np.linalg.norm(expected_values)
    assert values / np.linalg.norm(values) == approx(expected_pose, abs=1e-4)


@pytest.mark.parametrize("name", EDITED_BAKES)
def test_rejected_bake_of_an_edited_bone_leaves_format_1(name):
    open_fixture("rotation-edits", name)
    assert_fails_without_changes(ops.bake, "discard_edits")


@pytest.mark.parametrize("name", EDITED_BAKES)
def test_bake_discards_edits_on_request(name):
    rig = open_fixture("rotation-edits", name)
    source_snapshot = snapshot_action(get_local_action(name))
    ops.bake(discard_edits=True)
    assert get_statuses() == ["intact"]
    ops.restore()
    assert snapshot_action(get_action(rig)) == source_snapshot


@pytest.mark.parametrize("name", EDITED_BAKES)
def test_bake_keeps_edits_on_request(name):
    def evaluate_edited_pose(action):
        curves = compat.list_fcurves(action, get_slot(rig))
        values = [
            c.evaluate(2) for c in curves if c.data_path.endswith('"Arm"].rotation_quaternion')
        ]
        return np.abs(values) / np.linalg.norm(values)

    rig = open_fixture("rotation-edits", name)
    expected_pose = evaluate_edited_pose(get_local_action(f"{name}.baked"))
    source_snapshot = filter_snapshot(snapshot_action(get_local_action(name)), path_part="Arm")
    ops.bake(keep_edits=True)
    assert get_statuses() == ["intact"]
    assert evaluate_edited_pose(get_action(rig)) == approx(expected_pose, abs=1e-5)
    # The unedited bake is not reproducible, so all its keys replace the source, which is copied.
    kept_snapshot = snapshot_action(get_local_action(f"{name}.source"))
    assert filter_snapshot(kept_snapshot, path_part="Arm") == source_snapshot


def test_restore_after_a_rotation_mode_change_keys_the_new_mode():
    rig = open_fixture("rotation-edits", "RotationMode")
    ops.restore()
    paths = {
        path for _, path, _ in filter_snapshot(snapshot_action(get_action(rig)), path_part="Arm")
    }
    assert paths == {'pose.bones["Arm"].location', 'pose.bones["Arm"].rotation_euler'}
    assert "RotationMode.baked" not in bpy.data.actions


# Edits to other curves and to metadata


@pytest.mark.parametrize(
    ("name", "edited_values", "command"),
    pair_with_commands(
        [
            *((f"{kind}OnSource", {kind: 5}) for kind in UNEDITED_VALUES),
            *((f"{kind}OnBake", {kind: 7}) for kind in UNEDITED_VALUES),
            ("CurveAndMarker", {"Curve": 5, "Marker": 7}),
        ]
    ),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_edits_on_either_side_are_merged(name, edited_values, command):
    open_fixture("other-edits", name)
    COMMANDS[command]()
    rig = save_and_reload()
    assert list_clip_actions(name) == [name]
    assert get_editable_values(get_action(rig)) == UNEDITED_VALUES | edited_values
    assert get_action(rig)["author"] == "original"


def test_marker_and_property_edited_on_opposite_sides_are_both_kept():
    open_fixture("other-edits", "MarkerAndProperty")
    ops.bake()
    rig = save_and_reload()
    assert get_editable_values(get_action(rig))["Property"] == 7
    assert get_editable_values(get_local_action("MarkerAndProperty.source"))["Marker"] == 5


@pytest.mark.parametrize(
    ("name", "expected_values", "command"),
    pair_with_commands([("DifferentCurves", {0: 5, 1: 7}), ("AddedAndDeleted", {2: 7})]),
)
def test_edits_to_different_curves_are_merged(name, expected_values, command):
    open_fixture("other-edits", name)
    COMMANDS[command]()
    rig = save_and_reload()
    assert list_clip_actions(name) == [name]
    assert get_location_values(get_action(rig)) == expected_values


@pytest.mark.parametrize(
    ("kind", "scenario", "played_value", "copy_suffix", "copy_value", "command"),
    [
        row
        for scenario in [("OnBoth", 7, "source", 5), ("OnBothSourceShown", 5, "edited", 7)]
        for row in pair_with_commands([(kind, *scenario) for kind in UNEDITED_VALUES])
    ],
)
def test_conflict_keeps_the_active_version_and_a_copy_of_the_other(
    kind, scenario, played_value, copy_suffix, copy_value, command
):
    name = kind + scenario
    open_fixture("other-edits", name)
    COMMANDS[command]()
    rig = save_and_reload()
    assert list_clip_actions(name) == [name, f"{name}.{copy_suffix}"]
    assert get_action(rig).name == name
    assert get_editable_values(get_action(rig)) == UNEDITED_VALUES | {kind: played_value}
    copy = get_local_action(f"{name}.{copy_suffix}")
    assert get_editable_values(copy) == UNEDITED_VALUES | {kind: copy_value}
    assert get_format(copy) is None


# Several users of one source

SHARED_SOURCES = {
    "TwoBakes": "TwoBakes",
    "TwoBakesOther": "TwoBakes",
    "Mixed": "Mixed",
    "MixedOther": "Mixed",
    "OneBake": "OneBake",
}


def compute_refreshed_poses(*names):
    """The poses of rigs in shared.blend after a refresh, except those in `UNCHANGED_BAKES`."""
    (poses,) = compute_reference_bake("shared", "OneBake").poses.values()  # All have equal sources.
    return {name: poses for name in names if name not in UNCHANGED_BAKES}


@pytest.mark.parametrize(("name", "command"), pair_with_both_command_kinds(SHARED_SOURCES))
def test_command_on_a_shared_source_changes_no_other_object(name, command):
    refreshed_poses = compute_refreshed_poses(name)
    rig = open_fixture("shared", name)
    source_snapshot = snapshot_action(get_local_action(SHARED_SOURCES[name]))
    expected_poses = evaluate_poses() | refreshed_poses
    if command in SOURCE_COMMANDS:
        del expected_poses[name]
    method = "NLERP" if name.endswith("Other") else "SLERP"
    COMMANDS[command](**({"method": method} if command == "bake" else {}))
    rig = save_and_reload()
    assert_poses_equal(expected_poses)
    assert get_format(get_action(rig)) == (None if command in FINAL_COMMANDS else 2)
    if command in ("bake", "play_baked"):
        ops.restore()
    if command not in ("apply", "fix_flips"):
        assert snapshot_action(get_action(rig)) == source_snapshot


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("source_name", ["TwoBakes", "Mixed"])
def test_each_bake_of_a_shared_source_gets_a_separate_stored_source(source_name, order):
    names = [source_name, f"{source_name}Other"][::order]
    refreshed_poses = compute_refreshed_poses(*names)
    open_fixture("shared", source_name)
    source_snapshot, expected_poses = (
        snapshot_action(get_local_action(source_name)),
        evaluate_poses() | refreshed_poses,
    )
    for name in names:
        select_object(name)
        ops.play(baked=True)
        save_and_reload()
    assert_poses_equal(expected_poses)
    for name in names:
        rig = select_object(name)
        assert (get_format(get_action(rig)), get_statuses()) == (2, ["intact"])
        ops.restore()
        assert snapshot_action(get_action(rig)) == source_snapshot


@pytest.mark.parametrize("command", ["bake", "fix_flips"])
@pytest.mark.parametrize("source_name", ["OneBake", "Mixed"])
def test_editing_the_unbaked_user_keeps_the_other_bakes(source_name, command):
    name, refreshed_poses = f"{source_name}Unbaked", compute_refreshed_poses(source_name)
    rig = open_fixture("shared", name)
    expected_poses = evaluate_poses()
    del expected_poses[name]
    COMMANDS[command](**({"timing": "EVEN"} if command == "bake" else {}))
    assert measure_path_degrees(rig, 1, 21, "Arm") == approx(90, abs=0.01)
    assert_poses_equal(expected_poses)
    select_object(source_name)
    assert get_statuses() == [OTHER_VERSION]
    # That status also covers a changed source, so compare the refreshed poses too.
    ops.play(baked=True)
    assert_poses_equal(refreshed_poses)


def test_every_user_of_a_bake_moves_to_the_source_action():
    refreshed_poses = compute_refreshed_poses("SameBake", "SameBakeOther")
    open_fixture("shared", "SameBake")
    expected_poses = evaluate_poses() | refreshed_poses
    ops.play(baked=True)
    assert list_clip_actions("SameBake") == ["SameBake"]
    assert get_action(bpy.data.objects["SameBakeOther"]) == get_local_action("SameBake")
    assert_poses_equal(expected_poses)


# Slots


@requires_slots
@pytest.mark.parametrize(
    ("name", "action_name", "command"),
    pair_with_both_command_kinds(
        [
            ("BothBaked", "BothBaked"),
            ("BothBakedOther", "BothBaked"),
            ("OneShowsSource", "OneShowsSource"),
            ("FirstBaked", "FirstBaked"),
            ("SecondBakedOther", "SecondBaked"),
        ]
    ),
)
def test_slots_merge_into_one_action(name, action_name, command):
    bake_arguments = {"precision": "Q16"} if name == "BothBakedOther" else {}
    reference = compute_reference_bake("slots", name, **bake_arguments)
    rig = open_fixture("slots", name)
    handle, source_snapshot = get_slot(rig), snapshot_action(get_local_action(action_name))
    expected_poses = evaluate_poses() | reference.poses
    if command in SOURCE_COMMANDS:
        del expected_poses[name]
    COMMANDS[command](**(bake_arguments if command == "bake" else {}))
    rig = save_and_reload()
    assert list_clip_actions(action_name) == [action_name]
    users = [bpy.data.objects[action_name + suffix] for suffix in ("", "Other")]
    assert [get_action(user).name for user in users] == [action_name] * 2
    assert [get_slot(user) for user in users] == list(compat.get_slot_names(get_action(rig)))
    assert_poses_equal(expected_poses)
    if command not in FINAL_COMMANDS:
        assert get_statuses() == get_expected_statuses(name, command)
        ops.restore()
    if command not in ("apply", "fix_flips"):
        restored_snapshot = filter_snapshot(snapshot_action(get_action(rig)), slot_handle=handle)
        assert restored_snapshot == filter_snapshot(source_snapshot, slot_handle=handle)


@requires_slots
@pytest.mark.parametrize("name", ["BothBaked", "OneShowsSource"])
def test_migrating_one_slot_keeps_the_bake_of_the_other(name):
    (refreshed_digest,) = compute_reference_bake("clips", "Plain").slot_digests.values()
    rig = open_fixture("slots", name)
    source_snapshot = snapshot_action(get_local_action(name))
    expected_digests = get_slot_digests(get_action(rig)) | {str(get_slot(rig)): refreshed_digest}
    ops.play(baked=True)
    rig = save_and_reload()
    assert get_slot_digests(get_action(rig)) == expected_digests
    assert get_statuses() == ["intact"]
    select_objects(rig, bpy.data.objects[f"{name}Other"])
    assert get_statuses() == [OTHER_VERSION]
    ops.restore()
    assert snapshot_action(get_action(rig)) == source_snapshot


@requires_slots
@each_command
def test_unbaked_slot_that_differs_keeps_the_source_and_a_copy_of_the_bake(command):
    open_fixture("slots", "UnbakedDiffers")
    expected_poses = evaluate_poses("UnbakedDiffersOther")
    COMMANDS[command]()
    rig = save_and_reload()
    assert list_clip_actions("UnbakedDiffers") == ["UnbakedDiffers", "UnbakedDiffers.edited"]
    assert get_location_values(get_action(rig), slot_index=1)[0] == 5
    assert get_location_values(get_local_action("UnbakedDiffers.edited"), slot_index=1)[0] == 7
    assert_poses_equal(expected_poses)


# Linked actions


def get_linked_action(name):
    (action,) = (a for a in bpy.data.actions if a.name == name and a.library)
    return action


@pytest.mark.parametrize(
    ("name", "command"), pair_with_both_command_kinds(["LinkedSource", "LinkedLongWay"])
)
def test_bake_of_a_linked_source_becomes_the_local_copy(name, command):
    reference = compute_reference_bake("linked", name)
    rig = open_fixture("linked", name)
    source_snapshot = snapshot_action(get_linked_action(name))
    expected_poses = evaluate_poses() | reference.poses
    if command in SOURCE_COMMANDS:
        del expected_poses[name]
    COMMANDS[command]()
    rig = save_and_reload()
    assert_poses_equal(expected_poses)
    if command == "apply":
        assert (get_action(rig).library, get_format(get_action(rig))) == (None, None)
        return
    if command != "restore":
        assert (get_action(rig).library, get_format(get_action(rig))) == (None, 2)
        assert get_action(rig)["slerp_bake"]["linked"] == get_linked_action(name)
        assert get_statuses() == get_expected_statuses(name, command)
        ops.restore()
        rig = save_and_reload()
    assert get_action(rig) == get_linked_action(name)
    assert snapshot_action(get_action(rig)) == source_snapshot
    if command != "fix_flips":  # Fix Flips edits the local copy, so Restore keeps that.
        assert list_clip_actions(name) == [name]


@pytest.mark.parametrize("first_command", ["play_baked", "play_source", "restore"])
def test_long_way_choice_on_a_linked_action_survives(first_command):
    open_fixture("linked", "LinkedLongWay")
    COMMANDS[first_command]()
    rig = save_and_reload()
    ops.bake()
    assert measure_path_degrees(rig, 1, 11, "Arm") == approx(320, abs=0.01)


@pytest.mark.parametrize("first_command", [None, "bake", "play_source"])
def test_restore_keeps_an_edited_bake_of_a_linked_source(first_command):
    open_fixture("linked", "LinkedEdited")
    if first_command:
        COMMANDS[first_command]()
    ops.restore()
    rig = save_and_reload()
    assert get_action(rig) == get_linked_action("LinkedEdited")
    assert get_location_values(get_local_action("LinkedEdited.edited"))[0] == 7


def test_rebaking_a_linked_bake_gives_a_local_copy():
    reference = compute_reference_bake("clips", "Plain")  # It has the same source keys.
    (expected_digest,) = reference.slot_digests.values()
    rig = open_fixture("linked", "LinkedBake")
    source_snapshot = snapshot_action(get_linked_action("LinkedBake"))
    expected_poses = evaluate_poses() | {"LinkedBake": reference.poses["Plain"]}
    ops.bake()
    rig = save_and_reload()
    assert (get_action(rig).library, get_format(get_action(rig))) == (None, 2)
    assert (get_digest(rig), get_statuses()) == (expected_digest, ["intact"])
    assert_poses_equal(expected_poses)
    ops.play(baked=False)
    assert snapshot_action(get_action(rig)) == source_snapshot


@pytest.mark.parametrize("command", SOURCE_COMMANDS)
def test_linked_bake_can_go_back_to_its_source(command):
    open_fixture("linked", "LinkedBake")
    source_snapshot = snapshot_action(get_linked_action("LinkedBake"))
    COMMANDS[command]()
    assert snapshot_action(get_action(save_and_reload())) == source_snapshot


@each_command
def test_command_never_writes_to_linked_actions(command):
    def snapshot_linked_actions():
        names = {action.name_full for action in bpy.data.actions if action.library}
        return {name: state for name, state in snapshot_file()[0].items() if name in names}

    open_fixture("linked", "LinkedBake")
    expected_actions = snapshot_linked_actions()
    for name in read_json("linked"):
        select_object(name)
        try:
            COMMANDS[command]()
        except RuntimeError as error:
            assert name == "LinkedBake" and "linked" in str(error)
            assert "Traceback" not in str(error)
    assert snapshot_linked_actions() == expected_actions


# Missing sources and damaged records


def test_apply_makes_a_bake_without_a_source_an_ordinary_action():
    rig = open_fixture("clips", "MissingSource")
    baked_snapshot = snapshot_action(get_action(rig))
    ops.apply()
    rig = save_and_reload()
    assert list_clip_actions("MissingSource") == ["MissingSource"]
    assert (snapshot_action(get_action(rig)), get_format(get_action(rig))) == (baked_snapshot, None)


@pytest.mark.parametrize("command", ["bake", "play_source", "restore"])
def test_command_that_needs_a_missing_source_leaves_format_1(command):
    open_fixture("clips", "MissingSource")
    assert_fails_without_changes(COMMANDS[command], "source.* missing")


def test_apply_keeps_the_bake_when_the_library_file_is_missing():
    path = copy_fixture("linked")
    Path("library.blend").unlink()
    open_file(path)
    baked_snapshot = snapshot_action(get_local_action("LinkedSource.baked"))
    rig = bpy.data.objects.new("Local", None)
    bpy.context.scene.collection.objects.link(rig)
    bake = get_local_action("LinkedSource.baked")
    compat.assign_action(rig.animation_data_create(), bake, next(iter(compat.get_slot_names(bake))))
    select_objects(rig)
    assert get_statuses("ACTIVE") == ["source missing"]
    ops.apply()
    assert (snapshot_action(get_action(rig)), get_format(get_action(rig))) == (baked_snapshot, None)


def test_failure_on_one_clip_leaves_every_clip_in_format_1():
    open_fixture("clips", "Plain")
    select_objects(*(bpy.data.objects[name] for name in ("Asset", "MissingSource", "Plain")))
    assert_fails_without_changes(ops.restore, "source.* missing")


def test_invalid_frame_range_leaves_format_1():
    open_fixture("other-edits", "CurveOnBoth")
    bake = partial(ops.bake, use_range=True, frame_start=15, frame_end=4)
    assert_fails_without_changes(bake, "(?i)range")


def replace_record(group, text):
    group["slots"]["0"]["record"] = text


def edit_record(group, edit):
    record = json.loads(group["slots"]["0"]["record"])
    edit(record)
    replace_record(group, json.dumps(record))


RECORD_CORRUPTIONS = {
    "truncated_json": lambda group: replace_record(group, '{"owner":'),
    "json_array": lambda group: replace_record(group, "[]"),
    "integer_record": lambda group: replace_record(group, 3),
    "no_record": lambda group: group["slots"]["0"].pop("record"),
    "no_slots": lambda group: group.pop("slots"),
    "no_format": lambda group: group.pop("format"),
    "no_bones": lambda group: edit_record(group, lambda record: record.pop("bones")),
    "curves_array": lambda group: edit_record(group, lambda record: record.update(curves=[1])),
    "no_settings": lambda group: edit_record(group, lambda r: r["bones"]["Arm"].pop("settings")),
    "unknown_mode": lambda group: edit_record(group, lambda r: r["bones"]["Arm"].update(mode="?")),
    "zero_step": lambda group: edit_record(
        group, lambda record: record["bones"]["Arm"]["settings"].update(step=[0, 0])
    ),
}


@pytest.mark.parametrize(("corruption", "command"), pair_with_commands(RECORD_CORRUPTIONS))
def test_damaged_record_gives_a_message_and_changes_nothing(corruption, command):
    rig = open_fixture("clips", "Plain")
    RECORD_CORRUPTIONS[corruption](get_action(rig)["slerp_bake"])
    for operator in (ops.verify, COMMANDS[command]):
        assert_fails_without_changes(operator, r'"Plain\.baked".* damaged')


def test_source_field_that_is_not_an_action_counts_as_a_missing_source():
    group = get_action(open_fixture("clips", "Plain"))["slerp_bake"]
    del group["source"]
    group["source"] = "Plain"
    for command in (ops.verify, ops.bake, ops.restore):
        assert_fails_without_changes(command, "source.* missing")


def test_damaged_record_does_not_block_other_clips():
    rig = open_fixture("clips", "Plain")
    RECORD_CORRUPTIONS["truncated_json"](get_local_action("Asset.baked")["slerp_bake"])
    ops.bake()
    assert (get_action(rig).name, get_statuses()) == ("Plain", ["intact"])


# Undo


@pytest.mark.parametrize(
    ("fixture_name", "name", "command"),
    [
        *pair_with_commands(
            [
                ("clips", "NlaSignChange"),
                ("other-edits", "CurveOnBoth"),
                ("shared", "Mixed"),
                ("linked", "LinkedLongWay"),
            ]
        ),
        pytest.param("slots", "BothBaked", "bake", marks=requires_slots),
    ],
)
def test_one_undo_step_goes_back_to_format_1(fixture_name, name, command):
    open_fixture(fixture_name, name)
    bpy.ops.ed.undo_push()
    format_1_state = snapshot_file_and_metadata()
    COMMANDS[command]("EXEC_DEFAULT", True)
    migrated_state = snapshot_file_and_metadata()
    assert migrated_state != format_1_state
    bpy.ops.ed.undo()
    assert snapshot_file_and_metadata() == format_1_state
    bpy.ops.ed.redo()
    assert snapshot_file_and_metadata() == migrated_state


# Whole files and the released manual


@pytest.mark.parametrize("fixture_name", ["shared", pytest.param("slots", marks=requires_slots)])
def test_command_line_bake_migrates_a_whole_file(fixture_name):
    path = copy_fixture(fixture_name)
    run_process(SLERP_BAKE, "bake", path, "-o", "baked.blend")
    open_file("baked.blend")
    assert 1 not in {get_format(action) for action in bpy.data.actions}
    for rig in bpy.context.scene.objects:
        select_objects(rig)
        assert get_statuses() == ["intact"]
        assert measure_path_degrees(rig, 1, 21, "Arm") == approx(90, abs=0.01)


def test_demo_file_keeps_its_settings_choice_and_poses():
    """The file holds the demo rig, a camera, a long-way choice and changed settings."""
    open_file(copy_fixture("demo"))
    settings, rig = bpy.context.scene.slerp_bake, bpy.data.objects["Demo"]
    assert (settings.method, settings.precision, settings.step) == ("NLERP", "Q16", 0.5)
    assert get_statuses() == [OTHER_VERSION]
    swing_poses = evaluate_curve_poses(rig, range(1, 34), "Swing")
    ops.bake()
    assert (get_action(rig).name, get_statuses()) == ("Demo", ["intact"])
    swing_changes = measure_degrees(swing_poses, evaluate_curve_poses(rig, range(1, 34), "Swing"))
    assert swing_changes.max() < 0.01  # a few Q16 steps
    assert measure_path_degrees(rig, 1, 17, "Nod") == approx(320, abs=0.1)
    ops.restore()
    assert bpy.data.actions.keys() == ["Demo", "Pan"]


@pytest.fixture(scope="module")
def current_demo_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "shot.blend"
    run_process(SLERP_BAKE, "demo", "-o", path)
    return path


@pytest.fixture(params=["format_1", "current_format"])
def demo_file(request):
    """shot.blend, as `slerp-bake demo` saved it in release 1.0.0 or saves it now."""
    if request.param == "format_1":
        return copy_fixture("shot")
    return Path(shutil.copy(request.getfixturevalue("current_demo_path"), Path.cwd()))


@pytest.mark.parametrize("demo_file", ["format_1"], indirect=True)
def test_released_command_line_examples_run(demo_file):
    (example,) = read_json("manual-examples")["sh"]
    demo_line, *lines = example.splitlines()
    assert demo_line == "slerp-bake demo -o shot.blend"  # `demo_file` stands in for it.
    for line in lines:
        arguments = shlex.split(line)[1:]
        is_outdated = arguments[0] == "verify"  # It includes shot.blend, baked by algorithm 1.
        process = run_process(SLERP_BAKE, *arguments, exit_code=1 if is_outdated else 0)
        if is_outdated:
            files = json.loads(process.stdout)["files"]
            statuses = {file["file"]: [bake["status"] for bake in file["bakes"]] for file in files}
            assert statuses == {"shot.blend": [OTHER_VERSION], "baked.blend": ["intact"]}
    assert len(Path("swing.csv").read_text("utf-8").splitlines()) == 34
    open_file("baked.blend")
    assert [(action.name, get_format(action)) for action in bpy.data.actions] == [("Demo", None)]


SCRIPT_RUNNER = """
import bpy, slerp_bake, sys
slerp_bake.register()
try:
    bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
    exec(sys.stdin.read())
    bpy.ops.wm.save_mainfile()
finally:
    slerp_bake.unregister()
"""


def test_released_operator_example_runs_without_warnings(demo_file):
    """A subprocess, because Blender 5 crashes when a filter turns its warnings into errors."""
    example = read_json("manual-examples")["python"][0]
    process = run_process(sys.executable, "-c", SCRIPT_RUNNER, demo_file, input=example)
    assert "RuntimeWarning" not in process.stderr
    open_file(demo_file)
    assert [(action.name, get_format(action)) for action in bpy.data.actions] == [("Demo", None)]
    tracks = json.loads(Path("samples.json").read_text("utf-8"))["tracks"]
    assert [track["settings"]["precision"] for track in tracks] == ["Q16", "Q16"]


@pytest.mark.parametrize("demo_file", ["format_1"], indirect=True)
def test_released_bpy_module_example_runs(demo_file):
    run_process(sys.executable, "-c", read_json("manual-examples")["python"][1])
    open_file("fixed.blend")
    ops.restore()
    assert measure_path_degrees(bpy.data.objects["Demo"], 1, 17, "Nod") == approx(40, abs=0.01)


def test_released_core_example_runs_without_bpy():
    example = read_json("manual-examples")["python"][2]
    assert "assert quantise(" in example  # The example contains assertions.
    run_process(sys.executable, "-c", f"import sys; sys.modules['bpy'] = None\n{example}")
