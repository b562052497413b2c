import csv
import io
from math import atan2, pi, sqrt

import pytest
from pytest import approx

from slerp_bake.core.serialization.csv_writer import to_csv
from support.oracle import make_rotation


def parse_columns(text):
    rows = csv.reader(io.StringIO(text, newline=""))
    return {name: cells for name, *cells in zip(*rows, strict=True)}


def test_empty_export_contains_only_the_header():
    assert to_csv([]) == "object,action,bone,frame,t,w,x,y,z,nlerp_step_bam,slerp_step_bam\r\n"


def test_rows_contain_frame_progress_and_sample(make_exported_track):
    columns = parse_columns(to_csv([make_exported_track(precision="Q16")]))
    assert columns["frame"] == ["0", "1", "2", "3", "4"]
    assert columns["t"] == ["0", "16384", "32768", "49152", "0"]
    for index, name in enumerate("wxyz"):
        expected = [round(make_rotation(30 * frame)[index] * 2**16) for frame in range(5)]
        assert list(map(int, columns[name])) == expected


def test_step_columns_match_the_analytic_steps(make_exported_track):
    columns = parse_columns(to_csv([make_exported_track()]))
    outer_step = atan2(sqrt(3) / 8, 7 / 8) / pi * 65536  # a quarter of the way along the chord
    inner_step = 65536 / 6 - outer_step
    assert list(map(float, columns["slerp_step_bam"])) == approx([0, *[65536 / 12] * 4], abs=0.01)
    assert list(map(float, columns["nlerp_step_bam"])) == approx(
        [0, outer_step, inner_step, inner_step, outer_step], abs=0.01
    )


def test_tracks_with_different_settings_are_sorted_by_name(make_exported_track):
    items = [make_exported_track("B", step=(4, 1)), make_exported_track("A", step=(2, 1))]
    columns = parse_columns(to_csv(items))
    assert (columns["bone"], columns["frame"]) == (list("AAABB"), list("02404"))


@pytest.mark.parametrize(
    ("bone_name", "expected"),
    [
        ('a,"b"\nc', 'a,"b"\nc'),
        ("100%d", "100%d"),
        ("腕.L", "腕.L"),
        *((f"{prefix}1", f"'{prefix}1") for prefix in "=+-@'"),
    ],
)
def test_names_are_quoted_and_formula_prefixes_escaped(make_exported_track, bone_name, expected):
    assert parse_columns(to_csv([make_exported_track(bone_name)]))["bone"] == [expected] * 5
