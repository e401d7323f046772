"""Simplify a closed surface by edge collapses that can be undone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.indices import natural
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.remembering import remembered
from morphosphere.core.topology import adjacency, opposite_halfedges
from morphosphere.core.vectors import Vector, cross, dot, length, minus, row
from morphosphere.surface.mapping.halfedges import (
    across,
    face_of,
    following,
    preceding,
    tail_of,
    turned,
)

TETRAHEDRON = 4
# Every face gets this share of the mean area on top of its own, so that none is empty.
_AREA_FLOOR = 0.01
# Twice the area over the sum of squared edges; an equilateral triangle has 0.29.
_FAIR_QUALITY = 0.08
_LEAST_PROGRESS = 0.15
_MOST_PASSES = 200
_SHARED_DOWN_TO = 24_000


@dataclass(frozen=True, eq=False)
class MeshLevel:
    """A mesh, its paired half-edges (3m,), and the share (m,) of the original area in each face."""

    mesh: Mesh
    opposite: Integers
    shares: Floats


@dataclass(frozen=True, eq=False)
class Collapses:
    """One pass over ``fine``, in which each of ``edges`` merged its tail into its head.

    ``tails`` and ``opposite`` are the connectivity afterwards, still in the numbering of ``fine``.
    Removed faces keep their entries, which is all that undoing needs. ``kept`` marks the vertices
    that remain.
    """

    fine: MeshLevel
    edges: Integers
    tails: Integers
    opposite: Integers
    kept: Booleans


class Simplified(NamedTuple):
    """A surface's ``finest_level`` and new vertex numbers, and the passes down to ``coarse``."""

    finest: MeshLevel
    numbers: Integers
    coarse: MeshLevel
    passes: list[Collapses]


def simplified(surface: Mesh, n_vertices: int) -> Simplified:
    """Renumber a closed surface and ``coarsen`` it to ``n_vertices``, which is 12,000 or fewer."""
    finest, numbers, level, shared = _first_passes(surface)
    return Simplified(finest, numbers, *coarsen(level, n_vertices, shared))


@remembered(1)
def _first_passes(surface: Mesh) -> Simplified:
    """Mapping and inflation share these. A pass at most halves a mesh, so neither ends in them."""
    finest, numbers = finest_level(surface)
    level = finest
    passes: list[Collapses] = []
    while level.mesh.n_vertices > _SHARED_DOWN_TO and len(passes) < _MOST_PASSES:
        collapses, level = _collapse_pass(level, level.mesh.n_vertices)
        passes.append(collapses)
    return Simplified(finest, numbers, level, passes)


