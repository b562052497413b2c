"""The installed `slerp-bake` command, in a subprocess."""

import json
from pathlib import Path

import bpy
import pytest
from pytest import approx

from slerp_bake.addon.blender import compat
from support.bakes import count_keys, insert_pose_key
from support.command_line import load_rig, run_cli, run_cli_json, save_file
from support.constrained_rigs import make_twist_rig
from support.oracle import IDENTITY, make_rotation, measure_degrees, negate_quaternion
from support.programs import run_process
from support.scenes import (
    assign_action,
    evaluate_curve_poses,
    get_digest,
    get_rotation_curves,
    get_shared_rig_path,
    get_track_records,
    insert_rotation_keys,
    list_action_names,
    make_keyed_rig,
    make_linked_rig,
    make_rig,
    measure_path_degrees,
    ops,
    to_radians,
)


def test_demo_prints_metrics_and_does_not_overwrite_an_existing_file():
    lines = [line.split() for line in run_cli("demo").stdout.splitlines()]
    rows = [(line[-5], line[-4], line[-1]) for line in lines if {"before", "after"} & set(line)]
    assert rows[:2] == [("0", "170°", "1.786"), ("0", "170°", "1.000")]
    assert [row[:2] for row in rows[2:]] == [("2", "640°"), ("0", "80°")]
    assert "1 of 1 bake intact" in run_cli("verify", "slerp_bake_demo.blend").stdout
    assert "already exists" in run_cli("demo", exit_code=2).stderr


def test_check_lists_every_actions_flips_and_options_narrow_it(flipped_file):
    table = [
        line.split() for line in run_cli("check", flipped_file, exit_code=1).stdout.splitlines()
    ]
    assert ["Rig", "Spare", "Arm", "flip", "1", "to", "11", "320°", "40°"] in table
    (result,) = run_cli_json("check", flipped_file, "--action", "Act", exit_code=1)
    assert [(f["action"], f["bone"], f["degrees"]) for f in result["findings"]] == [
        ("Act", "Arm", 320)
    ]
    assert "No flips in 1 bone" in run_cli("check", flipped_file, "--bone", "Leg").stdout


def test_sparse_bake_and_conversion_report_their_keys(flipped_file):
    options = "--key-density", "sparse", "--tolerance-degrees", "0.5", "--method", "spline"
    (result,) = run_cli_json("bake", flipped_file, "-o", "out.blend", *options)
    assert (result["keys_before"], result["keys_after"]) == (32, 32)
    (result,) = run_cli_json(
        "convert", "out.blend", "--in-place", "--rotation-mode", "zyx", "--bone", "Leg"
    )
    assert result["converted"] == [{"object": "Rig", "bone": "Leg", "rotation_mode": "ZYX"}]
    assert result["largest_error_degrees"] <= 0.1
    run_cli("verify", "out.blend")
    assert [bone.rotation_mode for bone in load_rig("out.blend").pose.bones] == [
        "QUATERNION",
        "ZYX",
    ]


def test_long_way_and_repair_edit_the_active_action(flipped_file):
    assert (
        "2 tracks match"
        in run_cli("long-way", flipped_file, "--in-place", "--frame", "3", exit_code=2).stderr
    )
    run_cli(
        "long-way",
        flipped_file,
        "--in-place",
        "--frame",
        "3",
        "--bone",
        "Leg",
        "--extra-turns",
        "1",
    )
    run_cli("repair", flipped_file, "--in-place", "--frames", "1", "11", "--bone", "Arm")
    rig = load_rig(flipped_file)
    paths = [measure_path_degrees(rig, 1, 11, bone) for bone in ("Arm", "Leg")]
    assert paths == approx([40, 550], abs=0.01)
    assert count_keys(rig, "Arm", bpy.data.actions["Spare"]) == 2


def test_check_fails_on_a_pop_only_when_it_scans_the_pose():
    make_twist_rig()
    run_cli("check", path := save_file("twist.blend"))
    (result,) = run_cli_json("check", path, "--evaluated-pose", exit_code=1)
    assert [(f["bone"], f["kind"], f["cause"]) for f in result["findings"]] == [
        ("Twist", "pop", 'constraint "Follow"')
    ]


