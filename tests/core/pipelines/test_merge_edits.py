from math import nan

import numpy as np
import pytest
from pytest import approx

from slerp_bake.core.model.channel import Interpolation
from slerp_bake.core.model.results import SkipReason
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.pipelines.merge_edits import merge_edits
from support.oracle import IDENTITY, X, make_rotation, negate_quaternion
from support.tracks import get_keys, make_linear_track

SOURCE_KEYS = {0: IDENTITY, 8: make_rotation(80)}
BAKED_KEYS = {frame: make_rotation(10 * frame) for frame in range(9)}
EDITED_POSE = make_rotation(30, X)


def merge_track(edited, source_keys=SOURCE_KEYS):
    source, original = make_linear_track(source_keys), make_linear_track(BAKED_KEYS)
    return merge_edits(source, original, edited, Settings())


def assert_keys_equal(channels, expected):
    actual = get_keys(channels.values())
    assert list(actual) == sorted(expected)
    assert np.array(list(actual.values())) == approx(
        np.array([expected[frame] for frame in actual]), abs=1e-7
    )


@pytest.mark.parametrize("edits", [{}, {3: make_rotation(30.00002)}])
def test_bake_within_the_pose_tolerance_changes_no_channel(edits):
    assert merge_track(make_linear_track(BAKED_KEYS | edits)) == {}


@pytest.mark.parametrize("frame", [3, 3.5, 8, 12])
def test_edited_pose_is_keyed_in_the_source(frame):
    edits = {frame: EDITED_POSE}
    edited = make_linear_track(dict(sorted((BAKED_KEYS | edits).items())))
    assert_keys_equal(merge_track(edited), SOURCE_KEYS | edits)


def test_deleted_key_adds_its_neighbours_to_the_source():
    edited = make_linear_track({frame: q for frame, q in BAKED_KEYS.items() if frame != 4})
    assert_keys_equal(merge_track(edited), {frame: BAKED_KEYS[frame] for frame in (0, 3, 5, 8)})


def test_changed_interpolation_keeps_both_ends_of_its_segment():
    edited = make_linear_track(BAKED_KEYS)
    edited.channels[0].interpolation[3] = Interpolation.CONSTANT
    channels = merge_track(edited)
    assert_keys_equal(channels, {frame: BAKED_KEYS[frame] for frame in (0, 3, 4, 8)})
    assert [channel.interpolation[1] for channel in channels.values()] == [
        Interpolation.CONSTANT,
        *[Interpolation.LINEAR] * 3,
    ]


def test_source_flip_is_corrected_before_merging():
    flipped_keys = {0: IDENTITY, 8: negate_quaternion(make_rotation(80))}
    channels = merge_track(make_linear_track(BAKED_KEYS | {3: EDITED_POSE}), flipped_keys)
    assert_keys_equal(channels, SOURCE_KEYS | {3: EDITED_POSE})


def test_invalid_edit_is_skipped():
    edited = make_linear_track(BAKED_KEYS | {3: (nan, 0, 0, 0)})
    assert merge_track(edited).reason is SkipReason.INVALID_KEY
