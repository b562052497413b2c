"""Edits to a bake that interact with its timing, its direction or its extrapolation."""

import bpy
import numpy as np
import pytest
from pytest import approx

from support.oracle import IDENTITY, make_rotation, measure_degrees
from support.scenes import (
    evaluate_curve_poses,
    get_rotation_curves,
    list_action_names,
    list_key_frames,
    make_keyed_rig,
    measure_path_degrees,
    ops,
    to_radians,
)

EULER_KEYS = {
    1: to_radians(),
    11: to_radians(40, 10, 5),
    21: to_radians(10, 50, 20),
    31: to_radians(70, 20, 60),
}


def move_keys(rig, map_frame, map_value=float):
    for curve in get_rotation_curves(rig):
        for point in curve.keyframe_points:
            point.co = map_frame(point.co.x), map_value(point.co.y)
        curve.update()


def test_shift_that_changes_last_bits_of_values_moves_the_source():
    """The Graph Editor's transform converts radians to degrees and back."""
    rig = make_keyed_rig(EULER_KEYS, "BEZIER", "XYZ")
    ops.bake()
    move_keys(rig, lambda frame: frame + 5, lambda value: np.nextafter(np.float32(value), 9))
    ops.restore()
    assert (list_key_frames(get_rotation_curves(rig)[0]), list_action_names()) == (
        [6, 16, 26, 36],
        ["Act"],
    )


def test_scale_that_merges_snapped_keys_moves_the_source():
    rig = make_keyed_rig(EULER_KEYS, "BEZIER", "XYZ")
    ops.bake()
    move_keys(rig, lambda frame: 1 + frame // 2)
    assert len(list_key_frames(get_rotation_curves(rig)[0])) == 16
    ops.restore()
    assert (list_key_frames(get_rotation_curves(rig)[0]), list_action_names()) == (
        [1, 6, 11, 16],
        ["Act"],
    )


def test_keep_edits_after_a_shift_adds_only_the_edited_key():
    rig = make_keyed_rig(EULER_KEYS, "BEZIER", "XYZ")
    ops.bake()
    move_keys(rig, lambda frame: frame + 5)
    get_rotation_curves(rig)[0].keyframe_points[3].co.y = 0.5
    ops.bake(keep_edits=True)
    ops.restore()
    assert list_key_frames(get_rotation_curves(rig)[0]) == [6, 9, 16, 26, 36]
    assert get_rotation_curves(rig)[0].evaluate(9) == approx(0.5)


def test_keep_edits_preserves_a_long_way_choice():
    rig = make_keyed_rig({1: IDENTITY, 31: make_rotation(260)})
    ops.long_way(bone="Bone", frame=1)
    ops.bake()
    get_rotation_curves(rig)[1].keyframe_points[26].co.y += 0.03
    ops.bake(keep_edits=True)
    assert measure_path_degrees(rig, 1, 31) == approx(260, abs=2)


def test_keep_edits_preserves_extrapolation_set_on_the_bake():
    rig = make_keyed_rig(EULER_KEYS, "BEZIER", "XYZ")
    ops.bake()
    for curve in get_rotation_curves(rig):
        curve.extrapolation = "LINEAR"
    expected = evaluate_curve_poses(rig, [-20, 50])
    ops.bake(keep_edits=True)
    assert measure_degrees(evaluate_curve_poses(rig, [-20, 50]), expected).max() < 0.01


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="the converter arrived in Blender 5.3")
def test_switch_rejects_a_source_in_another_euler_order():
    make_keyed_rig(EULER_KEYS, "BEZIER", "XYZ")
    ops.bake()
    bpy.ops.anim.rotation_mode_convert(mode="ZXY")
    with pytest.raises(RuntimeError, match=r"rotation mode XYZ.*Restore converts it"):
        ops.play(baked=False)
