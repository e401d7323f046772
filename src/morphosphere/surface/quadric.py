"""Curvature and the Laplace-Beltrami operator on a raw mesh, by local quadratic fits."""

import math

import numpy as np
import scipy  # Its parts load when they are first used.

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.core.connectivity import Links
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.remembering import remembered
from morphosphere.core.threads import in_blocks
from morphosphere.core.topology import neighbours
from morphosphere.core.vectors import Vector, cross, direction, dot, minus, row, set_row, times
from morphosphere.surface.curvature import Curvature, from_fundamental_forms

MAX_RINGS = 10
_TERMS = 5
_RIDGE = 1e-12


def mesh_curvature(mesh: Mesh, rings: int = 2) -> Curvature:
    """Curvature from the fit s = b1 u + b2 v + b3 u^2 + 2 b4 uv + b5 v^2 around each vertex.

    s is the height over the tangent plane of the vertices within ``rings`` edges. Then
    H = -(b3 (1 + b2^2) + b5 (1 + b1^2) - 2 b1 b2 b4) / (1 + b1^2 + b2^2)^1.5, which is positive
    where the surface is convex. A mesh that encloses a negative volume is taken as inward-wound.
    """
    slope_u, slope_v, uu, uv, vv = _heights(mesh, rings).T
    scale = 2 / np.sqrt(1 + slope_u**2 + slope_v**2)
    return from_fundamental_forms(
        (1 + slope_u**2, slope_u * slope_v, 1 + slope_v**2), (scale * uu, scale * uv, scale * vv)
    )


def rises_with_convexity(mesh: Mesh, values: Floats) -> bool:
    """Whether a curvature or depth map (n,) is higher on gyri, the reverse of FreeSurfer's sign."""
    known = np.isfinite(values)
    if not known.any():
        return False
    convex = np.sign(mesh_curvature(mesh).mean[known])
    return bool((convex * (values[known] - values[known].mean())).sum() > 0)


def local_laplacian(mesh: Mesh, rings: int = 2) -> "scipy.sparse.csr_array":
    """The Laplace-Beltrami operator as weights on each vertex's neighbours.

    In the fitted quadric's tangent plane the metric at the vertex is the identity, and its
    derivatives vanish. So the operator is the planar Laplacian of a quadratic fitted there.
    """
    near = _neighbourhoods(mesh, rings)
    normals = unit(_fit_heights(mesh, near)[0])
    weights = np.empty(len(near.ends))
    arrays = (mesh.vertices, normals, *near, weights)
    in_blocks(_laplacian_weights, mesh.n_vertices, *arrays)
    around = _as_matrix(near, weights)
    return around - scipy.sparse.diags_array(around.sum(axis=1))


def _as_matrix(near: Links, weights: Floats) -> "scipy.sparse.csr_array":
    size = len(near.starts) - 1
    return scipy.sparse.csr_array((weights, near.ends, near.starts), shape=(size, size))


@remembered(1)
def _heights(mesh: Mesh, rings: int) -> Floats:
    return _fit_heights(mesh, _neighbourhoods(mesh, rings))[1]


def _neighbourhoods(mesh: Mesh, rings: int) -> Links:
    if not 2 <= rings <= MAX_RINGS:
        raise InputError(f"rings must be 2 to {MAX_RINGS}, not {rings}.")
    near = links = neighbours(mesh)
    # In a triangle mesh every neighbour is also two steps away, so a power holds the lower ones.
    for _ in range(rings - 1):
        near = near.followed_by(links)
    return near


def _fit_heights(mesh: Mesh, near: Links) -> tuple[Floats, Floats]:
    """Normals (n, 3) of the fitted quadrics, not of unit length, and their coefficients (n, 5)."""
    normals = mesh.vertex_normals * (1 if mesh.volume >= 0 else -1)
    if (lost := ~normals.any(axis=1)).any():
        normals[lost] = unit((_as_matrix(near, np.ones(len(near.ends))) @ normals)[lost] + 1e-9)
    heights = np.empty((mesh.n_vertices, _TERMS))
    arrays = (mesh.vertices, normals, *near, heights)
    in_blocks(_height_fits, mesh.n_vertices, *arrays)
    return normals, heights


