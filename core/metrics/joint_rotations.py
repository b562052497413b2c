"""Measures the pose that Blender evaluates. That is floats, so this module computes in floats."""

import numpy as np

from ..model.arrays import FloatArray, IndexArray, MaskArray

MIN_PATH_LOSS_DEGREES = 15  # by which the joints' path must grow for a flip to be kept
_MIN_SCALE = 1e-12


def compute_joint_rotations(matrices: FloatArray, parents: IndexArray) -> FloatArray:
    """Reduce (..., bone, 4, 4) matrices, in Blender's column order, to 3 x 3 rotations.

    Each is relative to its bone's parent, whose index is -1 for none. Scale and shear are removed.
    """
    x, y = (np.nan_to_num(matrices[..., axis, :3]).astype(np.float64) for axis in (0, 1))
    y = _normalise_vectors(y)
    z = _normalise_vectors(np.cross(x, y))
    rotations = np.stack((np.cross(y, z), y, z), axis=-2)
    parent_rotations = np.where(
        (parents < 0)[:, None, None], np.eye(3), rotations[..., parents, :, :]
    )
    return compute_differences(parent_rotations, rotations)


def compute_differences(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the rotations that take each of `a` to that of `b`, in the frame of `a`."""
    return b @ a.swapaxes(-1, -2)


def measure_degrees(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the angles between rotations, from their chord, which is accurate for small ones."""
    chords = np.sqrt(np.square(a - b).sum(axis=(-1, -2)) / 8)
    return np.degrees(2 * np.arcsin(np.minimum(chords, 1)))


def measure_path_degrees(matrices: FloatArray, parents: IndexArray, is_counted: MaskArray) -> float:
    """Return the sum of the counted joints' paths, from (time, bone, 4, 4) `matrices`."""
    bones = slice(matrices.shape[1])
    rotations = compute_joint_rotations(matrices, parents[bones])[:, is_counted[bones]]
    return float(measure_degrees(rotations[:-1], rotations[1:]).sum())


def _normalise_vectors(vectors: FloatArray) -> FloatArray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), _MIN_SCALE)
