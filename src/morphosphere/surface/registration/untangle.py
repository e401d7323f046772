"""Remove a few folds from a spherical mesh, moving its vertices little."""

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers, row_norm, unit
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency
from morphosphere.core.vectors import cross, direction, dot, minus, plus, row, set_row, times
from morphosphere.surface.distortion import stored_folds
from morphosphere.surface.mapping.sphere_map import require_one_to_one

# Rounding to single precision cannot fold a face of this height.
_SAFE_HEIGHT = 2e-7
# A folded face is opened to this ratio of its determinant to its sum of squared edges.
_OPENING = 0.005
_MOST_SWEEPS = 100
_MOST_RINGS = 12


def untangled(sphere: Mesh, before: Mesh | None = None) -> Mesh:
    """A unit sphere with no fold as stored. One that has none is returned as it is.

    Each folded face is pushed just open, and so are the neighbours that this folds. Knots that
    remain are smoothed, over one more ring of vertices each time, and pushed again. ``before`` is
    the same mesh as it was without folds. Knots are then smoothed towards its shapes, since even
    smoothing shrinks a part behind a narrow neck to a point.
    """
    if not (folds := stored_folds(sphere).sum()):
        return sphere
    points = sphere.vertices.copy()
    for rings in range(_MOST_RINGS):
        _push_open(points, sphere.faces)
        opened = sphere.with_vertices(points)
        if not (folded := stored_folds(opened)).any():
            require_one_to_one(opened)
            return opened
        links = _mean_value_weights(before) if before else adjacency(sphere)
        _smooth(points, links, np.unique(sphere.faces[folded]), rings)
    raise ConvergenceError(
        f"{folds} of the sphere's {len(folded)} triangles are folded and cannot be "
        "opened. Make a new map with `morphosphere sphere-map`, or register more stiffly."
    )


def _mean_value_weights(sphere: Mesh) -> sparse.csr_array:
    """Positive weights under which each vertex is the mean of its neighbours (Floater, 2003)."""
    size, corners = sphere.n_vertices, sphere.vertices[sphere.faces]
    sides = [np.roll(corners, shift, axis=1) - corners for shift in (1, 2)]
    first, second = map(unit, sides)
    half_tangents = row_norm(first - second) / np.maximum(row_norm(first + second), 1e-9)
    weights = sparse.csr_array((size, size))
    for shift, side in zip((1, 2), sides, strict=True):
        ends = sphere.faces.ravel(), np.roll(sphere.faces, shift, axis=1).ravel()
        weights += sparse.csr_array(((half_tangents / row_norm(side)).ravel(), ends), (size, size))
    return sparse.diags_array(6 / weights.sum(axis=1)) @ weights


def _smooth(points: Floats, links: sparse.csr_array, knots: Integers, rings: int) -> None:
    for _ in range(rings):
        knots = np.union1d(knots, links[knots].indices)
    neighbours = links[knots]
    for _ in range(2 * (rings + 1) ** 2):
        points[knots] = unit(points[knots] + neighbours @ points)


@kernel
def _push_open(points: Floats, faces: Integers) -> None:
    """Move the corners of each folded face the least distance that opens it, in sweeps."""
    for _ in range(_MOST_SWEEPS):
        pushed = False
        for face in range(len(faces)):
            corners = (faces[face, 0], faces[face, 1], faces[face, 2])
            a, b, c = row(points, corners[0]), row(points, corners[1]), row(points, corners[2])
            sides = (minus(c, b), minus(a, c), minus(b, a))
            squares = dot(sides[0], sides[0]) + dot(sides[1], sides[1]) + dot(sides[2], sides[2])
            margin = dot(a, cross(sides[1], sides[2])) - _SAFE_HEIGHT * np.sqrt(squares)
            if margin < 0:
                pushed = True
                step = _OPENING - 1.2 * margin / squares
                for corner in range(3):
                    point = row(points, corners[corner])
                    move = times(step, cross(point, sides[corner]))
                    set_row(points, corners[corner], direction(plus(point, move)))
        if not pushed:
            return