@inlined
def _tangent_plane(normal: Vector) -> tuple[Vector, Vector]:
    helper = (1.0, 0.0, 0.0) if abs(normal[0]) < 0.6 else (0.0, 1.0, 0.0)
    first = direction(cross(helper, normal))
    return first, cross(normal, first)


@inlined
def _terms(offset: Vector, plane: tuple[Vector, Vector]) -> tuple[float, ...]:
    u, v = dot(offset, plane[0]), dot(offset, plane[1])
    return u, v, u * u, 2 * u * v, v * v


@inlined
def _add_outer(gram: Floats, terms: tuple[float, ...]) -> None:
    for i in range(_TERMS):
        for j in range(_TERMS):
            gram[i, j] += terms[i] * terms[j]


@inlined
def _solve(gram: Floats, right: Floats) -> None:
    """Solve in place by elimination. A slight ridge covers collapsed neighbourhoods."""
    linear, quadratic = gram[0, 0] + gram[1, 1], gram[2, 2] + gram[4, 4]
    for i in range(_TERMS):
        gram[i, i] += _RIDGE * (linear if i < 2 else quadratic) + 1e-300
    for i in range(_TERMS):
        for j in range(i + 1, _TERMS):
            factor = gram[i, j] / gram[i, i]
            for k in range(j, _TERMS):
                gram[j, k] -= factor * gram[i, k]
            right[j] -= factor * right[i]
    for i in range(_TERMS - 1, -1, -1):
        for j in range(i + 1, _TERMS):
            right[i] -= gram[i, j] * right[j]
        right[i] /= gram[i, i]


@kernel
def _height_fits(
    start: int,
    stop: int,
    vertices: Floats,
    normals: Floats,
    offsets: Integers,
    near: Integers,
    heights: Floats,
) -> None:
    """Fill heights (n, 5), and tilt normals (n, 3) to those of the fitted quadrics."""
    gram = np.empty((_TERMS, _TERMS))
    for vertex in range(start, stop):
        normal, fit = row(normals, vertex), heights[vertex]
        plane = _tangent_plane(normal)
        gram[:], fit[:] = 0.0, 0.0
        for entry in range(offsets[vertex], offsets[vertex + 1]):
            offset = minus(row(vertices, near[entry]), row(vertices, vertex))
            terms, height = _terms(offset, plane), dot(offset, normal)
            _add_outer(gram, terms)
            for i in range(_TERMS):
                fit[i] += terms[i] * height
        _solve(gram, fit)
        tilted = minus(minus(normal, times(fit[0], plane[0])), times(fit[1], plane[1]))
        set_row(normals, vertex, tilted)


@kernel
def _laplacian_weights(
    start: int,
    stop: int,
    vertices: Floats,
    normals: Floats,
    offsets: Integers,
    near: Integers,
    weights: Floats,
) -> None:
    """Fill each neighbour's weight in 2 b3 + 2 b5, for a fit to differences from the vertex."""
    gram, trace = np.empty((_TERMS, _TERMS)), np.empty(_TERMS)
    for vertex in range(start, stop):
        plane, centre = _tangent_plane(row(normals, vertex)), row(vertices, vertex)
        gram[:], trace[:] = 0.0, 0.0
        trace[2] = trace[4] = 2.0
        for entry in range(offsets[vertex], offsets[vertex + 1]):
            _add_outer(gram, _terms(minus(row(vertices, near[entry]), centre), plane))
        _solve(gram, trace)
        for entry in range(offsets[vertex], offsets[vertex + 1]):
            terms = _terms(minus(row(vertices, near[entry]), centre), plane)
            weight = 0.0
            for i in range(_TERMS):
                weight += terms[i] * trace[i]
            weights[entry] = weight if math.isfinite(weight) else 0.0
