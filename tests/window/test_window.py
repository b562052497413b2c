"""The installed zip in a real window: sends input events, and checks state and pixels."""

import numpy as np
import pytest
from pytest import approx

from support.window import Window

NLERP_COLOR, SLERP_COLOR = (230, 158, 0), (87, 181, 232)
IS_MEASURED = "is_report_measured()"
DATA_BLOCK_NAMES = (
    "[getattr(bpy.data, kind).keys() for kind in ('objects', 'images', 'scenes', 'actions')]"
)


@pytest.fixture
def window(built_zip):
    window = Window(built_zip)
    try:
        window.open_demo()
        yield window
        window.evaluate("0")
        assert "Traceback" not in "".join(window.output), "".join(window.output)
    finally:
        window.close()


def find_color(pixels, color):
    """Return the rows and columns of the pixels that match `color`."""
    return np.nonzero(abs(pixels - color).max(axis=2) < 22)


def capture_viewport(window):
    """Return the 3D View without the legend and the sidebar."""
    return window.capture_pixels("VIEW_3D", "WINDOW")[170:, 100:-300]


def click_analyze(window):
    window.click(*window.find_button("analyze"))
    window.wait_until(IS_MEASURED)


def has_arcs(window):
    return find_color(capture_viewport(window), NLERP_COLOR)[0].size > 60


def wait_for_summary(window, summary):
    window.wait_until(f"get_report_store().summary == {summary!r}")


def wait_for_bake_state(window, edited_count, outdated_count):
    window.wait_until(f"(get_bake_summary() or ())[3:5] == {edited_count, outdated_count}")


def count_keys(window):
    return window.evaluate("len(get_first_fcurve().keyframe_points)")


def test_panel_analyzes_plots_bakes_and_undoes(window):
    initial_names = window.evaluate(DATA_BLOCK_NAMES)
    assert not has_arcs(window)
    click_analyze(window)
    assert window.evaluate("get_report_store().summary") == "2 flips in 2 bones"
    assert window.evaluate(DATA_BLOCK_NAMES) == initial_names

    # The plot: nlerp's peak over slerp's constant line, below the legend's short sample of each.
    sidebar = window.capture_pixels("VIEW_3D", "UI")
    rows, columns = find_color(sidebar, SLERP_COLOR)
    slerp_row = np.bincount(rows).argmax()
    line = columns[rows == slerp_row]
    assert np.ptp(line) > 150
    rows, columns = find_color(sidebar, NLERP_COLOR)
    is_below_legend = rows > slerp_row - 35
    rows, columns = rows[is_below_legend], columns[is_below_legend]
    assert rows.min() < slerp_row - 10 < slerp_row + 10 < rows.max()
    assert columns[rows == rows.min()].mean() == approx(line.mean(), abs=10)
    assert has_arcs(window)

    window.click(*window.find_button("show_change"))
    assert window.evaluate("bpy.context.scene.frame_current") in (9, 25)
    _, y = window.find_button("frame=17", 0.83)
    window.click(window.get_region_bounds("VIEW_3D", "UI")[0] + 70, y)
    focus = window.evaluate("get_rig().data.bones.active.name, bpy.context.scene.frame_current")
    assert focus == ["Nod", 17]

    window.click(*window.find_button("slerp_bake.bake", 0.7))
    wait_for_summary(window, "2 flips fixed in 2 bones")
    assert count_keys(window) == 33
    source_button = window.find_button("baked=False")
    window.click(*source_button)
    wait_for_summary(window, "2 flips in 2 bones")
    assert (count_keys(window), window.find_button("baked=False")) == (2, source_button)
    window.move_pointer(400, 500)
    window.press_keys("ctrl+z")
    wait_for_summary(window, "No flips in 2 bones")
    window.press_keys("ctrl+z")
    wait_for_summary(window, "2 flips in 2 bones")
    assert window.evaluate(DATA_BLOCK_NAMES) == initial_names


def test_rows_stay_under_the_pointer_as_their_buttons_are_pressed(window):
    click_analyze(window)
    switch, fix_button = window.find_button("long_way", 0.76), window.find_button("frame=17", 0.83)
    for key_count in (13, 3):
        window.click(*switch)
        wait_for_summary(window, "1 flip in 2 bones")
        assert window.evaluate("len(list_fcurves()[4].keyframe_points)") >= key_count
    assert window.evaluate("len(list_fcurves()[4].keyframe_points)") == 3
    window.click(*fix_button)
    wait_for_summary(window, "No flips in 2 bones")
    assert (
        window.evaluate("[row.is_fixed for row in get_report_store().finding_rows]") == [True] * 2
    )


