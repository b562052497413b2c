"""The manual's examples run, and its links resolve."""

import re
import sys

import pytest

from build_zip import ROOT
from support.manual import extract_examples
from support.programs import SLERP_BAKE, run_process

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

SCRIPT_RUNNER = """
import bpy, slerp_bake, sys
slerp_bake.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.ops.slerp_bake.play(baked=False)
try:
    exec(sys.stdin.read())
    assert not slerp_bake.analyze(bpy.context.object).flip_count
finally:
    slerp_bake.unregister()
"""


def test_scripting_examples_run(tmp_path):
    _, functions, operators, module, core = extract_examples("scripting.md", "python")
    run_process(SLERP_BAKE, "demo", "-o", "shot.blend", cwd=tmp_path)
    for example in (functions, operators):
        run_process(
            sys.executable,
            "-c",
            SCRIPT_RUNNER,
            tmp_path / "shot.blend",
            input=example,
            cwd=tmp_path,
        )
    run_process(sys.executable, "-c", module, cwd=tmp_path)
    run_process(
        sys.executable, "-c", f"import sys; sys.modules['bpy'] = None\n{core}", cwd=tmp_path
    )
    assert {"samples.json", "fixed.blend"} < {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor.replace("-", " ") in headings, anchor
