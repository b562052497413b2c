"""Function call counts are linear in the number of objects, slots and NLA tracks."""

import cProfile

import bpy
import pytest

from slerp_bake.addon.blender import compat
from support import large_scenes


def count_calls(build_scene, item_count, export_path):
    bpy.ops.wm.read_homefile(use_empty=True)
    build_scene(item_count)
    bpy.context.view_layer.update()
    call_counts = {}
    for label, run_command in large_scenes.list_commands(export_path):
        with cProfile.Profile() as profile:
            assert run_command() == {"FINISHED"}
        if label:
            call_counts[label] = sum(entry.callcount for entry in profile.getstats())
    return call_counts


@pytest.mark.parametrize(
    "build_scene",
    [
        large_scenes.build_objects,
        large_scenes.build_objects_with_shared_action,
        large_scenes.build_objects_with_unassigned_actions,
        pytest.param(
            large_scenes.build_slots,
            marks=pytest.mark.skipif(not compat.HAS_SLOTS, reason="slots need Blender 4.4"),
        ),
        large_scenes.build_nla_tracks,
        large_scenes.build_fading_nla_tracks,
    ],
)
def test_calls_per_added_item_do_not_grow_for_any_command(build_scene, tmp_path):
    # The first run absorbs the calls of lazy imports, which would hide growth.
    _, small, medium, large = (
        count_calls(build_scene, item_count, tmp_path / "samples.json")
        for item_count in (2, 8, 16, 32)
    )
    # Differences cancel each command's fixed cost. The ratio is 1 if linear, and 2 if quadratic.
    ratios = {
        label: (large[label] - medium[label]) / (2 * (medium[label] - small[label]))
        for label in small
    }
    assert {label: ratio for label, ratio in ratios.items() if ratio > 1.01} == {}
