"""A linked action cannot be edited, so its users get a local copy that points back to it."""

from zlib import crc32

from bpy.types import Action

from ..blender.data_paths import REST_VALUES
from ..blender.fcurves import CurveView
from .bake_record import ActionRecord
from .change_detection import compute_fingerprint, compute_metadata_fingerprint
from .repository import SlotRepository


def create_link_record(repository: SlotRepository, linked: Action) -> ActionRecord:
    """Return the record for a new local copy of `linked`, which may itself be baked."""
    record = repository.get_record(linked)
    fingerprint = compute_source_fingerprint(repository, linked)
    return ActionRecord(record.slots, record.store, linked, fingerprint)


def has_local_edits(repository: SlotRepository, copy: Action) -> bool:
    """Return whether the copy, with its bakes undone, differs from what was copied."""
    fingerprint = compute_source_fingerprint(repository, copy)
    return fingerprint != repository.get_record(copy).linked_fingerprint


def has_library_changed(repository: SlotRepository, action: Action) -> bool:
    """Return whether `action` is a local copy whose linked original has changed since."""
    record = repository.get_record(action)
    if record.linked is None or record.linked.is_missing:
        return False
    return compute_source_fingerprint(repository, record.linked) != record.linked_fingerprint


def compute_source_fingerprint(repository: SlotRepository, action: Action) -> str:
    """Return a CRC-32 of the whole action, with each baked track replaced by its source."""
    rows = []
    for position, state in enumerate(repository.iter_states(action)):
        curves = {
            (key, index): CurveView(fcurve)
            for key, by_index in state.fcurves.items()
            if key.property_path not in REST_VALUES
            for index, fcurve in by_index.items()
        }
        for key in state.list_rotation_keys():
            curves |= {(key, i): curve for i, curve in enumerate(state.get_source(key)) if curve}
        rows += ((position, *key, i, compute_fingerprint(c)) for (key, i), c in curves.items())
    return f"{crc32(repr((sorted(rows), compute_metadata_fingerprint(action))).encode()):08x}"
