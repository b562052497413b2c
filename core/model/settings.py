"""What a command is told to do, and the version of the arithmetic that does it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..arithmetic.trig import from_degrees
from .units import MAX_FRAME, TICKS_PER_FRAME

ALGORITHM_VERSION = 2

Method: TypeAlias = Literal["SLERP", "NLERP", "SPLINE"]


@dataclass(frozen=True)
class Settings:
    """Raises ValueError for a value that is out of range."""

    method: Method = "SLERP"
    timing: Literal["CURVES", "EVEN"] = "CURVES"
    precision: Literal["Q24", "Q16"] = "Q24"
    keep_spins: bool = True
    step: tuple[int, int] = (1, 1)  # frames between samples, as numerator and denominator
    frame_range: tuple[int, int] | None = None
    key_density: Literal["DENSE", "SPARSE"] = "DENSE"
    tolerance: tuple[int, int] = (1, 10)  # degrees by which sparse keys may miss, as `step`

    def __post_init__(self) -> None:
        options = {
            "method": ("SLERP", "NLERP", "SPLINE"),
            "key_density": ("DENSE", "SPARSE"),
            "timing": ("CURVES", "EVEN"),
            "precision": ("Q24", "Q16"),
        }
        for name, values in options.items():
            if (value := getattr(self, name)) not in values:
                raise ValueError(f"{name} is {value!r}; expected one of {', '.join(values)}")
        for name in ("step", "tolerance"):
            terms = getattr(self, name)
            if [isinstance(term, int) and 0 < term <= 100_000 for term in terms] != [True, True]:
                raise ValueError(f"{name} is {terms}; expected two terms from 1 to 100,000")
        start, end = self.frame_range or (0, 0)
        if not -MAX_FRAME <= start <= end <= MAX_FRAME:
            raise ValueError(f"frame_range is {self.frame_range}; expected ascending frames")

    @property
    def fraction_bits(self) -> int:
        return int(self.precision[1:])

    @property
    def is_sparse(self) -> bool:
        return self.key_density == "SPARSE"

    @property
    def tolerance_angle(self) -> int:
        """`tolerance` as a binary angle."""
        numerator, denominator = self.tolerance
        return from_degrees(numerator) // denominator

    @property
    def tick_range(self) -> tuple[int, int] | None:
        if self.frame_range is None:
            return None
        start, end = self.frame_range
        return start * TICKS_PER_FRAME, end * TICKS_PER_FRAME

    def to_json(self) -> dict[str, object]:
        """Return the fields that exports and bake records store."""
        sparse_fields = {"key_density": self.key_density, "tolerance": self.tolerance}
        return {
            "method": self.method,
            "timing": self.timing,
            "precision": self.precision,
            "keep_spins": self.keep_spins,
            "step": self.step,
            "frame_range": self.frame_range,
            **(sparse_fields if self.is_sparse else {}),
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Settings":
        """Invert `to_json`. Raises KeyError, TypeError or ValueError for invalid `fields`."""
        numerator, denominator = map(int, fields["step"])
        degrees, divisor = map(int, fields.get("tolerance", cls.tolerance))
        start, end = map(int, fields["frame_range"] or (0, 0))
        return cls(
            fields["method"],
            fields["timing"],
            fields["precision"],
            bool(fields["keep_spins"]),
            (numerator, denominator),
            (start, end) if fields["frame_range"] else None,
            fields.get("key_density", cls.key_density),
            (degrees, divisor),
        )
