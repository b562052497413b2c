"""Tracks the installed draw handlers, so that removing them needs no drawing code."""

from collections.abc import Callable

from bpy.types import SpaceGraphEditor, SpaceView3D

_handles: list[tuple[type[SpaceView3D | SpaceGraphEditor], object]] = []


def add_draw_handler(
    space: type[SpaceView3D | SpaceGraphEditor],
    callback: Callable[[], None],
    stage: str,
) -> None:
    """Call `callback` whenever the main region of a `space` editor reaches `stage`."""
    _handles.append((space, space.draw_handler_add(callback, (), "WINDOW", stage)))


def has_draw_handlers() -> bool:
    """Return whether any handler is installed."""
    return bool(_handles)


def remove_draw_handlers() -> None:
    """Remove every handler. It must not be called from one."""
    while _handles:
        space, handle = _handles.pop()
        space.draw_handler_remove(handle, "WINDOW")
