"""Digests and Verify."""

import json

import bpy
import numpy as np
import pytest

from slerp_bake.addon.blender import compat, data_paths
from slerp_bake.addon.blender.fcurves import read_channel, write_channel
from support.bakes import assert_fails, assert_intact, get_store, show_source
from support.golden_tracks import GOLDENS, format_golden, iter_golden_cases
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.random_tracks import MODES, insert_random_keys
from support.scenes import (
    get_action,
    get_digest,
    get_rotation_curves,
    get_slot,
    get_track_records,
    insert_rotation_keys,
    make_keyed_rig,
    make_rig,
    ops,
    save_and_reopen,
    select_bones,
)

FLIPPED = {1: IDENTITY, 11: negate_quaternion(make_rotation(40)), 21: make_rotation(90)}


def test_operator_gives_the_golden_digests():
    by_settings = {}
    for _, track, settings in iter_golden_cases():
        by_settings.setdefault(settings, []).append(track)
    digests = {}
    for settings, tracks in by_settings.items():
        rig = make_rig(*(track.name for track in tracks))
        for track in tracks:
            rig.pose.bones[track.name].rotation_mode = track.mode
            path = data_paths.join_path(track.name, data_paths.get_rotation_property(track.mode))
            for index, channel in enumerate(track.channels):
                curve = compat.create_fcurve(
                    get_action(rig), get_slot(rig), path, index, track.name
                )
                write_channel(curve, channel)
        start, end = settings.frame_range or (0, 0)
        ops.bake(
            **{n: getattr(settings, n) for n in ("method", "timing", "precision", "keep_spins")},
            step=settings.step[0] / settings.step[1],
            key_density=settings.key_density,
            tolerance_degrees=settings.tolerance[0] / settings.tolerance[1],
            use_range=bool(settings.frame_range),
            frame_start=start,
            frame_end=end,
        )
        assert_intact()
        for name, bone in get_track_records(rig).items():
            digests[name] = format_golden(
                bone["digest"],
                [read_channel(c, include_all_columns=True) for c in get_rotation_curves(rig, name)],
                settings.is_sparse,
            )
    assert digests == GOLDENS["digests"]


def test_digest_is_independent_of_other_bones_bake_order_and_current_frame(rng):
    rig = make_rig("A", "B", "C")
    for bone in "ABC":
        insert_random_keys(rng, rig, bone, channels=(0, 1, 3) if bone == "B" else None)
    ops.bake()
    combined_digest, track_records = get_digest(rig), get_track_records(rig)
    ops.restore()
    for frame, bone in zip((7, 30, -4), "CBA"):
        bpy.context.scene.frame_set(frame)
        select_bones(rig, bone)
        ops.bake()
        assert get_track_records(rig)[bone] == track_records[bone]
    assert get_digest(rig) == combined_digest
    assert len({bone["digest"] for bone in track_records.values()}) == 3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("column", ["frame", "value"])
def test_single_bit_edit_is_reported_with_bone_and_frame(rng, mode, column):
    rig = make_rig("Arm", "Leg", mode=mode)
    for bone in ("Arm", "Leg"):
        insert_random_keys(rng, rig, bone)
    ops.bake()
    assert_intact()
    curve = get_rotation_curves(rig, "Leg")[1]
    co = read_channel(curve).co
    co.view(np.uint32)[2 * 5 + (column == "value")] ^= 1
    curve.keyframe_points.foreach_set("co", co)
    assert_fails("verify", '"Act", "Leg" at frame 6: baked keys edited')


@pytest.mark.parametrize(
    ("edit", "frame"),
    [
        (lambda curve: curve.keyframe_points.remove(curve.keyframe_points[3]), 4),
        (lambda curve: curve.keyframe_points.insert(30, 0), 30),
        (lambda curve: setattr(curve.keyframe_points[8], "interpolation", "CONSTANT"), 9),
        (lambda curve: setattr(curve, "mute", True), 1),
        (lambda curve: curve.modifiers.new("CYCLES"), 21),
    ],
)
def test_edited_bake_is_reported_with_the_first_differing_frame(edit, frame):
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    edit(get_rotation_curves(rig)[0])
    assert_fails("verify", f'"Bone" at frame {frame}: baked keys edited')


