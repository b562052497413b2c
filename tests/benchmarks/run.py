"""Times the whole operator beside its peers, in one run, and prints Markdown tables.

    python tests/benchmarks/run.py [SECTION...]

Sections: peers, reduction, commands, wide, rigify, props, scale, growth, interfaces, window. Each
time is the best of several runs on a fresh copy of the scene, except in reduction and growth. Scale
needs Linux, and window a display and SLERP_BAKE_BLENDER.
"""

import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import peers, workloads
from benchmarks.harness import (
    OUTPUT,
    SCENE_PATH,
    TEMPORARY_DIRECTORY,
    measure_best_ms,
    measure_job_ms,
    measure_side_by_side_ms,
    print_heading,
    print_row,
    save_scene,
)
from benchmarks.key_reduction import print_reduction_section
from benchmarks.rigify import print_rigify_section

import slerp_bake
from build_zip import build_zip
from slerp_bake.addon.blender import compat
from slerp_bake.addon.services.report import measure_entries
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.pipelines.bake import bake_tracks
from support import large_scenes
from support.oracle import measure_degrees
from support.redraws import measure_redraw_times
from support.scenes import (
    RIGS,
    evaluate_curve_poses,
    get_last_report,
    get_rotation_curves,
    list_key_frames,
    open_shared_rig,
    ops,
    select_objects,
)
from support.window import Window


def iter_saved_scenes(builders):
    """Save each scene to SCENE_PATH, and yield its name."""
    for name, build in builders.items():
        if build is not workloads.load_motion_capture or RIGS.is_dir():
            save_scene(build)
            yield name


def print_peers_section():
    print_heading("Work", "Tool", "ms", "Ratio", "Key pose error", "Largest change")
    tools = {"Slerp Bake": ops.bake, **peers.PEERS}
    for name in iter_saved_scenes(workloads.PEER_WORKLOADS):
        rig = bpy.context.object
        bones = [bone for bone in rig.pose.bones.keys() if get_rotation_curves(rig, bone)[0]][:8]
        key_frames = {bone: list_key_frames(get_rotation_curves(rig, bone)[0]) for bone in bones}
        all_frames = {bone: np.arange(frames[0], frames[-1]) for bone, frames in key_frames.items()}
        source = evaluate_bone_poses(key_frames), evaluate_bone_poses(all_frames)
        times = measure_side_by_side_ms([(job,) for job in tools.values()], 15)
        for (tool, job), ms in zip(tools.items(), times):
            measure_job_ms(job)
            gaps = (
                measure_degrees(evaluate_bone_poses(f), expected).max()
                for f, expected in zip((key_frames, all_frames), source)
            )
            errors = ("" if "alone" in tool else f"{gap:.2g}°" for gap in gaps)
            print_row(name, tool, f"{ms:.1f}", f"{ms / times[0]:.2f}", *errors)
            name = ""


def evaluate_bone_poses(frames_by_bone):
    rig = bpy.context.object
    return np.concatenate(
        [evaluate_curve_poses(rig, frames, bone) for bone, frames in frames_by_bone.items()]
    )


def print_commands_section():
    """Each command's time over a first bake's, in interleaved runs."""

    def make_export_job(suffix):
        return lambda: ops.export(filepath=str(SCENE_PATH.with_suffix(suffix)))

    def show_source():
        ops.play(baked=False)

    jobs = {
        "Bake, ms": (ops.bake,),
        "Bake again": (ops.bake, ops.bake),
        "Source": (show_source, ops.bake),
        "Baked": (ops.play, lambda: (ops.bake(), show_source())),
        "Restore": (ops.restore, ops.bake),
        "Verify": (ops.verify, ops.bake),
        "Apply": (ops.apply, ops.bake),
        "JSON": (make_export_job(".json"),),
        "CSV": (make_export_job(".csv"),),
    }
    print_heading("Work", *jobs)
    for name in iter_saved_scenes(workloads.PEER_WORKLOADS):
        first, *rest = measure_side_by_side_ms(list(jobs.values()), 15)
        print_row(name, f"{first:.1f}", *(f"{ms / first:.2f}×" for ms in rest))


