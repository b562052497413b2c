"""Validates a caller's options, and converts them to the core's `Settings`."""

from fractions import Fraction
from numbers import Real
from typing import Any, Literal, TypedDict, cast

from ...core.model.errors import SlerpBakeError
from ...core.model.settings import Method, Settings
from ...core.model.units import MAX_FRAME
from ..blender.types import PropertyValues
from .setting_definitions import SETTING_DEFINITIONS


class Options(TypedDict, total=False):
    """The settings, under the names of the operators' arguments."""

    method: Method
    timing: Literal["CURVES", "EVEN"]
    precision: Literal["Q24", "Q16"]
    step: float
    keep_spins: bool
    frame_range: tuple[int, int] | None
    key_density: Literal["DENSE", "SPARSE"]
    tolerance_degrees: float


def read_options(values: PropertyValues) -> Options:
    """Return the options that an operator, the scene's settings or parsed arguments have."""
    options = {
        name: getattr(values, name) for name in Options.__annotations__ if hasattr(values, name)
    }
    if getattr(values, "use_range", False):
        options["frame_range"] = values.frame_start, values.frame_end
    return cast(Options, options)


def read_settings(values: PropertyValues) -> Settings:
    return create_settings(read_options(values))


def create_settings(options: Options) -> Settings:
    """Raises SlerpBakeError for an option that is unknown or out of range."""
    fields: dict[str, Any] = dict(options)
    for name, value in fields.items():
        if name not in Options.__annotations__:
            raise SlerpBakeError(
                f"{name} is no option; expected one of {', '.join(Options.__annotations__)}"
            )
        if name != "frame_range":
            check_option(name, value)
    fields["step"] = (
        Fraction(float(fields.get("step", 1))).limit_denominator(100).as_integer_ratio()
    )
    if (frame_range := fields.get("frame_range")) is not None:
        fields["frame_range"] = check_frame_range(frame_range)
    if (degrees := fields.pop("tolerance_degrees", None)) and fields.get("key_density") == "SPARSE":
        fields["tolerance"] = to_tolerance(degrees)
    return Settings(**fields)


def check_option(name: str, value: object) -> None:
    """Raise SlerpBakeError unless `value` is within the definition of the setting `name`."""
    property_type, definition = SETTING_DEFINITIONS[name]
    if "items" in definition and value not in (names := [item[0] for item in definition["items"]]):
        raise SlerpBakeError(f"{name} is {value!r}; expected one of {', '.join(names)}")
    if "min" in definition:
        low, high = definition["min"], definition["max"]
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise SlerpBakeError(f"{name} is {value!r}; it must be from {low} to {high}")
        if property_type == "IntProperty" and float(value) % 1:
            raise SlerpBakeError(f"{name} is {value!r}; expected a whole number")


def check_frame_range(frame_range: tuple[int, int]) -> tuple[int, int]:
    """Return it as a tuple. Raises SlerpBakeError if it is empty, or outside the timeline."""
    if len(frame_range) != 2:
        raise SlerpBakeError(f"frame_range is {frame_range!r}; expected a start and an end")
    start, end = frame_range
    if not all(abs(frame) <= MAX_FRAME and frame % 1 == 0 for frame in frame_range):
        raise SlerpBakeError(
            f"The frame range {start} to {end} is not on whole frames of Blender's timeline"
        )
    if start >= end:
        raise SlerpBakeError(f"The frame range {start} to {end} is empty; end it after its start")
    return int(start), int(end)


def to_tolerance(degrees: float) -> tuple[int, int]:
    """Return `degrees` as `Settings.tolerance`: a fraction with a denominator up to 1,000."""
    check_option("tolerance_degrees", degrees)
    return Fraction(float(degrees)).limit_denominator(1000).as_integer_ratio()
