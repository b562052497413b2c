"""The entry points: run a command on each file, and print only results to standard output."""

import json
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing, suppress
from importlib.util import find_spec

from .parser import build_parser
from .results import ExitCode
from .terminal import print_message, print_progress, print_results
from .worker import FIRST_FILE_VARIABLE, run_workers, serve_files


def console() -> int:
    """Run the `slerp-bake` script, and return its exit code."""
    if find_spec("bpy") is None:
        print_message(
            "slerp-bake needs Blender's bpy module. In the project's directory, with Python 3.11 "
            'or 3.13, run: pip install ".[blender]"'
        )
        return int(ExitCode.INVALID_INPUT)
    # -P keeps the working directory, which holds the user's files, off the import path.
    script = f"from {__name__} import console; console()"
    return main(sys.argv[1:], "slerp-bake", [sys.executable, "-P", "-c", script, *sys.argv[1:]])


def main(arguments: Sequence[str], program_name: str, process_arguments: Sequence[str]) -> int:
    """Run the command in `arguments`, and return the highest exit code among its files.

    `process_arguments` starts a process that calls this function again, as a worker.
    """
    for number in (signal.SIGINT, signal.SIGTERM):  # so that the worker and temporary files go too
        signal.signal(number, signal.default_int_handler)
    try:
        options = build_parser(program_name).parse_args(arguments)
        if FIRST_FILE_VARIABLE in os.environ:
            serve_files(options)
        return int(_run_files(options, process_arguments))
    except SystemExit as exit_request:  # Blender would print a traceback for it
        return int(exit_request.code or 0)
    except KeyboardInterrupt:
        message, exit_code = "Interrupted", ExitCode.INTERRUPTED
    except OSError as error:  # as for a closed pipe or a full device
        message, exit_code = f"Cannot deliver the results: {error.strerror}", ExitCode.INVALID_INPUT
    with suppress(OSError):
        print_message(message)
    return int(exit_code)


def _run_files(options: Namespace, process_arguments: Sequence[str]) -> int:
    files, exit_code = [], ExitCode.SUCCESS
    with closing(run_workers(process_arguments, options, print_progress)) as results:
        for number, path in enumerate(options.files, 1):
            if len(options.files) > 1:
                print_message(f"[{number}/{len(options.files)}] {path}")
            result = next(results)
            files.append(result.json_fields)
            exit_code = max(exit_code, result.exit_code)
            if "error" in result.json_fields:
                print_message(str(result.json_fields["error"]))
            elif not options.json:
                print_results(result.lines)
    if options.json:
        document = {"format": 1, "command": options.command, "files": files}
        print_results(json.dumps(document, indent=2).splitlines())
    return exit_code
