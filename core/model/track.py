"""The rotation of one bone or object in one action."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .channel import Channel
from .constraints import UNCONSTRAINED, Constraints

QUATERNION = "QUATERNION"
AXIS_ANGLE = "AXIS_ANGLE"
EULER_ORDERS = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
ROTATION_MODES = (QUATERNION, *EULER_ORDERS, AXIS_ANGLE)  # by Blender's code; AXIS_ANGLE is -1


@dataclass(frozen=True)
class Signs:
    """How a track's representation changes, so that its NLA blends take the short way."""

    is_negated: bool = False  # a quaternion takes the opposite sign from its start
    change_times: tuple[int, ...] = ()  # and again from each of these, in ticks
    turns: tuple[int, ...] = ()  # per channel, whole turns that are added to an angle
    is_frozen: bool = False  # any correction would spoil a blend

    def is_negated_at(self, ticks: int) -> bool:
        return (self.is_negated + sum(change <= ticks for change in self.change_times)) % 2 == 1


KEYED_SIGNS = Signs()


@dataclass(slots=True)
class Track:
    """Treat it as immutable."""

    name: str
    mode: str  # one of ROTATION_MODES
    channels: tuple[Channel | float, ...]  # a number where a pose value stands in for a curve
    kept_flips: tuple[int, ...] = ()  # the start ticks of flips that stay as keyed
    signs: Signs = KEYED_SIGNS
    is_loop: bool = False  # its last pose should meet its first
    constraints: Constraints = UNCONSTRAINED
    keyed_channels: list[Channel] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.keyed_channels = [channel for channel in self.channels if isinstance(channel, Channel)]

    @property
    def key_count(self) -> int:
        return sum(channel.key_count for channel in self.keyed_channels)

    def replace_channels(self, channels: Sequence[Channel | None]) -> "Track":
        """Return the track with `channels`, keeping its own where one is None."""
        return replace(
            self, channels=tuple(new or old for new, old in zip(channels, self.channels))
        )

    def is_equivalent(self, other: object) -> bool:
        """Compare as `Channel.is_equivalent` does."""
        return (
            isinstance(other, Track)
            and (self.mode, self.is_loop, self.constraints)
            == (other.mode, other.is_loop, other.constraints)
            and all(
                left.is_equivalent(right) if isinstance(left, Channel) else left == right
                for left, right in zip(self.channels, other.channels)
            )
        )