def print_wide_section():
    jobs = {
        "Bake Action": (peers.bake_action, None, 2),
        "Bake": (ops.bake,),
        "Spline": (lambda: ops.bake(method="SPLINE"), None, 3),
        "Sparse": (lambda: ops.bake(key_density="SPARSE"), None, 2),
        "Convert": (lambda: ops.convert_rotation_mode(rotation_mode="AUTO_EULER"), None, 2),
        "Analyze": (ops.analyze,),
        "Fix Flips": (ops.fix_flips,),
        "Step metrics": (lambda: measure_entries(get_last_report().entries), ops.analyze, 2),
    }
    print_heading("Work", *jobs)
    for name in iter_saved_scenes(workloads.PEER_WORKLOADS | workloads.OTHER_WORKLOADS):
        print_row(name, *(f"{measure_best_ms(*job):.0f}" for job in jobs.values()))

    print_heading("All actions of", "Keys written", "Bake", "Analyze", "Fix Flips", "Verify")
    for path in sorted(RIGS.glob("*.[bgf]*")) if RIGS.is_dir() else ():

        def build_scene(path=path):
            open_shared_rig(path.name)
            select_objects(*(o for o in bpy.context.view_layer.objects if o.animation_data))

        def bind_all_actions(operator):
            return lambda: operator(actions="ALL")

        save_scene(build_scene)
        times = [
            measure_best_ms(bind_all_actions(operator))
            for operator in (ops.bake, ops.analyze, ops.fix_flips)
        ]
        times.append(measure_best_ms(bind_all_actions(ops.verify), bind_all_actions(ops.bake)))
        baked = [a for a in bpy.data.actions if "slerp_bake" in a]
        baked_curves = (
            c
            for a in baked
            for slot in compat.get_slot_names(a)
            for c in compat.list_fcurves(a, slot)
        )
        keys = sum(len(c.keyframe_points) for c in baked_curves if "rotation" in c.data_path)
        print_row(f"`{path.name}`", f"{keys:,}", *(f"{ms:.1f}" for ms in times))


def print_props_section():
    def bake_visual_action():
        bpy.ops.nla.bake(frame_end=100, visual_keying=True, bake_types={"OBJECT"})

    print_heading("Constrained props, 100 frames", "Scan Pose, ms", "Bake Action, visual keying")
    for count in (30, 300):
        save_scene(lambda count=count: workloads.build_tracking_props(count))
        jobs = [(lambda: ops.analyze(evaluated_pose=True),), (bake_visual_action,)]
        print_row(count, *(f"{ms:.0f}" for ms in measure_side_by_side_ms(jobs, 3)))


MEMORY_SCRIPT = """
import re, sys, bpy, slerp_bake
from pathlib import Path
slerp_bake.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
def read_megabytes(name):
    return int(re.search(name + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
Path("/proc/self/clear_refs").write_text("5")
before = read_megabytes("VmRSS")
operator_class = bpy.types.Operator.bl_rna_get_subclass_py("SLERP_BAKE_OT_bake")
execute = operator_class.execute
def execute_and_measure(self, context):
    result = execute(self, context)
    print(read_megabytes("VmHWM") - before, file=sys.stderr)
    return result
operator_class.execute = execute_and_measure
bpy.ops.slerp_bake.bake()
print(read_megabytes("VmHWM") - before, file=sys.stderr)
slerp_bake.unregister()
"""
BYTES_PER_KEY = 72  # sizeof(BezTriple) in Blender


def print_scale_section():
    print_heading(
        "Bones × frames", "ms", "Times the first", "Keys, MB", "Peak", "Peak once evaluated"
    )
    first = None
    for bones, frames in ((100, 1000), (1000, 1000), (100, 10_000), (1, 1_000_000)):
        save_scene(
            lambda bones=bones, frames=frames: workloads.build_sparse_rig(bones, frames, "LINEAR")
        )
        ms = measure_best_ms(ops.bake, run_count=15)
        first = first or ms
        peaks = run_python(MEMORY_SCRIPT, SCENE_PATH)[-2:]
        keys = 4 * bones * frames * BYTES_PER_KEY / 2**20
        memory = (f"{keys:.0f}", *(f"{float(peak) / keys:.2f}×" for peak in peaks))
        print_row(f"{bones:,} × {frames:,}", f"{ms:.1f}", f"{ms / first:.1f}", *memory)


GROWTH_RUN_COUNTS = {150: 3, 1500: 1}  # by item count
GROWTH_SCENES = {
    "Objects": large_scenes.build_objects,
    "Actions": large_scenes.build_objects_with_unassigned_actions,
    "Slots": large_scenes.build_slots,
    "NLA tracks": large_scenes.build_nla_tracks,
    "Fading NLA tracks": large_scenes.build_fading_nla_tracks,
}


def measure_cpu_ms(function):
    start = time.process_time()
    function()
    return (time.process_time() - start) * 1000


def measure_commands(build_scene, item_count, run_count):
    """Each command's median CPU milliseconds, with and without Blender's evaluation."""
    save_scene(lambda: build_scene(item_count))
    timings = defaultdict(list)
    for _ in range(run_count):
        bpy.ops.wm.open_mainfile(filepath=str(SCENE_PATH), use_scripts=False)
        bpy.context.view_layer.update()
        for label, run_command in large_scenes.list_commands(SCENE_PATH.with_suffix(".json")):
            timings[label].append(measure_command(run_command))
    return {label: np.median(rows, axis=0) for label, rows in timings.items() if label}