def test_report_follows_edits_and_the_active_action(window):
    click_analyze(window)
    window.run_code("nod = get_report_store().entries[1]")
    window.run_code("for curve in list_fcurves()[:4]: curve.keyframe_points[1].co.y *= -1")
    wait_for_summary(window, "3 flips in 2 bones")
    assert window.evaluate("get_report_store().entries[1] is nod")
    assert has_arcs(window)

    window.run_code("import_addon_module('blender.compat').create_action('Empty', get_rig())")
    wait_for_summary(window, "No rotation keys")
    x, y = window.find_button("analyze", 0.75)
    window.click(x, y - 22)  # Actions: All
    wait_for_summary(window, "3 flips in 2 bones")
    window.run_code("bpy.context.window_manager.slerp_bake.finding_index = 0")
    assert window.evaluate(
        "get_rig().animation_data.action.name, bpy.data.actions['Empty'].users"
    ) == ["Demo", 1]


def test_bake_shows_its_state_and_asks_before_replacing_edits(window):
    window.click(*window.find_button("slerp_bake.bake", 0.7))
    wait_for_bake_state(window, edited_count=0, outdated_count=0)
    edit = "get_second_keyframe().co.y = 0.5"
    window.run_code(edit)
    wait_for_bake_state(window, edited_count=1, outdated_count=0)
    for key, is_kept in (("Escape", True), ("d", False)):
        window.click(*window.find_button("slerp_bake.bake", 0.7))
        window.press_keys(key)
        assert (window.evaluate("get_second_keyframe().co.y") == 0.5) == is_kept
    window.run_code(edit)
    wait_for_bake_state(window, edited_count=1, outdated_count=0)
    window.click(*window.find_button("update_bake", 0.7))
    window.press_keys("k")
    window.click(*window.find_button("baked=False"))
    assert window.evaluate("get_second_keyframe().co[:]") == [2, 0.5]
    window.run_code("get_second_keyframe().co.y = 0.6")
    wait_for_bake_state(window, edited_count=0, outdated_count=1)
    window.click(*window.find_button("update_bake", 0.7))
    wait_for_bake_state(window, edited_count=0, outdated_count=0)


def test_preview_plays_on_the_rig_but_scripts_and_saves_never_see_it(window):
    swing_degrees = "math.degrees(get_rig().pose.bones['Swing'].matrix_basis.to_quaternion().angle)"
    window.run_code("import math; scene = bpy.context.scene; scene.frame_current = 9")
    click_analyze(window)
    keyed_degrees = window.evaluate(swing_degrees)
    assert keyed_degrees == approx(35.8, abs=0.1)
    slerp_button = window.find_button("mode='SLERP'", 0.55)
    window.click(*slerp_button)
    assert window.evaluate(swing_degrees) == approx(42.5, abs=0.01)
    assert window.run_code("scene.frame_set(9)", swing_degrees) == keyed_degrees
    window.wait_until(f"abs({swing_degrees} - 42.5) < 0.01")

    window.run_code("with override_context('VIEW_3D'): bpy.ops.screen.animation_play()")
    window.wait_until("scene.frame_current != 9", is_animating=True)
    for _ in range(10):
        frame, degrees = window.evaluate(f"scene.frame_current, {swing_degrees}")
        assert degrees == approx(170 * (frame - 1) / 32, abs=0.05)
    window.run_code("with override_context('VIEW_3D'): bpy.ops.screen.animation_cancel()")

    for ending in (
        "get_second_keyframe().co.x = 33",
        "get_rig().pose.bones['Nod'].rotation_quaternion.z = 0.25",
        "bpy.ops.wm.save_as_mainfile(filepath=f'{TEMPORARY_DIRECTORY.name}/shot.blend', copy=True)",
        "import addon_utils; addon_utils.disable(PACKAGE)",
    ):
        window.wait_until(f"abs({swing_degrees} - 42.5) < 0.01")
        window.run_code(ending)
        window.wait_until(f"abs({swing_degrees} - {keyed_degrees}) < 0.01")
        if "disable" not in ending:
            assert window.evaluate("get_preview().mode") is None
            window.click(*slerp_button)


