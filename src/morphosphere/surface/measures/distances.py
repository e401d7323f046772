"""Distances to a cloud of points from far outside it, where a k-d tree can prune little."""

import math

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_dot
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks

# Sites are taken by cubes of this many nodes a side, which hold all within their reach.
_CUBE = 16
_FAR = np.iinfo(np.int32).max

_CUBES_A_SIDE, _BLOCKS_AT_ONCE = 3, 32


def cubes_of(points: Floats, side: float) -> Integers:
    """Number from 0 the cubes of a lattice that hold the points (n, 3)."""
    places = tuple(((axis - axis.min()) / side).astype(int) for axis in points.T)
    flat = np.ravel_multi_index(places, [axis.max() + 1 for axis in places])
    return np.unique(flat, return_inverse=True)[1]


def middlemost(points: Floats, groups: Integers) -> Integers:
    """Of each group of the points (n, 3), numbered from 0, the one nearest to the group's mean."""
    counts = np.bincount(groups)
    middles = np.column_stack([np.bincount(groups, axis) / counts for axis in points.T])
    squares = row_dot(offsets := points - middles.take(groups, axis=0), offsets)
    least, chosen = np.full(len(counts), np.inf), np.full(len(counts), len(points))
    np.minimum.at(least, groups, squares)
    # The two points of a pair always tie, and rounding must not choose between them.
    tied = np.flatnonzero(squares <= least[groups] * (1 + 1e-9))
    np.minimum.at(chosen, groups[tied], tied)
    return chosen


def grid_distances(sites: Floats, shape: tuple[int, ...], reach: float) -> Floats:
    """From each node of a unit grid to the nearest site (m, 3), or ``reach`` if that is less.

    The sites lie at least ``reach`` inside the grid, and ``reach`` is at most 7.
    """
    before = math.ceil(reach) - 1
    step = _CUBE - 2 * before - 1
    cubes = (sites / step).astype(np.int64)
    order = np.argsort(np.ravel_multi_index(tuple(cubes.T), shape), kind="stable")
    sites, corners = sites.take(order, axis=0), step * cubes.take(order, axis=0) - before
    squares = np.full(np.roll(shape, 1), reach**2, np.float32)
    _lower_squares(sites - corners, corners, reach, squares.view(np.int32))
    return np.ascontiguousarray(np.moveaxis(np.sqrt(squares), 0, 2))


def nearest_distances(sites: Floats, points: Floats, side: float) -> Floats:
    """From each point (n, 3) to the nearest site (m, 3), in single precision.

    The points in a cube of this ``side`` share one search for the sites that could be nearest,
    among those that a larger cube's search has left.
    """
    cubes, blocks = cubes_of(points, side), cubes_of(points, _CUBES_A_SIDE * side)
    order = np.argsort(keys := blocks * (cubes.max() + 1) + cubes)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    firsts = np.flatnonzero(np.diff(blocks[order[starts[:-1]]], prepend=-1, append=-1))
    columns, found = np.ascontiguousarray(sites.T, np.float32), np.empty(len(points))
    arrays = (columns, points.astype(np.float32), order, starts, firsts, found)
    in_blocks(_search_cubes, len(firsts) - 1, *arrays, block=_BLOCKS_AT_ONCE)
    return found


@kernel
def _lower_squares(offsets: Floats, corners: Integers, reach: float, squares: Integers) -> None:
    """Lower each node [z, x, y] to its squared distance from the sites, which come cube by cube.

    A cube's planes are long enough to fill the vector registers, where the grid's lines are not.
    Squares are held as their bits, which are in the same order and far quicker to compare.
    """
    cube = np.full((_CUBE, _CUBE**2), _FAR, np.int32)
    xs, ys, across = np.empty(_CUBE**2), np.empty(_CUBE**2), np.empty(_CUBE**2, np.float32)
    for node in range(len(across)):
        xs[node], ys[node] = node // _CUBE, node % _CUBE
    for site in range(len(offsets)):
        x, y, z = offsets[site, 0], offsets[site, 1], offsets[site, 2]
        for node in range(len(across)):
            across[node] = (xs[node] - x) ** 2 + (ys[node] - y) ** 2
        for k in range(max(math.ceil(z - reach), 0), min(int(z + reach) + 1, _CUBE)):
            along = np.float32((k - z) ** 2)
            for node in range(len(across)):
                cube[k, node] = min(cube[k, node], np.float32(along + across[node]).view(np.int32))
        corner = corners[site, 0], corners[site, 1], corners[site, 2]
        last = site + 1 == len(offsets)
        if last or corner != (corners[site + 1, 0], corners[site + 1, 1], corners[site + 1, 2]):
            _empty_into(squares, cube, corner)


@inlined
def _empty_into(squares: Integers, cube: Integers, corner: tuple[int, int, int]) -> None:
    x, y, z = corner
    first, last = max(-y, 0), min(squares.shape[2] - y, _CUBE)
    for k in range(max(-z, 0), min(squares.shape[0] - z, _CUBE)):
        for i in range(max(-x, 0), min(squares.shape[1] - x, _CUBE)):
            for j in range(first, last):
                own, place = cube[k, np.uint64(_CUBE * i + j)], np.uint64(y + j)
                squares[z + k, x + i, place] = min(squares[z + k, x + i, place], own)
    cube.fill(_FAR)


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


@inlined
def _keep_near(
    columns: Floats, total: int, points: Floats, members: Integers, squares: Floats, near: Floats
) -> int:
    """List and count those of the first sites that could be the nearest to one of the members."""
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
    return count


@kernel
def _search_cubes(
    start: int,
    stop: int,
    columns: Floats,
    points: Floats,
    order: Integers,
    starts: Integers,
    firsts: Integers,
    found: Floats,
) -> None:
    """Fill found (n,) for the points ``order[starts[c] : starts[c + 1]]`` of each cube c.

    The cubes of block b are those from ``firsts[b]`` to ``firsts[b + 1]``.
    """
    around, near = np.empty_like(columns), np.empty_like(columns)
    squares = np.empty(columns.shape[1], np.float32)
    for block in range(start, stop):
        members = order[starts[firsts[block]] : starts[firsts[block + 1]]]
        total = _keep_near(columns, len(squares), points, members, squares, around)
        for cube in range(firsts[block], firsts[block + 1]):
            members = order[starts[cube] : starts[cube + 1]]
            count = _keep_near(around, total, points, members, squares, near)
            for member in members:
                found[member] = np.sqrt(_least_square(near, count, points[member], squares))
