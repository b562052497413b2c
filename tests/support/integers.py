"""Seeded inputs for the fixed-point formulas."""

import random

from slerp_bake.core.arithmetic import quaternion
from slerp_bake.core.arithmetic.fixed import ONE


def generate_integers(seed, limit, low=None, count=300):
    """Return integers of every magnitude from `low` to `limit`, boundary values first."""
    rng = random.Random(seed)
    low = -limit if low is None else low
    values = [limit, low, max(low, 0), max(low, 1), max(low, -1), limit - 1]
    values += (
        rng.randint(low, limit) >> rng.choice([0, 0, rng.randrange(62)]) for _ in range(count)
    )
    return [max(low, x) for x in values[:6] + rng.sample(values, count)]


def generate_quaternions(seed):
    return [
        quaternion.normalise_quaternion(q)
        for q in zip(*(generate_integers(seed + i, ONE) for i in range(4)))
    ]