def test_world_path_and_scan_leave_no_data_behind(window):
    click_analyze(window)
    initial_names = window.evaluate(DATA_BLOCK_NAMES)
    window.run_code("bpy.context.window_manager.slerp_bake.show_world_path = True")
    window.wait_until(IS_MEASURED)
    assert has_arcs(window)
    window.run_code(
        "get_rig().pose.bones['Nod'].constraints.new('LIMIT_ROTATION')\n"
        "get_second_keyframe().co.x = 90_000\n"
        "with override_context('VIEW_3D'): bpy.ops.slerp_bake.scan_pose('INVOKE_DEFAULT')"
    )
    window.wait_until("len(bpy.data.scenes) == 2")
    window.press_keys("Escape")
    assert window.evaluate(DATA_BLOCK_NAMES) == initial_names


def test_redo_panel_rebakes_from_source(window):
    window.click(*window.find_button("slerp_bake.bake", 0.7))
    slerp_value = window.evaluate("get_second_keyframe().co.y")
    window.run_code("bpy.context.window_manager.operators[-1].method = 'NLERP'")
    window.run_code("with override_context('VIEW_3D'): bpy.ops.ed.undo_redo()")
    window.wait_until_stable()
    assert window.evaluate("bpy.data.actions.keys()") == [".Demo.source", "Demo"]
    assert window.evaluate("get_second_keyframe().co.y") > slerp_value  # nlerp starts more slowly


def test_graph_overlay_aligns_with_editor_time_axis(window):
    window.open_graph_editor()
    click_analyze(window)

    def assert_slerp_spans(first, last):
        rows, columns = find_color(window.capture_pixels("GRAPH_EDITOR", "WINDOW"), SLERP_COLOR)
        line = columns[rows == np.bincount(rows).argmax()]
        to_pixel = (
            "get_region('GRAPH_EDITOR', 'WINDOW').view2d.view_to_region({}, 0, clip=False)[0]"
        )
        assert [line.min(), line.max()] == approx(
            [window.evaluate(to_pixel.format(f)) for f in (first, last)], abs=3
        )

    assert_slerp_spans(1.5, 32.5)
    window.run_code(
        "with override_context('GRAPH_EDITOR'):\n"
        "    bpy.ops.view2d.zoom_out(zoomfacx=-0.6); bpy.ops.view2d.pan(deltax=60)"
    )
    window.wait_until_stable()
    assert_slerp_spans(1.5, 32.5)
    window.run_code(
        "data = get_rig().animation_data; track = data.nla_tracks.active = data.nla_tracks.new()\n"
        "strip = track.strips.new('s', 11, data.action); strip.scale = 0.5; strip.select = True\n"
        "data.action = None; get_area('DOPESHEET_EDITOR').type = 'NLA_EDITOR'"
    )
    window.wait_until_stable()
    assert_slerp_spans(11.25, 26.75)
    window.run_code("with override_context('NLA_EDITOR'): bpy.ops.nla.tweakmode_enter()")
    window.wait_until("data.use_tweak_mode")
    assert_slerp_spans(11.25, 26.75)


def test_overlays_and_handlers_are_removed_after_search_invocation(window):
    window.move_pointer(400, 500)
    window.press_keys("F3")
    window.press_keys(*"Analyze", "space", *"Rot")
    window.press_keys("Return")
    window.wait_until(IS_MEASURED)
    assert has_arcs(window)

    window.run_code("get_area('VIEW_3D').spaces[0].show_region_ui = False")
    window.wait_until_stable()
    assert not has_arcs(window)
    assert window.evaluate(
        "not import_addon_module('ui.drawing.draw_handlers').has_draw_handlers()"
    )
    window.run_code("get_area('VIEW_3D').spaces[0].show_region_ui = True")
    window.wait_until_stable()
    assert has_arcs(window)

    addon_handlers = (
        "[f for h in bpy.app.handlers if isinstance(h, list) for f in h if 'slerp' in f.__module__]"
    )
    assert window.evaluate(f"len({addon_handlers})") == 8
    window.run_code(
        "import addon_utils; addon_utils.disable(PACKAGE); get_area('VIEW_3D').tag_redraw()"
    )
    window.wait_until_stable()
    assert window.evaluate(f"len({addon_handlers}), hasattr(bpy.context.scene, 'slerp_bake')") == [
        0,
        False,
    ]
    assert not has_arcs(window)

    window.run_code("addon_utils.enable(PACKAGE)")
    window.open_tab("VIEW_3D")
    click_analyze(window)
    window.run_code("bpy.ops.wm.read_homefile(load_ui=False)")
    window.wait_until_stable()
    assert window.evaluate("get_report_store().report") is None
