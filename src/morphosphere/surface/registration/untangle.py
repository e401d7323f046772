"""Remove a few folds from a spherical mesh, moving as few vertices as will do."""

import numpy as np

from morphosphere.core.arrays import unit
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency
from morphosphere.surface.distortion import stored_folds

_MOST_ROUNDS = 30


def untangled(sphere: Mesh) -> Mesh:
    """Move the vertices of folded faces to the mean of their neighbours, until none is folded.

    The patch that moves grows by a ring wherever a fold persists. Folds are counted as stored,
    in single precision, and a unit sphere without any is returned as it is.
    """
    folded = stored_folds(sphere)
    if not folded.any():
        return sphere
    links, points = adjacency(sphere), sphere.vertices.copy()
    for rings in range(_MOST_ROUNDS):
        free = np.unique(sphere.faces[folded])
        for _ in range(rings):
            free = np.union1d(free, links[free].indices)
        neighbours = links[free]
        for _ in range(4 * (rings + 1) ** 2):
            points[free] = unit(points[free] + neighbours @ points)
        if not (folded := stored_folds(sphere.with_vertices(points))).any():
            return sphere.with_vertices(points)
    raise ConvergenceError(
        f"{folded.sum()} of the sphere's {len(folded)} triangles stay folded after smoothing. "
        "Make a new map with `morphosphere sphere-map`."
    )