def measure_command(run_command):
    """`bpy.ops` evaluates the scene before it returns, so the command is timed inside it."""
    command_ms = []

    def wrap_execute(execute):
        def execute_timed(self, context):
            start = time.process_time()
            result = execute(self, context)
            command_ms.append((time.process_time() - start) * 1000)
            return result

        return execute_timed

    with ExitStack() as patches:
        for name in dir(ops):
            operator_class = bpy.types.Operator.bl_rna_get_subclass_py(getattr(ops, name).idname())
            if execute := getattr(operator_class, "execute", None):
                patches.enter_context(
                    patch.object(operator_class, "execute", wrap_execute(execute))
                )
        total_ms = measure_cpu_ms(lambda: (run_command(), bpy.context.view_layer.update()))
    return total_ms, command_ms[-1]


def print_growth_section():
    """Linear growth gives a ratio of 10. CPU time is less affected by other processes."""
    sizes = [f"{count:,}, CPU ms" for count in GROWTH_RUN_COUNTS]
    print_heading("Scene", "Command", *sizes, "Ratio", "Ratio without Blender's evaluation")
    for name, build_scene in GROWTH_SCENES.items():
        if build_scene is large_scenes.build_slots and not compat.HAS_SLOTS:
            continue
        small, large = (measure_commands(build_scene, *item) for item in GROWTH_RUN_COUNTS.items())
        for label in small:
            ratios = (f"{ratio:.1f}" for ratio in large[label] / small[label])
            print_row(name, label, f"{small[label][0]:.0f}", f"{large[label][0]:.0f}", *ratios)
            name = ""


ENABLE_SCRIPT = """
import sys, time, bpy
start = time.perf_counter()
import slerp_bake
slerp_bake.register()
print(1000 * (time.perf_counter() - start), file=sys.stderr)
slerp_bake.unregister()
"""


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, check=True).stderr.split()


def print_interfaces_section():
    def measure_process(*command):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            times.append(time.perf_counter() - start)
        return f"{1000 * min(times):.0f}"

    print_heading("Interface", "ms")
    print_row(
        "Enabling the extension",
        f"{min(float(run_python(ENABLE_SCRIPT)[-1]) for _ in range(3)):.1f}",
    )
    save_scene(next(iter(workloads.PEER_WORKLOADS.values())))
    ops.analyze()
    tracks = [entry.track for entry in get_last_report().entries]
    print_row(
        "The core's `bake`, alone",
        f"{measure_best_ms(lambda: bake_tracks(tracks, Settings())):.1f}",
    )
    api_job = (lambda: slerp_bake.bake(bpy.context.object),)
    api_ms, operator_ms = measure_side_by_side_ms([api_job, (ops.bake,)], 7)
    print_row("`slerp_bake.bake`", f"{api_ms:.1f}")
    print_row("The operator", f"{operator_ms:.1f}")
    command, baked = Path(sys.executable).with_name("slerp-bake"), SCENE_PATH.with_stem("baked")
    open_script = "import bpy, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1])"
    print_row(
        "Starting Blender and opening the file, alone",
        measure_process(sys.executable, "-c", open_script, SCENE_PATH),
    )
    print_row("`slerp-bake check`", measure_process(command, "check", SCENE_PATH))
    print_row("`slerp-bake bake`", measure_process(command, "bake", SCENE_PATH, "-o", baked))
    for label, *options in (
        ("`slerp-bake bake`, sparse", "bake", "--key-density", "sparse"),
        ("`slerp-bake fix`", "fix"),
        ("`slerp-bake convert`", "convert", "--rotation-mode", "auto_euler"),
    ):
        output_path = SCENE_PATH.with_stem("output")
        print_row(label, measure_process(command, *options, SCENE_PATH, "-o", output_path))
    print_row("`slerp-bake verify`", measure_process(command, "verify", baked))
    print_row(
        "`slerp-bake export`, JSON",
        measure_process(command, "export", baked, "-o", SCENE_PATH.with_suffix(".json")),
    )


def print_window_section():
    window = Window(build_zip(TEMPORARY_DIRECTORY.name))
    print_heading(f"Drawing on Blender {window.evaluate('bpy.app.version_string')}", "ms a redraw")
    try:
        for name, ms in measure_redraw_times(window, bones=500, frames=10_000).items():
            print_row(name, f"{ms:.2f}")
    finally:
        window.close()


SECTIONS = {
    "peers": print_peers_section,
    "reduction": print_reduction_section,
    "commands": print_commands_section,
    "wide": print_wide_section,
    "rigify": print_rigify_section,
    "props": print_props_section,
    "scale": print_scale_section,
    "growth": print_growth_section,
    "interfaces": print_interfaces_section,
    "window": print_window_section,
}

if __name__ == "__main__":
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Blender's messages
    print(f"Blender {bpy.app.version_string}, NumPy {np.__version__}", file=OUTPUT)
    slerp_bake.register()
    for section in sys.argv[1:] or [name for name in SECTIONS if name != "window"]:
        SECTIONS[section]()
    slerp_bake.unregister()
