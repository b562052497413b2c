"""Evaluates curves in integers, as Blender does in floats."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..arithmetic import easing
from ..arithmetic.fixed import (
    BITS,
    ONE,
    count_excess_bits,
    div,
    div_long,
    div_ratio,
    mul,
    mul_long,
    mul_wide,
)
from ..batching.ragged_layout import find_preceding_rows, gather_rows, make_indices
from ..model.arrays import CodeArray, IndexArray, IntArray, MaskArray, Q30Array, TickArray
from ..model.channel import EASE_COLUMNS, Easing, Interpolation
from ..model.units import KEY_MERGE_THRESHOLD_TICKS, TICKS_PER_FRAME, TIME_BITS
from .cycles import CycleTable
from .keyframe_table import LEFT, RIGHT, KeyframeBatch

MAX_SLOPE = 1 << 58
SLOPE_HANDLE_TICKS = 16 * TICKS_PER_FRAME  # long enough that float32 keeps its slope
BEZIER_TIME_TOLERANCE = 8  # in Q30: how near a solved Bezier's time must be to the requested one
UNIFORM_HANDLE_SHARE = ONE // 3  # handles of this width make a Bezier's parameter its time
UNIFORM_HANDLE_TOLERANCE = ONE >> 17  # float32 frames leave a third this far off

# Each interpolation type's curve, and the direction that "Automatic Easing" gives it.
_EASING_CURVES = {
    Interpolation.SINE: (easing.evaluate_sine, Easing.EASE_IN),
    Interpolation.QUAD: (easing.make_power_curve(2), Easing.EASE_IN),
    Interpolation.CUBIC: (easing.make_power_curve(3), Easing.EASE_IN),
    Interpolation.QUART: (easing.make_power_curve(4), Easing.EASE_IN),
    Interpolation.QUINT: (easing.make_power_curve(5), Easing.EASE_IN),
    Interpolation.EXPO: (easing.evaluate_exponential, Easing.EASE_IN),
    Interpolation.CIRC: (easing.evaluate_circular, Easing.EASE_IN),
    Interpolation.BACK: (easing.evaluate_back, Easing.EASE_OUT),
    Interpolation.BOUNCE: (easing.evaluate_bounce, Easing.EASE_OUT),
    Interpolation.ELASTIC: (easing.evaluate_elastic, Easing.EASE_OUT),
}
_EASING_DIRECTIONS = {
    Easing.EASE_IN: easing.apply_ease_in,
    Easing.EASE_OUT: easing.apply_ease_out,
    Easing.EASE_IN_OUT: easing.apply_ease_in_out,
}

Multiplier: TypeAlias = Callable[[Q30Array, Q30Array], Q30Array]


def compute_slope(rise: Q30Array, run: TickArray) -> IntArray:
    """Return value per tick, such that mul_long(slope, ticks) is a Q30 change in value."""
    slope = div_long(rise, np.maximum(run, KEY_MERGE_THRESHOLD_TICKS))
    return np.clip(slope, -MAX_SLOPE, MAX_SLOPE)


def get_easing_direction(interpolation: int, easing_code: int) -> Easing:
    """Return the direction of an eased segment, resolving Automatic Easing."""
    return Easing(easing_code) or _EASING_CURVES[Interpolation(interpolation)][1]


def choose_multiplier(bound: Q30Array) -> Multiplier:
    """Return the fastest product of numbers within `bound` and within one. The bits are equal."""
    return mul if bound.max(initial=0) < 7 * ONE else mul_wide


class CurveEvaluator:
    """Each key's row describes the curve segment from it to the next. A last key's is constant."""

    def __init__(self, keyframes: KeyframeBatch) -> None:
        self.keyframes = keyframes
        table, next_rows = keyframes.table, keyframes.layout.next_indices
        self.duration: TickArray = table.time[next_rows] - table.time
        self.change: Q30Array = table.value[next_rows] - table.value
        self.interpolation: CodeArray = table.interpolation.copy()
        self.interpolation[keyframes.layout.last_rows] = Interpolation.LINEAR

    def find_rows(self, curves: IndexArray, times: TickArray) -> IndexArray:
        """Return the curve segment that each time falls in. The arguments broadcast."""
        return find_preceding_rows(self.keyframes.layout, self.keyframes.table.time, curves, times)

    def evaluate(
        self, rows: IndexArray, times: TickArray, parameters: Q30Array | None = None
    ) -> Q30Array:
        """Return the values at `times`, given their rows and, if known, parameters; all 1-D."""
        values = self._evaluate_keys(rows, times, parameters)
        if self._cycles is not None:
            layout, table = self.keyframes.layout, self.keyframes.table
            curves = layout.sequence_indices[rows]
            first, last = layout.first_rows[curves], layout.last_rows[curves]
            is_repeated, mapped, offset_counts = self._cycles.map_times(
                curves, times, table.time[first], table.time[last]
            )
            offsets = (offset_counts * (table.value[last] - table.value[first]))[is_repeated]
            curves, mapped = curves[is_repeated], mapped[is_repeated]
            values[is_repeated] = (
                self._evaluate_keys(self.find_rows(curves, mapped), mapped) + offsets
            )
        return values

    def _evaluate_keys(
        self, rows: IndexArray, times: TickArray, parameters: Q30Array | None = None
    ) -> Q30Array:
        if parameters is None:
            parameters = self.solve_parameters(rows, times)
        linear, square, cube = (gather_rows(column, rows) for column in self.coefficients)
        multiply = self._multiplier
        change = square + multiply(cube, parameters)
        change = multiply(linear + multiply(change, parameters), parameters)
        for style in self._easing_styles:
            positions = np.flatnonzero(self._style_codes[rows] == style)
            if positions.size:
                change[positions] = self._evaluate_easing(
                    style, rows[positions], parameters[positions]
                )
        if self.keyframes.stored.extrapolates.any():
            change += self._evaluate_extrapolation(rows, times)
        return gather_rows(self.keyframes.table.value, rows) + change

    def solve_parameters(self, rows: IndexArray, times: TickArray) -> Q30Array:
        """Return the fraction of each segment's time or, on a Bezier, its parameter there."""
        shift, divisor = (gather_rows(column, rows) for column in self._duration_divisor)
        elapsed = np.maximum(times - gather_rows(self.keyframes.table.time, rows), 0)
        t = div(np.minimum(elapsed >> shift, divisor), divisor)
        positions = np.flatnonzero(gather_rows(self._is_nonuniform, rows))
        if positions.size:
            outgoing, incoming = (
                gather_rows(share, rows[positions]) for share in self.handle_shares
            )
            t[positions] = solve_bezier_parameter(outgoing, incoming, t[positions])
        return t

    def split_handles(self, rows: IndexArray, times: TickArray) -> tuple[TickArray, Q30Array]:
        """Return the handle widths and heights of the two parts of each Bezier, split at `times`.

        Both have shape (4, row), with the handles in order of time.
        """
        s = self.solve_parameters(rows, times)
        outgoing, incoming = (share[rows] for share in self.handle_shares)
        shares = (
            3 * outgoing,
            3 * (ONE - incoming - 2 * outgoing),
            3 * (outgoing + incoming) - 2 * ONE,
        )

        def compute_handles(linear: Q30Array, square: Q30Array, cube: Q30Array) -> Q30Array:
            derivative = linear + mul_wide(2 * square + mul_wide(3 * cube, s), s)
            derivatives = np.stack((linear, derivative, derivative, linear + 2 * square + 3 * cube))
            return mul_wide(derivatives, np.stack((s, s, ONE - s, ONE - s))) // 3

        widths = mul_wide(self.duration[rows], compute_handles(*shares))
        return widths, compute_handles(*(column[rows] for column in self.coefficients))

    def mask_same_timing(self, rows: IndexArray, other_rows: IndexArray) -> MaskArray:
        """Return whether two curve segments have the same parameter at every time."""
        columns = (self.keyframes.table.time, self.duration, *self.handle_shares)
        matches = [gather_rows(c, rows) == gather_rows(c, other_rows) for c in columns]
        return np.logical_and.reduce(matches)

    @cached_property
    def handle_shares(self) -> tuple[Q30Array, Q30Array]:
        """The fraction of each segment's duration that its outgoing and incoming handles span."""
        shift, divisor = self._duration_divisor
        is_bezier = self.interpolation == Interpolation.BEZIER

        def compute_share(width: TickArray) -> Q30Array:
            if not is_bezier.any():
                return np.full_like(width, UNIFORM_HANDLE_SHARE)
            share = div(np.minimum(width, self.duration) >> shift, divisor)
            is_nonuniform = abs(share - UNIFORM_HANDLE_SHARE) > UNIFORM_HANDLE_TOLERANCE
            return np.where(is_bezier & is_nonuniform, share, UNIFORM_HANDLE_SHARE)

        outgoing, incoming = self._get_segment_handles(self.keyframes.table.handle_width)
        return compute_share(outgoing), compute_share(incoming)

    @cached_property
    def coefficients(self) -> tuple[Q30Array, Q30Array, Q30Array]:
        """Each segment's change as a cubic in its parameter, lowest power first. Zero if eased."""
        table = self.keyframes.table
        outgoing, incoming = heights = self._get_segment_handles(table.handle_height)
        for height, width in zip(heights, self._get_segment_handles(table.handle_width)):
            # Blender shortens a handle that reaches past the next key, keeping its slope.
            rows = np.flatnonzero((width > self.duration) & (self.duration > 0))
            if rows.size:
                height[rows] = mul_wide(height[rows], div_ratio(self.duration[rows], width[rows]))
        is_bezier, change = self.interpolation == Interpolation.BEZIER, self.change
        return (
            np.where(
                is_bezier, 3 * outgoing, change * (self.interpolation == Interpolation.LINEAR)
            ),
            3 * (change - incoming - 2 * outgoing) * is_bezier,
            (3 * (outgoing + incoming) - 2 * change) * is_bezier,
        )

    @cached_property
    def is_constant(self) -> MaskArray:
        """The segments that keep their key's value until the next key."""
        interpolation = self.interpolation
        outgoing, incoming = self._get_segment_handles(self.keyframes.table.handle_height)
        has_sloped_handles = (interpolation == Interpolation.BEZIER) & ((outgoing | incoming) != 0)
        is_flat = (
            (self.change == 0) & ~has_sloped_handles & (interpolation != Interpolation.ELASTIC)
        )
        return is_flat | (interpolation == Interpolation.CONSTANT)

    @cached_property
    def extrapolation_slopes(self) -> tuple[IntArray, IntArray]:
        """Per curve, the slope before its first key and after its last."""
        table, layout = self.keyframes.table, self.keyframes.layout

        def compute_end_slope(side: int, end_rows: IndexArray, rows: IndexArray) -> IntArray:
            interpolation = table.interpolation[end_rows]
            is_linear = interpolation == Interpolation.LINEAR
            rise = np.where(is_linear, self.change[rows], table.handle_height[side, end_rows])
            run = np.where(is_linear, self.duration[rows], table.handle_width[side, end_rows])
            is_sloped = self.keyframes.stored.extrapolates & (run > KEY_MERGE_THRESHOLD_TICKS)
            return compute_slope(rise, run) * (
                is_sloped & (interpolation != Interpolation.CONSTANT)
            )

        first, last = layout.first_rows, layout.last_rows
        return (
            compute_end_slope(LEFT, first, first),
            compute_end_slope(RIGHT, last, layout.previous_indices[last]),
        )

    @cached_property
    def _cycles(self) -> CycleTable | None:
        """None unless some curve repeats within its track's keys, which needs uneven ends."""
        stored, layout, time = (
            self.keyframes.stored,
            self.keyframes.layout,
            self.keyframes.table.time,
        )
        if not stored.has_cycles.any():
            return None
        ends = time[[layout.first_rows, layout.last_rows]].reshape(
            2, *self.keyframes.curve_grid.shape
        )
        return None if (ends == ends[:, :1]).all() else CycleTable.from_channels(stored.channels)

    @cached_property
    def _easing_styles(self) -> list[int]:
        """The distinct `_style_codes` of eased segments."""
        is_eased = self.interpolation > Interpolation.BEZIER
        return np.unique(self._style_codes[is_eased]).tolist() if is_eased.any() else []

    @cached_property
    def _style_codes(self) -> np.ndarray:
        """Per segment, its interpolation type and easing direction as one number."""
        return self.interpolation * np.uint8(len(Easing)) + self.keyframes.table.easing

    @cached_property
    def _is_nonuniform(self) -> MaskArray:
        outgoing, incoming = self.handle_shares
        return (outgoing != UNIFORM_HANDLE_SHARE) | (incoming != UNIFORM_HANDLE_SHARE)

    @cached_property
    def _multiplier(self) -> Multiplier:
        linear, square, cube = self.coefficients
        return choose_multiplier(abs(linear) + abs(square) + abs(cube))

    @cached_property
    def _duration_divisor(self) -> tuple[IntArray, IntArray]:
        """The shift that brings each duration within range of `div`, and the shifted duration."""
        shift = count_excess_bits(self.duration)
        return shift, np.maximum(self.duration >> shift, 1)

    def _get_segment_handles(self, column: IntArray) -> tuple[IntArray, IntArray]:
        """Return copies of each segment's outgoing handle, and of the next key's incoming one."""
        return column[RIGHT].copy(), column[LEFT][self.keyframes.layout.next_indices]

    def _evaluate_easing(self, style: int, rows: IndexArray, t: Q30Array) -> Q30Array:
        interpolation, direction = divmod(style, len(Easing))
        curve, _ = _EASING_CURVES[Interpolation(interpolation)]
        parameters = (self.keyframes.get_ease_parameter(name, rows) for name in EASE_COLUMNS)
        frames = self.duration[rows] << BITS - TIME_BITS
        segment = easing.EasedSegment(self.change[rows], frames, *parameters)
        return _EASING_DIRECTIONS[get_easing_direction(interpolation, direction)](curve, segment, t)

    def _evaluate_extrapolation(self, rows: IndexArray, times: TickArray) -> Q30Array:
        curves = self.keyframes.layout.sequence_indices[rows]
        before, after = (slopes[curves] for slopes in self.extrapolation_slopes)
        elapsed = times - self.keyframes.table.time[rows]
        return mul_long(np.where(elapsed < 0, before, after * (self.duration[rows] == 0)), elapsed)


