"""How a long computation reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

ProgressCallback: TypeAlias = Callable[[int, int], None]
"""Takes the number of items that are complete, and their total."""


def ignore_progress(completed_count: int, total_count: int) -> None:
    """The callback for a caller that shows no progress."""
