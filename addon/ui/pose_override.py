"""One rotation that a preview has set, and how to take it back."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import bpy

from ..blender import data_paths
from ..blender.data_paths import PropertyKey
from ..blender.types import AddonContext
from ..scene.clip import Clip, find_rotatable
from ..scene.clip_time import to_action_frame
from ..scene.selection import list_active_clips


class PoseOverride(NamedTuple):
    owner_name: str
    key: PropertyKey
    frame: float
    keyed_values: Sequence[float]  # as they were before
    values: Sequence[float]

    def find_property(self) -> Any:  # noqa: ANN401
        owner = bpy.data.objects.get(self.owner_name)
        rotatable = owner and find_rotatable(owner, self.key.bone)
        return getattr(rotatable, data_paths.get_attribute_name(self.key), None)


def revert_overrides(overrides: Iterable[PoseOverride]) -> list[PoseOverride]:
    """Revert those of the current frame, unless keyed since. Return those that were posed since."""
    context: AddonContext = bpy.context
    posed, clips = [], {}
    for override in overrides:
        if override.frame != context.scene.frame_float or not (values := override.find_property()):
            continue
        if values[:] != override.values:
            posed += [override] * (values[:] != override.keyed_values)
            continue
        if override.owner_name not in clips:
            clips[override.owner_name] = list_active_clips([bpy.data.objects[override.owner_name]])
        if not any(_is_keyed(override, clip) for clip in clips[override.owner_name]):
            values[:] = override.keyed_values
    return posed


def _is_keyed(override: PoseOverride, clip: Clip) -> bool:
    """Return whether the override's values have become those of the clip's keys."""
    curves, frame = clip.state.get_playing(override.key), to_action_frame(clip, override.frame)
    matches = [
        ((abs(curve.channel.co[0::2] - frame) < 0.01) & (curve.channel.co[1::2] == new)).any()
        for curve, new, old in zip(curves, override.values, override.keyed_values)
        if new != old and curve and curve.channel
    ]
    return bool(matches) and all(matches)
