from math import nan

import numpy as np
import pytest

from slerp_bake.core.model.errors import SlerpBakeError
from slerp_bake.core.model.results import SkipReason
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.model.track import ROTATION_MODES
from slerp_bake.core.pipelines.convert import convert_tracks
from support.oracle import IDENTITY, make_rotation, measure_degrees, to_pose
from support.tracks import get_keys, make_linear_track


def convert_track(track, mode):
    (result,) = convert_tracks([track], mode, Settings())
    return getattr(result, "channels", result)


@pytest.mark.parametrize("target_mode", ROTATION_MODES)
@pytest.mark.parametrize(
    ("source_mode", "start", "end"),
    [
        ("QUATERNION", IDENTITY, make_rotation(250, (1, 2, 3))),
        ("ZXY", (0.1, -0.4, 0.3), (2.0, 1.1, -4.0)),
        ("AXIS_ANGLE", (0.5, 1, 0, 0), (2.5, 0, 1, 1)),
    ],
)
def test_converted_keys_give_the_source_pose_on_every_frame(source_mode, start, end, target_mode):
    keys = get_keys(convert_track(make_linear_track({0: start, 8: end}, source_mode), target_mode))
    assert list(keys) == ([0, 8] if source_mode == target_mode else list(range(9)))
    for frame, values in keys.items():
        expected = to_pose(source_mode, np.add(start, np.subtract(end, start) * frame / 8))
        assert measure_degrees(to_pose(target_mode, values), expected) < 1e-4


def test_subframe_key_is_preserved():
    track = make_linear_track({0: IDENTITY, 1.5: make_rotation(40), 3: IDENTITY})
    assert list(get_keys(convert_track(track, "XYZ"))) == [0, 1, 1.5, 2, 3]


def test_invalid_track_is_skipped():
    track = make_linear_track({0: IDENTITY, 8: (nan, 0, 0, 0)})
    assert convert_track(track, "XYZ").reason is SkipReason.INVALID_KEY


def test_track_over_the_keyframe_limit_raises_error(monkeypatch):
    monkeypatch.setattr("slerp_bake.core.sampling.size_limit.MAX_KEYFRAMES", 35)
    with pytest.raises(SlerpBakeError, match="36 keys"):
        convert_track(make_linear_track({0: IDENTITY, 8: IDENTITY}), "XYZ")