def test_bake_preserves_input_and_sources_and_matches_the_operators_digest(flipped_file):
    before = flipped_file.read_bytes()
    (result,) = run_cli_json(
        "bake", flipped_file, "-o", "out.blend", "--precision", "q16", "--step", "0.5"
    )
    assert flipped_file.read_bytes() == before
    ops.bake(precision="Q16", step=0.5)
    assert [bake["digest"] for bake in result["bakes"]] == [get_digest(bpy.context.object)] * 2
    run_cli("check", "out.blend")
    run_cli("verify", "out.blend")

    rig = load_rig("out.blend")
    assert list_action_names() == ["Act", "Spare"]
    assert get_track_records(rig)["Arm"]["settings"]["step"] == [1, 2]
    ops.play(baked=False)
    assert run_cli_json("check", save_file("source plays.blend"), exit_code=1)[0]["flips"] == 1


def test_baked_spin_over_180_degrees_per_frame_passes_check():
    make_keyed_rig({1: to_radians(), 11: to_radians(z=2000)}, mode="XYZ")
    run_cli("bake", save_file("propeller.blend"), "-o", "out.blend")
    assert {finding["kind"] for finding in run_cli_json("check", "out.blend")[0]["findings"]} == {
        "spin"
    }
    get_rotation_curves(load_rig("out.blend"))[2].keyframe_points[3].co.y = 0
    run_cli("check", save_file("edited.blend"), exit_code=1)


def test_override_is_processed_instead_of_its_linked_rig(tmp_path):
    linked = make_linked_rig({1: IDENTITY, 11: negate_quaternion(make_rotation(40))}, tmp_path)
    scene, layer = bpy.context.scene, bpy.context.view_layer
    linked.override_hierarchy_create(scene, layer, do_fully_editable=True)
    scene.collection.objects.unlink(linked)
    assert run_cli_json("check", save_file("shot.blend"), exit_code=1)[0]["flips"] == 1
    run_cli("bake", "shot.blend", "-o", "out.blend")
    run_cli("check", "out.blend")


def test_apply_leaves_the_original_names(flipped_file):
    run_cli("bake", flipped_file, "-o", "out.blend", "--apply")
    rig = load_rig("out.blend")
    assert bpy.data.actions.keys() == ["Act", "Spare"]
    assert measure_path_degrees(rig, 1, 11, "Arm") == approx(40, abs=0.01)


def test_edited_bake_fails_verify_and_is_replaced_only_on_request(flipped_file):
    ops.bake()
    get_rotation_curves(bpy.context.object, "Leg")[0].keyframe_points[4].co.y = 0
    save_file(flipped_file)
    (bake,) = run_cli_json("verify", flipped_file, exit_code=1)[0]["bakes"]
    assert bake["problems"] == [{"status": "baked keys edited", "bone": "Leg", "frame": 5}]
    assert "--discard-edits" in run_cli("bake", flipped_file, "-o", "out.blend", exit_code=2).stderr
    assert not Path("out.blend").exists()
    run_cli("bake", flipped_file, "-o", "out.blend", "--discard-edits")


def test_keep_edits_converts_a_pose_keyed_on_the_bake_into_a_source_key(flipped_file):
    pose = make_rotation(30, (1, 0, 0))
    ops.bake()
    insert_pose_key(bpy.context.object, 5, pose, "Leg")
    save_file(flipped_file)
    assert "--keep-edits" in run_cli("bake", flipped_file, "-o", "out.blend", exit_code=2).stderr
    run_cli("bake", flipped_file, "-o", "out.blend", "--keep-edits")
    run_cli("verify", "out.blend")
    rig = load_rig("out.blend")
    ops.restore()
    assert count_keys(rig, "Leg") == 3
    assert measure_degrees(evaluate_curve_poses(rig, [5], "Leg"), pose) < 0.01


def test_check_lists_a_flip_keyed_on_a_bake_and_fix_corrects_both_versions(flipped_file):
    ops.bake(actions="ALL")
    insert_pose_key(bpy.context.object, 11, negate_quaternion(make_rotation(40)), "Arm")
    (result,) = run_cli_json("check", save_file(flipped_file), exit_code=1)
    assert [(f["action"], f["bone"], f["start"]) for f in result["findings"]] == [
        ("Act", "Arm", 10)
    ]
    run_cli("fix", flipped_file, "--in-place")
    rig = load_rig(flipped_file)
    for shows_bake, key_count in ((True, 11), (False, 2)):
        ops.play(baked=shows_bake)
        assert count_keys(rig, "Arm") == key_count
        assert measure_path_degrees(rig, 1, 11, "Arm") == approx(40, abs=0.01)


def test_bake_is_selected_by_the_name_of_its_clip(flipped_file):
    run_cli("bake", flipped_file, "-o", "out.blend", "--action", "Spare")
    (bake,) = run_cli_json("verify", "out.blend", "--action", "Spare")[0]["bakes"]
    assert (bake["action"], bake["bake"], bake["status"]) == ("Spare", "Spare", "intact")
    assert count_keys(load_rig("out.blend"), "Arm") == 2
    assert (
        'no action "Spare.baked"'
        in run_cli("verify", "out.blend", "--action", "Spare.baked", exit_code=2).stderr
    )


