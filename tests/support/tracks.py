"""Tracks for the core, made without Blender."""

import numpy as np

from slerp_bake.core.model.channel import Channel, Interpolation
from slerp_bake.core.model.track import Track


def make_linear_track(keys, mode="QUATERNION"):
    """`keys` maps each frame to its channels' values."""
    kinds = np.full(len(keys), Interpolation.LINEAR, np.uint8)
    channels = (
        Channel(np.array(list(zip(keys, values)), np.float32).ravel(), kinds.copy())
        for values in zip(*keys.values())
    )
    return Track("Bone", mode, tuple(channels))


def get_keys(channels):
    """Invert `make_linear_track`, for channels that are keyed on the same frames."""
    channels = list(channels)
    (frames,) = {tuple(channel.co[0::2].tolist()) for channel in channels}
    return dict(zip(frames, zip(*(channel.co[1::2].tolist() for channel in channels))))
