"""Runs subprocesses and checks their exit codes."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SLERP_BAKE = Path(sys.executable).with_name("slerp-bake")
TIMEOUT_SECONDS = 600


def run_process(*command, exit_code=0, env=None, **options):
    """`os.environ` lacks the paths that importing bpy sets, which would mislead another Blender."""
    process = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
        env=os.environ | (env or {}),
        **options,
    )
    assert process.returncode == exit_code, process.stdout + process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process


def get_command_from_environment(variable, description):
    if variable not in os.environ:
        pytest.skip(f"set {variable} to {description}")
    return shlex.split(os.environ[variable])


def get_blender_command():
    return get_command_from_environment("SLERP_BAKE_BLENDER", "a Blender program")
