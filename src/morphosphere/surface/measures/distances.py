"""Distances to a cloud of points from far outside it, where a k-d tree can prune little."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks

# A fixed number of nodes along the last axis fills the vector registers.
_LINE = 16

_CUBES_PER_BLOCK = 512


def cubes_of(points: Floats, side: float) -> Integers:
    """Number from 0 the cubes of a lattice that hold the points (n, 3)."""
    places = ((points - points.min(axis=0)) / side).astype(int)
    flat = np.ravel_multi_index(tuple(places.T), places.max(axis=0) + 1)
    return np.unique(flat, return_inverse=True)[1]


def grid_distances(sites: Floats, shape: tuple[int, ...], reach: float) -> Floats:
    """From each node of a unit grid to the nearest site (m, 3), or ``reach`` if that is less.

    The sites lie at least ``reach`` inside the grid, and ``reach`` is at most 7.
    """
    squares = np.full((*shape[:2], shape[2] + _LINE), reach**2, np.float32)
    _lower_squares(sites, reach, squares)
    return np.asarray(np.sqrt(squares[..., : shape[2]]))


def nearest_distances(sites: Floats, points: Floats, side: float) -> Floats:
    """From each point (n, 3) to the nearest site (m, 3), in single precision.

    The points in a cube of this ``side`` share one search for the sites that could be nearest.
    """
    cubes = cubes_of(points, side)
    order, starts = np.argsort(cubes, kind="stable"), np.append(0, np.cumsum(np.bincount(cubes)))
    columns, found = np.ascontiguousarray(sites.T, np.float32), np.empty(len(points))
    arrays = (columns, points.astype(np.float32), order, starts, found)
    in_blocks(_search_cubes, len(starts) - 1, *arrays, block=_CUBES_PER_BLOCK)
    return found


@kernel
def _lower_squares(sites: Floats, reach: float, squares: Floats) -> None:
    """Lower each node within reach of a site to its squared distance."""
    along = np.empty(_LINE, np.float32)
    for site in range(len(sites)):
        x, y, z = sites[site, 0], sites[site, 1], sites[site, 2]
        first = max(int(z - reach) + 1, 0)
        for k in range(_LINE):
            along[k] = (first + k - z) ** 2
        for i in range(max(int(x - reach) + 1, 0), min(int(x + reach) + 1, squares.shape[0])):
            for j in range(max(int(y - reach) + 1, 0), min(int(y + reach) + 1, squares.shape[1])):
                across = np.float32((i - x) ** 2 + (j - y) ** 2)
                if across < reach**2:
                    line = squares[i, j, first:]
                    for k in range(len(along)):
                        line[k] = min(line[k], across + along[k])


@inlined
def _least_square(columns: Floats, count: int, point: Floats, squares: Floats) -> float:
    """Fill the squared distances to the first sites (3, m), and give the least."""
    x, y, z = point[0], point[1], point[2]
    xs, ys, zs = columns[0], columns[1], columns[2]
    for site in range(count):
        dx, dy, dz = xs[site] - x, ys[site] - y, zs[site] - z
        squares[site] = dx * dx + dy * dy + dz * dz
    # Positive floats are ordered as their bits are, and only integers' least is vectorised.
    bits = squares.view(np.int32)
    least = bits[0]
    for site in range(count):
        least = min(least, bits[site])
    return float(np.int32(least).view(np.float32))


@kernel
def _search_cubes(
    start: int,
    stop: int,
    columns: Floats,
    points: Floats,
    order: Integers,
    starts: Integers,
    found: Floats,
) -> None:
    """Fill found (n,) for the points ``order[starts[c] : starts[c + 1]]`` of each cube c."""
    total = columns.shape[1]
    near, squares = np.empty_like(columns), np.empty(total, np.float32)
    for cube in range(start, stop):
        members = order[starts[cube] : starts[cube + 1]]
        pivot, spread = points[members[len(members) // 2]], 0.0
        for member in members:
            dx, dy = points[member, 0] - pivot[0], points[member, 1] - pivot[1]
            spread = max(spread, dx**2 + dy**2 + (points[member, 2] - pivot[2]) ** 2)
        least = _least_square(columns, total, pivot, squares)
        limit, count = np.float32(1.001 * (np.sqrt(least) + 2 * np.sqrt(spread)) ** 2), 0
        for site in range(total):
            if squares[site] <= limit:
                for axis in range(3):
                    near[axis, count] = columns[axis, site]
                count += 1
        for member in members:
            found[member] = np.sqrt(_least_square(near, count, points[member], squares))
