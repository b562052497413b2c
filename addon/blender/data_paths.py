"""Data paths, split into a bone name and a property. The object itself has the name OBJECT."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import bpy
from bpy.types import FCurve

from ...core.model.track import AXIS_ANGLE, QUATERNION

OBJECT = ""
DELTA = "\0delta"  # the object's delta rotation; no bone name can contain a null character
_DELTA_PUBLIC_NAME = "(delta rotation)"
_DELTA_PREFIX = "delta_"

REST_VALUES = {
    "rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    "rotation_euler": (0.0, 0.0, 0.0),
}
"""Each rotation property's default value."""

DEFAULT_MODES = {
    "rotation_quaternion": QUATERNION,
    "rotation_euler": "XYZ",
    "rotation_axis_angle": AXIS_ANGLE,
}
"""The mode that each property's keys are read in, where nothing records an Euler order."""

_ROTATION_PROPERTIES = {QUATERNION: "rotation_quaternion", AXIS_ANGLE: "rotation_axis_angle"}
_BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]\.?(.*)', re.DOTALL)


class PropertyKey(NamedTuple):
    """One property of one bone, such as ("Hand", "rotation_euler")."""

    bone: str
    property_path: str


FCurveTable: TypeAlias = dict[PropertyKey, dict[int, FCurve]]
"""F-curves by property, then by array index."""


def get_rotation_property(rotation_mode: str) -> str:
    return _ROTATION_PROPERTIES.get(rotation_mode, "rotation_euler")


@lru_cache(maxsize=1 << 14)
def get_rotation_key(bone: str, rotation_mode: str) -> PropertyKey:
    return PropertyKey(bone, get_rotation_property(rotation_mode))


@lru_cache(maxsize=1 << 14)
def split_path(data_path: str) -> PropertyKey:
    if match := _BONE_PATH.fullmatch(data_path):
        return PropertyKey(bpy.utils.unescape_identifier(match[1]), match[2])
    if data_path.startswith(f"{_DELTA_PREFIX}rotation_"):
        return PropertyKey(DELTA, data_path.removeprefix(_DELTA_PREFIX))
    return PropertyKey(OBJECT, data_path)


def join_path(bone: str, property_path: str) -> str:
    if bone in (OBJECT, DELTA):
        return _DELTA_PREFIX * (bone == DELTA) + property_path
    separator = "" if property_path.startswith("[") else "."
    return f'pose.bones["{bpy.utils.escape_identifier(bone)}"]{separator}{property_path}'


def get_attribute_name(key: PropertyKey) -> str:
    """Return the property's name on its pose bone or object."""
    return _DELTA_PREFIX * (key.bone == DELTA) + key.property_path


def get_public_name(bone: str) -> str:
    """Return the name of `bone` in reports and exports."""
    return _DELTA_PUBLIC_NAME if bone == DELTA else bone


def from_public_name(name: str) -> str:
    """Invert `get_public_name`."""
    return DELTA if name == _DELTA_PUBLIC_NAME else name


def group_by_property(fcurves: Iterable[FCurve]) -> FCurveTable:
    table: FCurveTable = {}
    for fcurve in fcurves:
        table.setdefault(split_path(fcurve.data_path), {})[fcurve.array_index] = fcurve
    return table
