"""Channels (w, x, y, z), of any length and either sign."""

import numpy as np

from ..arithmetic.quaternion import Quaternion, normalise_quaternion
from ..arithmetic.vector import Vector
from ..batching.ragged_layout import RaggedLayout
from ..model.arrays import Float32Array, Q30Array, SampleArray
from ..model.float_conversion import to_float32
from .base import AffineMap, RotationMode, fit_vector_gain


class QuaternionMode(RotationMode):
    channel_count, angle_count = 4, 0

    def to_poses(self, values: Vector | Q30Array) -> Quaternion:
        return normalise_quaternion(tuple(values))

    def encode_samples(
        self, layout: RaggedLayout, samples: SampleArray, fraction_bits: int, guide: Q30Array
    ) -> Float32Array:
        return to_float32(samples, fraction_bits)

    def fit_affine_map(self, keyed: Q30Array, baked: Q30Array) -> AffineMap:
        _, gain = fit_vector_gain(keyed, baked)
        return AffineMap(np.tile(gain, (4, 1)), np.zeros_like(keyed))
