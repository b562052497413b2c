"""JSON and CSV exports, and round trips through Blender's exporters."""

import csv
import hashlib
import json
import struct

import bpy
import pytest
from pytest import approx

from support.bakes import assert_intact
from support.exports import export_and_import, measure_steps
from support.oracle import IDENTITY, make_rotation, measure_degrees, negate_quaternion
from support.random_tracks import insert_random_keys
from support.scenes import (
    assign_action,
    evaluate_channels,
    get_action,
    get_digest,
    get_rotation_curves,
    insert_rotation_keys,
    list_action_names,
    make_keyed_rig,
    make_rig,
    open_shared_rig,
    ops,
    select_objects,
    snapshot_action,
    snapshot_file,
)

SWING = {0: IDENTITY, 32: make_rotation(170)}


def export_and_parse(path, **settings):
    assert ops.export(filepath=str(path), **settings) == {"FINISHED"}
    with path.open(encoding="utf-8", newline="") as file:
        return json.load(file) if path.suffix == ".json" else list(csv.DictReader(file))


def test_json_contains_the_baked_integers_and_a_reproducible_digest(tmp_path):
    rig = make_keyed_rig(SWING)
    ops.bake(precision="Q16")
    document = export_and_parse(tmp_path / "out.json")
    (track,) = document["tracks"]
    assert (document["format"], document["algorithm"], document["digest"]) == (
        1,
        2,
        get_digest(rig),
    )
    assert track["settings"]["precision"] == "Q16"
    assert track["quaternions"] == (evaluate_channels(rig, range(33)) * 2**16).tolist()
    assert track["summary"]["uniformity_source"] == approx(1.786, abs=0.001)
    assert track["summary"]["uniformity"] == approx(1, abs=0.004)

    components = [q[index] for index in range(4) for q in track["quaternions"]]
    holds = [index in track["holds"] for index in range(33)]
    track_hash = hashlib.sha256(struct.pack("<33q132i33?", *track["ticks"], *components, *holds))
    assert track["digest"] == track_hash.hexdigest()
    assert document["digest"] == hashlib.sha256(track_hash.digest()).hexdigest()


def test_csv_has_a_row_for_each_frame_with_both_methods_steps(tmp_path):
    make_keyed_rig(SWING)
    before = snapshot_file()
    rows = export_and_parse(tmp_path / "out.csv")
    assert snapshot_file() == before
    assert [(row["frame"], row["t"]) for row in rows[15:17]] == [
        ("15", "7864320"),
        ("16", "8388608"),
    ]
    assert [rows[16][name] for name in "wxyz"] == ["12369461", "0", "11334523", "0"]
    nlerp, slerp = ([float(r[f"{m}_step_bam"]) for r in rows[1:]] for m in ("nlerp", "slerp"))
    assert slerp == approx([967.1] * 32, abs=0.05)
    assert (min(nlerp), max(nlerp)) == approx((668.3, 1193.4), abs=0.05)


@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_same_input_gives_the_same_bytes_baked_or_not(rng, tmp_path, suffix):
    rig = make_rig("B", "A", mode="ZXY")
    for bone in "AB":
        insert_random_keys(rng, rig, bone)
    first, second = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}"
    export_and_parse(first)
    bpy.context.scene.frame_set(9)
    ops.bake()
    export_and_parse(second)
    assert first.read_bytes() == second.read_bytes()
    assert sorted(tmp_path.iterdir()) == [first, second]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        ("-1+1", "'-1+1"),
        ("'tis", "''tis"),
        ('a,"b" %d\\', 'a,"b" %d\\'),
        ("腕.左", "腕.左"),
    ],
)
def test_names_are_escaped_in_csv_and_verbatim_in_json(tmp_path, name, cell):
    rig = make_rig(name)
    insert_rotation_keys(rig, SWING, bone=name)
    get_action(rig).name = name
    assert {(row["action"], row["bone"]) for row in export_and_parse(tmp_path / "a.csv")} == {
        (cell, cell)
    }
    assert export_and_parse(tmp_path / "a.json")["tracks"][0]["bone"] == name


@pytest.mark.parametrize(
    ("name", "message"), [("out.txt", "must end in .json or .csv"), ("no/out.csv", "Cannot write")]
)
def test_invalid_path_is_reported_and_writes_nothing(tmp_path, name, message):
    make_keyed_rig(SWING)
    with pytest.raises(RuntimeError, match=message):
        ops.export(filepath=str(tmp_path / name))
    assert not list(tmp_path.iterdir())


