from fractions import Fraction

import pytest

from slerp_bake.core.continuity.blend_intervals import BoneMixing, ClipInterval, ClipKeys, NlaStack
from slerp_bake.core.continuity.nla_strips import Strip
from slerp_bake.core.model.constraints import Constraints, CorrectionLimit
from slerp_bake.core.model.units import TICKS_PER_FRAME
from slerp_bake.core.rotation_modes.registry import MODES_BY_NAME

RAW_WHOLE_TURNS, RAW_UNCORRECTABLE, RAW_OFFSET = (
    Constraints(limit, keeps_values=True, follows_channels=True)
    for limit in (CorrectionLimit.WHOLE_TURNS, CorrectionLimit.NONE, CorrectionLimit.OFFSET)
)


def make_strip(clip, start, end, fade_in=None, **options):
    """Return a strip that maps scene frames `start` to `end` onto action frames 0 to 20.

    Its influence rises from 0 to 1 between the two frames of `fade_in`.
    """
    influence_keys = tuple((Fraction(f), Fraction(i)) for i, f in enumerate(fade_in or ()))
    span, action_span = (Fraction(start), Fraction(end)), (Fraction(0), Fraction(20))
    return Strip(span, clip, action_span, influence_keys, **options)


def to_ticks(*frames):
    return tuple(frame * TICKS_PER_FRAME for frame in frames)


def make_interval(clip, start, middle, end, *key_frames):
    return ClipInterval(clip, to_ticks(middle, start, end, *key_frames))


def make_keys(*frames, channels=range(4)):
    return ClipKeys(frozenset(channels), to_ticks(*frames))


def analyze_mixing(layers, clips=("walk", "run"), mode_name="QUATERNION", **keys):
    """A clip that is not in `keys` animates every channel, and has no key inside a blend."""
    mode = MODES_BY_NAME[mode_name]
    default_keys = make_keys(channels=range(mode.channel_count))
    return NlaStack(layers).analyze_mixing(mode, dict.fromkeys(clips, default_keys) | keys)


def make_layers(**upper_options):
    """Return "run" above "walk". Both hold their end frames, so they overlap at all times."""
    return [[make_strip("walk", 0, 20)], [make_strip("run", 10, 30, **upper_options)]]


@pytest.mark.parametrize(
    ("options", "scene_frame", "action_frame"),
    [
        ({}, 110, 5),
        ({}, 0, 0),
        ({}, 500, 20),
        ({"is_reversed": True}, 110, 15),
        ({"repeat": Fraction(2)}, 120, 20),
        ({"repeat": Fraction(2)}, 125, 5),
        ({"animated_times": to_ticks(7, 3, 9)}, 101, 3),
    ],
)
def test_scene_frame_maps_to_action_time(options, scene_frame, action_frame):
    strip = make_strip("walk", 100, 140, **options)
    assert strip.to_action_ticks(Fraction(scene_frame)) == action_frame * TICKS_PER_FRAME


@pytest.mark.parametrize(
    ("options", "scene_frames"),
    [({}, [110]), ({"is_reversed": True}, [130]), ({"repeat": Fraction(2)}, [105, 125])],
)
def test_key_time_maps_to_scene_frames(options, scene_frames):
    strip = make_strip("walk", 100, 140, **options)
    assert strip.list_key_frames(to_ticks(5), strip.span) == scene_frames


# Blend intervals


def test_stack_without_fades_has_no_blends_or_constraints():
    assert analyze_mixing(make_layers()) == BoneMixing()


def test_muted_strip_is_not_mixed():
    layers = make_layers(fade_in=(10, 14), is_muted=True)
    assert NlaStack(layers).clips == ["walk"]
    assert analyze_mixing(layers) == BoneMixing()


@pytest.mark.parametrize(
    ("clips", "expected_lower"),
    [
        (["idle", "walk", "run"], make_interval("walk", 10, 12, 14)),
        (["idle", "run"], make_interval("idle", 5, 6, 7)),
        (["run"], None),
    ],
)
def test_fade_blends_with_the_nearest_lower_strip_that_keys_the_bone(clips, expected_lower):
    layers = [[make_strip("idle", 0, 40)], *make_layers(fade_in=(10, 14))]
    assert analyze_mixing(layers, clips).blends == [(make_interval("run", 0, 2, 4), expected_lower)]


@pytest.mark.parametrize(
    ("extrapolation", "start", "expected_lower"),
    [
        ("HOLD", 0, make_interval("walk", 20, 20, 20)),
        ("HOLD", 100, make_interval("walk", 0, 0, 0)),
        ("HOLD_FORWARD", 0, make_interval("walk", 20, 20, 20)),
        ("HOLD_FORWARD", 100, None),
        ("NOTHING", 0, None),
    ],
)
def test_extrapolation_determines_the_lower_interval(extrapolation, start, expected_lower):
    lower = make_strip("walk", start, start + 20, extrapolation=extrapolation)
    mixing = analyze_mixing([[lower], [make_strip("run", 50, 70, fade_in=(50, 54))]])
    assert [blend.lower for blend in mixing.blends] == [expected_lower]


