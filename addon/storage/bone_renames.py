"""Recognises renamed bones. Blender renames the curves in an action, but not what we store.

A rename keeps each curve's position in the action and its values, so matching uses those.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from math import isfinite
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..blender.data_paths import DELTA, OBJECT, PropertyKey
from ..blender.fcurves import CurveSet

_PROBES_PER_CURVE = 3
_UNINFORMATIVE_VALUES = frozenset((0.0, 1.0, -1.0))


class Signature(NamedTuple):
    """Identifies a bone's curves by their values, so a retime does not change it."""

    checksum: int  # CRC-32 of all key values
    probes: tuple[float, ...]  # a few of them, most of which outlast an edit


def compute_signature(curves: CurveSet) -> Signature:
    checksum, probes = 0, set()
    for values in (curve.channel.co[1::2] for curve in curves if curve and curve.channel):
        checksum = crc32(values.tobytes(), checksum)
        probes.update(values[:: -len(values) // _PROBES_PER_CURVE].tolist())
    return Signature(checksum, tuple(sorted(filter(isfinite, probes - _UNINFORMATIVE_VALUES))))


def match_by_position(previous_order: Sequence[str], order: Sequence[str]) -> dict[str, str]:
    """Return old name to new, where a name that is gone has a new one in its position."""
    previous_names, names = set(previous_order), set(order)
    if previous_names <= names:
        return {}
    opcodes = SequenceMatcher(None, previous_order, order, autojunk=False).get_opcodes()
    return {
        old: new
        for opcode, old_start, old_end, new_start, new_end in opcodes
        if opcode == "replace"
        for old, new in zip(previous_order[old_start:old_end], order[new_start:new_end])
        if {OBJECT, DELTA}.isdisjoint((old, new)) and old not in names and new not in previous_names
    }


def match_renamed_bones(
    signatures: Mapping[str, Signature],
    previous_order: Sequence[str],
    order: Sequence[str],
    curves: Mapping[PropertyKey, CurveSet],
) -> dict[str, str]:
    """Return old name to new for the renamed bones among `signatures`, swaps included.

    The orders list a slot's bones as last recorded and now, and `curves` are its rotation curves.
    No two bones of `signatures` end up with one name.
    """
    previous_names = set(previous_order)
    if [bone for bone in order if bone in previous_names] == list(previous_order):
        return {}
    unmoved = {OBJECT, DELTA, *(old for old, new in zip(previous_order, order) if old == new)}
    moved = {bone: signature for bone, signature in signatures.items() if bone not in unmoved}
    candidates = {key: curve_set for key, curve_set in curves.items() if key.bone not in unmoved}
    names = set(order)
    by_name = [(bone, bone) for bone in moved if bone in names]
    by_position = match_by_position(previous_order, order)
    if len(previous_order) == len(order):
        by_position = dict(zip(previous_order, order)) | by_position

    scores = _count_matching_probes({bone: s.probes for bone, s in moved.items()}, candidates)
    checksums = {(key.bone, compute_signature(c).checksum) for key, c in candidates.items()}

    def rank_pair(pair: tuple[str, str]) -> tuple[object, ...]:
        old, new = pair
        is_identical = (new, moved[old].checksum) in checksums
        share = scores[pair] / len(moved[old].probes)
        return is_identical, share, by_position.get(old) == new, old == new

    likely = (pair for pair, score in scores.items() if 2 * score > len(moved[pair[0]].probes))
    by_values = sorted(likely, key=rank_pair, reverse=True)

    matches: dict[str, str] = {}
    taken = set(unmoved)
    for old, new in (*by_values, *by_name, *by_position.items()):
        if old in moved and old not in matches and new not in taken:
            matches[old] = new
            taken.add(new)
    # A bone whose curves are gone, and whose name another bone took, gets a name that was freed.
    displaced = [bone for bone in moved if bone not in matches and bone in taken]
    matches.update(zip(displaced, (bone for bone in list(matches) if bone not in taken)))
    return {old: new for old, new in matches.items() if old != new}


def _count_matching_probes(
    probes: Mapping[str, Sequence[float]], curves: Mapping[PropertyKey, CurveSet]
) -> Counter[tuple[str, str]]:
    """Return, per (old name, current name), how many of the probes occur in the curves."""
    bones_by_probe = defaultdict(list)
    for bone, values in probes.items():
        for value in values:
            bones_by_probe[value].append(bone)
    sorted_probes = np.array([*sorted(bones_by_probe), np.nan], np.float32)
    present = defaultdict(set)
    for (bone, _), curve_set in curves.items():
        for values in (curve.channel.co[1::2] for curve in curve_set if curve and curve.channel):
            is_probe = sorted_probes[np.searchsorted(sorted_probes, values)] == values
            present[bone].update(values[is_probe].tolist())
    return Counter(
        (old, new)
        for new, values in present.items()
        for value in sorted(values)
        for old in bones_by_probe[value]
    )
