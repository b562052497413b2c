"""What the command reads and writes, and how it behaves when files or streams fail."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import bpy
import pytest
from pytest import approx

from support.bakes import make_override_rig
from support.command_line import load_rig, run_cli, run_cli_json, save_file
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.programs import SLERP_BAKE, run_process
from support.scenes import (
    get_action,
    get_rotation_curves,
    get_shared_rig_path,
    measure_path_degrees,
)

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux files or signals")


def test_input_is_overwritten_only_on_request(flipped_file):
    before = flipped_file.read_bytes()
    assert (
        "--in-place" in run_cli("fix", flipped_file, "-o", f"./{flipped_file}", exit_code=2).stderr
    )
    assert flipped_file.read_bytes() == before
    assert "2 flips fixed" in run_cli("fix", flipped_file, "--in-place").stdout
    rig = load_rig(flipped_file)
    assert len(get_rotation_curves(rig, "Arm")[0].keyframe_points) == 2
    assert measure_path_degrees(rig, 1, 11, "Arm") == approx(40, abs=0.01)


def test_invalid_file_does_not_stop_later_files(flipped_file):
    Path("text.blend").write_text("not a blend file")
    Path("cut.blend").write_bytes(flipped_file.read_bytes()[:2000])
    for suffix in ("fbx", "glb", "bvh"):
        Path(f"cut.{suffix}").write_text("HIERARCHY")
    names = [
        "missing.blend",
        "text.blend",
        "cut.blend",
        "walk.obj",
        "cut.fbx",
        "cut.glb",
        "cut.bvh",
        str(flipped_file),
    ]
    process = run_cli("check", *names, "--json", exit_code=2)
    *failed_results, valid_result = json.loads(process.stdout)["files"]
    assert [result["error"].split(":")[0] for result in failed_results] == names[:-1]
    assert "only .blend, .glb" in failed_results[3]["error"]
    assert valid_result["flips"] == 2
    assert f"[8/8] {flipped_file}" in process.stderr


def test_embedded_scripts_do_not_run(flipped_file):
    script = bpy.data.texts.new("on_load.py")
    script.write("open('ran', 'w').close()")
    script.use_module = True
    run_cli("check", save_file(flipped_file), exit_code=1)
    assert not Path("ran").exists()
    bpy.ops.wm.open_mainfile(filepath=str(flipped_file.absolute()), use_scripts=True)
    assert Path("ran").exists()


def test_older_blender_does_not_overwrite_a_newer_file(oldest_command):
    newer = get_shared_rig_path("35_broadcast_slots.blend")
    shutil.copy(newer, "slots.blend")
    assert (
        "from Blender 4.4"
        in run_process(*oldest_command, "fix", "slots.blend", "--in-place", exit_code=2).stderr
    )
    assert Path("slots.blend").read_bytes() == newer.read_bytes()


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def get_worker_id(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def start_cli(*arguments, stdout=subprocess.PIPE):
    command = [SLERP_BAKE, *arguments]
    return subprocess.Popen(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ
    )


@pytest.mark.parametrize("name", ["131_03.bvh", "run.fbx", "Fox.glb"])
def test_imported_file_is_checked_and_reduced_into_a_blend_file(name):
    source = Path(shutil.copy(get_shared_rig_path(name), name))
    (baked,) = run_cli_json("bake", source, "-o", "out.blend", "--key-density", "sparse")
    assert baked["keys_after"] < baked["keys_before"]
    imported, saved = run_cli_json("check", source, "out.blend")
    assert imported["flips"] == saved["flips"] == 0
    assert len(run_cli_json("verify", "out.blend")[0]["bakes"]) == len(baked["bakes"]) > 0
    assert "only .blend files" in run_cli("fix", source, "--in-place", exit_code=2).stderr
    assert source.read_bytes() == get_shared_rig_path(name).read_bytes()


def test_truncated_capture_is_refused():
    lines = get_shared_rig_path("131_03.bvh").read_bytes().splitlines(keepends=True)
    Path("cut.bvh").write_bytes(b"".join(lines[:300]))
    assert "only part of it" in run_cli("check", "cut.bvh", exit_code=2).stderr


def test_asset_file_keeps_its_unused_data_blocks(flipped_file):
    material, collection = bpy.data.materials.new("Skin"), bpy.data.collections.new("Hero")
    collection.objects.link(bpy.context.object)
    bpy.data.libraries.write(str(Path("asset.blend").absolute()), {material, collection})
    for _ in range(2):
        run_cli("bake", "asset.blend", "--in-place")
    assert load_rig("asset.blend").users_collection[0].name == "Hero"
    assert not bpy.data.materials["Skin"].use_fake_user


def test_library_of_the_input_is_not_overwritten(tmp_path):
    make_override_rig({1: IDENTITY, 11: make_rotation(40)}, tmp_path)
    process = run_cli("bake", save_file("shot.blend"), "-o", "library.blend", exit_code=2)
    assert 'links data from "library.blend"' in process.stderr


def test_missing_library_is_named_and_nothing_is_written(tmp_path):
    rig = make_override_rig({1: IDENTITY, 11: negate_quaternion(make_rotation(40))}, tmp_path)
    rig.pose.bones[0].constraints.new("LIMIT_ROTATION")
    before = save_file("shot.blend").read_bytes()
    Path("library.blend").unlink()
    for command in (["check"], ["bake", "--in-place"], ["fix", "-o", "out.blend"]):
        assert "library.blend" in run_cli(*command, "shot.blend", exit_code=2).stderr
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"shot.blend": before}


@requires_linux
def test_outputs_get_ordinary_permissions_or_keep_those_of_the_replaced_file(flipped_file):
    Path("ordinary").touch()
    for command, name in (("bake", "out.blend"), ("export", "out.csv")):
        run_cli(command, flipped_file, "-o", name)
        assert get_mode(name) == get_mode("ordinary")
        Path(name).chmod(0o660)
        run_cli(command, flipped_file, "-o", name)
        assert get_mode(name) == 0o660


@requires_linux
def test_in_place_edits_a_symlinks_target_and_keeps_its_mode_and_a_backup(flipped_file):
    before = flipped_file.read_bytes()
    flipped_file.chmod(0o600)
    Path("link.blend").symlink_to(flipped_file)
    run_cli("fix", "link.blend", "--in-place")
    run_cli("check", flipped_file)
    backup = Path(f"{flipped_file}1")
    assert Path("link.blend").is_symlink()
    assert (get_mode(flipped_file), get_mode(backup), backup.read_bytes()) == (0o600, 0o600, before)
    assert len(list(Path().iterdir())) == 3


@requires_linux
def test_replaced_file_and_its_backup_keep_the_owner_and_group(flipped_file):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(flipped_file, 1234, 2345)
    run_cli("fix", flipped_file, "--in-place")
    assert [(s.st_uid, s.st_gid) for s in map(Path.stat, Path().iterdir())] == [(1234, 2345)] * 2


@requires_linux
def test_closed_streams_cause_no_traceback_and_no_invalid_json(flipped_file):
    command = SLERP_BAKE, "check", flipped_file, flipped_file, "--json"
    run_process("sh", "-c", '"$@" >&-', "sh", *command, exit_code=2)
    process = run_process("sh", "-c", '"$@" 2>&-', "sh", *command, exit_code=1)
    assert len(json.loads(process.stdout)["files"]) == 2


@requires_linux
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_closed_pipe_and_full_device_exit_with_2(flipped_file, options):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    for descriptor in (write_descriptor, os.open("/dev/full", os.O_WRONLY)):
        process = start_cli("check", flipped_file, *options, stdout=descriptor)
        os.close(descriptor)
        (message,) = process.communicate()[1].splitlines()
        assert (process.returncode, message.split(":")[0]) == (2, "Cannot deliver the results")


@requires_linux
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_exits_with_130_and_stops_the_worker(flipped_file, signal_number):
    process = start_cli("check", *[flipped_file] * 500)
    process.stdout.readline()
    worker_id = get_worker_id(process)
    process.send_signal(signal_number)
    *progress_lines, message = process.communicate()[1].splitlines()
    assert (process.returncode, message) == (130, "Interrupted")
    assert all(line.startswith("[") for line in progress_lines)
    assert not Path(f"/proc/{worker_id}").exists()


@requires_linux
def test_interrupt_ends_a_worker_that_does_not_respond(flipped_file):
    process = start_cli("check", *[flipped_file] * 500)
    process.stdout.readline()
    os.kill(worker_id := get_worker_id(process), signal.SIGSTOP)
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert not Path(f"/proc/{worker_id}").exists()


@requires_linux
def test_crash_of_blender_fails_one_file_and_the_rest_go_on(flipped_file):
    process = start_cli("check", *[flipped_file] * 20, "--json")
    while not process.stderr.readline().startswith("[2/"):
        assert process.poll() is None
    os.kill(get_worker_id(process), signal.SIGKILL)
    results = json.loads(process.communicate()[0])["files"]
    (error,) = (result["error"] for result in results if "error" in result)
    assert "Blender stopped" in error
    assert (process.returncode, len(results), results[-1]["flips"]) == (2, 20, 2)


def test_control_characters_in_names_are_escaped(flipped_file):
    rig, name = bpy.context.object, "a\nb\x1b[2J"
    rig.name = get_action(rig).name = rig.pose.bones["Arm"].name = name
    process = run_cli("check", save_file("names.blend"), f"{name}.blend", exit_code=2)
    assert "\x1b" not in process.stdout + process.stderr
    assert [r"a\nb\x1b[2J"] * 3 in [line.split()[:3] for line in process.stdout.splitlines()]
    findings = run_cli_json("check", "names.blend", exit_code=1)[0]["findings"]
    assert name in [finding["bone"] for finding in findings]