@pytest.mark.parametrize("version", ["baked", "source"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda curve: setattr(curve.keyframe_points[-2], "easing", "EASE_OUT"),
        lambda curve: setattr(curve.keyframe_points[-2], "back", 3),
        lambda curve: setattr(curve.keyframe_points[-3].handle_right, "y", 0.9),
        lambda curve: setattr(curve, "extrapolation", "LINEAR"),
        lambda curve: setattr(curve.modifiers[0], "strength", 0.5),
        lambda curve: setattr(curve.modifiers[0], "mute", True),
        lambda curve: curve.modifiers.remove(curve.modifiers[0]),
        lambda curve: curve.modifiers.new("NOISE"),
        lambda curve: setattr(curve, "mute", True),
    ],
    ids=[
        "easing",
        "back",
        "handle",
        "extrapolation",
        "modifier setting",
        "modifier muted",
        "modifier removed",
        "modifier added",
        "muted",
    ],
)
def test_every_setting_that_affects_playback_is_detected_in_either_version(edit, version):
    rig = make_rig()
    keys = {frame: make_rotation(frame * 2) for frame in range(0, 51, 10)}
    for curve in insert_rotation_keys(
        rig, keys, "BEZIER", handle_left_type="FREE", handle_right_type="FREE"
    ):
        curve.keyframe_points[-2].interpolation = "BACK"
        curve.modifiers.new("NOISE").strength = 0.01
    ops.bake(use_range=True, frame_start=0, frame_end=10)
    ops.play(baked=version == "baked")
    assert_intact()
    edit(get_rotation_curves(rig)[2])
    status = "baked keys edited" if version == "baked" else "source changed"
    assert_fails("verify", f'"Bone"[^:]*: {status}')


@pytest.mark.parametrize("shows_bake", [True, False])
def test_muted_group_is_a_changed_source_since_both_versions_share_it(shows_bake):
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    ops.play(baked=shows_bake)
    get_rotation_curves(rig)[0].group.mute = True
    assert_fails("verify", '"Bone": source changed')


def test_changed_source_is_distinguished_from_an_edited_bake():
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    ops.play(baked=False)
    get_rotation_curves(rig)[2].keyframe_points[1].co.y += 0.01
    assert_fails("verify", r'^Error: "Act", "Bone": source changed[^\n]*\s*$')
    ops.play(baked=True)
    get_rotation_curves(rig)[0].keyframe_points[3].co.y = 0
    with show_source():
        assert_fails("verify", r'^Error: "Act", "Bone" at frame 4: baked keys edited[^\n]*\s*$')
        get_rotation_curves(rig)[2].keyframe_points[1].co.y += 0.01
    assert_fails("verify", '(?s)"Bone"[^:]*: baked keys edited.*"Bone": source changed')
    ops.bake(discard_edits=True)
    assert_intact()


def test_edit_that_is_reverted_leaves_the_bake_intact():
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    original = get_rotation_curves(rig)[0].keyframe_points[3].co.y
    get_rotation_curves(rig)[0].keyframe_points[3].co.y = 0
    with show_source():
        assert_fails("verify", "baked keys edited")
    get_rotation_curves(rig)[0].keyframe_points[3].co.y = original
    assert_intact()


def test_deleted_store_is_a_missing_source():
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    bpy.data.actions.remove(get_store(get_action(rig)))
    assert_fails("verify", '"Act": source missing')


def update_track_record(rig, **fields):
    (entry,) = get_action(rig)["slerp_bake"]["slots"].values()
    record = json.loads(entry["record"])
    record["tracks"][0].update(fields)
    entry["record"] = json.dumps(record)


def test_another_algorithm_version_is_intact_if_it_gave_the_same_keys():
    rig = make_keyed_rig(FLIPPED)
    ops.bake()
    update_track_record(rig, algorithm=get_track_records(rig)["Bone"]["algorithm"] - 1)
    assert_intact()


def test_another_algorithm_version_is_reported_if_it_gave_other_keys():
    """Nlerp keys that are recorded as slerp stand for the output of the other version."""
    rig = make_keyed_rig(FLIPPED)
    ops.bake(method="NLERP")
    track = get_track_records(rig)["Bone"]
    settings = track["settings"] | {"method": "SLERP"}
    update_track_record(rig, algorithm=track["algorithm"] - 1, settings=settings)
    assert_fails("verify", '"Bone": another algorithm version')
    ops.bake()
    assert_intact()


def test_selection_renames_and_reload_leave_the_bake_intact(tmp_path):
    rig = make_rig()
    insert_rotation_keys(rig, FLIPPED, "BEZIER", channels=(0, 2))
    ops.bake(step=0.3, precision="Q16")
    for point in get_rotation_curves(rig)[0].keyframe_points:
        point.select_control_point = False
    rig.name, get_action(rig).name = "Hero", "Renamed"
    bpy.context.scene.frame_set(7)
    save_and_reopen(tmp_path / "saved.blend")
    assert_intact()
