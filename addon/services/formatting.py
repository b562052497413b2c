"""Formats angles and ratios for the panel and the command line."""

from typing import Literal, TypeAlias

from ...core.model.units import to_bam, to_degrees, to_float

AngleUnit: TypeAlias = Literal["DEGREES", "BAM"]

ANGLE_CONVERTERS = {"DEGREES": to_degrees, "BAM": to_bam}
"""By `AngleUnit`: converts a binary angle, or an array of them, to that unit."""


def format_angle(angle: float, unit: AngleUnit = "DEGREES", digits: int = 1) -> str:
    """Format a binary angle in `unit`, with `digits` decimals."""
    return f"{ANGLE_CONVERTERS[unit](angle):.{digits}f}{'' if unit == 'BAM' else '°'}"


def format_ratio(ratio: int | None) -> str:
    """Format a Q30 ratio, or return "n/a" for None."""
    if ratio is None:
        return "n/a"
    value = to_float(ratio)
    return f"{value:.3f}" if value < 10 else f"{value:.0f}"
