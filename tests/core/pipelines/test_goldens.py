"""The committed bits. These tests need no Blender, so they also run on emulated processors.

A failure here means that output has changed: see "Changing the bits" in docs/development.md.
"""

import csv
from pathlib import Path

import numpy as np
import pytest

from slerp_bake.core.arithmetic import constants
from slerp_bake.core.batching import batch_splitter
from slerp_bake.core.model.settings import ALGORITHM_VERSION, Settings
from slerp_bake.core.pipelines.bake import bake_tracks
from slerp_bake.core.pipelines.convert import convert_tracks
from slerp_bake.core.sampling import sampler
from support.golden_tracks import GOLDENS, format_golden, iter_conversion_cases, iter_golden_cases
from support.oracle import (
    compute_exact_slerp,
    measure_degrees,
    negate_quaternion,
    normalise_vectors,
)
from support.tracks import make_linear_track

DOCS = Path(__file__).parents[3] / "docs"
SPECIFICATION = (DOCS / "specification.md").read_text("utf-8")
VECTORS = list(csv.DictReader((DOCS / "golden-vectors.csv").read_text("utf-8").splitlines()))


def compute_goldens(tracks, settings):
    return {
        track.name: format_golden(baked.compute_digest(), baked.channels, settings.is_sparse)
        for track, baked in zip(tracks, bake_tracks(tracks, settings))
    }


def compute_all_goldens():
    by_settings = {}
    for _, track, settings in iter_golden_cases():
        by_settings.setdefault(settings, []).append(track)
    groups = (compute_goldens(tracks, settings) for settings, tracks in by_settings.items())
    return {name: golden for group in groups for name, golden in group.items()}


def compute_conversion_goldens():
    return {
        name: format_golden("", conversion.channels, include_handles=True).strip()
        for name, track, mode in iter_conversion_cases()
        for conversion in convert_tracks([track], mode, Settings(key_density="SPARSE"))
    }


def parse_quaternion(vector, column):
    return [float(x) for x in vector[column].split()]


def bake_vector(vector):
    keys = {
        0: parse_quaternion(vector, "start"),
        int(vector["frames"]): parse_quaternion(vector, "end"),
    }
    settings = Settings(vector["method"], vector["timing"], vector["precision"])
    (baked,) = bake_tracks([make_linear_track(keys)], settings)
    return baked


def list_mismatched_vectors():
    return [
        vector
        for vector in VECTORS
        if bake_vector(vector).poses[:, int(vector["frame"])].tolist()
        != parse_quaternion(vector, "result")
    ]


def test_every_mode_interpolation_and_setting_gives_its_golden_digest():
    assert GOLDENS["algorithm"] == ALGORITHM_VERSION
    assert compute_all_goldens() == GOLDENS["digests"]


def test_conversions_give_their_golden_digests():
    assert compute_conversion_goldens() == GOLDENS["conversions"]


@pytest.mark.parametrize(("batch_size", "chunk_size"), [(1, 7), (300, 64)])
def test_no_bit_depends_on_batch_or_chunk_size(monkeypatch, batch_size, chunk_size):
    monkeypatch.setattr(batch_splitter, "BATCH_SIZE", batch_size)
    monkeypatch.setattr(sampler, "CHUNK_SIZE", chunk_size)
    assert compute_all_goldens() == GOLDENS["digests"]


def test_a_bake_gives_the_published_vectors():
    assert len(VECTORS) == 99
    assert list_mismatched_vectors() == []


def test_the_published_slerp_vectors_match_exact_slerp_within_their_precision():
    slerps = [vector for vector in VECTORS if vector["method"] == "SLERP"]
    assert len(slerps) > 40
    for vector in slerps:
        start, end = (np.float32(parse_quaternion(vector, c)).tolist() for c in ("start", "end"))
        end = (
            negate_quaternion(end)
            if normalise_vectors(start) @ normalise_vectors(end) < -(2**-14)
            else end
        )
        exact = compute_exact_slerp(start, end, int(vector["frame"]) / int(vector["frames"]))
        tolerance_degrees = {"Q24": 1e-5, "Q16": 0.002}[vector["precision"]]
        assert measure_degrees(parse_quaternion(vector, "result"), exact) < tolerance_degrees, (
            vector
        )


def test_the_specification_states_the_fingerprint_and_its_examples_digest():
    assert constants.compute_fingerprint() in SPECIFICATION
    assert bake_vector(VECTORS[0]).compute_digest() in SPECIFICATION


@pytest.mark.parametrize("name", ["SINE", "COSINE", "ARCTANGENT"])
def test_coarser_constants_change_the_fingerprint_and_fail_the_goldens(monkeypatch, name):
    to_20_bits = tuple((value + 512) >> 10 << 10 for value in getattr(constants, name))
    monkeypatch.setattr(constants, name, to_20_bits)
    assert constants.compute_fingerprint() not in SPECIFICATION
    assert list_mismatched_vectors() != []
    assert compute_all_goldens() != GOLDENS["digests"]
