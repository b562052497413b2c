"""Drives a real Blender window with xdotool, and captures its pixels.

All data goes through pipes, so Blender need not share this file system.
"""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from support.programs import get_blender_command


class Window:
    def __init__(self, zip_path):
        driver = (Path(__file__).parents[1] / "window" / "driver.py").read_text("utf-8")
        self.output = []
        self.process = subprocess.Popen(
            [*get_blender_command(), "--factory-startup", "--python-expr", driver],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ,  # see `programs.run`
        )
        self.run_code(f"install_extension({zip_path.read_bytes().hex()!r})")
        self.move_pointer(300, 300)
        self.press_keys("Escape")  # some versions open with a notice

    def close(self):
        self.process.kill()
        self.process.communicate()

    def run_code(self, code, expression="None"):
        print(json.dumps([code, expression]), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("@@"):
                response = json.loads(line[2:])
                assert "error" not in response, response["error"]
                return response["value"]
            self.output.append(line)
        raise AssertionError("Blender has quit:\n" + "".join(self.output[-30:]))

    def evaluate(self, expression):
        return self.run_code("", expression)

    def wait_until(self, expression, timeout_seconds=30, *, is_animating=False):
        for _ in range(10 * timeout_seconds):
            if self.evaluate(f"bool({expression})"):
                return None if is_animating else self.wait_until_stable()
            time.sleep(0.1)
        raise AssertionError(f"{expression} is still false after {timeout_seconds} s")

    def wait_until_stable(self):
        """Wait until two consecutive screenshots are equal."""
        previous = None
        for _ in range(50):
            time.sleep(0.15)
            self.evaluate("0")
            current = self.capture_pixels()
            if previous is not None and (current == previous).all():
                break
            previous = current

    def open_demo(self):
        self.run_code("build_demo()")
        self.open_tab("VIEW_3D")

    def open_tab(self, area_type):
        self.wait_until_stable()
        self.run_code(f"open_tab({area_type!r})")
        self.wait_until_stable()

    def get_region_bounds(self, area_type, name):
        """Return left, top, right and bottom in screen pixels."""
        x, y, width, height, window_x, window_y = self.run_code(
            f"r = get_region({area_type!r}, {name!r})",
            "r.x, r.y, r.width, r.height, get_window().x, get_window().y",
        )
        bottom = ImageGrab.grab().height - window_y - y
        return window_x + x, bottom - height, window_x + x + width, bottom

    def capture_pixels(self, area_type=None, name=None):
        return np.array(
            ImageGrab.grab(area_type and self.get_region_bounds(area_type, name)).convert("RGB"),
            int,
        )

    def move_pointer(self, x, y):
        subprocess.run(["xdotool", "mousemove", str(x), str(y)], check=True)
        time.sleep(0.03)
        self.evaluate("0")

    def press_keys(self, *keys):
        subprocess.run(["xdotool", "key", *keys], check=True)
        self.wait_until_stable()

    def find_button(self, command, x_fraction=0.25, area_type="VIEW_3D"):
        """Return the position of `command`'s button, at `x_fraction` of the sidebar's width."""
        left, top, right, bottom = self.get_region_bounds(area_type, "UI")
        x = round(left + x_fraction * (right - left))
        for y in range(top + 30, bottom, 12):
            self.move_pointer(x, y)
            if command in self.evaluate(f"get_hovered_command({area_type!r})"):
                time.sleep(0.2)
                if command in self.evaluate(f"get_hovered_command({area_type!r})"):
                    return x, y
        raise AssertionError(f"no button runs {command}")

    def click(self, x, y):
        self.move_pointer(x, y)
        subprocess.run(["xdotool", "click", "1"], check=True)
        self.wait_until_stable()

    def open_graph_editor(self):
        """Open it below the 3D View, showing the whole action."""
        self.run_code(
            "with override_context('VIEW_3D'):\n"
            "    bpy.ops.screen.area_split(direction='HORIZONTAL', factor=0.3)"
        )
        self.wait_until_stable()
        self.run_code("get_area('VIEW_3D').type = 'GRAPH_EDITOR'")
        self.wait_until_stable()
        self.run_code("with override_context('GRAPH_EDITOR'): bpy.ops.graph.view_all()")
        self.wait_until_stable()
