"""What a command returns for one file. It is plain data, which passes between processes."""

from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

JsonObject: TypeAlias = dict[str, object]


class ExitCode(IntEnum):
    """With several input files, the process exits with the highest."""

    SUCCESS = 0
    PROBLEMS_FOUND = 1  # flips remain, a bone was skipped, or a bake failed verification
    INVALID_INPUT = 2  # or any other reason that a file was not processed
    INTERRUPTED = 130


class CommandResult(NamedTuple):
    exit_code: ExitCode
    lines: list[str]  # the first is a summary
    json_fields: JsonObject


def create_error_result(path: Path, message: str) -> CommandResult:
    fields: JsonObject = {"file": str(path), "error": f"{path}: {message}"}
    return CommandResult(ExitCode.INVALID_INPUT, [], fields)
