from dataclasses import replace
from math import nan, radians

import pytest
from pytest import approx

from slerp_bake.core.continuity.blend_intervals import BlendPair, ClipInterval
from slerp_bake.core.continuity.blend_signs import BoneBlends, choose_signs, find_blend_flips
from slerp_bake.core.model.constraints import Constraints, CorrectionLimit
from slerp_bake.core.model.results import FindingKind
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.model.track import Signs
from slerp_bake.core.model.units import TICKS_PER_FRAME, to_degrees
from slerp_bake.core.rotation_modes.registry import MODES_BY_NAME
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.tracks import make_linear_track


def make_interval(clip, frame):
    return ClipInterval(clip, tuple((frame + offset) * TICKS_PER_FRAME for offset in (0, -1, 1)))


def make_bone(blends, tracks, pending):
    (mode_name,) = {track.mode for track in tracks.values()}
    return BoneBlends(MODES_BY_NAME[mode_name], blends, tracks, pending)


def make_euler_track(*degrees):
    return make_linear_track(dict.fromkeys((0, 20), tuple(map(radians, degrees))), "XYZ")


POSITIVE = make_linear_track({0: make_rotation(40), 20: make_rotation(40)})
NEGATIVE = make_linear_track(dict.fromkeys((0, 20), negate_quaternion(IDENTITY)))
BLEND = BlendPair(make_interval("upper", 2), make_interval("lower", 18))


def test_opposite_signs_are_reported_in_the_upper_clip_per_bone():
    aligned, opposed = (
        make_bone([BLEND], {"lower": POSITIVE, "upper": upper}, {})
        for upper in (POSITIVE, NEGATIVE)
    )
    aligned_flips, [(blend, finding)] = find_blend_flips([aligned, opposed])
    assert (aligned_flips, blend) == ([], BLEND)
    assert finding[:3] == (FindingKind.BLEND_FLIP, TICKS_PER_FRAME, 3 * TICKS_PER_FRAME)
    assert list(map(to_degrees, finding[3:5])) == approx([320, 40], abs=1e-4)


@pytest.mark.parametrize(("track", "is_negated"), [(POSITIVE, False), (NEGATIVE, True)])
def test_blend_from_rest_takes_the_sign_of_the_identity(track, is_negated):
    bone = make_bone([BLEND._replace(lower=None)], {"upper": track}, {"upper": Settings()})
    assert choose_signs([bone]) == [{"upper": Signs(is_negated)}]


@pytest.mark.parametrize(
    ("pending", "expected"),
    [
        (["lower"], {"lower": Signs(True)}),
        (["upper"], {"upper": Signs(True)}),
        (["lower", "upper"], {"lower": Signs(), "upper": Signs(True)}),
    ],
)
def test_only_the_last_pending_clip_is_negated(pending, expected):
    tracks = {"lower": POSITIVE, "upper": NEGATIVE}
    bone = make_bone([BLEND], tracks, dict.fromkeys(pending, Settings()))
    assert choose_signs([bone]) == [expected]


@pytest.mark.parametrize(("key_frames", "change_frame"), [((0, 20), 10), ((0, 4, 12, 20), 12)])
def test_conflicting_blends_change_sign_at_the_key_nearest_the_middle(key_frames, change_frame):
    blends = [BLEND, BlendPair(make_interval("next", 2), make_interval("upper", 18))]
    upper = make_linear_track(dict.fromkeys(key_frames, IDENTITY))
    tracks = {"lower": POSITIVE, "upper": upper, "next": NEGATIVE}
    assert choose_signs([make_bone(blends, tracks, {"upper": Settings()})]) == [
        {"upper": Signs(False, (change_frame * TICKS_PER_FRAME,))}
    ]


@pytest.mark.parametrize(
    ("pending", "is_negated"), [(["upper"], True), (["lower", "upper"], False)]
)
def test_pending_clip_is_evaluated_after_its_correction(pending, is_negated):
    lower = make_linear_track({0: IDENTITY, 10: negate_quaternion(make_rotation(20))})
    tracks = {"lower": lower, "upper": POSITIVE}
    bone = make_bone([BLEND], tracks, dict.fromkeys(pending, Settings()))
    (flips,) = find_blend_flips([bone])  # It evaluates the uncorrected keys.
    assert len(flips) == 1
    assert choose_signs([bone]) == [dict.fromkeys(pending, Signs()) | {"upper": Signs(is_negated)}]


def test_invalid_track_causes_no_flip_or_negation():
    tracks = {"lower": make_linear_track({0: (nan, 0, 0, 0)}), "upper": NEGATIVE}
    bone = make_bone([BLEND], tracks, {"upper": Settings()})
    assert (find_blend_flips([bone]), choose_signs([bone])) == ([[]], [{"upper": Signs()}])


def test_clip_that_allows_no_correction_keeps_its_sign_and_the_other_is_negated():
    upper = replace(NEGATIVE, constraints=Constraints(CorrectionLimit.NONE))
    tracks = {"lower": POSITIVE, "upper": upper}
    bone = make_bone([BLEND], tracks, dict.fromkeys(tracks, Settings()))
    assert choose_signs([bone]) == [{"lower": Signs(True), "upper": Signs()}]


# Euler turns


def test_euler_blend_over_a_half_turn_is_reported():
    short_bone, long_bone = (
        make_bone([BLEND], {"lower": make_euler_track(0, 0, 175), "upper": upper}, {})
        for upper in (make_euler_track(0, 0, 185), make_euler_track(0, 0, -175))
    )
    short_flips, [(_, finding)] = find_blend_flips([short_bone, long_bone])
    assert (short_flips, finding.kind) == ([], FindingKind.BLEND_FLIP)
    assert list(map(to_degrees, finding[3:5])) == approx([350, 10], abs=1e-3)


@pytest.mark.parametrize(
    ("upper_degrees", "expected_turns"),
    [
        ((0, 0, 185), ()),
        ((0, 0, -5), ()),  # exactly a half turn
        ((0, 0, -175), (0, 0, 1)),
        ((730, -350, 175), (-2, 1, 0)),
    ],
)
def test_euler_clip_gets_the_whole_turns_that_shorten_its_blend(upper_degrees, expected_turns):
    tracks = {"lower": make_euler_track(0, 0, 175), "upper": make_euler_track(*upper_degrees)}
    bone = make_bone([BLEND], tracks, dict.fromkeys(tracks, Settings()))
    assert choose_signs([bone]) == [{"lower": Signs(), "upper": Signs(turns=expected_turns)}]


def test_euler_blend_from_rest_gets_turns_towards_zero():
    tracks = {"upper": make_euler_track(0, 0, 350)}
    bone = make_bone([BLEND._replace(lower=None)], tracks, {"upper": Settings()})
    assert choose_signs([bone]) == [{"upper": Signs(turns=(0, 0, -1))}]


def test_euler_clip_is_frozen_if_its_turns_would_flip_another_blend():
    blends = [BLEND, BlendPair(make_interval("next", 2), make_interval("upper", 18))]
    degrees = {"lower": 175, "upper": -175, "next": -170}
    tracks = {clip: make_euler_track(0, 0, angle) for clip, angle in degrees.items()}
    bone = make_bone(blends, tracks, {"upper": Settings()})
    assert choose_signs([bone]) == [{"upper": Signs(is_frozen=True)}]
