"""Seeded random rotation keys, of the kinds that animators make."""

import numpy as np

from slerp_bake.addon.blender import data_paths
from slerp_bake.core.model.channel import Interpolation
from slerp_bake.core.model.track import EULER_ORDERS
from support.oracle import make_rotation, multiply_quaternions, negate_quaternion, normalise_vectors
from support.scenes import get_rotatable, insert_channel_keys, insert_rotation_keys

MODES = ("QUATERNION", "AXIS_ANGLE", *EULER_ORDERS)
INTERPOLATIONS = tuple(Interpolation.__members__)
EASINGS = ("AUTO", "EASE_IN", "EASE_OUT", "EASE_IN_OUT")
HANDLE_TYPES = ("FREE", "ALIGNED", "VECTOR", "AUTO", "AUTO_CLAMPED")


def generate_frames(rng, count, start=1):
    return (start + np.cumsum([0, *rng.integers(2, 14, count - 1)])).tolist()


def generate_rotations(rng, mode, count, degrees=45):
    """Flip-free keys, about `degrees` apart."""
    if mode == "QUATERNION":
        quaternions = [tuple(normalise_vectors(rng.normal(size=4)))]
        for _ in range(count - 1):
            quaternions.append(
                multiply_quaternions(
                    quaternions[-1],
                    make_rotation(degrees * rng.uniform(0.5, 1.5), rng.normal(size=3)),
                )
            )
        return quaternions
    random_walk = np.cumsum(rng.uniform(-1, 1, (count, 3)) * np.radians(degrees), axis=0)
    if mode == "AXIS_ANGLE":
        return [(angle, *normalise_vectors((x / 4, 1, z / 4))) for angle, x, z in random_walk]
    return [tuple(row) for row in random_walk]


def negate_random_keys(rng, quaternions):
    """The first key keeps its sign, and at least the second is negated."""
    negated = [False, True, *(rng.random(len(quaternions) - 2) < 0.4)]
    return [negate_quaternion(q) if flag else q for q, flag in zip(quaternions, negated)]


def insert_random_keys(rng, rig, bone, count=8, degrees=45, interpolation="BEZIER", **options):
    mode = get_rotatable(rig, bone).rotation_mode
    keys = list(zip(generate_frames(rng, count), generate_rotations(rng, mode, count, degrees)))
    return insert_rotation_keys(rig, keys, interpolation, bone, **options)


def insert_unaligned_keys(rng, rig, bone, rows, frames, interpolation="BEZIER"):
    """Key each channel on the first and last of `frames`, and on a random subset of the rest."""
    property_name = data_paths.get_rotation_property(get_rotatable(rig, bone).rotation_mode)
    for index in range(len(rows[0])):
        is_kept = [True, *(rng.random(len(rows) - 2) < 0.7), True]
        keys = [(f, row[index]) for f, row, keep in zip(frames, rows, is_kept) if keep]
        insert_channel_keys(rig, bone, property_name, index, keys, interpolation)


def randomize_key_styles(rng, curves, interpolations=INTERPOLATIONS):
    """Give every key a random interpolation, easing and handles."""
    for curve in curves:
        for point in curve.keyframe_points:
            point.interpolation, point.easing = rng.choice(interpolations), rng.choice(EASINGS)
            point.back, point.period = rng.uniform(0, 3), rng.choice([0, rng.uniform(1, 6)])
            point.amplitude = rng.choice([0, rng.uniform(0, 0.3)])
            point.handle_left_type = point.handle_right_type = rng.choice(HANDLE_TYPES)
            if point.handle_left_type == "FREE":
                x, y = point.co
                point.handle_left = x - rng.uniform(0, 12), y + rng.uniform(-0.2, 0.2)
                point.handle_right = x + rng.uniform(0, 12), y + rng.uniform(-0.2, 0.2)
        curve.update()
