"""Saves a benchmark's scene, times jobs on fresh copies of it, and prints Markdown tables."""

import os
import random
import tempfile
import time
from pathlib import Path

import bpy

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
SCENE_PATH = Path(TEMPORARY_DIRECTORY.name, "scene.blend")
OUTPUT = os.fdopen(os.dup(1), "w")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", file=OUTPUT, flush=True)


def print_heading(*cells):
    print(file=OUTPUT)
    print_row(*cells)
    print_row(*["---"] * len(cells))


def save_scene(build):
    bpy.ops.wm.read_homefile(use_empty=True)
    build()
    bpy.ops.wm.save_as_mainfile(filepath=str(SCENE_PATH), compress=False)


def measure_job_ms(job, setup=None):
    """Milliseconds, on a fresh copy of the scene, until Blender has evaluated the result."""
    bpy.ops.wm.open_mainfile(filepath=str(SCENE_PATH), use_scripts=False)
    if setup:
        setup()
    bpy.context.view_layer.update()
    start = time.perf_counter()
    job()
    bpy.context.view_layer.update()
    return (time.perf_counter() - start) * 1000


def measure_side_by_side_ms(jobs, run_count):
    """Each (job, setup)'s best time, from interleaved runs, so that a load spike affects all.

    The order is shuffled, since a job's time depends on the memory that the last one freed.
    """
    rng, times = random.Random(0), [[] for _ in jobs]
    for _ in range(run_count):
        for index in rng.sample(range(len(jobs)), len(jobs)):
            times[index].append(measure_job_ms(*jobs[index]))
    return list(map(min, times))


def measure_best_ms(job, setup=None, run_count=5):
    return min(measure_job_ms(job, setup) for _ in range(run_count))
