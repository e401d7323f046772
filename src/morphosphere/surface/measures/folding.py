"""The folding and curvature indices of Van Essen and Drury, as FreeSurfer computes them."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import in_blocks
from morphosphere.core.topology import neighbours
from morphosphere.core.vectors import (
    cross,
    direction,
    dot,
    length,
    minus,
    plus,
    row,
    set_row,
    times,
)

_RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class FoldingIndices:
    """Each vertex's share (n,) of four integrals. A is its area, and |k1| >= |k2|.

    ``folding`` is |k1| (|k1| - |k2|) A / 4 pi, and ``curvature`` is max(K, 0) A / 4 pi. Their
    sums over a region are FreeSurfer's FoldInd and CurvInd. ``rectified_mean`` is |H| A, and
    ``rectified_gaussian`` is |K| A. Their plain means over a region's vertices are its MeanCurv
    and GausCurv, which therefore depend on how fine the mesh is.
    """

    folding: Floats
    curvature: Floats
    rectified_mean: Floats
    rectified_gaussian: Floats


def folding_indices(surface: Mesh) -> FoldingIndices:
    """The indices, from FreeSurfer's estimate of curvature, so that they pool with its tables.

    That estimate fits a quadratic form without slope to the heights of two rings of neighbours,
    over a normal that weights each face by the sine of its angle. ``mesh_curvature`` also fits
    the slope, and would give indices up to a tenth higher.
    """
    links, normals = neighbours(surface), np.zeros((surface.n_vertices, 3))
    near, forms = links.followed_by(links), np.empty((surface.n_vertices, 3))
    _add_corner_normals(surface.vertices, surface.faces, normals)
    arrays = (surface.vertices, normals, *near, forms)
    in_blocks(_second_forms, surface.n_vertices, *arrays)
    uu, uv, vv = np.nan_to_num(forms, posinf=0, neginf=0).T
    mean, gaussian = np.abs(uu + vv) / 2, uu * vv - uv**2
    half_difference = np.hypot((uu - vv) / 2, uv)
    greater, lesser = mean + half_difference, np.abs(mean - half_difference)
    areas = surface.vertex_areas
    return FoldingIndices(
        folding=greater * (greater - lesser) * areas / (4 * np.pi),
        curvature=np.maximum(gaussian, 0) * areas / (4 * np.pi),
        rectified_mean=mean * areas,
        rectified_gaussian=np.abs(gaussian) * areas,
    )


@kernel
def _add_corner_normals(vertices: Floats, faces: Integers, normals: Floats) -> None:
    """Add to normals (n, 3) the cross product of the two unit edges at each corner."""
    for face in range(len(faces)):
        for corner in range(3):
            vertex = faces[face, corner]
            ahead = minus(row(vertices, faces[face, corner - 2]), row(vertices, vertex))
            behind = minus(row(vertices, faces[face, corner - 1]), row(vertices, vertex))
            lengths = length(ahead) * length(behind)
            if lengths > 0:
                turn = times(1 / lengths, cross(ahead, behind))
                set_row(normals, vertex, plus(row(normals, vertex), turn))


@kernel
def _second_forms(
    start: int,
    stop: int,
    vertices: Floats,
    normals: Floats,
    offsets: Integers,
    near: Integers,
    forms: Floats,
) -> None:
    """Fill forms (n, 3) with a, b, c of the fit 2 height = a u^2 + 2 b uv + c v^2, or with NaN."""
    for vertex in range(start, stop):
        normal = direction(row(normals, vertex))
        helper = (1.0, 0.0, 0.0) if abs(normal[0]) < 0.6 else (0.0, 1.0, 0.0)
        along_u = direction(cross(helper, normal))
        along_v = cross(normal, along_u)
        first = second = third = right = (0.0, 0.0, 0.0)
        for entry in range(offsets[vertex], offsets[vertex + 1]):
            offset = minus(row(vertices, near[entry]), row(vertices, vertex))
            u, v = dot(offset, along_u), dot(offset, along_v)
            terms = (u * u, 2 * u * v, v * v)
            first = plus(first, times(terms[0], terms))
            second = plus(second, times(terms[1], terms))
            third = plus(third, times(terms[2], terms))
            right = plus(right, times(2 * dot(offset, normal), terms))
        ridge = _RIDGE * (first[0] + third[2])
        first, second = plus(first, (ridge, 0.0, 0.0)), plus(second, (0.0, ridge, 0.0))
        third = plus(third, (0.0, 0.0, ridge))
        # Cramer's rule on the three columns of the normal equations.
        solved = (
            dot(right, cross(second, third)),
            dot(right, cross(third, first)),
            dot(right, cross(first, second)),
        )
        set_row(forms, vertex, times(1 / dot(first, cross(second, third)), solved))
