"""What users install: the zip in a clean Blender, and the pip package outside this checkout."""

import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from build_zip import ROOT, run_extension_tool
from support.manual import extract_examples
from support.programs import get_blender_command, run_process
from support.scenes import get_shared_rig_path

DEMO_PATH = ROOT / "tests" / "fixtures" / "format-1" / "demo.blend"

INSTALL_AND_RUN_SCRIPT = """
import json, sys, bpy, numpy as np
bpy.ops.extensions.package_install_files(
    filepath=sys.argv[1], repo="user_default", enable_on_install=True
)
assert not [name for name in sys.modules if "slerp_bake.core" in name], "core was imported"
bpy.ops.wm.open_mainfile(filepath=sys.argv[2], use_scripts=False)
try:
    exec(sys.stdin.read())
    assert "slerp_bake" not in sys.modules
    print(json.dumps(result), file=sys.stderr)
finally:
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.slerp_bake")
"""

BAKE_KNIGHT_SCRIPT = """
from bl_ext.user_default.slerp_bake.addon.blender import compat
rig = next(owner for owner in bpy.data.objects if owner.pose)
roll = bpy.data.actions["Roll"]
compat.assign_action(rig.animation_data, roll, next(iter(compat.get_slot_names(roll))))
bpy.context.view_layer.objects.active = rig
bpy.ops.object.mode_set(mode="POSE")
bpy.ops.pose.select_all(action="SELECT")
def measure_path_degrees():
    path = []
    for step in range(23 * 64, 25 * 64 + 1):
        bpy.context.scene.frame_set(step // 64, subframe=step % 64 / 64)
        path.append(rig.pose.bones["Foot.L"].rotation_quaternion.normalized()[:])
    return float(np.degrees(2 * np.linalg.norm(np.diff(path, axis=0), axis=1).sum()))
before = measure_path_degrees()
bpy.ops.slerp_bake.bake()
result = before, measure_path_degrees(), rig.animation_data.action.name
"""

# The program may have a separate file system, so the zip is sent on stdin as hexadecimal.
RECEIVE_ZIP_SCRIPT = """
import pathlib, sys, tempfile
directory = tempfile.mkdtemp()
pathlib.Path(directory, "slerp_bake.zip").write_bytes(bytes.fromhex(sys.stdin.read()))
print("@@" + directory + "@@")
"""


def list_source_files():
    paths = (path for package in ("core", "addon") for path in (ROOT / package).rglob("*.py"))
    return {"__init__.py", *(path.relative_to(ROOT).as_posix() for path in paths)}


def commit_project(directory, *extra_names):
    """Copy the working tree's source into a new git repository."""
    top_level_names = (
        "pyproject.toml",
        "blender_manifest.toml",
        "README.md",
        "LICENSE",
        ".gitattributes",
    )
    for name in (*list_source_files(), *top_level_names, *extra_names):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name)
    git = ("git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@invalid")
    for step in (("init",), ("add", "."), ("commit", "--message", "Test")):
        run_process(*git, *step)


def test_zip_contains_the_source_and_passes_blenders_validator(built_zip):
    files = {name for name in zipfile.ZipFile(built_zip).namelist() if not name.endswith("/")}
    assert files == list_source_files() | {
        "blender_manifest.toml",
        "LICENSE",
        "README.md",
        "CHANGELOG.md",
    }
    run_extension_tool("validate", built_zip)


def test_source_archive_is_an_extension_without_tests_or_docs(run_in_clean_blender, tmp_path):
    archive = tmp_path / "slerp-bake-main.zip"
    commit_project(tmp_path / "project", "tests/conftest.py", "docs/guide.md", ".ci/run")
    run_process(
        "git",
        "-C",
        tmp_path / "project",
        "archive",
        "--prefix",
        "slerp-bake-main/",
        "-o",
        archive,
        "HEAD",
    )
    names = zipfile.ZipFile(archive).namelist()
    assert not {name.split("/")[1] for name in names} & {"tests", "docs", ".ci"}
    import_example, function_example, *_ = extract_examples("scripting.md", "python")
    script = f"{import_example}{function_example}result = [*bpy.ops.slerp_bake.verify()]"
    assert run_in_clean_blender(script, DEMO_PATH, archive) == ["FINISHED"]


