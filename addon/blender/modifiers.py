"""F-curve modifiers as plain data, to compare and to copy."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from bpy.types import FCurve, FModifier

from ...core.model.channel import Cycles

ModifierState: TypeAlias = tuple[tuple[str, Any], ...]
"""The name and value of each setting that affects evaluation, starting with `type`."""

_DISPLAY_SETTINGS = ("name", "active", "show_expanded")


def read_modifiers(fcurve: FCurve) -> tuple[ModifierState, ...]:
    modifiers = fcurve.modifiers
    return tuple(map(_read_modifier, modifiers)) if len(modifiers) else ()


def write_modifiers(fcurve: FCurve, states: Sequence[ModifierState]) -> None:
    """Replace the modifier stack, unless it already has these `states`."""
    if read_modifiers(fcurve) == tuple(states):
        return
    while len(fcurve.modifiers):
        fcurve.modifiers.remove(fcurve.modifiers[-1])
    for (_, modifier_type), *settings in states:
        modifier: Any = fcurve.modifiers.new(modifier_type)
        # Two passes, since paired limits such as `frame_start` and `frame_end` clamp each other.
        for name, value in 2 * settings:
            if name == "coefficients":
                modifier.coefficients = value[: len(modifier.coefficients)]
            elif name != "control_points":
                setattr(modifier, name, value)
        if points := dict(settings).get("control_points"):
            frames, minimums, maximums = zip(*points)
            for frame in frames:
                modifier.control_points.add(frame)
            # Assigning a point's bounds runs an update callback that can crash Blender.
            modifier.control_points.foreach_set("min", minimums)
            modifier.control_points.foreach_set("max", maximums)


def copy_modifiers(source: FCurve, target: FCurve) -> None:
    """Copy the modifier stack, display settings included."""
    write_modifiers(target, read_modifiers(source))
    for original, copy in zip(source.modifiers, target.modifiers):
        copy.name, copy.show_expanded = original.name, original.show_expanded
        if original.active:
            copy.active = True


def list_active_types(states: Sequence[ModifierState]) -> list[str]:
    return [settings["type"] for settings in map(dict, states) if not settings["mute"]]


def get_type_label(modifier_type: str) -> str:
    """Return the name that Blender's interface gives a modifier type."""
    definition: Any = FModifier.bl_rna.properties["type"]
    return definition.enum_items[modifier_type].name


def find_cycles(states: Sequence[ModifierState]) -> Cycles | None:
    """Return how the curve repeats. Blender honours Cycles only at the top of the stack."""
    if not states or (settings := dict(states[0]))["type"] != "CYCLES" or settings["mute"]:
        return None
    modes = {settings["mode_before"], settings["mode_after"]}
    limits = ("cycles_before", "cycles_after", "use_restricted_range", "use_influence")
    is_endless = modes <= {"REPEAT", "REPEAT_OFFSET"} and not any(map(settings.get, limits))
    return Cycles(states[0], has_offset="REPEAT_OFFSET" in modes, affects_handles=is_endless)


def replace_cycles(
    states: tuple[ModifierState, ...], cycles: Cycles | None
) -> tuple[ModifierState, ...]:
    """Return the stack `states`, changed to repeat as `cycles` says."""
    if cycles == find_cycles(states):
        return states
    if cycles is None:  # even when muted, it extends the range in which the NLA plays the action
        return tuple((dict(states[0]) | {"mute": True}).items()), *states[1:]
    return cycles.settings, *(state for state in states if state[0] != ("type", "CYCLES"))


def _read_modifier(modifier: Any) -> ModifierState:
    state = [("type", modifier.type)]
    for definition in modifier.bl_rna.properties:
        name = definition.identifier
        value = getattr(modifier, name)
        if name == "control_points":
            state.append((name, tuple((point.frame, point.min, point.max) for point in value)))
        elif not definition.is_readonly and name not in _DISPLAY_SETTINGS:
            state.append((name, tuple(value) if getattr(definition, "is_array", False) else value))
    return tuple(state)
