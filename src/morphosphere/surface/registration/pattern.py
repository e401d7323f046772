"""The folding pattern of a surface: its sulcal depth and curvature, as maps on an icosphere."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.core.kernels import kernel
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.core.topology import closed_surface, require_same_faces
from morphosphere.core.vectors import cross, dot, minus, row
from morphosphere.surface.inflation import inflate
from morphosphere.surface.registration.grid import (
    LEVEL,
    coarsened,
    grid,
    standardised,
)
from morphosphere.surface.registration.untangle import untangled

# In standard deviations. The creases of a pial surface would outweigh everything else.
_CURVATURE_LIMIT = 2.5


@dataclass(frozen=True, eq=False)
class Pattern:
    """A surface and its depth, resampled on an icosphere, and maps (n, 2) on the common grid.

    The maps hold depth and curvature, standardised and positive in sulci.
    """

    surface: Mesh
    depth: Floats
    maps: Floats


def measure(surface: Mesh, sphere: Mesh) -> tuple[Mesh, Floats, Pattern]:
    """Check a spherical map. Give it with radius 1 and no fold, the depth (n,), and the pattern."""
    require_same_faces(surface, sphere, "the surface", "the sphere")
    sphere = untangled(closed_surface(unit_sphere(sphere)))
    depth = inflate(surface).depth
    return sphere, depth, pattern_through(sphere, surface.vertices, depth)


def pattern_through(sphere: Mesh, positions: Floats, depth: Floats) -> Pattern:
    """The pattern of a surface with positions (n, 3) and depth (n,) at a sphere's vertices.

    Curvature is taken after resampling, so it does not depend on the surface's own triangles.
    """
    samples = grid(LEVEL + 1)
    interpolation = SphereLocator(sphere).interpolation(samples.vertices)
    surface, depth = samples.with_vertices(interpolation @ positions), interpolation @ depth
    columns = np.column_stack([depth, concavity(surface), surface.vertex_areas])
    mean_depth, losses, areas = coarsened(columns, LEVEL).T
    maps = standardised(np.column_stack([mean_depth, losses / (areas + 0.01 * areas.mean())]))
    maps[:, 1] = np.clip(maps[:, 1], -_CURVATURE_LIMIT, _CURVATURE_LIMIT)
    return Pattern(surface, depth, standardised(maps))


def concavity(mesh: Mesh) -> Floats:
    """The area lost as each vertex moves outward: -2 H times the vertex's area."""
    losses = np.zeros(mesh.n_vertices)
    _add_losses(mesh.vertices, mesh.faces, unit(mesh.area_vectors), mesh.vertex_normals, losses)
    # The map of a mirror image may wind the other way.
    return losses if mesh.volume >= 0 else -losses


@kernel
def _add_losses(
    vertices: Floats, faces: Integers, face_normals: Floats, normals: Floats, losses: Floats
) -> None:
    for face in range(len(faces)):
        for corner in range(3):
            ahead, behind = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
            away = cross(
                row(face_normals, face), minus(row(vertices, ahead), row(vertices, behind))
            )
            losses[faces[face, corner]] += dot(away, row(normals, faces[face, corner])) / 2
