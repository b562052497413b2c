"""Array types, named for their unit. Shapes are given where they are used."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# An exact dtype makes the type checker try every NumPy overload in each formula, for minutes.
_Array: TypeAlias = NDArray[Any]

IntArray: TypeAlias = _Array
"""int64, in a unit that the context gives."""

TickArray: TypeAlias = IntArray
"""Times or durations, TICKS_PER_FRAME to the frame."""

Q30Array: TypeAlias = IntArray
"""Fixed-point numbers with 30 fraction bits. Angle channels are in radians."""

AngleArray: TypeAlias = IntArray
"""Binary angles, 2**32 to the turn."""

IndexArray: TypeAlias = IntArray

SampleArray: TypeAlias = _Array
"""int32 quaternions with `Settings.fraction_bits`. Shape (4, sample): w, x, y, z."""

MaskArray: TypeAlias = _Array
"""bool."""

CodeArray: TypeAlias = _Array
"""uint8 values of one of Blender's enums."""

Float32Array: TypeAlias = _Array
"""Numbers as Blender stores them."""

FloatArray: TypeAlias = _Array
"""Numbers for display."""