def test_export_gives_the_operators_bytes(flipped_file):
    run_cli("export", flipped_file, "-o", "cli.csv", "--method", "NLERP")
    ops.export(filepath=str(Path("op.csv").absolute()), actions="ALL", method="NLERP")
    assert Path("cli.csv").read_bytes() == Path("op.csv").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check --bone Tail", 'no bone "Tail"'),
        ("verify", "no bake to verify"),
        ("bake -o out.glb", "only .blend files can be written"),
        ("bake -o no/out.blend", 'Cannot write "no'),
        ("bake -o out.blend --frames 9 3", "9 to 3 is empty"),
        ("bake -o out.blend --step nan", "must be from"),
    ],
)
def test_invalid_argument_is_reported_and_writes_nothing(flipped_file, arguments, message):
    command, *options = arguments.split()
    process = run_cli(command, flipped_file, *options, exit_code=2)
    assert (process.stdout, message in process.stderr) == ("", True), process.stderr
    assert list(Path().iterdir()) == [flipped_file]


def test_file_baked_in_an_older_blender_verifies_here(oldest_command):
    run_process(
        *oldest_command, "bake", get_shared_rig_path("KnightCharacter.blend"), "-o", "old.blend"
    )
    bakes = run_cli_json("verify", "old.blend")[0]["bakes"]
    assert len(bakes) > 10
    (again,) = run_cli_json("bake", get_shared_rig_path("KnightCharacter.blend"), "-o", "new.blend")
    assert [bake["digest"] for bake in again["bakes"]] == [bake["digest"] for bake in bakes]


def test_cameras_are_covered_by_default_and_object_option_narrows_the_scope():
    make_keyed_rig({1: IDENTITY, 11: make_rotation(40)})
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.camera_add()
    compat.create_action("Pan", bpy.context.object)
    keys = {1: to_radians(z=170), 11: to_radians(z=-170)}
    insert_rotation_keys(bpy.context.object, keys, bone="")
    (result,) = run_cli_json("check", save_file("shot.blend"), exit_code=1)
    assert [(f["object"], f["bone"], f["kind"]) for f in result["findings"]] == [
        ("Camera", None, "wrap")
    ]
    run_cli("bake", "shot.blend", "--in-place", "--object", "Camera")
    (bake,) = run_cli_json("verify", "shot.blend")[0]["bakes"]
    assert (bake["object"], bake["action"], bake["status"]) == ("Camera", "Pan", "intact")
    assert count_keys(load_rig("shot.blend")) == 2


def test_check_does_not_pass_actions_that_have_no_object(flipped_file):
    bpy.data.objects.remove(bpy.context.object)
    assert 'action "Spare"' in run_cli("check", save_file("clips.blend"), exit_code=2).stderr
    make_keyed_rig({1: IDENTITY, 11: make_rotation(40)})
    (result,) = run_cli_json("check", save_file("other rig.blend"))
    assert 'action "Spare"' in result["warnings"][0]


def test_check_does_not_pass_keys_of_bones_that_the_rig_lacks(flipped_file):
    action = bpy.data.actions["Spare"]
    bpy.data.batch_remove([bpy.context.object, bpy.data.actions["Act"]])
    assign_action(make_rig("Tail"), action)
    assert "has no such bone" in run_cli("check", save_file("shot.blend"), exit_code=2).stderr


@pytest.mark.parametrize(
    ("expression", "exit_code", "message"),
    [("2.0 if frame > 5 else 0.0", 1, "from a driver"), ("get_angle(frame)", 2, "needs scripts")],
)
def test_scan_covers_an_unkeyed_object_or_says_why_not(expression, exit_code, message):
    bpy.ops.object.camera_add()
    bpy.context.object.driver_add("rotation_euler", 2).driver.expression = expression
    process = run_cli("check", save_file("shot.blend"), "--evaluated-pose", exit_code=exit_code)
    assert message in process.stdout


def test_export_limit_counts_the_samples_that_are_written():
    rig = make_rig(*(bones := [f"Bone {index}" for index in range(60)]))
    for bone in bones:
        insert_rotation_keys(rig, {0: IDENTITY, 100_000: make_rotation(90)}, bone=bone)
    run_cli("export", save_file("long.blend"), "-o", "long.json", "--step", "100")
    tracks = json.loads(Path("long.json").read_text("utf-8"))["tracks"]
    assert [len(track["ticks"]) for track in tracks] == [1001] * 60