@pytest.mark.parametrize(("blend_type", "expected_lowers"), [("COMBINE", [None]), ("ADD", [])])
def test_combine_blends_from_rest_and_add_does_not_blend(blend_type, expected_lowers):
    mixing = analyze_mixing(make_layers(fade_in=(10, 14), blend_type=blend_type))
    assert [blend.lower for blend in mixing.blends] == expected_lowers


def test_transition_blends_the_last_frame_into_the_first():
    transition = make_strip(None, 20, 30, is_transition=True)
    layer = [make_strip("walk", 0, 20), transition, make_strip("run", 30, 50)]
    assert analyze_mixing([layer]).blends == [
        (make_interval("run", 0, 0, 0), make_interval("walk", 20, 20, 20))
    ]


def test_child_of_a_meta_strip_blends_with_its_own_influence():
    lower, children = make_layers(fade_in=(10, 14))
    meta = make_strip(None, 10, 30, children=tuple(children), extrapolation="NOTHING")
    assert analyze_mixing([lower, [meta]]).blends == [
        (make_interval("run", 0, 2, 4), make_interval("walk", 10, 12, 14))
    ]


def test_key_inside_a_blend_is_sampled_in_both_clips_and_pinned_in_the_other():
    layers = make_layers(fade_in=(10, 14))
    mixing = analyze_mixing(layers, walk=make_keys(0, 11, 20), run=make_keys(3, 20))
    assert mixing.blends == [
        (make_interval("run", 0, 2, 4, 1, 3), make_interval("walk", 10, 12, 14, 11, 13))
    ]
    pinned_times = {clip: value.pinned_times for clip, value in mixing.constraints.items()}
    assert pinned_times == {"walk": to_ticks(13), "run": to_ticks(1)}


# Classification into constraints


@pytest.mark.parametrize(
    ("mode_name", "limit"),
    [
        ("QUATERNION", CorrectionLimit.ANY),
        ("XYZ", CorrectionLimit.WHOLE_TURNS),
        ("AXIS_ANGLE", CorrectionLimit.WHOLE_TURNS),
    ],
)
def test_replace_blend_keeps_the_values_of_both_clips(mode_name, limit):
    mixing = analyze_mixing(make_layers(fade_in=(10, 14)), mode_name=mode_name)
    assert len(mixing.blends) == 1
    expected = Constraints(limit, keeps_values=True)
    assert mixing.constraints == {"walk": expected, "run": expected}


def test_quaternion_combine_layer_constrains_neither_clip():
    mixing = analyze_mixing(make_layers(blend_type="COMBINE"))
    assert mixing == BoneMixing([], {"walk": Constraints(), "run": Constraints()})


@pytest.mark.parametrize(
    ("fade_in", "expected_upper"), [(None, RAW_WHOLE_TURNS), ((10, 14), RAW_UNCORRECTABLE)]
)
def test_euler_combine_layer_allows_whole_turns_only_at_full_influence(fade_in, expected_upper):
    mixing = analyze_mixing(make_layers(fade_in=fade_in, blend_type="COMBINE"), mode_name="XYZ")
    assert mixing == BoneMixing([], {"walk": RAW_WHOLE_TURNS, "run": expected_upper})


@pytest.mark.parametrize("mode_name", ["QUATERNION", "XYZ"])
@pytest.mark.parametrize(
    ("blend_type", "expected_lower"),
    [("ADD", RAW_WHOLE_TURNS), ("SUBTRACT", RAW_WHOLE_TURNS), ("MULTIPLY", RAW_UNCORRECTABLE)],
)
def test_arithmetic_layer_holds_offsets_to_raw_values(blend_type, expected_lower, mode_name):
    mixing = analyze_mixing(make_layers(blend_type=blend_type), mode_name=mode_name)
    assert mixing == BoneMixing([], {"walk": expected_lower, "run": RAW_OFFSET})


def test_add_layer_holds_offsets_without_a_lower_layer():
    mixing = analyze_mixing(make_layers(blend_type="ADD"), ["run"])
    assert mixing.constraints == {"run": RAW_OFFSET}


@pytest.mark.parametrize(
    ("fade_in", "expected"), [(None, RAW_WHOLE_TURNS), ((10, 14), RAW_UNCORRECTABLE)]
)
def test_partly_keyed_upper_clip_mixes_raw_channels(fade_in, expected):
    mixing = analyze_mixing(make_layers(fade_in=fade_in), run=make_keys(channels=[0, 3]))
    assert mixing == BoneMixing([], {"walk": expected, "run": expected})


def test_strip_modifier_forbids_corrections():
    mixing = analyze_mixing(make_layers(has_modifiers=True))
    assert mixing == BoneMixing([], {"run": RAW_UNCORRECTABLE})


def test_clip_in_two_strips_gets_the_stricter_constraints():
    offset_strip = make_strip("run", 40, 60, blend_type="ADD", extrapolation="NOTHING")
    mixing = analyze_mixing([*make_layers(fade_in=(10, 14)), [offset_strip]])
    assert mixing.constraints == {"walk": Constraints(keeps_values=True), "run": RAW_OFFSET}
