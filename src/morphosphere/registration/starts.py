"""Poses from which to start a registration of two images, and how far results lie apart."""

import itertools
import math

import numpy as np

from morphosphere.core.arrays import Floats, row_norm, unit
from morphosphere.core.volume import Volume
from morphosphere.manifolds.product import RigidMotions
from morphosphere.manifolds.rotations import rotation_matrices
from morphosphere.registration.pyramid import moments
from morphosphere.registration.refinement import ImageLevel, Registration

_TRIED = 12


def searched(stage: ImageLevel, fixed: Volume, moving: Volume) -> list[Floats]:
    """Starts with the centres of mass together: unturned, and the best of many turns and shifts."""
    (source, _), (target, spread) = moments(fixed), moments(moving)
    steps = np.array(list(itertools.product((0, -1, 1), repeat=stage.size)))
    shifts = np.pad(steps, ((0, 0), (0, 3 - stage.size))) * spread
    if stage.size == 2:
        poses = list(itertools.product(all_turns(2), shifts / 2))
    else:
        poses = [(np.eye(3), shift) for shift in (*shifts, *shifts[1:] / 2)]
        poses += [(turn, shifts[0]) for turn in all_turns(3)]
    starts = [pose(turn, source, target + shift) for turn, shift in poses]
    return [starts[0], *likeliest(stage, starts[1:])]


def pose(turn: Floats, source: Floats, target: Floats) -> Floats:
    """The rigid matrix with this turn that takes one point to another."""
    return RigidMotions(3).join([turn, target - turn @ source])


def likeliest(stage: ImageLevel, starts: list[Floats]) -> list[Floats]:
    """The few that score best as they stand."""
    return sorted(starts, key=lambda start: -stage.scored(start).evidence)[:_TRIED]


def all_turns(size: int) -> Floats:
    """Rotations (n, 3, 3) that cover those of the plane z = 0, or of space."""
    if size == 2:
        return rotation_matrices(np.outer(np.radians(range(0, 360, 15)), [0, 0, 1]))
    return _spread_rotations(400)


def stretches(matrix: Floats, start: Floats) -> Floats:
    """The logarithms of the three principal changes of length from the start."""
    return np.log(np.linalg.svd(matrix[:3, :3] @ np.linalg.inv(start[:3, :3]), compute_uv=False))


def _spread_rotations(count: int) -> Floats:
    """A spiral that covers the unit quaternions evenly (super-Fibonacci)."""
    places = np.arange(count) + 0.5
    inner, outer = np.sqrt(places / count), np.sqrt(1 - places / count)
    first, second = 2 * np.pi * places / math.sqrt(2), 2 * np.pi * places / 1.533751168755204
    axes = np.column_stack([inner * np.sin(first), inner * np.cos(first), outer * np.sin(second)])
    return rotation_matrices(2 * np.arccos(outer * np.cos(second))[:, None] * unit(axes))


def distinct(results: list[Registration], stage: ImageLevel) -> list[Registration]:
    """Those that differ from all earlier ones by more than a voxel."""
    probes = np.column_stack([stage.points[::50], np.ones(len(stage.points[::50]))])
    kept: list[Registration] = []
    for result in results:
        gaps = (row_norm(probes @ (result.matrix - other.matrix).T).mean() for other in kept)
        if all(gap > stage.spacing for gap in gaps):
            kept.append(result)
    return kept
