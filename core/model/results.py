"""What the core reports about a track."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from .units import MAX_FRAME, TICKS_PER_FRAME, format_frame


class SkipReason(Enum):
    NO_KEYS = auto()
    OUT_OF_RANGE = auto()  # no keys in the frame range
    MUTED = auto()
    ROTATION_MODE = auto()
    INVALID_KEY = auto()
    READ_ONLY = auto()
    TOO_LONG = auto()


@dataclass(frozen=True)
class Skipped:
    """A track that was left unchanged. `message` continues a sentence that names the track."""

    reason: SkipReason
    message: str

    @property
    def needs_attention(self) -> bool:
        """Whether the user can do something about it."""
        return self.reason not in (SkipReason.NO_KEYS, SkipReason.OUT_OF_RANGE)


class FindingKind(StrEnum):
    """Worst first. The values are stored in the command line's JSON."""

    FLIP = "flip"
    WRAP = "wrap"
    BLEND_FLIP = "blend flip"
    POP = "pop"
    JUMP = "jump"
    OPEN_LOOP = "open loop"
    SPIN = "spin"


class Finding(NamedTuple):
    """Times are in ticks, and angles are binary."""

    kind: FindingKind
    start: int
    end: int
    evaluated_angle: int  # the rotation as Blender evaluates it
    shortest_angle: int  # between the two poses
    is_correctable: bool = True  # false if the track's constraints forbid it
    cause: str = ""  # of a pop: the constraints or drivers that may cause it
    repair_range: tuple[int, int] | None = None  # of a jump that returns: the frames around both

    @property
    def is_fault(self) -> bool:
        """Whether Fix Flips and Bake correct it, where they can."""
        return self.kind in (FindingKind.FLIP, FindingKind.WRAP, FindingKind.BLEND_FLIP)

    def format_span(self) -> str:
        """Return "1-21", or one frame. A blend can last from the timeline's start or to its end."""
        limit = MAX_FRAME * TICKS_PER_FRAME
        ends = dict.fromkeys((self.start, self.end))
        return "-".join({-limit: "start", limit: "end"}.get(t) or format_frame(t) for t in ends)
