import pytest

from support.command_line import save_file
from support.oracle import IDENTITY, make_rotation, negate_quaternion
from support.programs import get_command_from_environment
from support.scenes import get_action, insert_rotation_keys, make_rig


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def flipped_file():
    """Arm has a flip in Act, which is assigned, and in Spare, which is not."""
    rig = make_rig("Arm", "Leg")
    insert_rotation_keys(rig, {1: IDENTITY, 11: negate_quaternion(make_rotation(40))}, bone="Arm")
    insert_rotation_keys(rig, {1: IDENTITY, 11: make_rotation(170)}, bone="Leg")
    spare = get_action(rig).copy()
    spare.name, spare.use_fake_user = "Spare", True
    return save_file("a rig; $(x).blend")


@pytest.fixture
def oldest_command():
    return get_command_from_environment(
        "SLERP_BAKE_OLDEST", "the slerp-bake command of an environment with bpy 4.2"
    )
