import numpy as np

from slerp_bake.core.model.float_conversion import (
    round_to_float32,
    to_fixed,
    to_float32,
    update_float32,
)


def test_to_fixed_rounds_halves_to_even_and_is_symmetric():
    stored = np.array([0.5, 1.5, 2.5, -0.5, -1.5, -2.5], np.float32) / np.float32(2**30)
    assert to_fixed(stored, 30).tolist() == [0, 2, 2, 0, -2, -2]


def test_rounded_integers_round_trip_through_float32():
    wide = np.random.default_rng(3).integers(-(2**50), 2**50, 2000) >> np.arange(2000) % 50
    rounded = round_to_float32(wide)
    assert (to_fixed(to_float32(rounded, 24), 24) == rounded).all()
    assert (abs(rounded - wide) <= abs(wide) >> 24).all()


def test_unchanged_and_negated_numbers_keep_bits_finer_than_the_grid():
    stored = np.array([1e-12, 0.001, 0.001], np.float32)
    requested = to_fixed(stored, 30) * [1, 1, -1]
    assert update_float32(stored, requested, 30).tolist() == (stored * [1, 1, -1]).tolist()
