"""Where a bone would be in the world, without its own rotation, on each of some frames."""

import numpy as np
from bpy.types import Object

from ....core.model.arrays import FloatArray
from ...blender.evaluation import open_evaluation_scene
from ...scene.rig_graph import list_graph_nodes


def evaluate_unrotated_matrices(owner: Object, bone: str, scene_frames: list[float]) -> FloatArray:
    """Return (frame, 4, 4) matrices that take a row vector from the bone's unrotated space."""
    row, matrices = list_graph_nodes(owner).index((owner, bone)), []
    with open_evaluation_scene([owner]) as scene:
        for frame in scene_frames:
            scene.set_frame(frame)
            evaluated, basis = (
                scene.read_matrices(owner),
                scene.read_matrices(owner, is_basis=True)[row],
            )
            world = evaluated[row] @ evaluated[0] if row else evaluated[0]
            unrotated = np.diag((*[np.linalg.norm(basis[1, :3])] * 3, 1))
            unrotated[3] = basis[3]
            matrices.append(unrotated @ np.linalg.pinv(basis) @ world)
    return np.array(matrices)
