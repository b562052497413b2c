"""Migrates the direction choices that release 1.0.0 stored, by writing them into the keys."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Action

from ...core.continuity.turn_paths import Direction
from ...core.model.errors import SlerpBakeError
from ...core.model.track import Track
from ...core.model.units import KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME
from ...core.pipelines.set_direction import set_direction
from ..blender import compat, data_paths
from ..blender.actions import is_linked
from ..blender.data_paths import REST_VALUES, PropertyKey
from ..blender.fcurves import CurveData, CurveSet
from ..blender.transaction import Transaction
from . import bone_renames
from .bake_record import CHOICES_PROPERTY as PROPERTY
from .slot_state import SlotState, list_bones

EXPIRY_TICKS = TICKS_PER_FRAME // 16  # a choice expired once its segment shrank by this much


class Choice(NamedTuple):
    """Times are in ticks."""

    start: int
    end: int
    is_long_way: bool


class SlotChoices(NamedTuple):
    by_bone: Mapping[str, Sequence[Choice]]
    bone_order: list[str]  # the slot's bones when the choices were saved


def read_choices(action: Action) -> dict[int, SlotChoices]:
    """Return the choices of each slot that has any."""
    entries = _read_entries(_get_data_block(action))
    slot_keys = _get_slot_keys(action) if entries else {}
    return {slot: entries[key] for slot, key in slot_keys.items() if key in entries}


def apply_choices(state: SlotState, choices: SlotChoices, renames: Mapping[str, str]) -> None:
    """Key the choices into the working copy's sources. `renames` maps old bone names to new."""
    names = bone_renames.match_by_position(choices.bone_order, list_bones(state.fcurves)) | dict(
        renames
    )
    by_bone = {names.get(bone, bone): rows for bone, rows in choices.by_bone.items()}
    for key in state.list_rotation_keys():
        for choice in by_bone.get(key.bone, ()):
            with suppress(SlerpBakeError):  # as on a hold, where a choice had no effect either
                state.set_source(key, _apply_choice(key, state.get_source(key), choice))


def delete_choices(transaction: Transaction, action: Action, slots: Sequence[int]) -> None:
    """Call when saving those slots of a local `action`, whose keys then hold the choices."""
    if _read_entries(action):
        stored, slot_keys = json.loads(action[PROPERTY]), _get_slot_keys(action)
        for slot in slots:
            stored["slots"].pop(slot_keys[slot], None)
        transaction.set_custom_property(
            action, PROPERTY, json.dumps(stored) if stored["slots"] else None
        )


def _apply_choice(key: PropertyKey, curves: CurveSet, choice: Choice) -> CurveSet:
    channels = [None if c is None or c.is_muted else c.complete_channel for c in curves]
    times = np.unique(
        np.concatenate([np.zeros(0, np.int64), *(c.key_times for c in channels if c)])
    )
    later = times[times >= choice.start - KEY_MERGE_THRESHOLD_TICKS].tolist()
    if (
        len(later) < 2
        or later[0] > choice.start + KEY_MERGE_THRESHOLD_TICKS
        or later[1] < choice.end - EXPIRY_TICKS
    ):
        return curves
    values = (channel or rest for channel, rest in zip(channels, REST_VALUES[key.property_path]))
    track = Track(key.bone, data_paths.DEFAULT_MODES[key.property_path], tuple(values))
    result = set_direction(track, choice.start, Direction(choice.is_long_way))
    return tuple(
        CurveData(result.channels[index], modifiers=curve.modifiers if curve else ())
        if index in result.channels and not (curve and curve.is_muted)
        else curve
        for index, curve in enumerate(curves)
    )


def _read_entries(data_block: ID) -> dict[str, SlotChoices]:
    if PROPERTY not in data_block:
        return {}
    try:
        stored = json.loads(data_block[PROPERTY])
        return {key: _parse_entry(entry) for key, entry in stored["slots"].items()}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SlerpBakeError(
            f'The long-way choices on "{data_block.name}" are damaged; delete its "{PROPERTY}" '
            "custom property"
        ) from error


def _parse_entry(entry: Mapping[str, Any]) -> SlotChoices:
    by_bone = {
        bone: [Choice(int(start), int(end), bool(is_long)) for start, end, is_long in rows]
        for bone, rows in entry["choices"].items()
    }
    return SlotChoices(by_bone, list(map(str, entry["bones"])))


def _get_slot_keys(action: Action) -> dict[int, str]:
    """The oldest slot has the key "0", as in a file saved before slots existed."""
    slots = list(compat.get_slot_names(action))
    oldest, prefix = min(slots, default=0), f"{action.name_full}/" * is_linked(action)
    return {slot: f"{prefix}{0 if slot == oldest else slot}" for slot in slots}


def _get_data_block(action: Action) -> ID:
    """A linked action's choices are on a local scene, and stay there, since it cannot be saved."""
    if not is_linked(action):
        return action
    scenes = [scene for scene in bpy.data.scenes if not is_linked(scene)]
    return max(scenes, key=lambda scene: PROPERTY in scene)