def test_outdated_bake_is_not_exported(tmp_path):
    rig = make_keyed_rig(SWING)
    ops.bake()
    ops.play(baked=False)
    get_rotation_curves(rig)[0].keyframe_points[1].co.y = 0.5
    with pytest.raises(RuntimeError, match="source changed"):
        ops.export(filepath=str(tmp_path / "out.json"))
    assert not list(tmp_path.iterdir())


def test_bake_is_exported_with_its_recorded_settings_while_the_source_is_active(tmp_path):
    make_keyed_rig(SWING)
    ops.bake(precision="Q16", step=2)
    expected = export_and_parse(tmp_path / "baked.json")
    assert len(expected["tracks"][0]["ticks"]) == 17
    ops.play(baked=False)
    before = snapshot_file()
    assert export_and_parse(tmp_path / "source.json") == expected
    assert snapshot_file() == before


def evaluate_world_rotations(rig, bone, frames):
    """World rotations relative to the first frame's, independent of an importer's bone axes."""
    rotations = []
    for frame in frames:
        bpy.context.scene.frame_set(round(frame))
        rotations.append((rig.matrix_world @ rig.pose.bones[bone].matrix).to_quaternion())
    return [tuple(q @ rotations[0].inverted()) for q in rotations]


@pytest.mark.parametrize(
    ("suffix", "options"), [(".glb", {}), (".fbx", {"bake_anim_simplify_factor": 0})]
)
def test_exported_bake_has_the_same_motion(tmp_path, suffix, options):
    rig = make_keyed_rig(
        {
            1: IDENTITY,
            11: negate_quaternion(make_rotation(40, (1, 0, 1))),
            31: make_rotation(170, (1, 2, 0)),
        },
        "BEZIER",
    )
    source = evaluate_world_rotations(rig, "Bone", range(1, 32))
    ops.bake()
    baked = evaluate_world_rotations(rig, "Bone", range(1, 32))
    bpy.ops.object.mode_set(mode="OBJECT")
    rig = export_and_import(tmp_path / f"out{suffix}", **options)
    (action,) = bpy.data.actions
    assign_action(rig, action)
    imported = evaluate_world_rotations(rig, "Bone", [action.frame_range[0] + n for n in range(31)])
    assert measure_degrees(imported, baked).max() < 0.01
    assert measure_degrees(imported, source).max() > 90


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_clips_keep_their_names_after_apply(tmp_path, suffix):
    def export_clip_names(*operators):
        open_shared_rig("Spider.blend")
        select_objects(next(owner for owner in bpy.data.objects if owner.pose))
        for operator in operators:
            operator(actions="ALL")
        export_and_import(tmp_path / f"out{suffix}")
        return bpy.data.actions.keys()

    original = export_clip_names()
    assert len(original) > 3
    assert export_clip_names(ops.bake, ops.apply) == original


def export_clip_steps(path):
    """The steps of each re-imported clip and bone, after an export with default settings."""
    rig = export_and_import(path)
    return {action.name: measure_steps(rig, action) for action in bpy.data.actions}


def snapshot_actions():
    return {
        action.name: (snapshot_action(action), action.use_fake_user) for action in bpy.data.actions
    }


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_baked_knight_exports_the_same_clips_without_flips_and_restores(tmp_path, suffix):
    """Both rolls flip both feet on frames 23 to 25, between keys 43° and 68° apart."""
    open_shared_rig("KnightCharacter.blend")
    unbaked = export_clip_steps(tmp_path / f"unbaked{suffix}")

    open_shared_rig("KnightCharacter.blend")
    original = snapshot_actions()
    select_objects(bpy.data.objects["HumanArmature"])
    ops.bake(actions="ALL")
    assert list_action_names() == sorted(original)
    baked = export_clip_steps(tmp_path / f"baked{suffix}")

    assert list(baked) == list(unbaked)
    assert len(baked) == len(original) == 12
    rolls = [clip for clip in baked if "Roll" in clip]
    assert len(rolls) == 2
    for clip in rolls:
        assert unbaked[clip]["Foot.R"].max() > 90
        for bone, shortest_degrees in (("Foot.L", 43), ("Foot.R", 68)):
            assert unbaked[clip][bone][23:25].sum() > shortest_degrees + 10
            assert baked[clip][bone][23:25].sum() == approx(shortest_degrees, abs=3)
    for clip, bones in baked.items():
        for bone, bone_steps in bones.items():
            assert len(bone_steps) == len(unbaked[clip][bone])
            assert bone_steps.max() < min(90, unbaked[clip][bone].max() + 5), (clip, bone)

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / f"baked{suffix}.blend"), use_scripts=False)
    assert_intact(actions="ALL")
    ops.restore(actions="ALL")
    assert snapshot_actions() == original
