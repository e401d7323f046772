"""Inflate a folded surface, and measure how deep each vertex lay."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from morphosphere.core.arrays import Floats, Integers, row_dot
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import closed_surface
from morphosphere.surface.cotangent import stiffness_matrix
from morphosphere.surface.mapping.coarsening import Collapses, MeshLevel, simplified
from morphosphere.surface.mapping.halfedges import following, tail_of
from morphosphere.surface.mapping.strain import rounded_cotangents

# Diffusion time over surface area: about 150 mm^2 for an adult hemisphere.
DURATION = 2e-3
_STEPS = 10
_FLOW_VERTICES = 12_000
_ROUNDING = 0.03
_COLUMNS = 10


@dataclass(frozen=True, eq=False)
class Inflation:
    """The inflated surface, and sulcal depth (n,) in mm: positive in sulci, with mean zero."""

    inflated: Mesh
    depth: Floats


def inflate(surface: Mesh) -> Inflation:
    """Smooth away the folds of a closed surface of genus 0, keeping its area and centre.

    The coordinates diffuse over the surface for a time proportional to its area, so the result
    does not depend on its size or on its mesh. Depth is the outward distance that a vertex
    travels, the integral of n . dx. The flow runs on a simplified copy of a large mesh.
    """
    surface = closed_surface(surface)
    _, numbers, coarse, passes = simplified(surface, _FLOW_VERTICES)
    first, first_normals, last, later_depth = np.split(
        _refined(_flow(coarse), passes).take(numbers, 0), [3, 6, 9], axis=1
    )
    # The first step is measured from the full surface, which restores the finest detail.
    depth = row_dot(first - surface.vertices, first_normals) + later_depth[:, 0]
    depth -= np.average(depth, weights=surface.vertex_areas)
    return Inflation(_sized_like(surface, surface.with_vertices(last)), depth)


def _flow(level: MeshLevel) -> Floats:
    """Columns: position and normal after one step, the final position, and the depth between."""
    mesh = level.mesh
    masses = np.bincount(mesh.faces.ravel(), np.repeat(level.shares / 3, 3))
    weights = np.roll(rounded_cotangents(mesh.vertices, mesh.faces, _ROUNDING), 1, axis=1) / 2
    stiffness = stiffness_matrix(mesh.faces, weights, mesh.n_vertices)
    system = sparse.diags_array(masses) + DURATION / _STEPS * stiffness
    solver = splu(
        system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    first = mesh = mesh.with_vertices(solver.solve(masses[:, None] * mesh.vertices))
    depth = np.zeros(mesh.n_vertices)
    for _ in range(_STEPS - 1):
        moved = mesh.with_vertices(solver.solve(masses[:, None] * mesh.vertices))
        normals = (mesh.vertex_normals + moved.vertex_normals) / 2
        depth += row_dot(moved.vertices - mesh.vertices, normals)
        mesh = moved
    return np.column_stack([first.vertices, first.vertex_normals, mesh.vertices, depth])


def _refined(values: Floats, passes: list[Collapses]) -> Floats:
    """Carry smooth values (n, 10) back through the collapses, averaging over neighbours."""
    for collapses in reversed(passes):
        tails, edges = collapses.fine.mesh.faces.ravel(), collapses.edges
        sources = np.cumsum(collapses.kept) - 1
        sources[tails[edges]] = sources[tails[collapses.fine.opposite[edges]]]
        values = values.take(sources, 0)
        for _ in range(2):
            _add_means(tails, values, means := np.zeros(values.shape))
            values = means
    return values


@kernel
def _add_means(tails: Integers, values: Floats, means: Floats) -> None:
    """Over each vertex's neighbours, in a closed mesh."""
    counts = np.zeros(len(values))
    for edge in range(len(tails)):
        tail, head = tail_of(tails, edge), tail_of(tails, following(edge))
        counts[tail] += 1
        for column in range(_COLUMNS):
            means[tail, column] += values[head, column]
    for vertex in range(len(values)):
        for column in range(_COLUMNS):
            means[vertex, column] *= 1 / counts[vertex]


def _sized_like(surface: Mesh, other: Mesh) -> Mesh:
    def centre(mesh: Mesh) -> Floats:
        return np.asarray(np.average(mesh.vertices, axis=0, weights=mesh.vertex_areas))

    scale = np.sqrt(surface.face_areas.sum() / other.face_areas.sum())
    return other.with_vertices(centre(surface) + scale * (other.vertices - centre(other)))
