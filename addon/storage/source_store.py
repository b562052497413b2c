"""The hidden action that holds the curves which a baked action is not showing.

Its data paths resolve to nothing, so Blender's exporters skip it. Copies of an action share one
store, so a store is replaced and never edited.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from bpy.types import Action, FCurve

from ..blender import actions, compat, fcurves
from ..blender.fcurves import Curve, CurveView
from ..blender.transaction import Transaction

Version: TypeAlias = Literal["source", "baked", "base", "origin"]

StoreContents: TypeAlias = Mapping[tuple[str, int], Curve]
"""Curves by data path and array index."""


def format_store_path(slot_key: str, track_index: int, version: Version) -> str:
    return f"{format_slot_prefix(slot_key)}[{track_index}].{version}"


def format_slot_prefix(slot_key: str) -> str:
    return f"slerp_bake[{slot_key}]"


def get_slot_prefix(store_path: str) -> str:
    return store_path.partition("]")[0] + "]"


def read_store(store: Action | None) -> StoreContents:
    channelbags = compat.get_channelbags(store).values() if store else ()
    return {
        (fcurve.data_path, fcurve.array_index): CurveView(fcurve)
        for channelbag in channelbags
        for fcurve in channelbag.fcurves
    }


def create_store(transaction: Transaction, action: Action, contents: StoreContents) -> Action:
    """Return a new store for `action`. `contents` must not be empty.

    It starts as a copy of the action that holds most of `contents`, since Blender copies an
    action several times faster than Python copies its F-curves.
    """
    views = {key: curve.fcurve for key, curve in contents.items() if isinstance(curve, CurveView)}
    counts: Counter[Any] = Counter({action: 0})
    counts.update(fcurve.id_data for fcurve in views.values())
    ((template, _),) = counts.most_common(1)
    store = transaction.copy_action(template)
    store.name = actions.append_suffix(f".{action.name}", ".source")
    actions.clear_custom_properties(store)

    paths_by_fcurve = {fcurve: data_path for (data_path, _), fcurve in views.items()}
    inherited = _keep_fcurves(template, store, paths_by_fcurve)
    channelbags = compat.get_channelbags(store).values()
    channelbag = max(channelbags, key=lambda channelbag: bool(channelbag.fcurves))
    for (data_path, index), curve in contents.items():
        if index in inherited[data_path]:
            continue
        if isinstance(curve, CurveView):
            actions.clone_fcurve(curve.fcurve, channelbag, data_path)
        else:
            fcurves.write_curve(compat.add_fcurve(channelbag, data_path, index, ""), curve)
    compat.remove_empty_slots(store)  # an empty slot fits any object, so it could be exported
    return store


def _keep_fcurves(
    template: Action, store: Action, paths_by_fcurve: Mapping[FCurve, str]
) -> dict[str, set[int]]:
    """Rename the copies of the listed F-curves and remove the rest. Return the indices by path."""
    kept, store_channelbags = defaultdict(set), compat.get_channelbags(store)
    for slot, channelbag in compat.get_channelbags(template).items():
        copies = store_channelbags[slot].fcurves
        for original, copy in zip(channelbag.fcurves[:], copies[:]):
            if data_path := paths_by_fcurve.get(original):
                copy.data_path = data_path
                kept[data_path].add(copy.array_index)
            else:
                copies.remove(copy)
    return kept
