"""What a track's channel values must keep, because something reads them as numbers.

NLA layers, modifiers and drivers read raw values. For them, normalising a quaternion, negating it,
adding a whole turn or choosing the other Euler triple is a visible change.
"""

from dataclasses import dataclass
from enum import IntEnum


class CorrectionLimit(IntEnum):
    """Which changes of representation are allowed, from the most to the fewest."""

    ANY = 0
    WHOLE_TURNS = 1  # only adding whole turns to an angle, so nothing on a quaternion
    NONE = 2
    OFFSET = 3  # the values are offsets and not rotations, so they have no faults either


@dataclass(frozen=True, slots=True)
class Constraints:
    correction_limit: CorrectionLimit = CorrectionLimit.ANY
    keeps_values: bool = False  # at knots the channels keep their length and representation
    follows_channels: bool = False  # between knots too, and no channel is added
    keeps_constant_channels: bool = False  # a segment with one follows its channels
    pinned_times: tuple[int, ...] = ()  # in ticks: extra knots, where other layers have keys

    @property
    def is_raw(self) -> bool:
        """Whether the channel values matter, and not only the poses."""
        return self.keeps_values or self.follows_channels

    def combine(self, other: "Constraints") -> "Constraints":
        """Return the constraints that satisfy both."""
        return Constraints(
            max(self.correction_limit, other.correction_limit),
            self.keeps_values or other.keeps_values,
            self.follows_channels or other.follows_channels,
            self.keeps_constant_channels or other.keeps_constant_channels,
            tuple(sorted({*self.pinned_times, *other.pinned_times})),
        )


UNCONSTRAINED = Constraints()


def create_raw_constraints(correction_limit: CorrectionLimit) -> Constraints:
    """Return constraints under which a bake only samples each channel."""
    return Constraints(correction_limit, keeps_values=True, follows_channels=True)