def test_extension_and_the_package_have_one_version():
    manifest, package = (
        tomllib.loads((ROOT / name).read_text("utf-8"))
        for name in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == package["project"]["version"]


@pytest.fixture
def run_in_clean_blender(built_zip, tmp_path):
    """Installs the zip, opens a file and runs a script that sets `result`."""

    def run_script(script, path, archive=built_zip):
        command = (sys.executable, "-c", INSTALL_AND_RUN_SCRIPT, archive, path)
        variables = {"BLENDER_USER_RESOURCES": str(tmp_path)}
        process = run_process(*command, input=script, cwd=tmp_path, env=variables)
        return json.loads(process.stderr.splitlines()[-1])

    return run_script


def test_zip_bakes_and_verifies_in_a_clean_blender(run_in_clean_blender):
    script = "result = [*bpy.ops.slerp_bake.bake(), *bpy.ops.slerp_bake.verify()]"
    assert run_in_clean_blender(script, DEMO_PATH) == ["FINISHED"] * 2


def test_zip_fixes_the_flip_in_the_knight_rig(run_in_clean_blender):
    before, after, action = run_in_clean_blender(
        BAKE_KNIGHT_SCRIPT, get_shared_rig_path("KnightCharacter.blend")
    )
    assert (round(before), round(after), action) == (319, 43, "Roll")


def test_zip_registers_the_command_in_a_blender_executable(built_zip):
    background = (*get_blender_command(), "--background", "--factory-startup", "--python-expr")
    directory = run_process(
        *background, RECEIVE_ZIP_SCRIPT, input=built_zip.read_bytes().hex()
    ).stdout.split("@@")[1]

    def run_blender_command(*arguments, exit_code=0):
        return run_process(
            *get_blender_command(),
            "-c",
            *arguments,
            exit_code=exit_code,
            env={"BLENDER_USER_RESOURCES": directory},
        )

    try:
        run_blender_command(
            "extension", "install-file", "-r", "user_default", "-e", f"{directory}/slerp_bake.zip"
        )
        assert (
            "1.786"
            in run_blender_command("slerp_bake", "demo", "-o", f"{directory}/demo.blend").stdout
        )
        verified = json.loads(
            run_blender_command("slerp_bake", "verify", f"{directory}/demo.blend", "--json").stdout
        )
        assert verified["files"][0]["bakes"][0]["status"] == "intact"
        run_blender_command("slerp_bake", "check", f"{directory}/none.blend", exit_code=2)
    finally:
        run_process(*background, f"import shutil; shutil.rmtree({directory!r})")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_manuals_commands_run_outside_the_checkout(origin, tmp_path):
    project, environment = tmp_path / "project", tmp_path / "environment"
    commit_project(project)
    pip, offline_options = (
        (sys.executable, "-m", "pip"),
        ("--no-deps", "--no-build-isolation", "--no-index"),
    )
    if origin == "wheel":
        run_process(*pip, "wheel", *offline_options, "--wheel-dir", tmp_path, project)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{project.as_uri()}"

    # The new environment uses this one's site-packages, but not its editable install.
    venv.create(environment)
    scripts, libraries = (
        Path(sysconfig.get_path(name, "venv", {"base": environment}))
        for name in ("scripts", "purelib")
    )
    (libraries / "parent_environment.pth").write_text(sysconfig.get_path("purelib"))
    run_process(
        scripts / "python", "-m", "pip", "install", "--ignore-installed", *offline_options, package
    )
    shutil.rmtree(project)
    import_process = run_process(
        scripts / "python", "-c", "import slerp_bake; print(slerp_bake.__file__)", cwd=tmp_path
    )
    assert Path(import_process.stdout.strip()).is_relative_to(environment)
    (example,) = extract_examples("command-line.md", "sh")
    for line in example.splitlines():
        run_process(scripts / "slerp-bake", *shlex.split(line)[1:], cwd=tmp_path)
    assert len((tmp_path / "swing.csv").read_text("utf-8").splitlines()) == 34


def test_process_exits_cleanly_after_the_extension_is_disabled():
    script = "import bpy, slerp_bake; slerp_bake.register(); slerp_bake.unregister()"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
