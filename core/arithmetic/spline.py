"""Cubic Bezier curves on the sphere of unit quaternions."""

from collections.abc import Sequence
from itertools import pairwise

from .fixed import Int, mul
from .interpolation import Arc, build_arc, evaluate_arc
from .quaternion import Quaternion, multiply_quaternions
from .trig import sin_cos
from .vector import Vector, normalise_with_length


def rotate_by_vector(q: Quaternion, half_angles: Vector) -> Quaternion:
    """Rotate `q` in its own frame, about `half_angles` by twice that vector's binary length."""
    axis, half_angle = normalise_with_length(half_angles)
    sine, cosine = sin_cos(half_angle)
    return multiply_quaternions(q, (cosine, *(mul(x, sine) for x in axis)))


def evaluate_spline(arcs: Sequence[Arc], t: Int) -> Quaternion:
    """Apply De Casteljau's algorithm at Q30 `t`. `arcs` join consecutive control points."""
    points = [evaluate_arc(arc, t) for arc in arcs]
    if len(points) == 1:
        return points[0]
    return evaluate_spline([build_arc(*pair) for pair in pairwise(points)], t)
