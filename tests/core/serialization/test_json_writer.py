import hashlib
import json
import struct
from math import atan2, degrees, sqrt

import numpy as np
from pytest import approx

from slerp_bake.core.serialization.json_writer import to_json
from support.oracle import make_rotation


def test_document_contains_the_samples_and_their_names(make_exported_track):
    document = json.loads(to_json([make_exported_track(precision="Q16")]))
    assert (document["format"], document["ticks_per_frame"]) == (1, 2**24)
    (track,) = document["tracks"]
    assert (track["object"], track["action"], track["bone"]) == ("Rig", "Walk", "Bone")
    assert (track["rotation_mode"], track["settings"]["precision"]) == ("QUATERNION", "Q16")
    assert (track["ticks"], track["holds"]) == ([frame << 24 for frame in range(5)], [])
    expected = [[round(x * 2**16) for x in make_rotation(30 * frame)] for frame in range(5)]
    assert track["quaternions"] == expected


def test_digests_can_be_recomputed_from_the_document(make_exported_track):
    document = json.loads(to_json([make_exported_track("A"), make_exported_track("B", 50)]))
    digests = []
    for track in document["tracks"]:
        components = np.transpose(track["quaternions"]).ravel().tolist()
        digests.append(
            hashlib.sha256(struct.pack("<5q20i5x", *track["ticks"], *components)).digest()
        )
    assert [track["digest"] for track in document["tracks"]] == [d.hex() for d in digests]
    assert document["digest"] == hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def test_summary_uses_the_method_of_each_track(make_exported_track):
    items = [make_exported_track("A"), make_exported_track("B", method="NLERP")]
    slerp, nlerp = (track["summary"] for track in json.loads(to_json(items))["tracks"])
    first_step = 2 * degrees(atan2(sqrt(3) / 8, 7 / 8))  # a quarter of the way along the chord
    for summary, smallest, largest in ((slerp, 30, 30), (nlerp, first_step, 60 - first_step)):
        assert summary["smallest_step_degrees"] == approx(smallest, abs=1e-4)
        assert summary["largest_step_degrees"] == approx(largest, abs=1e-4)
        assert summary["uniformity"] == approx(largest / smallest, abs=1e-4)
        assert summary["nlerp_slerp_gap_degrees"] == approx(30 - first_step, abs=1e-4)


def test_tracks_are_sorted_by_name_with_the_object_first(make_exported_track):
    items = [make_exported_track(name) for name in ("B", "", "A")]
    assert [track["bone"] for track in json.loads(to_json(items))["tracks"]] == [None, "A", "B"]
    assert to_json(items) == to_json(items[::-1])
