"""The local gyrification index of Schaer et al. (2008)."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from morphosphere.core.arrays import Floats, Integers, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import in_blocks
from morphosphere.core.topology import adjacency
from morphosphere.core.vectors import cross, dot, length, minus, row
from morphosphere.surface.flooding import next_ring
from morphosphere.surface.measures.distances import cubes_of
from morphosphere.surface.measures.hull import OuterHull, outer_hull

RADIUS_MM = 25.0
# The crowns are the vertices within this share of the ball's diameter of the hull.
_CROWN = 1 / 15
_DISCS_PER_RADIUS = 5
_DISCS_PER_BLOCK = 512


def local_gyrification(
    pial: Mesh, hull: OuterHull | None = None, *, radius: float = RADIUS_MM
) -> Floats:
    """The pial area beneath a disc of the outer hull, over the disc's area; (n,), 1 if unfolded.

    A disc is the connected part of the hull within ``radius`` mm of its centre. A vertex lies
    beneath it if the nearest crown along the surface does, so buried cortex belongs to the
    sulcus that leads to it. Each vertex takes the mean of the discs above it, weighted by
    1 / (1 + d), where d is its distance in mm from the disc's axis.
    """
    hull = hull or outer_hull(pial)
    if not hull.ball / 2 <= radius < np.inf:
        raise InputError(
            f"the radius must be at least the ball's, {hull.ball / 2:g} mm, not {radius}."
        )
    outer, feet = hull.surface, _feet(pial, hull)
    order = np.argsort(feet, kind="stable")
    starts = np.searchsorted(feet[order], np.arange(outer.n_vertices + 1))
    areas = np.column_stack(
        [np.bincount(feet, pial.vertex_areas, len(starts) - 1), outer.vertex_areas]
    )
    centres, shares = _centres(outer, radius / _DISCS_PER_RADIUS)
    links = adjacency(outer)
    arrays = (outer.vertices, outer.vertex_normals, links.indptr, links.indices, areas, starts)
    sums = in_blocks(
        _spread_ratios,
        len(centres),
        *(centres, shares, float(radius), *arrays, pial.vertices[order]),
        block=_DISCS_PER_BLOCK,
    )
    weighted, weights = np.sum(sums, axis=0)
    index = np.empty(pial.n_vertices)
    index[order] = weighted / weights
    return index


def _feet(pial: Mesh, hull: OuterHull) -> Integers:
    """For each vertex, the hull's vertex over the crown that is nearest along the surface."""
    tails, heads = adjacency(pial).nonzero()
    # A length of exactly 0 would count as no edge.
    lengths = row_norm(pial.vertices.take(tails, 0) - pial.vertices.take(heads, 0)) + 1e-12
    graph = sparse.csr_array((lengths, (tails, heads)), shape=(pial.n_vertices,) * 2)
    crowns = np.flatnonzero(hull.depth <= hull.depth.min() + _CROWN * hull.ball)
    _, _, sources = dijkstra(graph, indices=crowns, min_only=True, return_predecessors=True)
    feet = np.zeros(pial.n_vertices, np.int64)
    feet[crowns] = KDTree(hull.surface.vertices, balanced_tree=False).query(pial.vertices[crowns])[
        1
    ]
    return np.asarray(feet[sources])


def _centres(hull: Mesh, spacing: float) -> tuple[Integers, Floats]:
    """The middlemost vertex of each cube that the hull passes through, and the area in the cube."""
    cubes = cubes_of(hull.vertices, spacing)
    counts = np.bincount(cubes)
    middles = np.column_stack([np.bincount(cubes, axis) / counts for axis in hull.vertices.T])
    order = np.lexsort((row_norm(hull.vertices - middles[cubes]), cubes))
    areas = np.asarray(np.bincount(cubes, hull.vertex_areas), np.float64)
    return order[np.cumsum(counts) - counts], areas


@inlined
def _flood(
    centre: int,
    radius: float,
    vertices: Floats,
    offsets: Integers,
    neighbours: Integers,
    visited_for: Integers,
    disc: Integers,
) -> int:
    """List the vertices of the disc around a centre, and count them."""
    disc[0], visited_for[centre], done, count = centre, centre, 0, 1
    while done < count:
        ring, following = disc[done:], disc[count:]
        found = next_ring(ring, count - done, offsets, neighbours, visited_for, centre, following)
        done = count
        for vertex in following[:found]:
            offset = minus(row(vertices, vertex), row(vertices, centre))
            disc[np.uint32(count)] = vertex
            count += dot(offset, offset) <= radius**2
    return count


@kernel
def _spread_ratios(
    start: int,
    stop: int,
    centres: Integers,
    shares: Floats,
    radius: float,
    vertices: Floats,
    normals: Floats,
    offsets: Integers,
    neighbours: Integers,
    areas: Floats,
    starts: Integers,
    points: Floats,
) -> Floats:
    """Sums (2, n) of weighted ratios and of weights, at the pial points beneath a block of discs.

    ``areas`` (m, 2) has the pial area beneath each vertex of the hull, and its own. The points
    (n, 3) beneath vertex v are those from ``starts[v]`` to ``starts[v + 1]``.
    """
    sums = np.zeros((2, len(points)))
    visited_for, disc = np.full(len(vertices), -1, np.int32), np.empty(len(vertices) + 1, np.uint32)
    for index in range(start, stop):
        centre = centres[index]
        count = _flood(centre, radius, vertices, offsets, neighbours, visited_for, disc)
        folded = flat = 0.0
        for member in range(count):
            folded += areas[disc[member], 0]
            flat += areas[disc[member], 1]
        ratio, middle, axis = folded / flat, row(vertices, centre), row(normals, centre)
        for member in range(count):
            for point in range(starts[disc[member]], starts[disc[member] + 1]):
                weight = shares[index] / (
                    1 + length(cross(minus(row(points, point), middle), axis))
                )
                sums[0, point] += weight * ratio
                sums[1, point] += weight
    return sums