def finest_level(surface: Mesh) -> tuple[MeshLevel, Integers]:
    """A closed surface with neighbours close in memory, and the new number of each vertex."""
    if not surface.face_areas.any():
        raise InputError("the surface has no area. Check its coordinates.")
    order = reverse_cuthill_mckee(adjacency(surface), symmetric_mode=True)
    numbers = _inverted(order)
    faces = numbers.take(surface.faces)
    face_order = _sorted_by(faces[:, 0], np.arange(len(faces)))
    mesh = Mesh(surface.vertices.take(order, 0), faces.take(face_order, 0))
    areas = surface.face_areas[face_order] + _AREA_FLOOR * surface.face_areas.mean()
    twins = opposite_halfedges(surface).reshape(-1, 3).take(face_order, 0).ravel()
    shifts = np.subtract(_inverted(face_order), np.arange(len(faces)), dtype=np.int32)
    twins += 3 * shifts.take(twins // 3)
    return MeshLevel(mesh, twins, areas / areas.sum()), numbers


def _inverted(order: Integers) -> Integers:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def _sorted_by(keys: Integers, items: Integers) -> Integers:
    """Packing rising items in with their keys, both of 32 bits, makes a fast stable sort."""
    return np.asarray(np.sort(keys.astype(np.int64) << 32 | items) & 0xFFFFFFFF)


def coarsen(
    level: MeshLevel, n_vertices: int, earlier: Sequence[Collapses] = ()
) -> tuple[MeshLevel, list[Collapses]]:
    """Collapse short edges until ``n_vertices`` are left. The passes are listed finest first."""
    passes = list(earlier)
    while level.mesh.n_vertices > n_vertices:
        if len(passes) == _MOST_PASSES:
            raise ConvergenceError(
                f"{level.mesh.n_vertices} vertices are left after {_MOST_PASSES} rounds of "
                "simplification. Remesh the surface with more even triangles."
            )
        collapses, level = _collapse_pass(level, level.mesh.n_vertices - n_vertices)
        passes.append(collapses)
    return level, passes


def _collapse_pass(fine: MeshLevel, most: int) -> tuple[Collapses, MeshLevel]:
    """Collapse edges that share no vertex: short and harmless ones, or any if those are few."""
    vertices = fine.mesh.vertices
    by_length = _edges_by_length(fine)
    choices = ((by_length[: len(by_length) // 2], _FAIR_QUALITY), (by_length, -np.inf))
    for candidates, quality in choices:
        tails, opposite = fine.mesh.faces.flatten(), fine.opposite.copy()
        shares = fine.shares.copy()
        edges = _collapse_edges(vertices, tails, opposite, shares, candidates, quality, most)
        if len(edges) >= min(most, _LEAST_PROGRESS * len(vertices)):
            break
    kept = np.ones(len(vertices), bool)
    kept[tails[edges]] = False
    collapses = Collapses(fine, edges, tails, opposite, kept)
    return collapses, _compacted(collapses, shares)


def _edges_by_length(level: MeshLevel) -> Integers:
    count = len(level.opposite) // 2
    edges, lengths = np.empty(count + 1, np.int32), np.empty(count, np.float32)
    _list_edges(level.mesh.vertices, level.mesh.faces.ravel(), level.opposite, edges, lengths)
    # Positive floats sort as their bits do.
    return _sorted_by(lengths.view(np.int32), edges[:count])


@kernel
def _list_edges(
    vertices: Floats, tails: Integers, opposite: Integers, edges: Integers, lengths: Floats
) -> None:
    """Fill in the first half-edge of each pair, and its length. ``edges`` has one to spare."""
    count = 0
    for edge in range(len(tails)):
        edges[natural(count)] = edge
        count += edge < opposite[edge]
    for index in range(count):
        edge = natural(edges[index])
        head = row(vertices, tail_of(tails, following(edge)))
        lengths[index] = length(minus(head, row(vertices, tail_of(tails, edge))))


def _compacted(collapses: Collapses, shares: Floats) -> MeshLevel:
    alive = np.ones(len(shares), bool)
    alive[collapses.edges // 3] = alive[collapses.opposite[collapses.edges] // 3] = False
    faces = np.flatnonzero(alive)
    tails, opposite = np.empty((2, 3 * len(faces)), np.int32)
    by_vertex, by_face = (np.cumsum(flags, dtype=np.int32) - 1 for flags in (collapses.kept, alive))
    _renumber(collapses.tails, collapses.opposite, faces, by_vertex, by_face, tails, opposite)
    vertices = collapses.fine.mesh.vertices.compress(collapses.kept, 0)
    return MeshLevel(Mesh(vertices, tails.reshape(-1, 3)), opposite, shares.take(faces))


@kernel
def _renumber(
    tails: Integers,
    opposite: Integers,
    faces: Integers,
    vertex_numbers: Integers,
    face_numbers: Integers,
    new_tails: Integers,
    new_opposite: Integers,
) -> None:
    for index in range(len(faces)):
        for corner in range(3):
            edge, new_edge = natural(3 * faces[index] + corner), natural(3 * index + corner)
            twin = across(opposite, edge)
            new_tails[new_edge] = vertex_numbers[tail_of(tails, edge)]
            new_opposite[new_edge] = twin + 3 * (face_numbers[face_of(twin)] - face_of(twin))


@inlined
def _face_with_tail_at(
    vertices: Floats, tails: Integers, edge: int, apex: Vector
) -> tuple[Vector, float]:
    """Twice the area vector, and the sum of squared edges, were the edge's tail at ``apex``."""
    b = minus(row(vertices, tail_of(tails, following(edge))), apex)
    c = minus(row(vertices, tail_of(tails, preceding(edge))), apex)
    return cross(b, c), 2 * (dot(b, b) + dot(c, c) - dot(b, c)) + 1e-100


@inlined
def _keeps_manifold(tails: Integers, opposite: Integers, edge: int, seen: Integers) -> bool:
    """Whether the ends share only the two neighbours beside the edge. ``seen`` is scratch."""
    spoke = turned(opposite, edge)
    while spoke != edge:
        seen[tail_of(tails, following(spoke))] = edge
        spoke = turned(opposite, spoke)
    shared, spoke = 0, turned(opposite, across(opposite, edge))
    while spoke != opposite[edge]:
        shared += seen[tail_of(tails, following(spoke))] == edge
        spoke = turned(opposite, spoke)
    return shared == 2


@inlined
def _quality_after(vertices: Floats, tails: Integers, opposite: Integers, edge: int) -> float:
    """The quality of the worst face that a collapse leaves; negative if one turns over."""
    tail, head = row(vertices, tail_of(tails, edge)), row(vertices, tail_of(tails, following(edge)))
    worst, spoke = np.inf, turned(opposite, edge)
    while turned(opposite, spoke) != edge:
        before, _ = _face_with_tail_at(vertices, tails, spoke, tail)
        after, squares = _face_with_tail_at(vertices, tails, spoke, head)
        worst = min(worst, dot(after, before) / (length(before) * squares + 1e-200))
        spoke = turned(opposite, spoke)
    return worst


@inlined
def _collapse(
    vertices: Floats, tails: Integers, opposite: Integers, shares: Floats, edge: int
) -> None:
    """Merge the tail into the head, and deal the area around it to the faces that remain."""
    twin, head = across(opposite, edge), tails[following(edge)]
    share, total = shares[face_of(edge)] + shares[face_of(twin)], 0.0
    spoke = turned(opposite, edge)
    while spoke != following(twin):
        normal, squares = _face_with_tail_at(vertices, tails, spoke, row(vertices, head))
        share += shares[face_of(spoke)]
        shares[face_of(spoke)] = length(normal) + 0.01 * squares
        total += shares[face_of(spoke)]
        tails[spoke] = head
        spoke = turned(opposite, spoke)
    spoke = turned(opposite, edge)
    while spoke != following(twin):
        shares[face_of(spoke)] *= share / total
        spoke = turned(opposite, spoke)
    for side in (edge, twin):
        left, right = opposite[following(side)], opposite[preceding(side)]
        opposite[left], opposite[right] = right, left


@kernel
def _collapse_edges(
    vertices: Floats,
    tails: Integers,
    opposite: Integers,
    shares: Floats,
    candidates: Integers,
    least_quality: float,
    most: int,
) -> Integers:
    """Collapse up to ``most`` candidates in place, each towards its better end, and list them."""
    done, count = np.empty(most, np.int64), 0
    used = np.zeros(len(vertices), np.bool_)
    seen = np.full(len(vertices), -1, np.int32)
    for candidate in candidates:
        edge = natural(candidate)
        if count == most:
            break
        tail, head = tail_of(tails, edge), tail_of(tails, following(edge))
        if used[tail] or used[head] or not _keeps_manifold(tails, opposite, edge, seen):
            continue
        best, best_quality = -1, least_quality
        for side in (edge, across(opposite, edge)):
            quality = _quality_after(vertices, tails, opposite, side)
            if quality > best_quality:
                best, best_quality = side, quality
        if best >= 0:
            _collapse(vertices, tails, opposite, shares, natural(best))
            used[tail] = used[head] = True
            done[count] = best
            count += 1
    return done[:count]
