"""The unit of time, and conversions for display. No converted value feeds back into a bake."""

from typing import overload

from ..arithmetic.fixed import ONE
from ..arithmetic.trig import BAM, TURN
from .arrays import FloatArray, IntArray

TIME_BITS = 24
TICKS_PER_FRAME = 1 << TIME_BITS
MAX_FRAME = 1 << 20

KEY_SNAP_TICKS = TICKS_PER_FRAME // 10_000  # Blender evaluates a key's own value this close to it
KEY_MERGE_THRESHOLD_TICKS = TICKS_PER_FRAME // 100  # Blender merges keys this close
JUMP_GAP_TICKS = TICKS_PER_FRAME // 64  # a constant key that hides a jump; too long to be merged


class _Conversion:
    """Multiplies a number or an array by a constant."""

    def __init__(self, factor: float) -> None:
        self._factor = factor

    @overload
    def __call__(self, value: float) -> float: ...
    @overload
    def __call__(self, value: IntArray) -> FloatArray: ...
    def __call__(self, value: float | IntArray) -> float | FloatArray:
        return value * self._factor


to_degrees = _Conversion(360 / TURN)
"""From a binary angle."""

to_bam = _Conversion(1 / BAM)
"""From a binary angle."""

to_frames = _Conversion(1 / TICKS_PER_FRAME)
"""From ticks."""

to_float = _Conversion(1 / ONE)
"""From Q30."""


def format_frame(ticks: int) -> str:
    return f"{round(to_frames(ticks), 3):.10g}"
