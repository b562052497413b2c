"""Rotation arithmetic in floats and decimals, sharing no code with the core."""

import math
from decimal import Decimal, localcontext

import numpy as np

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
IDENTITY = (1.0, 0.0, 0.0, 0.0)


def make_rotation(degrees, axis=Y):
    half = math.radians(degrees) / 2
    return (math.cos(half), *(math.sin(half) * x / math.hypot(*axis) for x in axis))


def negate_quaternion(q):
    return tuple(-x for x in q)


def multiply_quaternions(a, b):
    w = a[0] * b[0] - np.dot(a[1:], b[1:])
    return (w, *(a[0] * np.array(b[1:]) + b[0] * np.array(a[1:]) + np.cross(a[1:], b[1:])))


def normalise_vectors(q):
    q = np.asarray(q, float)
    return q / np.linalg.norm(q, axis=-1, keepdims=True)


def measure_signed_degrees(a, b):
    """Return 0 to 360 degrees, from the chord, which is accurate for tiny angles."""
    a, b = normalise_vectors(a), normalise_vectors(b)
    return 4 * np.degrees(
        np.arctan2(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))
    )


def measure_degrees(a, b):
    signed = measure_signed_degrees(a, b)
    return np.minimum(signed, 360 - signed)


def to_pose(mode, values):
    if mode == "QUATERNION":
        return tuple(normalise_vectors(values)) if any(values) else (0.0, 1.0, 0.0, 0.0)
    if mode == "AXIS_ANGLE":
        return make_rotation(math.degrees(values[0]), values[1:]) if any(values[1:]) else IDENTITY
    q = IDENTITY
    for letter in mode:
        index = "XYZ".index(letter)
        q = multiply_quaternions(make_rotation(math.degrees(values[index]), (X, Y, Z)[index]), q)
    return q


def compute_exact_slerp(a, b, t):
    """Return slerp to 40 digits by bisection: an arc's midpoint is its ends' normalised sum."""
    with localcontext(prec=50):

        def normalise_decimals(q):
            length = sum(x * x for x in q).sqrt()
            return [x / length for x in q]

        a, b = (normalise_decimals([Decimal(x) for x in q]) for q in (a, b))
        while 0 < t < 1:  # each iteration consumes one bit of t
            middle = normalise_decimals([x + y for x, y in zip(a, b)])
            a, b, t = (a, middle, 2 * t) if 2 * t < 1 else (middle, b, 2 * t - 1)
        return [float(x) for x in (b if t else a)]
