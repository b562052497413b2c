from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest

from slerp_bake.core.curves.validation import map_valid_tracks, read_valid_segments
from slerp_bake.core.model.channel import Interpolation
from slerp_bake.core.model.results import SkipReason
from support.oracle import IDENTITY
from support.tracks import make_linear_track

TICKS_PER_FRAME = 2**24
ZERO = (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({0: IDENTITY, 7: (nan, 0, 0, 0)}, "frame 7 has value nan"),
        ({0: IDENTITY, 7: (1, 0, -inf, 0)}, "frame 7 has value -inf"),
        ({0: IDENTITY, 7: (1, 0, 0, 2**17 + 1)}, "frame 7 has value 131073"),
        ({0: IDENTITY, 2**20 + 1: IDENTITY}, "frame 1048577 is outside"),
        ({7: IDENTITY, 0: IDENTITY}, "frame 7 is out of order"),
        ({0: IDENTITY, 7: ZERO}, "frame 7 is all zero"),
    ],
)
def test_invalid_key_is_skipped_with_its_frame(keys, message):
    segments, skipped = read_valid_segments([make_linear_track(keys)])
    assert segments is None
    assert skipped[0].reason is SkipReason.INVALID_KEY
    assert skipped[0].needs_attention
    assert message in skipped[0].message


def test_non_finite_handle_is_skipped():
    track = make_linear_track({0: IDENTITY, 7: IDENTITY})
    channel = replace(
        track.channels[0],
        interpolation=np.full(2, Interpolation.BEZIER, np.uint8),
        columns={"handle_left": np.float32([-1, 1, 6, nan])},
    )
    _, skipped = read_valid_segments([replace(track, channels=(channel, *track.channels[1:]))])
    assert skipped[0].reason is SkipReason.INVALID_KEY
    assert "frame 7 has handle_left nan" in skipped[0].message


def test_zero_euler_angles_and_boundary_values_are_valid():
    track = make_linear_track({0: (0, 0, 0), 2**20: (2**17, 0, 0)}, "XYZ")
    segments, skipped = read_valid_segments([track])
    assert (segments.time.tolist(), skipped) == ([0, 2**44], {})


@pytest.mark.parametrize(
    ("frame_range", "is_skipped"),
    [((0, 9), True), ((0, 10), False), ((12, 13), False), ((20, 30), False), ((21, 30), True)],
)
def test_track_is_out_of_range_only_without_overlap(frame_range, is_skipped):
    track = make_linear_track({10: IDENTITY, 20: IDENTITY})
    _, skipped = read_valid_segments([track], tuple(f * TICKS_PER_FRAME for f in frame_range))
    assert [entry.reason for entry in skipped.values()] == [SkipReason.OUT_OF_RANGE] * is_skipped


def test_mixed_batch_keeps_input_order_and_runs_the_job_once_per_mode():
    tracks = [
        make_linear_track({0: (nan, 0, 0, 0)}),
        make_linear_track({1: (0, 0, 0)}, "XYZ"),
        make_linear_track({2: ZERO}),
        make_linear_track({3: IDENTITY}),
        make_linear_track({99: IDENTITY}),
        make_linear_track({5: IDENTITY}),
    ]
    batches = []

    def list_first_frames(segments, indices):
        batches.append(indices)
        return (segments.first_times // TICKS_PER_FRAME).tolist()

    results = map_valid_tracks(list_first_frames, tracks, tick_range=(0, 10 * TICKS_PER_FRAME))
    invalid, out_of_range = SkipReason.INVALID_KEY, SkipReason.OUT_OF_RANGE
    assert [getattr(r, "reason", r) for r in results] == [invalid, 1, invalid, 3, out_of_range, 5]
    assert sorted(batches) == [[1], [3, 5]]
