"""Runs the installed `slerp-bake` command on files in the working directory."""

import json
from pathlib import Path

import bpy

from .programs import SLERP_BAKE, run_process


def save_file(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(name).absolute()))
    return Path(name)


def load_rig(name):
    bpy.ops.wm.open_mainfile(filepath=str(Path(name).absolute()))
    return bpy.data.objects["Rig"]


def run_cli(*arguments, exit_code=0):
    return run_process(SLERP_BAKE, *arguments, exit_code=exit_code)


def run_cli_json(*arguments, exit_code=0):
    return json.loads(run_cli(*arguments, "--json", exit_code=exit_code).stdout)["files"]
