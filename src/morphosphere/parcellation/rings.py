"""Who neighbours whom on the icospheres, and in which order."""

from functools import cache

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers, row_dot, row_norm, unit
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.topology import adjacency

TAPS = 7
# Many neighbours lie exactly east, where rounding would decide if they come first or last.
_FIRST_BEARING = -0.25


def vertex_count(level: int) -> int:
    """Of the icosphere of this level: 40,962 for level 6."""
    return int(10 * 4**level + 2)


@cache
def points(level: int) -> Floats:
    """The icosphere's unit vertices (n, 3). Those of each coarser level come first."""
    return icosphere(level).vertices


@cache
def locator(level: int) -> SphereLocator:
    """What finds the faces of this icosphere that hold given directions."""
    return SphereLocator(icosphere(level))


@cache
def compass(level: int) -> Floats:
    """East and north at each vertex, (n, 2, 3). At the two poles, east is the x axis."""
    east = np.cross([0.0, 0, 1], points(level))
    east[row_norm(east) < 1e-9] = 1, 0, 0
    east = unit(east)
    return np.stack([east, np.cross(points(level), east)], axis=1)


def spacing(level: int) -> float:
    """The edge of an equilateral triangle with the faces' mean area."""
    return float(np.sqrt(4 * np.pi / (5 * np.sqrt(3))) / 2**level)


@cache
def one_ring(level: int) -> Integers:
    """Each vertex, then its neighbours counter-clockwise from the east, (n, 7).

    The first 12 vertices have five neighbours, and fill their second place themselves.
    """
    centres, others = adjacency(icosphere(level)).nonzero()
    east, north = (
        row_dot(axis[centres], points(level)[others]) for axis in compass(level).swapaxes(0, 1)
    )
    bearings = (np.arctan2(north, east) - _FIRST_BEARING) % (2 * np.pi)
    ordered = others[np.lexsort((bearings, centres))]
    table = np.repeat(np.arange(vertex_count(level))[:, None], TAPS, axis=1)
    table[:12, 2:], table[12:, 1:] = ordered[:60].reshape(12, 5), ordered[60:].reshape(-1, 6)
    return table


def selection(indices: Integers, count: int) -> sparse.csr_array:
    """The matrix whose row i averages the rows ``indices[i]`` (n, k) of an array of ``count``."""
    rows, taps = indices.shape
    entries = np.full(indices.size, 1 / taps), indices.ravel(), taps * np.arange(rows + 1)
    return sparse.csr_array(entries, shape=(rows, count), copy=True)


def coarse_rings(level: int) -> Integers:
    """The rings of the vertices that the level below has too."""
    return one_ring(level)[: vertex_count(level - 1)]


def refinement(level: int) -> sparse.csr_array:
    """From the level below: old vertices keep their value, new ones average their edge's ends."""
    old, rings = vertex_count(level - 1), one_ring(level)
    ends = np.sort(rings[:, 1:], axis=1)[:, :2]
    ends[:old] = rings[:old, :1]
    return selection(ends, old)


def patch_sampling(level: int) -> sparse.csr_array:
    """Interpolates a 3 x 3 patch in each tangent plane, by rows from the south-west; (9 n, n)."""
    north, east = spacing(level) * (np.indices((3, 3)).reshape(2, 9) - 1)
    patches = points(level)[:, None] + np.column_stack([east, north]) @ compass(level)
    return locator(level).interpolation(patches.reshape(-1, 3))
