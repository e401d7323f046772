"""The subdivided icosahedron, numbered as FreeSurfer numbers fsaverage."""

from functools import cache

import numpy as np

from morphosphere.core.arrays import unit
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh

MAX_LEVEL = 9
_FACES = (
    (0, 3, 4), (0, 4, 5), (0, 5, 1), (0, 1, 2), (0, 2, 3),
    (3, 2, 8), (3, 8, 9), (3, 9, 4), (4, 9, 10), (4, 10, 5),
    (5, 10, 6), (5, 6, 1), (1, 6, 7), (1, 7, 2), (2, 7, 8),
    (8, 11, 9), (9, 11, 10), (10, 11, 6), (6, 11, 7), (7, 11, 8),
)  # fmt: skip


def icosphere(level: int) -> Mesh:
    """The unit sphere with 10 * 4**level + 2 vertices.

    Levels 5, 6 and 7 have the vertex and face order of fsaverage5, fsaverage6 and fsaverage.
    The first vertices of each level are those of the level below.
    """
    if not 0 <= level <= MAX_LEVEL:
        raise InputError(f"an icosphere's level is 0 to {MAX_LEVEL}, not {level}.")
    shared = _icosphere(level)
    return Mesh(shared.vertices.copy(), shared.faces.copy())


@cache
def _icosphere(level: int) -> Mesh:
    return _subdivide(_icosphere(level - 1)) if level else _icosahedron()


def _icosahedron() -> Mesh:
    upper = 72.0 * np.arange(-1, 4)
    longitudes = np.radians(np.r_[upper, upper - 36])
    heights = np.repeat([0.5, -0.5], 5)
    rings = np.column_stack([np.cos(longitudes), np.sin(longitudes), heights])
    return Mesh(unit(np.vstack([[0, 0, 1], rings, [0, 0, -1]])), np.array(_FACES))


def _subdivide(mesh: Mesh) -> Mesh:
    """Split each face in four. Midpoints are numbered in the order that faces reach them."""
    ends = np.sort(mesh.faces[:, [2, 0, 1, 2, 0, 1]].reshape(-1, 2), axis=1).astype(np.int64)
    keys = ends[:, 0] * mesh.n_vertices + ends[:, 1]
    _, first_seen, edge = np.unique(keys, return_index=True, return_inverse=True)
    numbers = mesh.n_vertices + np.argsort(np.argsort(first_seen))
    ca, bc, ab = numbers[edge].reshape(-1, 3).T
    a, b, c = mesh.faces.T
    midpoints = unit(mesh.vertices[ends[np.sort(first_seen)]].sum(axis=1))
    appended = np.column_stack([ca, bc, c, ab, bc, ca, ab, b, bc]).reshape(-1, 3)
    faces = np.vstack([np.column_stack([a, ab, ca]), appended])
    return Mesh(np.vstack([mesh.vertices, midpoints]), faces)
