import pytest

from slerp_bake.core.model.settings import Settings
from slerp_bake.core.pipelines.bake import bake_tracks
from slerp_bake.core.serialization.exported_track import ExportedTrack
from support.oracle import IDENTITY, make_rotation
from support.tracks import make_linear_track


@pytest.fixture
def make_exported_track():
    def bake_rotation(bone_name="Bone", degrees=120, **options):
        """Bake a rotation about Y from frame 0 to frame 4."""
        track = make_linear_track({0: IDENTITY, 4: make_rotation(degrees)})
        settings = Settings(**options)
        return ExportedTrack(
            "Rig", "Walk", bone_name, track, settings, *bake_tracks([track], settings)
        )

    return bake_rotation
