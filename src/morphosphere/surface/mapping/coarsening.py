"""Simplify a closed surface by edge collapses that can be undone."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from morphosphere.core.arrays import Booleans, Floats, Integers, row_norm
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency, halfedge_ends, opposite_halfedges
from morphosphere.core.vectors import Vector, cross, dot, length, minus, row
from morphosphere.surface.mapping.halfedges import across, following, preceding, turned

TETRAHEDRON = 4
# Every face gets this share of the mean area on top of its own, so that none is empty.
_AREA_FLOOR = 0.01
# Twice the area over the sum of squared edges; an equilateral triangle has 0.29.
_FAIR_QUALITY = 0.08
_LEAST_PROGRESS = 0.15
_MOST_PASSES = 200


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


def finest_level(surface: Mesh) -> tuple[MeshLevel, Integers]:
    """A closed surface with neighbours close in memory, and the new number of each vertex."""
    if not surface.face_areas.any():
        raise InputError("the surface has no area. Check its coordinates.")
    order = reverse_cuthill_mckee(adjacency(surface), symmetric_mode=True)
    numbers = np.argsort(order)
    faces = numbers[surface.faces]
    face_order = np.argsort(faces[:, 0], kind="stable")
    mesh = Mesh(surface.vertices[order], faces[face_order])
    areas = surface.face_areas[face_order] + _AREA_FLOOR * surface.face_areas.mean()
    return MeshLevel(mesh, opposite_halfedges(mesh), areas / areas.sum()), numbers


def coarsen(level: MeshLevel, n_vertices: int) -> tuple[MeshLevel, list[Collapses]]:
    """Collapse short edges until ``n_vertices`` are left. The passes are listed finest first."""
    passes: list[Collapses] = []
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
    edges = np.flatnonzero(np.arange(len(level.opposite)) < level.opposite)
    tails, heads = (level.mesh.vertices.take(e[edges], 0) for e in halfedge_ends(level.mesh.faces))
    lengths = row_norm(heads - tails).astype(np.float32).view(np.int32)
    # Positive floats sort as their bits do; packing in the edge is a fast stable sort.
    return np.asarray(np.sort(lengths.astype(np.int64) << 32 | edges) & 0xFFFFFFFF)


def _compacted(collapses: Collapses, shares: Floats) -> MeshLevel:
    alive = np.ones(len(shares), bool)
    alive[collapses.edges // 3] = alive[collapses.opposite[collapses.edges] // 3] = False
    live_edges = np.repeat(alive, 3)
    faces = (np.cumsum(collapses.kept, dtype=np.int32) - 1)[collapses.tails[live_edges]]
    opposite = (np.cumsum(live_edges, dtype=np.int32) - 1)[collapses.opposite[live_edges]]
    mesh = Mesh(collapses.fine.mesh.vertices[collapses.kept], faces.reshape(-1, 3))
    return MeshLevel(mesh, opposite, shares[alive])


@inlined
def _face_with_tail_at(
    vertices: Floats, tails: Integers, edge: int, apex: Vector
) -> tuple[Vector, float]:
    """Twice the area vector, and the sum of squared edges, were the edge's tail at ``apex``."""
    b = minus(row(vertices, tails[following(edge)]), apex)
    c = minus(row(vertices, tails[preceding(edge)]), apex)
    return cross(b, c), 2 * (dot(b, b) + dot(c, c) - dot(b, c)) + 1e-100


@inlined
def _keeps_manifold(tails: Integers, opposite: Integers, edge: int, seen: Integers) -> bool:
    """Whether the ends share only the two neighbours beside the edge. ``seen`` is scratch."""
    spoke = turned(opposite, edge)
    while spoke != edge:
        seen[tails[following(spoke)]] = edge
        spoke = turned(opposite, spoke)
    shared, spoke = 0, turned(opposite, across(opposite, edge))
    while spoke != opposite[edge]:
        shared += seen[tails[following(spoke)]] == edge
        spoke = turned(opposite, spoke)
    return shared == 2


@inlined
def _quality_after(vertices: Floats, tails: Integers, opposite: Integers, edge: int) -> float:
    """The quality of the worst face that a collapse leaves; negative if one turns over."""
    tail, head = row(vertices, tails[edge]), row(vertices, tails[following(edge)])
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
    share, total = shares[edge // 3] + shares[twin // 3], 0.0
    spoke = turned(opposite, edge)
    while spoke != following(twin):
        normal, squares = _face_with_tail_at(vertices, tails, spoke, row(vertices, head))
        share += shares[spoke // 3]
        shares[spoke // 3] = length(normal) + 0.01 * squares
        total += shares[spoke // 3]
        tails[spoke] = head
        spoke = turned(opposite, spoke)
    spoke = turned(opposite, edge)
    while spoke != following(twin):
        shares[spoke // 3] *= share / total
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
    seen = np.full(len(vertices), -1, np.int64)
    for edge in candidates:
        if count == most:
            break
        tail, head = tails[edge], tails[following(edge)]
        if used[tail] or used[head] or not _keeps_manifold(tails, opposite, edge, seen):
            continue
        best, best_quality = -1, least_quality
        for side in (edge, across(opposite, edge)):
            quality = _quality_after(vertices, tails, opposite, side)
            if quality > best_quality:
                best, best_quality = side, quality
        if best >= 0:
            _collapse(vertices, tails, opposite, shares, best)
            used[tail] = used[head] = True
            done[count] = best
            count += 1
    return done[:count]
