"""Spherical meshes: their frame, and their folds."""

import numpy as np

from morphosphere.core.arrays import Booleans, row_dot, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.remembering import remembered

STORED_RADIUS = 100.0


@remembered(3)
def unit_sphere(mesh: Mesh) -> Mesh:
    """Centre a spherical mesh on the origin with radius 1. Refuses any other shape."""
    points = mesh.vertices
    if np.ptp(row_norm(points)) > 1e-3 * row_norm(points).max():
        # |p|^2 = 2 c.p + const holds on a sphere about c.
        design = np.column_stack([2 * points, np.ones(len(points))])
        points = points - np.linalg.lstsq(design, row_dot(points, points))[0][:3]
    radii = row_norm(points)
    if not radii.min() > 0.95 * radii.max():
        raise InputError(
            f"this is not a sphere: its radius runs from {radii.min():.3g} to {radii.max():.3g}. "
            "Give the spherical map, such as lh.sphere.reg."
        )
    return mesh.with_vertices(unit(points))


@remembered(2)
def folded_faces(sphere: Mesh) -> Booleans:
    """The faces whose signed volume with the origin is not positive."""
    return sphere.cone_volumes(np.zeros(3)) <= 0
