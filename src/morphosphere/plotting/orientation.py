"""Whether structures lie as they do in a head. A mesh in voxel indices may pass for one in RAS."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.plotting.surfaces import Body

# Roughly where the right structures' centres lie, in mm from the anterior commissure.
_CENTRES = {
    "accumbens": (10, 10, -5),
    "amygdala": (25, -5, -20),
    "caudate": (15, 10, 10),
    "hippocampus": (25, -20, -15),
    "pallidum": (20, -5, 0),
    "putamen": (25, 0, 0),
    "thalamus": (10, -20, 5),
}
# Nearer centres give no steady direction. A head is tilted by less than 60 degrees.
_LEAST_MM, _LEAST_COSINE = 15, 0.5
_AXES = {"R": 0, "L": 0, "A": 1, "P": 1, "S": 2, "I": 2}


def lies_in_ras(bodies: Sequence[Body]) -> bool:
    """False if the two sides, or well-known structures, lie otherwise to each other."""
    for pairs in (_across(bodies), _within(bodies)):
        cosines = [unit(found) @ unit(usual) for found, usual in pairs]
        if cosines and np.mean(cosines) < _LEAST_COSINE:
            return False
    return True


def turned_to_ras(bodies: Sequence[Body], axes: str) -> list[Body]:
    """``axes`` says where x, y and z point, as in LPS."""
    if sorted(_AXES.get(letter, 3) for letter in axes.upper()) != [0, 1, 2]:
        raise InputError(f"axes takes one each of L or R, A or P, and S or I, not {axes}.")
    turn = np.array([np.eye(3)[_AXES[a]] * (1 if a in "RAS" else -1) for a in axes.upper()])
    turned = [
        body._replace(mesh=body.mesh.with_vertices(body.mesh.vertices @ turn)) for body in bodies
    ]
    if not lies_in_ras(turned):
        raise InputError(f"with the axes {axes}, these structures do not lie as they do in a head.")
    return turned


def overlap(first: Floats, second: Floats) -> bool:
    """Whether two sets of points share their centre, as inflated hemispheres and spheres do."""
    return bool(np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) < np.ptp(first[:, 0]) / 4)


def _across(bodies: Sequence[Body]) -> Iterator[tuple[Floats, Floats]]:
    for first, second in combinations(bodies, 2):
        is_pair = first.name == second.name and {first.side, second.side} == {"L", "R"}
        if is_pair and not overlap(first.mesh.vertices, second.mesh.vertices):
            yield _offset(first, second), np.array([1.0 if first.side == "L" else -1.0, 0, 0])


def _within(bodies: Sequence[Body]) -> Iterator[tuple[Floats, Floats]]:
    known = (body for body in bodies if body.side and body.name.lower() in _CENTRES)
    for first, second in combinations(known, 2):
        usual = np.subtract(
            _CENTRES[second.name.lower()], _CENTRES[first.name.lower()], dtype=float
        )
        usual[0] *= 1 if first.side == "R" else -1
        if first.side == second.side and np.linalg.norm(usual) > _LEAST_MM:
            yield _offset(first, second), usual


def _offset(first: Body, second: Body) -> Floats:
    return np.asarray(second.mesh.vertices.mean(axis=0) - first.mesh.vertices.mean(axis=0))
