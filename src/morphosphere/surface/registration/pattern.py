"""The folding pattern of a surface: its sulcal depth and curvature, as maps on an icosphere."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, unit
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.core.topology import closed_surface, require_same_faces
from morphosphere.surface.inflation import inflate
from morphosphere.surface.registration.grid import coarsened, grid, standardised
from morphosphere.surface.registration.untangle import untangled

LEVEL = 5


@dataclass(frozen=True, eq=False)
class Pattern:
    """A fold-free unit sphere, the depth (n,) in mm at its vertices, and maps (10242, 2).

    The maps hold depth and curvature on the icosphere, standardised and positive in sulci.
    """

    sphere: Mesh
    depth: Floats
    maps: Floats


def folding_pattern(surface: Mesh, sphere: Mesh) -> Pattern:
    """Measure a surface's folds and carry them through its spherical map."""
    require_same_faces(surface, sphere, "the surface", "the sphere")
    sphere = untangled(closed_surface(unit_sphere(sphere)))
    depth = inflate(surface).depth
    samples = grid(LEVEL + 1)
    interpolation = SphereLocator(sphere).interpolation(samples.vertices)
    # Resampling first makes curvature independent of the surface's own triangles.
    resampled = samples.with_vertices(interpolation @ surface.vertices)
    columns = [interpolation @ depth, _concavity(resampled), resampled.vertex_areas]
    mean_depth, concavity, area = coarsened(np.column_stack(columns), LEVEL).T
    curvature = concavity / (area + 0.01 * area.mean())
    return Pattern(sphere, depth, standardised(np.column_stack([mean_depth, curvature])))


def _concavity(mesh: Mesh) -> Floats:
    """The area lost as each vertex moves outward: -2 H times the vertex's area."""
    normals, corners = unit(mesh.area_vectors), mesh.corners()
    losses = np.zeros(mesh.n_vertices)
    for corner, vertices in enumerate(mesh.faces.T):
        away = np.cross(normals, corners[corner - 2] - corners[corner - 1]) / 2
        losses += np.bincount(vertices, row_dot(away, mesh.vertex_normals[vertices]), len(losses))
    # A map of a mirror image may wind the other way.
    return losses if mesh.volume >= 0 else -losses
