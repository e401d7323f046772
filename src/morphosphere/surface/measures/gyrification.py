"""The local gyrification index of Schaer et al. (2008)."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from morphosphere.core.arrays import Floats, Integers, row_norm
from morphosphere.core.connectivity import Links
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import in_blocks
from morphosphere.core.topology import neighbours
from morphosphere.core.vectors import Vector, cross, dot, minus, row
from morphosphere.surface.flooding import next_ring, padded_neighbours
from morphosphere.surface.measures.distances import cubes_of, middlemost
from morphosphere.surface.measures.hull import OuterHull, outer_hull

RADIUS_MM = 25.0
# The crowns are the vertices within this share of the ball's diameter of the hull.
_CROWN = 1 / 15
_DISCS_PER_RADIUS = 5
_DISCS_PER_BLOCK = 512
_CUBES_PER_RADIUS = 3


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
    centres, shares = _centres(hull.surface, radius / _DISCS_PER_RADIUS)
    outer, places = _by_cubes(hull.surface, radius / _CUBES_PER_RADIUS)
    feet = places[_feet(pial, hull)]
    order = np.argsort(feet, kind="stable")
    starts = np.searchsorted(feet[order], np.arange(outer.n_vertices + 1))
    areas = np.column_stack(
        [np.bincount(feet, pial.vertex_areas, len(starts) - 1), outer.vertex_areas]
    )
    # About their mean, coordinates lose least to single precision.
    mean = outer.vertices.mean(axis=0)
    points = np.ascontiguousarray((pial.vertices.take(order, axis=0) - mean).T, np.float32)
    arrays = (outer.vertex_normals, padded_neighbours(outer), areas, starts, points)
    sums = in_blocks(
        _spread_ratios,
        len(centres),
        *(places[centres], shares, float(radius), outer.vertices - mean, *arrays),
        block=_DISCS_PER_BLOCK,
    )
    weighted, weights = np.sum(sums, axis=0, dtype=float)
    index = np.empty(pial.n_vertices)
    index[order] = weighted / weights
    return index


def _by_cubes(mesh: Mesh, side: float) -> tuple[Mesh, Integers]:
    """The mesh with its vertices numbered cube by cube, and the new number of each."""
    order = np.argsort(cubes_of(mesh.vertices, side), kind="stable")
    places = np.argsort(order)
    return Mesh(mesh.vertices[order], places[mesh.faces]), places


def _feet(pial: Mesh, hull: OuterHull) -> Integers:
    """For each vertex, the hull's vertex over the crown that is nearest along the surface."""
    starts, heads = neighbours(pial)
    offsets = pial.vertices.take(heads, 0) - pial.vertices.repeat(np.diff(starts), 0)
    # A length of exactly 0 would count as no edge.
    entries = row_norm(offsets) + 1e-12, heads, starts.astype(np.int32)
    graph = sparse.csr_array(entries, shape=(pial.n_vertices,) * 2)
    crowns = np.flatnonzero(hull.depth <= hull.depth.min() + _CROWN * hull.ball)
    _, _, sources = dijkstra(graph, indices=crowns, min_only=True, return_predecessors=True)
    feet = np.zeros(pial.n_vertices, np.int64)
    tree = KDTree(hull.surface.vertices, balanced_tree=False)
    feet[crowns] = tree.query(pial.vertices[crowns])[1]
    return np.asarray(feet[sources])


def _centres(hull: Mesh, spacing: float) -> tuple[Integers, Floats]:
    """The middlemost vertex of each cube that the hull passes through, and the area in the cube."""
    cubes = cubes_of(hull.vertices, spacing)
    areas = np.asarray(np.bincount(cubes, hull.vertex_areas), np.float64)
    return middlemost(hull.vertices, cubes), areas


@inlined
def _flood(
    centre: int,
    radius: float,
    vertices: Floats,
    links: Links,
    visited_for: Integers,
    disc: Integers,
) -> int:
    """List the vertices of the disc around a centre, and count them."""
    disc[0], visited_for[centre], done, count = centre, centre, 0, 1
    while done < count:
        ring, following = disc[done:], disc[count:]
        found = next_ring(ring, count - done, links, visited_for, centre, following)
        done = count
        for vertex in following[:found]:
            offset = minus(row(vertices, vertex), row(vertices, centre))
            disc[np.uint32(count)] = vertex
            count += dot(offset, offset) <= radius**2
    return count


@inlined
def _add_disc(
    middle: Vector,
    axis: Vector,
    share: float,
    ratio: float,
    span: range,
    points: Floats,
    sums: Floats,
) -> None:
    """Add to the sums (2, n) of a span of the points (3, n), in single precision."""
    single = np.float32
    x, y, z = single(middle[0]), single(middle[1]), single(middle[2])
    along: Any = single(axis[0]), single(axis[1]), single(axis[2])
    for point in span:
        across = cross((points[0, point] - x, points[1, point] - y, points[2, point] - z), along)
        weight = single(share) / (single(1) + np.sqrt(dot(across, across)))
        sums[0, point] += weight * single(ratio)
        sums[1, point] += weight


@kernel
def _spread_ratios(
    start: int,
    stop: int,
    centres: Integers,
    shares: Floats,
    radius: float,
    vertices: Floats,
    normals: Floats,
    links: Links,
    areas: Floats,
    starts: Integers,
    points: Floats,
) -> Floats:
    """Sums (2, n) of weighted ratios and of weights, at the pial points beneath a block of discs.

    ``areas`` (m, 2) has the pial area beneath each vertex of the hull, and its own. The points
    (3, n) beneath vertex v are those from ``starts[v]`` to ``starts[v + 1]``. A disc's vertices
    with consecutive numbers are taken together, so that their points fill the vector registers.
    """
    sums = np.zeros((2, points.shape[1]), np.float32)
    visited_for, disc = np.full(len(vertices), -1, np.int32), np.empty(len(vertices) + 1, np.uint32)
    inside_for = np.full(len(vertices) + 1, -1, np.int32)
    for index in range(start, stop):
        centre = centres[index]
        count = _flood(centre, radius, vertices, links, visited_for, disc)
        folded = flat = 0.0
        for member in range(count):
            folded += areas[disc[member], 0]
            flat += areas[disc[member], 1]
            inside_for[disc[member]] = index
        middle, axis = row(vertices, centre), row(normals, centre)
        for member in range(count):
            first = last = np.int64(disc[member])
            if inside_for[first - 1] != index:
                while inside_for[last] == index:
                    last += 1
                span = range(np.uint64(starts[first]), np.uint64(starts[last]))
                _add_disc(middle, axis, shares[index], folded / flat, span, points, sums)
    return sums
