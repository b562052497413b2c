import pytest
from pytest import approx

from slerp_bake.core.metrics.tip_paths import compute_tip_paths
from slerp_bake.core.model.settings import Settings
from support.oracle import IDENTITY, X, Y, make_rotation
from support.tracks import make_linear_track


@pytest.mark.parametrize(("axis", "tip", "side"), [(X, (0, 0, 1), X), (Y, Y, (0, 0, -1))])
def test_a_swing_moves_the_tip_and_a_twist_the_side(axis, tip, side):
    _, paths = compute_tip_paths(
        make_linear_track({0: IDENTITY, 4: make_rotation(90, axis)}), Settings(), (0, 4), Y
    )
    for path in paths:
        assert [*path.tip[-1], *path.side[-1]] == approx([*tip, *side], abs=1e-6)
