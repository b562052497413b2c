"""The package's top-level functions, with nothing selected or active."""

import bpy
import pytest
from pytest import approx

import slerp_bake
from support.bakes import count_keys
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.scenes import (
    get_action,
    get_digest,
    get_rotation_curves,
    insert_rotation_keys,
    make_rig,
    measure_path_degrees,
    ops,
    select_objects,
    snapshot_file,
)


@pytest.fixture
def rig():
    """A rig in no scene, with a flip on each of its two bones."""
    rig = make_rig("Arm", "Leg")
    for bone in ("Arm", "Leg"):
        insert_rotation_keys(
            rig, {1: IDENTITY, 11: negate_quaternion(make_rotation(40))}, bone=bone
        )
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.scene.collection.objects.unlink(rig)
    return rig


def test_every_public_name_exists():
    assert all(callable(getattr(slerp_bake, name)) for name in slerp_bake.__all__)
    assert not hasattr(slerp_bake, "bake_clips")


def test_analyze_returns_findings_as_data(rig):
    report = slerp_bake.analyze({rig: ["Leg"]})
    assert report.flip_count == 1
    assert report.findings == [("Rig", "Act", "Leg", "flip", 1, 11, 320, 40, False, None, None)]


def test_bake_matches_the_operator_and_is_verified_and_restored(rig):
    report = slerp_bake.bake([rig], precision="Q16", step=0.5)
    assert [finding.is_fixed for finding in report.findings] == [True, True]
    (verification,) = slerp_bake.verify(rig)
    assert verification.is_intact
    get_rotation_curves(rig, "Leg")[0].keyframe_points[4].co.y = 0
    assert slerp_bake.verify(rig)[0].problems == [("baked keys edited", "Leg", 3)]
    slerp_bake.restore(rig)
    assert count_keys(rig, "Leg") == 2

    bpy.context.scene.collection.objects.link(rig)
    select_objects(rig)
    ops.bake(precision="Q16", step=0.5)
    assert get_digest(rig) == verification.digest


def test_edits_reach_only_the_named_bones_and_actions(rig):
    spare = get_action(rig).copy()
    slerp_bake.fix_flips({rig: ["Arm"]}, actions=spare)
    findings = slerp_bake.analyze(rig, actions="ALL").findings
    assert len(findings) == 3
    assert (spare.name, "Arm") not in [(finding.action, finding.bone) for finding in findings]
    slerp_bake.long_way({rig: ["Arm"]}, 5, enable=False, extra_turns=1)
    slerp_bake.repair_range({rig: ["Leg"]}, (1, 11))
    assert slerp_bake.convert_rotation_mode({rig: ["Leg"]}, "XYZ").modes == {("Rig", "Leg"): "XYZ"}
    paths = [measure_path_degrees(rig, 1, 11, bone) for bone in ("Arm", "Leg")]
    assert paths == approx([400, 40], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": "Rig"}, "expected a bpy.types.Object"),
        ({"actions": "Act"}, "expected 'ACTIVE', 'ALL' or actions"),
        ({"actions": []}, "actions is empty"),
        ({"method": "slerp"}, "expected one of SLERP, NLERP, SPLINE"),
        ({"step": float("nan")}, "must be from 0.05 to 1000"),
        ({"frame_range": (9, 3)}, "9 to 3 is empty"),
        ({"steps": 2}, "steps is no option"),
    ],
)
def test_invalid_argument_raises_and_changes_nothing(rig, options, message):
    before = snapshot_file()
    with pytest.raises(slerp_bake.SlerpBakeError, match=message):
        slerp_bake.bake(**{"objects": rig} | options)
    assert snapshot_file() == before
