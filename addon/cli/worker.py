"""Runs the files in a child process, so that one which crashes Blender does not stop the rest.

The worker is the same command line again, with `FIRST_FILE_VARIABLE` set. It answers in marked
JSON lines. Blender's own output is discarded: it holds users' text unescaped, and tracebacks.
"""

import json
import os
from argparse import Namespace
from collections.abc import Generator, Sequence
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import NoReturn

from ...core.model.progress import ProgressCallback
from .results import CommandResult, create_error_result

FIRST_FILE_VARIABLE = "SLERP_BAKE_WORKER_FIRST_FILE"
STOP_TIMEOUT_SECONDS = 10
_MARKER = b"slerp-bake message: "


def run_workers(
    process_arguments: Sequence[str], options: Namespace, report_progress: ProgressCallback
) -> Generator[CommandResult, None, None]:
    """Yield each file's result. A worker that stops early is replaced at the next file."""
    index = 0
    while index < len(options.files):
        environment = os.environ | {FIRST_FILE_VARIABLE: str(index)}
        with Popen(
            process_arguments, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=environment
        ) as worker:
            assert worker.stdout is not None
            try:
                for line in worker.stdout:
                    if line.startswith(_MARKER) and line.endswith(b"\n"):
                        kind, *values = json.loads(line.removeprefix(_MARKER))
                        if kind == "progress":
                            report_progress(*values)
                        else:
                            index += 1
                            yield CommandResult(*values)
            except BaseException:
                worker.stdout.close()
                _stop_worker(worker)
                raise
        if index < len(options.files):
            message = f"Blender stopped with code {worker.returncode}; check that it can open it"
            yield create_error_result(options.files[index], message)
            index += 1


def _stop_worker(worker: Popen[bytes]) -> None:
    """Let it remove its temporary files, and see that no file changes after this process ends."""
    worker.terminate()
    try:
        worker.wait(STOP_TIMEOUT_SECONDS)
    except TimeoutExpired:
        worker.kill()
        worker.wait()


def serve_files(options: Namespace) -> NoReturn:
    """The worker's side of `run_workers`."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send_message(*message: object) -> None:
        pipe.write(b"\n%s%s\n" % (_MARKER, json.dumps(message).encode()))
        pipe.flush()

    exit_code = 1
    try:
        from .commands import run_command  # imports bpy, which the parent process does without

        options.report_progress = lambda *counts: send_message("progress", *counts)
        for path in options.files[int(os.environ[FIRST_FILE_VARIABLE]) :]:
            send_message("result", *run_command(path, options))
        exit_code = 0
    finally:
        os._exit(exit_code)  # Blender's shutdown has nothing to save, and can hang
