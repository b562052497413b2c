"""The callbacks that run, last added first, when the extension is disabled."""

from contextlib import ExitStack

teardown_stack = ExitStack()
