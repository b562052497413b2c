"""Whichever route writes the keyframes, they are those that Blender's ordinary one gives."""

import numpy as np
import pytest

from slerp_bake.addon.blender import compat
from slerp_bake.addon.blender.fcurves import copy_fcurve, write_channel
from slerp_bake.core.model.channel import Channel
from support.scenes import get_action, get_slot, make_rig


@pytest.fixture
def curves():
    rig = make_rig()
    return [compat.create_fcurve(get_action(rig), get_slot(rig), "scale", i, "") for i in (0, 1)]


@pytest.mark.parametrize("first_frame", [1, -50, 0.5, -1_048_574, 1_048_500])
@pytest.mark.parametrize("step", [1, 0.25, 1.5])
@pytest.mark.parametrize("has_holds", [False, True])
def test_dense_channel_is_written_as_keyframes_are(curves, rng, first_frame, step, has_holds):
    actual, expected = curves
    frames = first_frame + step * np.arange(40)
    co = np.stack((frames, rng.normal(size=40)), axis=1).astype(np.float32).ravel()
    interpolation = (rng.random(40) > 0.2 * has_holds).astype(np.uint8)
    actual.keyframe_points.insert(7, 7)
    write_channel(actual, Channel(co, interpolation, uses_smoothing=False))
    expected.auto_smoothing, points = "NONE", expected.keyframe_points
    points.add(40)
    points.foreach_set("co", co)
    points.foreach_set("interpolation", interpolation)
    points.handles_recalc()
    assert list_keyframes(actual) == list_keyframes(expected)


def test_copy_keeps_the_selection(curves):
    source, target = curves
    for frame in (1, 2):
        source.keyframe_points.insert(frame, frame)
    source.keyframe_points[0].select_left_handle = False
    copy_fcurve(source, target)
    assert list_keyframes(target) == list_keyframes(source)


def list_keyframes(curve):
    codes = "interpolation", "type", "easing", "handle_left_type", "handle_right_type"
    flags = "select_control_point", "select_left_handle", "select_right_handle"
    return [
        (
            key.co[:],
            key.handle_left[:],
            key.handle_right[:],
            *(getattr(key, n) for n in codes + flags),
        )
        for key in curve.keyframe_points
    ]