def solve_bezier_parameter(outgoing: Q30Array, incoming: Q30Array, t: Q30Array) -> Q30Array:
    """Solve x(s) = t by Newton's method, bisecting whenever a step leaves the bracket.

    Each element stops on its own, so its result does not depend on what it is batched with.
    """
    # x = 3 outgoing s + 3 square s² + cube s³
    square, cube = ONE - incoming - 2 * outgoing, 3 * (outgoing + incoming) - 2 * ONE
    solution, rows = t.copy(), make_indices(len(t))
    s: Q30Array = t
    low: Q30Array = np.zeros_like(t)
    high: Q30Array = np.full_like(t, ONE)
    while True:
        cube_term: Q30Array = cube * s >> BITS
        error: Q30Array = ((((3 * square + cube_term) * s >> BITS) + 3 * outgoing) * s >> BITS) - t
        is_unsolved = (abs(error) > BEZIER_TIME_TOLERANCE) & (high - low > 1)
        unsolved_count = np.count_nonzero(is_unsolved)
        if unsolved_count == 0:
            return solution
        if 2 * unsolved_count < len(rows):
            kept = np.flatnonzero(is_unsolved)
            columns: tuple[IntArray, ...] = (rows, s, t, low, high, outgoing, square, cube)
            rows, s, t, low, high, outgoing, square, cube = (column[kept] for column in columns)
            continue
        is_early = error >> 63  # the mask of solutions that lie after s
        low, high = np.maximum(low, s & is_early), np.minimum(high, s | (ONE & is_early))
        derivative = 3 * (((2 * square + cube_term) * s >> BITS) + outgoing)
        newton = s - (error << BITS) // np.maximum(derivative, 1)
        stepped = np.where((low < newton) & (newton < high), newton, (low + high) >> 1)
        s = np.where(is_unsolved, stepped, s)
        solution[rows] = s
