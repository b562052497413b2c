"""The rotation modes by Blender's names for them."""

from ..model.track import AXIS_ANGLE, EULER_ORDERS, QUATERNION
from .axis_angle_mode import AxisAngleMode
from .base import RotationMode
from .euler_mode import EulerMode
from .quaternion_mode import QuaternionMode

MODES_BY_NAME: dict[str, RotationMode] = {
    QUATERNION: QuaternionMode(),
    AXIS_ANGLE: AxisAngleMode(),
    **{order: EulerMode(order) for order in EULER_ORDERS},
}
