"""Cortical thickness between white and pial meshes that share their vertex order."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.connectivity import Links
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import in_blocks
from morphosphere.core.topology import both_ways, halfedge_ends, parts_within, require_same_faces
from morphosphere.core.vectors import Vector, cross, dot, minus, row, times
from morphosphere.surface.flooding import in_runs, next_ring, padded_neighbours
from morphosphere.surface.measures.distances import cubes_of, middlemost

_SEARCH_RADIUS = 1.5
_MOST_SEARCHED = 2000
# A search through all vertices would grow with the square of their number.
_MOST_FLOODED, _SITES = 500_000, 100_000
# A surface that faces every way passes through this many cubes for each square of their side.
_CUBES_PER_AREA = 1.5
# Faces that share the nearest edge or corner tie. Rounding must not choose the way onward.
_CLEARLY_LESS = 1 - 1e-9


class _Sites(NamedTuple):
    """The vertices that a search spreads through, each vertex's own among them, and links."""

    vertices: Integers
    own: Integers
    links: Links


def mesh_thickness(white: Mesh, pial: Mesh) -> Floats:
    """The mean of the distances from white to pial surface and back, in mm, as FreeSurfer defines.

    Each search spreads along the surface from the vertex's own partner, so it cannot jump across
    a sulcus.
    """
    require_same_faces(white, pial, "the white surface", "the pial surface")
    face_of_corner = np.repeat(np.arange(len(white.faces), dtype=np.int32), 3)
    around = sparse.csr_array(
        (np.ones(white.faces.size, bool), (white.faces.ravel(), face_of_corner)),
        shape=(white.n_vertices, len(white.faces)),
    )
    links = None if white.n_vertices > _MOST_FLOODED else padded_neighbours(white)
    distances, every = np.empty((2, white.n_vertices)), np.arange(white.n_vertices)
    for found, (here, there) in zip(distances, ((white, pial), (pial, white)), strict=True):
        sites = _Sites(every, every, links) if links else _thinned(there)
        nearest, places = sites.own.astype(np.int32), there.vertices.take(sites.vertices, axis=0)
        in_blocks(_nearest_sites, len(found), here.vertices, places, sites.links, nearest)
        faces = (white.faces, around.indptr, around.indices, sites.vertices[nearest])
        in_blocks(_descend, len(found), here.vertices, there.vertices, *faces, found)
    return np.asarray(distances.mean(axis=0))


def _thinned(mesh: Mesh) -> _Sites:
    """One vertex for each patch in a cube, as far apart as those of a usual hemisphere."""
    side = math.sqrt(_CUBES_PER_AREA * mesh.face_areas.sum() / _SITES) or 1.0
    own = parts_within(mesh, cubes_of(mesh.vertices, side))
    tails, heads = (own.take(ends) for ends in halfedge_ends(mesh.faces))
    crossing = tails != heads
    links, _ = in_runs(both_ways(tails[crossing], heads[crossing], own.max() + 1))
    return _Sites(middlemost(mesh.vertices, own), own, links)


@inlined
def _squared(a: Vector) -> float:
    return dot(a, a)


@inlined
def _to_segment(a: Vector, b: Vector) -> float:
    """Squared distance from the origin."""
    side = minus(b, a)
    share = min(max(-dot(a, side) / (dot(side, side) + 1e-300), 0.0), 1.0)
    nearest = minus(a, times(-share, side))
    return dot(nearest, nearest)


@inlined
def _to_triangle(a: Vector, b: Vector, c: Vector) -> float:
    """Squared distance from the origin."""
    normal = cross(minus(b, a), minus(c, a))
    if min(dot(normal, cross(a, b)), dot(normal, cross(b, c)), dot(normal, cross(c, a))) > 0:
        return dot(a, normal) ** 2 / dot(normal, normal)
    return min(_to_segment(a, b), _to_segment(b, c), _to_segment(c, a))


@kernel
def _nearest_sites(
    start: int,
    stop: int,
    points: Floats,
    vertices: Floats,
    links: Links,
    nearest: Integers,
) -> None:
    """Move nearest (n,) on, by flooding through vertices not much farther than the best so far."""
    visited_for = np.full(len(vertices), -1, np.int32)
    ring = np.empty(len(vertices) + 1, np.uint32)
    following = np.empty(len(vertices) + 1, np.uint32)
    for index in range(start, stop):
        point = row(points, index)
        best = np.uint32(nearest[index])
        least = _squared(minus(row(vertices, nearest[index]), point))
        ring[0], visited_for[best], count, searched = best, index, 1, 1
        while count:
            found = next_ring(ring, count, links, visited_for, index, following)
            count = 0
            for place in range(found):
                vertex = following[place]
                squared = _squared(minus(row(vertices, vertex), point))
                best, least = vertex if squared < least else best, min(least, squared)
                is_due = (squared < _SEARCH_RADIUS**2 * least) & (searched < _MOST_SEARCHED)
                ring[np.uint32(count)] = vertex
                count += is_due
                searched += is_due
        nearest[index] = best


@kernel
def _descend(
    start: int,
    stop: int,
    points: Floats,
    vertices: Floats,
    faces: Integers,
    offsets: Integers,
    around: Integers,
    nearest: Integers,
    distances: Floats,
) -> None:
    """Fill distances (n,): from the nearest vertex, move to nearer faces while there are any."""
    measured_for = np.full(len(faces), -1, np.int32)
    for index in range(start, stop):
        point, least, searched = row(points, index), np.inf, -1
        if offsets[index] == offsets[index + 1]:
            distances[index] = np.nan
            continue
        # A search through few vertices may have passed over the partner.
        first, to_partner = nearest[index], _squared(minus(row(vertices, index), point))
        is_nearer = to_partner < _CLEARLY_LESS * _squared(minus(row(vertices, first), point))
        best = around[offsets[index] if is_nearer else offsets[first]]
        while best != searched:
            searched = best
            for corner in range(3):
                vertex = faces[searched, corner]
                for entry in range(offsets[vertex], offsets[vertex + 1]):
                    face = around[entry]
                    if measured_for[face] == index:
                        continue
                    measured_for[face] = index
                    squared = _to_triangle(
                        minus(row(vertices, faces[face, 0]), point),
                        minus(row(vertices, faces[face, 1]), point),
                        minus(row(vertices, faces[face, 2]), point),
                    )
                    if squared < _CLEARLY_LESS * least:
                        least, best = squared, face
        distances[index] = np.sqrt(least)
