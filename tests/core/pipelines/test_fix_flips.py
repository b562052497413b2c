from dataclasses import replace
from math import radians

import pytest
from pytest import approx

from slerp_bake.core.model.channel import Cycles
from slerp_bake.core.model.results import FindingKind
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.model.track import Signs
from slerp_bake.core.model.units import TICKS_PER_FRAME, to_degrees
from slerp_bake.core.pipelines.bake import bake_tracks
from slerp_bake.core.pipelines.fix_flips import correct_tracks
from support.oracle import IDENTITY
from support.tracks import get_keys, make_linear_track

POSE, NEGATED_POSE = (0.5, 0.5, 0.5, 0.5), (-0.5, -0.5, -0.5, -0.5)  # 120 degrees from identity
FLIPPED_TRACK = make_linear_track({0: IDENTITY, 10: NEGATED_POSE})


def correct_track(track, **settings):
    (result,) = correct_tracks([track], Settings(**settings))
    return result


def test_flip_is_reported_and_its_key_negated():
    result = correct_track(FLIPPED_TRACK)
    assert get_keys(result.channels.values()) == {0: IDENTITY, 10: POSE}
    (finding,) = result.findings
    assert finding[:3] == (FindingKind.FLIP, 0, 10 * TICKS_PER_FRAME)
    assert list(map(to_degrees, finding[3:5])) == approx([240, 120], abs=1e-4)
    assert finding.is_correctable
    assert get_keys(FLIPPED_TRACK.channels)[10] == NEGATED_POSE


def test_continuous_track_is_unchanged():
    result = correct_track(make_linear_track({0: IDENTITY, 10: POSE}))
    assert (result.channels, result.findings) == ({}, [])


def test_euler_wrap_changes_only_the_wrapped_channel():
    track = make_linear_track({0: (0, 0, radians(170)), 10: (0, 0, radians(-170))}, "XYZ")
    result = correct_track(track)
    assert [finding.kind for finding in result.findings] == [FindingKind.WRAP]
    assert list(result.channels) == [2]
    assert result.channels[2].co.tolist() == approx([0, radians(170), 10, radians(190)])


def test_kept_flip_is_not_corrected():
    assert correct_track(replace(FLIPPED_TRACK, kept_flips=(0,))).channels == {}


@pytest.mark.parametrize(("frame_range", "channel_count"), [((0, 10), 4), ((20, 30), 0)])
def test_flip_is_corrected_only_within_the_frame_range(frame_range, channel_count):
    track = make_linear_track({0: IDENTITY, 10: NEGATED_POSE, 20: NEGATED_POSE, 30: NEGATED_POSE})
    assert len(correct_track(track, frame_range=frame_range).channels) == channel_count


def test_negated_signs_negate_every_key():
    track = replace(make_linear_track({0: IDENTITY, 10: POSE}), signs=Signs(is_negated=True))
    assert get_keys(correct_track(track).channels.values()) == {0: (-1, 0, 0, 0), 10: NEGATED_POSE}


def test_muted_channel_is_negated_at_the_same_keys():
    result = correct_track(replace(FLIPPED_TRACK, channels=(*FLIPPED_TRACK.channels[:3], 0.0)))
    assert result.apply_negations(FLIPPED_TRACK.channels[3]).co.tolist() == [0, 0, 10, 0.5]


def add_offset_cycles(track):
    cycles = Cycles((), has_offset=True, affects_handles=False)
    return replace(track, channels=tuple(replace(c, cycles=cycles) for c in track.channels))


def test_flip_that_determines_a_cycle_offset_is_reported_as_uncorrectable():
    result = correct_track(add_offset_cycles(FLIPPED_TRACK))
    assert result.channels == {}
    assert [(f.kind, f.is_correctable) for f in result.findings] == [(FindingKind.FLIP, False)]


def test_flip_inside_a_cycle_with_offset_is_corrected():
    track = add_offset_cycles(make_linear_track({0: IDENTITY, 10: NEGATED_POSE, 20: POSE}))
    assert get_keys(correct_track(track).channels.values()) == {0: IDENTITY, 10: POSE, 20: POSE}


def test_cycle_with_offset_and_a_flip_is_baked_with_the_same_offset():
    (result,) = bake_tracks([add_offset_cycles(FLIPPED_TRACK)], Settings())
    keys = get_keys(result.channels)
    assert keys.keys() >= set(range(11))
    assert (keys[0], keys[10]) == (IDENTITY, NEGATED_POSE)
