"""Runs the panel's work from a timer. Only drawing starts it, so a hidden panel costs nothing."""

from collections.abc import Callable, Hashable
from time import perf_counter

import bpy

from .editors import redraw_editors

DEBOUNCE_SECONDS = 0.1  # the file is read again only once a drag has paused for this long


class TaskScheduler:
    def __init__(self) -> None:
        self.revision = 0  # goes up whenever the file may have changed
        self.key_revision = 0  # goes up whenever an action may have changed
        self._timer_callback = self._run_tasks  # Blender identifies a timer by this object
        self._tasks: dict[Hashable, Callable[[], None]] = {}
        self._debounce_deadline = 0.0

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    def note_change(self, *, has_key_edits: bool = True) -> None:
        """Make the next redraw schedule whatever depends on the file."""
        self.revision += 1
        self.key_revision += has_key_edits
        self._debounce_deadline = perf_counter() + DEBOUNCE_SECONDS

    def defer_call(self, key: Hashable, callback: Callable[[], None]) -> None:
        """Run `callback` once, outside drawing. It replaces a pending one with the same `key`."""
        self._tasks[key] = callback
        if not bpy.app.timers.is_registered(self._timer_callback):
            bpy.app.timers.register(self._timer_callback)

    def cancel_tasks(self) -> None:
        self._tasks.clear()
        if bpy.app.timers.is_registered(self._timer_callback):
            bpy.app.timers.unregister(self._timer_callback)

    def _run_tasks(self) -> float | None:
        """Return the seconds until the next call, or None to leave that to the next redraw."""
        if (delay := self._debounce_deadline - perf_counter()) > 0:
            return delay
        while self._tasks:
            self._tasks.pop(next(iter(self._tasks)))()
        redraw_editors()
        return None


task_scheduler = TaskScheduler()
