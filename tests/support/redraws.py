"""Times the extension's draw callbacks, in a real window."""

BUILD_LARGE_RIG = """
import numpy as np
compat = import_addon_module("blender.compat")
data_paths = import_addon_module("blender.data_paths")
with override_context("VIEW_3D"):
    bpy.ops.object.mode_set(mode="EDIT")
    for index in range({bones} - len(get_rig().data.edit_bones)):
        get_rig().data.edit_bones.new(f"bone.{{index}}").tail = 0, 0, 0.1
    bpy.ops.object.mode_set(mode="POSE")
action, slot = compat.create_action("Long", get_rig())
times, rng = np.linspace(1, {frames}, {frames} // 10).round(), np.random.default_rng(1)
for bone in get_rig().pose.bones.keys():
    signs = np.where(rng.random(len(times)) < 0.001, -1, 1)
    for index in range(4):
        path = data_paths.join_path(bone, "rotation_quaternion")
        curve = compat.create_fcurve(action, slot, path, index, bone)
        values = signs * ((index == 0) + rng.uniform(-0.3, 0.3, len(times)))
        curve.keyframe_points.add(len(times))
        curve.keyframe_points.foreach_set("co", np.stack((times, values), 1).ravel())
        curve.update()
with override_context("VIEW_3D"):
    bpy.ops.slerp_bake.analyze(bones="ALL")
"""

# Wraps every function that Blender calls to draw. The overlays are wrapped before they are added.
INSTALL_TIMERS = """
import collections, time
elapsed_seconds = collections.Counter()
OVERLAYS = {"VIEW_3D": "Arcs", "GRAPH_EDITOR": "Graph Editor overlay"}
def instrument_functions(name, component, *functions):
    for function in functions:
        def call_timed(*arguments, original=getattr(import_addon_module(name), function)):
            start = time.perf_counter()
            result = original(*arguments)
            label = component or OVERLAYS[bpy.context.area.type]
            elapsed_seconds[label] += time.perf_counter() - start
            return result
        setattr(import_addon_module(name), function, call_timed)
for module in ("ui.panels.main_panel", "ui.panels.bake_panel", "ui.panels.compare_panel"):
    names = [name for name in dir(import_addon_module(module)) if name.endswith("_panel")]
    instrument_functions(module, "Panel", *names)
instrument_functions("ui.panels.lists", "Panel", "draw_finding_row", "draw_bone_row")
instrument_functions("ui.panels.lists", "Panel", "filter_findings", "filter_bones")
instrument_functions("ui.drawing.overlays", None, "_draw_if_panel_visible")
def time_redraw():
    elapsed_seconds.clear()
    with override_context("VIEW_3D"):
        bpy.ops.wm.redraw_timer(type="DRAW_WIN_SWAP", iterations=1)
    return dict(elapsed_seconds)
"""


def measure_redraw_times(window, bones, frames):
    """Return the median milliseconds per component, and their total with the sidebar hidden."""
    window.run_code(INSTALL_TIMERS)
    window.open_demo()
    window.open_graph_editor()
    window.run_code(BUILD_LARGE_RIG.format(bones=bones, frames=frames))
    window.wait_until("is_report_measured()", timeout_seconds=300)

    def measure_medians():
        runs = window.evaluate("[time_redraw() for _ in range(31)]")
        return {
            component: 1000 * sorted(run[component] for run in runs)[15] for component in runs[-1]
        }

    visible_timings = measure_medians()
    window.run_code("get_area('VIEW_3D').spaces[0].show_region_ui = False")
    window.wait_until_stable()
    return visible_timings | {"All, with the sidebar hidden": sum(measure_medians().values())}
