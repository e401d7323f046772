"""Match one shape to a template: turn its sphere, and turn it in space."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats
from morphosphere.core.harmonics import rotation_generators
from morphosphere.surface.procrustes import best_rotations
from morphosphere.surface.shapes.rotation import reparametrised

SEARCH_DEGREE = 8
# A half turn away from the template's pose must fit this much better to be believed.
POSE_PENALTY = 0.5
_STEPS = 8
_DISTINCT = np.radians(45)


class ShapeMatch(NamedTuple):
    """The turn of the sphere, and the rotation in space that then lays the shape on the template.

    ``misfit`` is the distance left, as a share of the shape's size. ``margin`` is the misfit of
    the best clearly different pose over this one's: near 1 the shape alone could not decide.
    """

    turn: Rotation
    rotation: Rotation
    misfit: float
    margin: float


def match(shape: Floats, template: Floats, pose_penalty: float = POSE_PENALTY) -> ShapeMatch:
    """Both are weighted coefficients (k, 3) on their ellipsoid's axes. Only rotations are tried.

    All 24 ways to pair the axes are refined, since two of them may be nearly equal in length.
    """
    shape, template = (_normalised(one[: (SEARCH_DEGREE + 1) ** 2]) for one in (shape, template))
    turns = _axis_pairings()
    for _ in range(_STEPS):
        turns = turns * _newton_step(reparametrised(shape, turns), template)
    turned = reparametrised(shape, turns)
    rotations = Rotation.from_matrix(best_rotations(turned, template))
    misfits = np.linalg.norm(turned @ rotations.as_matrix().swapaxes(1, 2) - template, axis=(1, 2))
    misfits = np.maximum(misfits, 1e-9)
    best = int((misfits * (1 + pose_penalty * np.sin(rotations.magnitude() / 2) ** 2)).argmin())
    rivals = misfits[(rotations * rotations[best].inv()).magnitude() > _DISTINCT]
    margin = rivals.min(initial=np.inf) / misfits[best]
    return ShapeMatch(turns[best], rotations[best], float(misfits[best]), float(margin))


def _normalised(coefficients: Floats) -> Floats:
    centred = np.vstack([np.zeros(3), coefficients[1:]])
    return np.asarray(centred / np.linalg.norm(centred))


def _newton_step(shapes: Floats, template: Floats) -> Rotation:
    """The Gauss-Newton turn of each sphere, allowing for the rotation in space that follows it."""
    placed = shapes @ best_rotations(shapes, template).swapaxes(1, 2)
    on_sphere = _generators(placed.shape[1]) @ placed[:, None]
    in_space = np.cross(np.eye(3)[:, None, :], placed[:, None])
    jacobian = np.concatenate([on_sphere, in_space], axis=1).reshape(len(placed), 6, -1)
    normal = jacobian @ jacobian.swapaxes(1, 2) + 1e-4 * np.eye(6)
    step = np.linalg.solve(normal, jacobian @ (template - placed).reshape(len(placed), -1, 1))
    return Rotation.from_rotvec(np.clip(step[:, :3, 0], -0.5, 0.5))


@cache
def _generators(size: int) -> Floats:
    return np.array([g.toarray() for g in rotation_generators(round(size**0.5) - 1)])


@cache
def _axis_pairings() -> Rotation:
    return Rotation.create_group("O")
