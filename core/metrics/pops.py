"""Finds pops: sudden rotations in the evaluated pose that no keys explain.

There are two kinds. A discontinuity keeps its size when its interval is bisected, while smooth
motion shrinks, however fast it is. A spike is a large step far above those around it, as when an
IK pole passes close to its chain. Each is followed back to the bone where it starts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arithmetic.trig import TURN
from ..model.arrays import FloatArray, IndexArray, MaskArray
from .joint_rotations import compute_differences, compute_joint_rotations, measure_degrees

MIN_POP_DEGREES = 10
BISECTION_COUNT = 5
MIN_PART_SHARE = 0.65  # of an interval's rotation, for a part of it to be followed
SPLIT_FRACTION = 0.49  # symmetric keys put a singularity exactly in the middle
MIN_JUMP_SHARE = 0.25  # of a matrix's change over the frame, within the last interval
MIN_MATRIX_CHANGE = 1e-3
MIN_SPIKE_DEGREES = 45
MIN_SPIKE_RATIO = 3  # over the steps two frames away
MIN_CAUSE_RATIO = 2  # the same, for a matrix that may have caused the spike


class PoseSample(NamedTuple):
    """Shape (bone, 4, 4), in Blender's column order."""

    matrices: FloatArray  # as evaluated
    bases: FloatArray  # from each bone's own channels


class Pop(NamedTuple):
    bone: int
    frame: int  # it lies between this frame and the next
    angle: int  # binary


@dataclass(frozen=True)
class RigGraph:
    """A row for each bone of one or more objects, and for each object itself."""

    owner_indices: IndexArray
    parents: IndexArray  # -1 for none
    inputs: Sequence[Sequence[int]]  # the bones that its constraints and drivers read
    is_visible: MaskArray  # it deforms something
    is_influenced: MaskArray  # a constraint or a driver rotates it
    is_driven: MaskArray  # a driver sets its own channels


class _Step(NamedTuple):
    """From one frame to the next."""

    first: PoseSample
    last: PoseSample
    rotations: FloatArray  # of each joint
    degrees: FloatArray


class _Jump(NamedTuple):
    """A row for each bone."""

    degrees: FloatArray
    is_seen: MaskArray  # the joints that show it
    is_sudden: MaskArray  # the evaluated matrices that take part
    is_keyed: MaskArray  # the bases that do


def iter_pops(
    rig: RigGraph, frames: range, evaluate: Callable[[float], PoseSample]
) -> Iterator[list[Pop]]:
    """Evaluate `frames` in order, and yield the pops that start on each but the last."""

    @lru_cache(maxsize=2)
    def sample_frame(frame: int) -> tuple[PoseSample, FloatArray]:
        sample = evaluate(frame)
        return sample, compute_joint_rotations(sample.matrices, rig.parents)

    @lru_cache(maxsize=8)
    def get_step(frame: int) -> _Step:
        (first, start), (last, end) = sample_frame(frame), sample_frame(frame + 1)
        return _Step(first, last, compute_differences(start, end), measure_degrees(start, end))

    starts = frames[:-1]
    for frame in starts:
        steps = {d: get_step(frame + d) for d in range(-2, 3) if frame + d in starts}
        step = steps[0]
        near, far = ([steps[d] for d in (-n, n) if d in steps] for n in (1, 2))
        neighbours = [other.rotations for other in near] or [np.eye(3)]
        deviations = np.max(
            [measure_degrees(step.rotations, other) for other in neighbours], axis=0
        )
        is_suspect = (deviations >= MIN_POP_DEGREES) & rig.is_influenced
        jumps = []
        if is_suspect.any():
            jumps += _iter_discontinuities(
                rig, step, is_suspect, lambda t, frame=frame: evaluate(frame + t)
            )
            jumps += _iter_spikes(rig, step, near, far)
        angles: dict[int, float] = {}
        for bone, degrees in (origin for jump in jumps for origin in _iter_origins(rig, jump)):
            excess = step.degrees[bone] - min((other.degrees[bone] for other in near), default=0)
            angles[bone] = max(degrees, excess)
        yield [Pop(bone, frame, round(degrees * TURN / 360)) for bone, degrees in angles.items()]


