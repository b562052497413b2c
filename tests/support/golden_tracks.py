"""The inputs of the golden digests. They come from integers, so they are the same anywhere."""

import hashlib
import json
from itertools import permutations
from pathlib import Path
from random import Random

import numpy as np

from slerp_bake.core.model.channel import HANDLE_COLUMNS, Channel, HandleType, Interpolation
from slerp_bake.core.model.settings import Settings
from slerp_bake.core.model.track import EULER_ORDERS, Track

GOLDENS = json.loads((Path(__file__).parents[1] / "goldens.json").read_text("utf-8"))
MODES = ("QUATERNION", "AXIS_ANGLE", *EULER_ORDERS)
VARIANTS = {
    "nlerp": Settings(method="NLERP"),
    "even": Settings(timing="EVEN"),
    "even nlerp": Settings(method="NLERP", timing="EVEN"),
    "q16": Settings(precision="Q16"),
    "no spins": Settings(keep_spins=False),
    "quarter steps": Settings(step=(1, 4)),
    "range": Settings(frame_range=(10, 30)),
    "spline": Settings(method="SPLINE"),
    "sparse": Settings(key_density="SPARSE"),
    "sparse spline": Settings(method="SPLINE", key_density="SPARSE", tolerance=(1, 1)),
}


def iter_golden_cases():
    """Yield (name, track, settings): every mode with every interpolation, then every setting."""
    for mode in MODES:
        for kind in Interpolation:
            name = f"{mode} {kind.name}"
            yield name, _generate_track(name, mode, kind), Settings()
    for mode in MODES[:3]:
        for variant, settings in VARIANTS.items():
            name = f"{mode} {variant}"
            yield name, _generate_track(name, mode, Interpolation.BEZIER), settings
        name = f"{mode} keyed apart"
        yield (
            name,
            _generate_track(name, mode, Interpolation.BEZIER, has_unaligned_keys=True),
            Settings(),
        )
        name = f"{mode} smooth"  # continuous slopes, so velocities are corrected
        yield name, _generate_track(name, mode, Interpolation.BEZIER, is_smooth=True), Settings()


def iter_conversion_cases():
    """Yield (name, track, mode): a Bezier track in three modes, to each other one of them."""
    for source_mode, mode in permutations(MODES[:3], 2):
        name = f"{source_mode} to {mode}"
        yield name, _generate_track(name, source_mode, Interpolation.BEZIER, is_smooth=True), mode


def format_golden(digest, channels, include_handles=False):
    """Join the samples' digest and a digest of the written keys, which hold the Euler values."""
    columns = [channel.co for channel in channels]
    columns += (c.columns[name] for c in channels for name in HANDLE_COLUMNS if include_handles)
    keys = hashlib.sha256(b"".join(column.astype("<f4").tobytes() for column in columns))
    return f"{digest[:24]} {keys.hexdigest()[:24]}"


def _generate_track(name, mode, kind, has_unaligned_keys=False, is_smooth=False):
    """Return rotations large enough for flips, wraps and spins, keyed on quarter frames."""
    random = Random(name)

    def generate_numbers(count, bits, scale):
        return np.array([random.getrandbits(bits) for _ in range(count)]) / scale

    frames = np.cumsum(2 + generate_numbers(9, 5, 4)) - 8
    channels = []
    for index in range(3 if mode in EULER_ORDERS else 4):
        key_mask = (
            [True, *(generate_numbers(7, 2, 1) > 0), True] if has_unaligned_keys else slice(None)
        )
        count = len(frames[key_mask])
        size = 3 if mode in EULER_ORDERS or (mode, index) == ("AXIS_ANGLE", 0) else 1
        co = np.stack((frames[key_mask], size * (generate_numbers(count, 20, 2**19) - 1)), axis=1)
        columns = {
            "easing": generate_numbers(count, 2, 1).astype(np.uint8),
            "back": generate_numbers(count, 8, 128).astype(np.float32),
            "amplitude": generate_numbers(count, 8, 256).astype(np.float32),
            "period": generate_numbers(count, 3, 1).astype(np.float32),
        }
        handle_types = (generate_numbers(count, 8, 1) % len(HandleType)).astype(np.uint8)
        if is_smooth:
            handle_types[:] = HandleType.ALIGNED
        for side, sign in (("handle_left", -1), ("handle_right", 1)):
            if sign < 0 or not is_smooth:
                widths, heights = generate_numbers(count, 8, 64), generate_numbers(count, 8, 512)
                offset = np.stack((widths, heights - 0.25), axis=1)
            columns[side] = (co + sign * offset).astype(np.float32).ravel()
            columns[f"{side}_type"] = handle_types
        kinds = np.full(count, kind, np.uint8)
        channels.append(Channel(co.astype(np.float32).ravel(), kinds, columns, index % 2 == 0))
    return Track(name, mode, tuple(channels))
