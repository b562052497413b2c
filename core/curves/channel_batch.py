"""The stored channels of a batch of tracks, concatenated column by column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..batching.ragged_layout import RaggedLayout
from ..model.arrays import MaskArray
from ..model.channel import CODE_COLUMNS, HANDLE_COLUMNS, Channel, HandleType, Interpolation
from ..model.track import Track


class ChannelBatch:
    """Curve `channel * len(tracks) + track` is one sequence of `layout`, with a row for each key.

    The tracks must share a rotation mode. A pose value becomes a curve with that constant value.
    """

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.tracks = tracks
        self.channels = [
            channel
            if isinstance(channel := track.channels[index], Channel)
            else create_constant_channel(track.keyed_channels[0], channel)
            for index in range(len(tracks[0].channels))
            for track in tracks
        ]
        self.layout = RaggedLayout.from_lengths([len(c.interpolation) for c in self.channels])
        self.co = np.concatenate([channel.co for channel in self.channels])
        self.column_names = {name for channel in self.channels for name in channel.columns}
        self._columns: dict[str, np.ndarray] = {}

    def get_column(self, name: str) -> np.ndarray:
        """Return a column of every curve. Omitted handles are automatic and lie on their keys."""
        if name not in self._columns:
            self._columns[name] = np.concatenate(
                [
                    channel.columns[name]
                    if name in channel.columns
                    else _create_default_column(channel, name)
                    for channel in self.channels
                ]
            )
        return self._columns[name]

    @cached_property
    def uses_smoothing(self) -> MaskArray:
        """Per curve."""
        return np.array([channel.uses_smoothing for channel in self.channels])

    @cached_property
    def extrapolates(self) -> MaskArray:
        """Per curve."""
        return np.array([channel.extrapolates for channel in self.channels])

    @cached_property
    def has_cycles(self) -> MaskArray:
        """Per curve."""
        return np.array([channel.cycles is not None for channel in self.channels])

    @cached_property
    def has_cyclic_handles(self) -> MaskArray:
        """Per curve."""
        return np.array([bool(c.cycles and c.cycles.affects_handles) for c in self.channels])


def create_constant_channel(template: Channel, value: float) -> Channel:
    """Key `value` at the times of `template`, repeating as that does."""
    co = template.co.copy()
    co[1::2] = value
    interpolation = np.minimum(template.interpolation, np.uint8(Interpolation.BEZIER))
    return Channel(
        co, interpolation, uses_smoothing=template.uses_smoothing, cycles=template.cycles
    )


def _create_default_column(channel: Channel, name: str) -> np.ndarray:
    if name in HANDLE_COLUMNS:
        return channel.co
    default = HandleType.AUTO_CLAMPED if name.startswith("handle") else 0
    return np.full(channel.key_count, default, np.uint8 if name in CODE_COLUMNS else np.float32)
