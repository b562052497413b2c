from math import nan

import numpy as np
import pytest

from slerp_bake.core.model.channel import Channel, Interpolation
from slerp_bake.core.pipelines.retime import TimeMap, detect_retime, retime_channel
from support.tracks import make_linear_track

FRAMES = np.arange(9)
VALUES = [0, 1, 4, 9, 16, 25, 36, 49, 64]
DOUBLE_FROM_FRAME_10 = TimeMap(np.int64([0]), np.int64([10 << 24]), scale=2 << 30)


def make_channels(frames, values=VALUES):
    return make_linear_track({frame: (value,) for frame, value in zip(frames, values)}).channels


@pytest.mark.parametrize(("scale", "shift"), [(1, 5), (1, -0.25), (2, 0), (0.5, 3)])
def test_shift_and_scale_are_detected_exactly(scale, shift):
    retime = detect_retime(make_channels(FRAMES), make_channels(FRAMES * scale + shift))
    assert retime.is_exact
    assert retime.time_map.scale == scale * 2**30
    assert retime.time_map.map_time(20 << 24) == (20 * scale + shift) * 2**24


def test_keys_snapped_to_whole_frames_map_to_their_snapped_frames():
    snapped = [0, 2, 3, 5, 6, 8, 9, 11, 12]
    retime = detect_retime(make_channels(FRAMES), make_channels(snapped))
    assert retime.is_exact
    assert [retime.time_map.map_frame(frame) for frame in range(9)] == snapped


def test_keys_merged_by_scaling_down_are_not_an_edit():
    retime = detect_retime(make_channels(FRAMES), make_channels(range(5), VALUES[::2]))
    assert (retime.is_exact, retime.time_map.scale) == (True, 2**29)


def test_shift_with_an_edited_value_is_inexact():
    retime = detect_retime(make_channels(FRAMES), make_channels(FRAMES + 5, [-1, *VALUES[1:]]))
    assert (retime.is_exact, retime.time_map.map_frame(0)) == (False, 5)


@pytest.mark.parametrize(
    ("frames", "values"),
    [
        pytest.param(FRAMES, VALUES, id="unchanged"),
        pytest.param(FRAMES + 0.001, VALUES, id="below the threshold"),
        pytest.param(FRAMES[:-1], VALUES, id="last key deleted"),
        pytest.param(FRAMES + 5, VALUES[::-1], id="different values"),
        pytest.param(FRAMES + 5, [nan, *VALUES[1:]], id="invalid value"),
    ],
)
def test_other_changes_are_not_a_retime(frames, values):
    assert detect_retime(make_channels(FRAMES), make_channels(frames, values)) is None


def test_retime_channel_moves_keys_and_handles_and_preserves_values():
    channel = Channel(
        np.float32([0, 1e-12, 4, 0.1]),
        np.full(2, Interpolation.BEZIER, np.uint8),
        {"handle_left": np.float32([-1, 0.3, 2.5, 0.7])},
    )
    moved = retime_channel(channel, DOUBLE_FROM_FRAME_10)
    assert moved.co.tolist() == np.float32([10, 1e-12, 18, 0.1]).tolist()
    assert moved.columns["handle_left"].tolist() == np.float32([8, 0.3, 15, 0.7]).tolist()
    assert channel.co[0::2].tolist() == [0, 4]


@pytest.mark.parametrize("sign", [1, -1])
def test_map_frame_clamps_to_the_timeline(sign):
    assert DOUBLE_FROM_FRAME_10.map_frame(sign * 1_000_000) == sign * 2**20
