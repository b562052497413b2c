"""Keeps the state of the active object's bake current, for the panel."""

from functools import partial

import bpy

from ...core.model.errors import SlerpBakeError
from ..scene.selection import list_active_clips
from ..services.bake_summary import BakeSummary, summarize_bakes
from .task_scheduler import task_scheduler


class BakeMonitor:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.summary: BakeSummary | None = None  # None if the object has no bake
        self.error = ""  # why the bake cannot be read
        self._inputs: tuple[str, int] | None = None

    def request_update(self, owner_name: str) -> None:
        """Schedule an update if the object or the file has changed. The panel calls this."""
        if self._inputs != (owner_name, task_scheduler.revision):
            task_scheduler.defer_call("update bake", partial(self.update_summary, owner_name))

    def update_summary(self, owner_name: str) -> None:
        self._inputs, self.error = (owner_name, task_scheduler.revision), ""
        owners = filter(None, [bpy.data.objects.get(owner_name)])
        try:
            self.summary = summarize_bakes(list_active_clips(owners), self.summary)
        except SlerpBakeError as error:
            self.summary, self.error = None, str(error)


bake_monitor = BakeMonitor()
