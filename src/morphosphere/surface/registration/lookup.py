"""A smooth map on the sphere as a table, for reading it at very many directions.

Directions are projected onto an octahedron, whose upper and lower half each flatten to a square.
"""

from functools import cache

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats
from morphosphere.core.indices import natural
from morphosphere.core.kernels import kernel
from morphosphere.core.vectors import dot, row
from morphosphere.surface.registration.grid import level_of, locator

# Cells are then about a degree wide.
_CELLS = 160


def tabulated(values: Floats) -> Floats:
    """The table of a map (n,) on an icosphere."""
    return np.asarray(_interpolation(level_of(values)) @ values).reshape(2, _CELLS + 1, -1)


def looked_up(table: Floats, points: Floats, rotations: Floats) -> Floats:
    """The values (k, n) where each of the rotations (k, 3, 3) takes the points (n, 3)."""
    values = np.empty((len(rotations), len(points)))
    _look_up(table, points, np.ascontiguousarray(rotations).reshape(-1, 3), values)
    return values


@cache
def _interpolation(level: int) -> sparse.csr_array:
    ticks = np.linspace(-1, 1, _CELLS + 1)
    sign, across, along = np.meshgrid([1, -1], ticks, ticks, indexing="ij")
    x, y = (across + along) / 2, (across - along) / 2
    points = np.stack([x, y, sign * (1 - np.abs(x) - np.abs(y))], axis=-1)
    return locator(level).interpolation(points.reshape(-1, 3))


@kernel
def _look_up(table: Floats, points: Floats, axes: Floats, values: Floats) -> None:
    for turn in range(len(values)):
        to_x, to_y, to_z = row(axes, 3 * turn), row(axes, 3 * turn + 1), row(axes, 3 * turn + 2)
        for index in range(len(points)):
            point = row(points, index)
            x, y, z = dot(to_x, point), dot(to_y, point), dot(to_z, point)
            scale = (_CELLS / 2 - 1e-9) / (abs(x) + abs(y) + abs(z))
            across, along = (x + y) * scale + _CELLS / 2, (x - y) * scale + _CELLS / 2
            half, i, j = int(z < 0), natural(int(across)), natural(int(along))
            u, v = across - i, along - j
            low = (1 - v) * table[half, i, j] + v * table[half, i, j + 1]
            high = (1 - v) * table[half, i + 1, j] + v * table[half, i + 1, j + 1]
            values[turn, index] = low + u * (high - low)
