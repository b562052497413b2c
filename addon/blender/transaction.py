"""Makes a command complete or change nothing."""

from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import ID, Action

from . import actions, compat


class Transaction:
    """Every change goes through a method that records how to revert it."""

    def __init__(self) -> None:
        self._rollback = ExitStack()
        self._created: set[Action] = set()
        self._backups: dict[Action, Action] = {}
        self._removed: set[Action] = set()
        self._removed_if_unused: set[Action] = set()

    def add_rollback(self, revert: Callable[..., object], *arguments: object) -> None:
        self._rollback.callback(revert, *arguments)

    def set_attribute(self, target: object, name: str, value: object) -> None:
        previous = getattr(target, name)
        is_array = hasattr(previous, "__len__") and not isinstance(previous, str)
        self.add_rollback(setattr, target, name, previous[:] if is_array else previous)
        setattr(target, name, value)

    def set_custom_property(self, data_block: ID, name: str, value: object | None) -> None:
        """Set a custom property, or delete it if `value` is None."""
        previous: Any = data_block.get(name)
        previous = previous.to_dict() if hasattr(previous, "to_dict") else previous
        self.add_rollback(_replace_custom_property, data_block, name, previous)
        _replace_custom_property(data_block, name, value)

    def copy_action(self, action: Action) -> Action:
        """Return a local copy, which a rollback removes."""
        copy: Any = action.copy()
        self._created.add(copy)
        return copy

    def back_up_fcurves(self, action: Action) -> None:
        """Call before editing the F-curves of `action`."""
        if action not in self._created and action not in self._backups:
            backup = self._backups[action] = self.copy_action(action)
            actions.clear_custom_properties(backup)
            self.add_rollback(actions.copy_all_fcurves, backup, action)

    def copy_metadata(self, source: Action, target: Action, excluded: Container[str]) -> None:
        """Copy the markers, the frame range and the custom properties not in `excluded`."""
        backup = self.copy_action(target)
        self.remove_action(backup)
        self.add_rollback(actions.copy_metadata, backup, target, excluded)
        actions.copy_metadata(source, target, excluded)

    def remove_action(self, action: Action, *, only_if_unused: bool = False) -> None:
        """Remove `action` on commit."""
        (self._removed_if_unused if only_if_unused else self._removed).add(action)

    def commit(self) -> None:
        for action in self._removed:
            actions.clear_custom_properties(action)
        unused = {action for action in self._removed_if_unused if not action.users}
        _remove_actions(self._removed | unused | set(self._backups.values()))

    def roll_back(self) -> None:
        self._rollback.close()
        for action in self._created:
            actions.clear_custom_properties(action)
        _remove_actions(self._created)


@contextmanager
def open_transaction() -> Iterator[Transaction]:
    transaction = Transaction()
    try:
        yield transaction
    except BaseException:
        transaction.roll_back()
        raise
    transaction.commit()


def _replace_custom_property(data_block: ID, name: str, value: object | None) -> None:
    compat.delete_custom_properties(
        data_block, [name]
    )  # assigning over a group would merge into it
    if value is not None:
        data_block[name] = value


def _remove_actions(removed: set[Action]) -> None:
    if removed:
        bpy.data.batch_remove(list(removed))  # one at a time takes quadratic time
