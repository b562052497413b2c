"""Values that draw callbacks derive from the report and reuse between redraws."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

_Value = TypeVar("_Value")


class DrawCache:
    """Holds one value per key, with the inputs that it was built from."""

    def __init__(self) -> None:
        self._items: dict[Hashable, tuple[object, object]] = {}

    def get_or_build(self, key: Hashable, inputs: object, build: Callable[[], _Value]) -> _Value:
        """Return the value for `key`, calling `build` if it is absent or `inputs` changed."""
        item = self._items.get(key)
        if item is None or item[0] != inputs:
            item = self._items[key] = inputs, build()
        return cast(_Value, item[1])

    def discard(self, key: Hashable) -> None:
        """Remove `key` if it is present."""
        self._items.pop(key, None)

    def clear(self) -> None:
        """Remove every value."""
        self._items.clear()


draw_cache = DrawCache()
