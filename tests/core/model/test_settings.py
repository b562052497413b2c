import json

import pytest

from slerp_bake.core.model.settings import Settings

STORED_FIELDS = {
    "method": "NLERP",
    "timing": "EVEN",
    "precision": "Q16",
    "keep_spins": False,
    "step": [1, 4],
    "frame_range": [-2, 30],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("method", "slerp"),
        ("timing", "LINEAR"),
        ("precision", "Q30"),
        ("step", (0, 1)),
        ("step", (1, -1)),
        ("step", (100_001, 1)),
        ("frame_range", (0, 2**20 + 1)),
        ("frame_range", (-(2**20) - 1, 0)),
    ],
)
def test_invalid_field_raises_error_with_its_name_and_value(name, value):
    with pytest.raises(ValueError) as error:
        Settings(**{name: value})
    assert str(error.value).startswith(f"{name} is {value!r}; expected")


def test_boundary_values_are_accepted_and_converted_to_ticks():
    settings = Settings(step=(100_000, 1), frame_range=(-(2**20), 2**20))
    assert settings.tick_range == (-(2**44), 2**44)


def test_json_conversion_uses_the_stored_field_names():
    settings = Settings("NLERP", "EVEN", "Q16", False, (1, 4), (-2, 30))
    assert json.loads(json.dumps(settings.to_json())) == STORED_FIELDS
    assert Settings.from_json(STORED_FIELDS) == settings


def test_from_json_keeps_an_absent_frame_range():
    assert Settings.from_json(STORED_FIELDS | {"frame_range": None}).frame_range is None


@pytest.mark.parametrize(
    ("fields", "error_type"),
    [
        ({}, KeyError),
        (STORED_FIELDS | {"step": None}, TypeError),
        (STORED_FIELDS | {"step": [1, 2, 3]}, ValueError),
        (STORED_FIELDS | {"method": "SQUAD"}, ValueError),
    ],
)
def test_from_json_rejects_invalid_fields(fields, error_type):
    with pytest.raises(error_type):
        Settings.from_json(fields)
