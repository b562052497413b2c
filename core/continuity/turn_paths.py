"""The paths that one segment can take: short or long, and with extra whole turns."""

from typing import NamedTuple, Protocol

import numpy as np

from ..arithmetic.constants import PI
from ..arithmetic.fixed import ONE, mul_long
from ..arithmetic.interpolation import Arc, build_arc, evaluate_arc
from ..arithmetic.quaternion import DEAD_BAND, Quaternion
from ..arithmetic.trig import HALF_TURN, TURN, from_radians, wrap_to_period
from ..arithmetic.vector import dot, normalise_with_length
from ..batching.ragged_layout import make_indices
from ..model.arrays import IntArray, Q30Array
from ..rotation_modes.base import ANGLE_DEAD_BAND


class Direction(NamedTuple):
    is_long_way: bool
    extra_turns: int = 0


SHORT_WAY = Direction(is_long_way=False)


class EndChange(NamedTuple):
    """Takes the values from a segment's end onwards to `value * sign + offset`."""

    sign: int
    offset: Q30Array  # (channel,)


class TurnPath(Protocol):
    """Made from the (channel, key) values that span a segment now, its direction keys included."""

    def get_end_change(self, direction: Direction) -> EndChange: ...

    def measure_angle(self, direction: Direction) -> int:
        """Return the binary angle of the rotation."""
        ...

    def divide_path(self, direction: Direction, step_count: int) -> Q30Array:
        """Return the (channel, step_count + 1) values that divide the path into equal steps."""
        ...


class QuaternionPath:
    """Follows the great circle through both poses."""

    def __init__(self, values: Q30Array) -> None:
        directions, self._lengths = normalise_with_length(tuple(values))
        start, second, end = (tuple(int(c[index]) for c in directions) for index in (0, 1, -1))
        cosine, is_divided = dot(start, end), values.shape[1] > 2
        # Both ways round a half turn are as long, so the keyed one counts as the short.
        is_opposed = is_divided if abs(cosine) <= DEAD_BAND else cosine < 0
        self._short_sign = -1 if is_opposed else 1
        self._arc = build_arc(start, _scale_quaternion(end, self._short_sign))
        if is_divided and self._arc.span < DEAD_BAND:  # between equal poses, keep the axis
            self._arc = Arc(start, _scale_quaternion(build_arc(start, second).tangent, -1), 0)
        elif is_divided and abs(cosine) <= DEAD_BAND and dot(self._arc.tangent, second) > 0:
            self._short_sign, self._arc = 1, build_arc(start, end)

    def get_end_change(self, direction: Direction) -> EndChange:
        return EndChange(self._short_sign * (1 - 2 * (sum(direction) & 1)), np.zeros(4, np.int64))

    def measure_angle(self, direction: Direction) -> int:
        return 2 * abs(self._get_span(direction))

    def divide_path(self, direction: Direction, step_count: int) -> Q30Array:
        steps = make_indices(step_count + 1)
        spans = wrap_to_period(self._get_span(direction) * steps // step_count, TURN)
        first, last = self._lengths[[0, -1]]
        poses = np.array(evaluate_arc(self._arc._replace(span=spans), ONE))
        return mul_long(poses, first + (last - first) * steps // step_count)

    def _get_span(self, direction: Direction) -> int:
        return self._arc.span + HALF_TURN * sum(direction) * (-1 if direction.is_long_way else 1)


class AnglePath:
    """Moves each channel in a straight line, adding the turns to the angle that changes most."""

    def __init__(self, values: Q30Array, angle_count: int) -> None:
        self._start, self._keyed = values[:, 0], values[:, -1] - values[:, 0]
        self._short, keyed = self._keyed.copy(), self._keyed[:angle_count]
        self._axis = int(abs(keyed).argmax())
        is_long = abs(keyed) > PI + ANGLE_DEAD_BAND
        self._short[:angle_count] = np.where(is_long, wrap_to_period(keyed, 2 * PI), keyed)
        change = self._short[self._axis]
        if values.shape[1] > 2 and abs(abs(keyed[self._axis]) - PI) <= ANGLE_DEAD_BAND:
            change = self._short[self._axis] = change - 2 * PI * np.sign(change)  # it was reversed
        is_negative = change < 0 if abs(change) > ANGLE_DEAD_BAND else keyed[self._axis] >= 0
        self._short_sign = -1 if is_negative else 1

    def get_end_change(self, direction: Direction) -> EndChange:
        return EndChange(1, self._get_change(direction) - self._keyed)

    def measure_angle(self, direction: Direction) -> int:
        return int(from_radians(abs(self._get_change(direction)[self._axis])))

    def divide_path(self, direction: Direction, step_count: int) -> Q30Array:
        steps = make_indices(step_count + 1)
        return self._start[:, None] + self._get_change(direction)[:, None] * steps // step_count

    def _get_change(self, direction: Direction) -> IntArray:
        change, turns = self._short.copy(), sum(direction) * (-1 if direction.is_long_way else 1)
        change[self._axis] += 2 * PI * turns * self._short_sign
        return change


def _scale_quaternion(q: Quaternion, sign: int) -> Quaternion:
    return tuple(sign * component for component in q)
