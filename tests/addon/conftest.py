import bpy
import numpy as np
import pytest

import slerp_bake


@pytest.fixture(scope="package", autouse=True)
def extension():
    slerp_bake.register()
    yield
    slerp_bake.unregister()  # an operator left registered crashes Blender 4.x at exit


@pytest.fixture(autouse=True)
def empty_scene(extension):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


@pytest.fixture
def rng():
    return np.random.default_rng(2027)
