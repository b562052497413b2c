"""Operations on a whole action."""

from collections.abc import Container
from typing import Any

from bpy.types import ID, Action, FCurve

from . import compat, fcurves
from .compat import Channelbag

_FRAME_RANGE_SETTINGS = ("use_frame_range", "frame_start", "frame_end", "use_cyclic")


def is_linked(data_block: ID) -> bool:
    """Return whether edits to `data_block` would be lost on reload, though Blender accepts them."""
    return bool(data_block.library or data_block.override_library)


def append_suffix(name: str, suffix: str) -> str:
    """Return `name + suffix`, with `name` truncated to fit Blender's limit."""
    return name.encode()[: compat.MAX_NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix


def clear_custom_properties(action: Action) -> None:
    """Delete them all, so that `action` is no longer a user of what they point to."""
    compat.delete_custom_properties(action, list(action.keys()))


def clone_fcurve(source: FCurve, channelbag: Channelbag, data_path: str) -> None:
    """Add an exact copy of `source` to `channelbag`, under `data_path`."""
    group_name = fcurves.get_group_name(source)
    clone = compat.add_fcurve(channelbag, data_path, source.array_index, group_name)
    fcurves.copy_display_settings(source, clone)
    fcurves.copy_fcurve(source, clone)


def copy_all_fcurves(source: Action, target: Action) -> None:
    """Give each slot of `target` exactly the F-curves that it has in `source`."""
    source_channelbags = compat.get_channelbags(source)
    for slot, channelbag in compat.get_channelbags(target).items():
        originals = source_channelbags[slot].fcurves if slot in source_channelbags else ()
        by_path = {(original.data_path, original.array_index): original for original in originals}
        for fcurve in channelbag.fcurves[:]:
            if original := by_path.pop((fcurve.data_path, fcurve.array_index), None):
                fcurves.copy_fcurve(original, fcurve)
            else:
                channelbag.fcurves.remove(fcurve)
        for original in by_path.values():
            clone_fcurve(original, channelbag, original.data_path)
    target.update_tag()


def read_metadata(action: Any, excluded_properties: Container[str]) -> tuple[Any, ...]:
    """Return the markers, the frame range settings and the custom properties."""
    markers = [(marker.name, marker.frame) for marker in action.pose_markers]
    frame_range = [getattr(action, name) for name in _FRAME_RANGE_SETTINGS]
    return markers, frame_range, _get_custom_properties(action, excluded_properties)


def copy_metadata(source: Any, target: Any, excluded_properties: Container[str]) -> None:
    """Copy what `read_metadata` reads."""
    while target.pose_markers:
        target.pose_markers.remove(target.pose_markers[0])
    for marker in source.pose_markers:
        target.pose_markers.new(marker.name).frame = marker.frame
    for name in _FRAME_RANGE_SETTINGS:
        setattr(target, name, getattr(source, name))
    for name in _get_custom_properties(target, excluded_properties):
        del target[name]
    for name, value in _get_custom_properties(source, excluded_properties).items():
        target[name] = value


def _get_custom_properties(action: Any, excluded: Container[str]) -> dict[str, Any]:
    return {name: action[name] for name in sorted(action.keys()) if name not in excluded}
