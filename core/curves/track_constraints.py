"""The constraints that a track's own curves impose: unkeyed angles, and Cycles modifiers."""

from dataclasses import replace

from ..arithmetic.fixed import BITS, ONE
from ..model.channel import HANDLE_COLUMNS, Channel, Interpolation
from ..model.constraints import Constraints, CorrectionLimit
from ..model.float_conversion import to_fixed
from ..model.track import Track
from ..model.units import MAX_FRAME
from ..rotation_modes.registry import MODES_BY_NAME
from .channel_batch import create_constant_channel

FLAT_TOLERANCE = ONE >> 20

# Slerp would need keys on every channel, and would mix channels that repeat at different times.
_INDEPENDENT_CHANNELS = Constraints(CorrectionLimit.WHOLE_TURNS, follows_channels=True)


def resolve_constraints(track: Track) -> Constraints:
    """Return `track.constraints`, with what its curves and its `signs` add."""
    constraints, channels = track.constraints, track.keyed_channels
    mode = MODES_BY_NAME[track.mode]
    if any(channel.cycles for channel in channels):
        if has_uneven_cycles(track):
            constraints = constraints.combine(_INDEPENDENT_CHANNELS)
        if has_offset_cycles(track):
            # An offset on a vector's components is no rotation, so slerp would not repeat.
            is_open = any(channel.co[1] != channel.co[-1] for channel in channels)
            is_raw = is_open and mode.angle_count < mode.channel_count
            constraints = constraints.combine(
                Constraints(keeps_values=True, follows_channels=is_raw)
            )
    if len(channels) < len(track.channels) and (mode.angle_count or constraints.follows_channels):
        constraints = constraints.combine(_INDEPENDENT_CHANNELS)
    if track.signs.is_frozen:
        constraints = constraints.combine(Constraints(CorrectionLimit.NONE))
    return constraints


def has_offset_cycles(track: Track) -> bool:
    return any(channel.cycles and channel.cycles.has_offset for channel in track.keyed_channels)


def has_uneven_cycles(track: Track) -> bool:
    """Return whether the varying channels repeat differently, or over different frames."""
    channels = track.keyed_channels
    return len(set(map(_get_repetition, channels))) > 1 and (
        len({_get_repetition(channel) for channel in channels if not is_flat(channel)}) > 1
    )


def align_flat_channels(track: Track) -> Track:
    """Make a cyclic track's flat channels repeat with the others, since a bake mixes them."""
    channels = track.keyed_channels
    if not any(channel.cycles for channel in channels) or has_uneven_cycles(track):
        return track
    template = next((channel for channel in channels if not is_flat(channel)), None)
    if template is None:
        return track
    aligned = tuple(
        create_constant_channel(template, channel.co[1].item())
        if isinstance(channel, Channel) and _get_repetition(channel) != _get_repetition(template)
        else channel
        for channel in track.channels
    )
    return replace(track, channels=aligned)


def _get_repetition(channel: Channel) -> object:
    return channel.cycles and (channel.cycles, channel.co[0], channel.co[-2])


def is_flat(channel: Channel) -> bool:
    """Return whether the keys and their handles all have one value."""
    handles = [channel.columns[name] for name in HANDLE_COLUMNS if name in channel.columns]
    columns = [points[1::2] for points in (channel.co, *handles)]
    if (channel.interpolation == Interpolation.ELASTIC).any():
        return False
    if not all((abs(values) <= MAX_FRAME).all() for values in columns):  # validation will report it
        return False
    first_value = to_fixed(channel.co[1:2], BITS)
    return all(abs(to_fixed(v, BITS) - first_value).max() <= FLAT_TOLERANCE for v in columns)