def _iter_spikes(
    rig: RigGraph, step: _Step, near: list[_Step], far: list[_Step]
) -> Iterator[_Jump]:
    if not far:
        return
    is_spike = step.degrees > MIN_SPIKE_RATIO * np.max([other.degrees for other in far], axis=0)
    is_spike &= step.degrees >= np.max(
        [*(other.degrees for other in near)], axis=0, initial=MIN_SPIKE_DEGREES
    )
    if (is_spike & rig.is_influenced).any():
        change, *others = (np.array([*map(_measure_change, s.first, s.last)]) for s in (step, *far))
        is_sudden, is_keyed = change > MIN_CAUSE_RATIO * np.min(others, axis=0) + MIN_MATRIX_CHANGE
        yield _Jump(step.degrees, is_spike & is_sudden & rig.is_visible, is_sudden, is_keyed)


def _iter_discontinuities(
    rig: RigGraph, step: _Step, is_suspect: MaskArray, evaluate: Callable[[float], PoseSample]
) -> Iterator[_Jump]:
    """`evaluate` takes a fraction of the step."""
    get_sample = cache(lambda t: step.first if t == 0 else step.last if t == 1 else evaluate(t))
    get_rotations = cache(lambda t: compute_joint_rotations(get_sample(t).matrices, rig.parents))

    def measure_interval(start: float, end: float) -> FloatArray:
        return measure_degrees(get_rotations(start), get_rotations(end))

    def split_interval(
        start: float, end: float, degrees: FloatArray
    ) -> Iterator[tuple[float, float, FloatArray]]:
        for part in pairwise((start, start + (end - start) * SPLIT_FRACTION, end)):
            part_degrees = measure_interval(*part)
            part_degrees *= (degrees > 0) & (part_degrees >= degrees * MIN_PART_SHARE)
            if part_degrees.max() >= MIN_POP_DEGREES:
                yield *part, part_degrees

    intervals = [(0.0, 1.0, step.degrees * is_suspect)]
    for _ in range(BISECTION_COUNT):
        intervals = [part for interval in intervals for part in split_interval(*interval)]
    for start, end, _ in intervals:
        changes = np.array([*map(_measure_change, get_sample(start), get_sample(end))])
        whole_changes = np.array([*map(_measure_change, step.first, step.last)])
        is_sudden, is_keyed = changes > np.maximum(
            whole_changes * MIN_JUMP_SHARE, MIN_MATRIX_CHANGE
        )
        yield _Jump(measure_interval(start, end), is_sudden & rig.is_visible, is_sudden, is_keyed)


def _measure_change(a: FloatArray, b: FloatArray) -> FloatArray:
    return abs(b - a).max(axis=(1, 2))


def _iter_origins(rig: RigGraph, jump: _Jump) -> Iterator[tuple[int, float]]:
    """Follow the jump back through parents and inputs, and yield (bone, degrees) at its start."""
    is_explained = ~rig.is_influenced | (jump.is_keyed & ~rig.is_driven)
    bones = np.flatnonzero(jump.is_seen).tolist()
    visited, seen_degrees = set(bones), np.zeros_like(jump.degrees)  # by owner
    np.maximum.at(seen_degrees, rig.owner_indices[bones], jump.degrees[bones])
    for bone in bones:  # which grows
        sources = {int(rig.parents[bone]), *rig.inputs[bone]} - {-1, bone}
        causes = {source for source in sources if jump.is_sudden[source]}
        # A bone that only changes position shows in the rotation of others.
        is_rotated = jump.degrees[bone] >= MIN_POP_DEGREES
        degrees = jump.degrees[bone] if is_rotated else seen_degrees[rig.owner_indices[bone]]
        if not (causes or is_explained[bone]) and degrees >= MIN_POP_DEGREES:
            yield bone, float(degrees)
        bones += sorted(causes - visited)
        visited |= causes
