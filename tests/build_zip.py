"""Builds the extension's zip with Blender's builder, taken from the bpy wheel.

python tests/build_zip.py [OUTPUT_DIRECTORY]
"""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_extension_tool(*arguments):
    (package,) = {p for p in Path(find_spec("bpy").origin).parents if p.name == "bpy"}
    (tool,) = package.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py")
    subprocess.run([sys.executable, tool, *arguments], check=True)


def build_zip(output_directory):
    path = Path(output_directory, "slerp_bake.zip")
    path.parent.mkdir(exist_ok=True)
    run_extension_tool("build", "--source-dir", ROOT, "--output-filepath", path)
    return path


if __name__ == "__main__":
    build_zip(sys.argv[1] if sys.argv[1:] else "dist")
