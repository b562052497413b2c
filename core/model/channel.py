"""One F-curve's keyframes, as Blender stores them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from .arrays import CodeArray, Float32Array, MaskArray, TickArray
from .float_conversion import to_fixed
from .units import TIME_BITS

Interpolation = IntEnum(
    "Interpolation",
    "CONSTANT LINEAR BEZIER BACK BOUNCE CIRC CUBIC ELASTIC EXPO QUAD QUART QUINT SINE",
    start=0,
)
Easing = IntEnum("Easing", "AUTO EASE_IN EASE_OUT EASE_IN_OUT", start=0)
HandleType = IntEnum("HandleType", "FREE AUTO VECTOR ALIGNED AUTO_CLAMPED", start=0)
KeyType = IntEnum("KeyType", "KEYFRAME EXTREME BREAKDOWN", start=0)

HANDLE_COLUMNS = ("handle_left", "handle_right")
CODE_COLUMNS = ("handle_left_type", "handle_right_type", "easing", "type")
EASE_COLUMNS = ("back", "amplitude", "period")
_BEZIER_COLUMNS = (*HANDLE_COLUMNS, "handle_left_type", "handle_right_type")
_UNPARAMETERISED_CODES = bytes((Interpolation.CONSTANT, Interpolation.LINEAR))
_BEZIER_CODE = bytes((Interpolation.BEZIER,))


@dataclass(frozen=True)
class Cycles:
    """How a curve repeats outside its keys."""

    settings: tuple[tuple[str, object], ...]  # the modifier's; equal for curves that repeat alike
    has_offset: bool  # each repetition starts where the last one ended
    affects_handles: bool  # automatic handles are solved across the loop boundary

    @property
    def modes(self) -> set[object]:
        """Blender's names for how the curve repeats before its keys and after them."""
        return {value for name, value in self.settings if name in ("mode_before", "mode_after")}


@dataclass(slots=True)
class Channel:
    """Keyframe columns under Blender's names. Treat it as immutable.

    `co` has shape (2 * key,): frame, value, frame, value and so on, as do the handle columns.
    Every other column has shape (key,). `columns` may omit those that the keys do not use.
    """

    co: Float32Array
    interpolation: CodeArray
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    uses_smoothing: bool = True  # Continuous Acceleration, rather than the older local rule
    extrapolates: bool = False
    cycles: Cycles | None = None

    @property
    def key_count(self) -> int:
        return len(self.interpolation)

    @property
    def key_times(self) -> TickArray:
        return to_fixed(self.co[0::2], TIME_BITS)

    def mask_used_handles(self) -> tuple[MaskArray, MaskArray]:
        """Return, per key, whether its left handle affects evaluation, and its right."""
        right = self.interpolation == Interpolation.BEZIER
        left = np.append(right[0] & self.extrapolates, right[:-1])
        right[-1] &= self.extrapolates
        return left, right

    def is_equivalent(self, other: object) -> bool:
        """Compare, ignoring last bits: drawing a scaled NLA strip's keys changes those."""
        if not isinstance(other, Channel) or self._get_structure() != other._get_structure():
            return False
        pairs = [(self.co, other.co)]
        pairs += [
            (self.columns[n], other.columns[n]) for n in list_used_columns(self.interpolation)
        ]
        unequal = [pair for pair in pairs if pair[0].tobytes() != pair[1].tobytes()]
        return not unequal or all(np.allclose(*pair, rtol=1e-6, atol=1e-5) for pair in unequal)

    def _get_structure(self) -> tuple[object, ...]:
        return self.interpolation.tobytes(), self.extrapolates, self.cycles


def list_used_columns(interpolation: CodeArray) -> tuple[str, ...]:
    """Return the columns that affect a curve whose keys have these interpolation types."""
    codes = interpolation.tobytes().translate(None, _UNPARAMETERISED_CODES)
    if codes.strip(_BEZIER_CODE):
        return (*_BEZIER_COLUMNS, "easing", *EASE_COLUMNS)
    return _BEZIER_COLUMNS if codes else ()
