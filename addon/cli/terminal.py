"""Prints results and messages, with users' text escaped."""

import sys
from collections.abc import Iterable


def escape_text(text: str) -> str:
    """Return `text` with newlines, escape characters and the like as Python escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def print_results(lines: Iterable[str]) -> None:
    """Raises OSError for a closed pipe or a full device, and leaves nothing to flush at exit."""
    with open(1, "w", errors="backslashreplace", closefd=False) as stream:
        stream.writelines(f"{escape_text(line)}\n" for line in lines)


def print_message(line: str) -> None:
    if sys.stderr:  # None if it is closed
        print(escape_text(line), file=sys.stderr, flush=True)


def print_progress(completed_count: int, total_count: int) -> None:
    """Overwrite one line on a terminal, and leave logs without it."""
    if sys.stderr and sys.stderr.isatty():
        text = f"{100 * completed_count // total_count}%" * (completed_count < total_count)
        print(f"{text:4}", end="\r", file=sys.stderr, flush=True)
