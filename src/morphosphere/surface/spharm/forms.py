"""A surface's two fundamental forms, from its derivatives along rotations about x, y and z.

The frame is the unit sphere's (south, east). Turning about east moves a point south, and turning
about north moves it east.
"""

import math

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import Vector, cross, dot, length, row, set_row, times

# The axes of the second derivatives, in their order.
PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))


@inlined
def _turning_axes(point: Vector) -> tuple[Vector, Vector]:
    """East and north. At a pole they are the limits along phi = 0."""
    radius = math.sqrt(point[0] ** 2 + point[1] ** 2)
    east = (-point[1] / radius, point[0] / radius, 0.0) if radius > 0 else (0.0, 1.0, 0.0)
    return east, cross(point, east)


@inlined
def _along(axis: Vector, velocities: Floats, at: int) -> Vector:
    x = velocities[at, 0], velocities[at, 3], velocities[at, 6]
    y = velocities[at, 1], velocities[at, 4], velocities[at, 7]
    z = velocities[at, 2], velocities[at, 5], velocities[at, 8]
    return dot(axis, x), dot(axis, y), dot(axis, z)


@kernel
def first_form(points: Floats, velocities: Floats) -> tuple[Floats, Floats, Floats]:
    """Entries (n, 3) 11, 12 and 22, normals (n, 3) and area elements (n,), at unit points.

    ``velocities`` (n, 9) hold a vector for each axis.
    """
    form, normals, areas = np.empty(points.shape), np.empty(points.shape), np.empty(len(points))
    for at in range(len(points)):
        east, north = _turning_axes(row(points, at))
        u, v = _along(east, velocities, at), _along(north, velocities, at)
        areas[at] = area = length(cross(u, v))
        set_row(form, at, (dot(u, u), dot(u, v), dot(v, v)))
        set_row(normals, at, times(1 / area if area > 0 else 0.0, cross(u, v)))
    return form, normals, areas


@kernel
def second_form(points: Floats, accelerations: Floats, normals: Floats) -> Floats:
    """Entries (n, 3) along the normals. ``accelerations`` (n, 18) hold a vector for each pair."""
    form, bends = np.empty(points.shape), np.empty((3, 3))
    for at in range(len(points)):
        for pair in range(len(PAIRS)):
            (i, j), k = PAIRS[pair], 3 * pair
            own = accelerations[at, k], accelerations[at, k + 1], accelerations[at, k + 2]
            bends[i, j] = bends[j, i] = dot(own, row(normals, at))
        east, north = _turning_axes(row(points, at))
        x, y, z = row(bends, 0), row(bends, 1), row(bends, 2)
        u = dot(x, east), dot(y, east), dot(z, east)
        v = dot(x, north), dot(y, north), dot(z, north)
        set_row(form, at, (dot(u, east), dot(u, north), dot(v, north)))
    return form
