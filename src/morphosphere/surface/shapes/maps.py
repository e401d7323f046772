"""How a shape differs from the mean, at each vertex of a common sphere."""

from typing import NamedTuple

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.harmonics import Spharm
from morphosphere.core.mesh import Mesh
from morphosphere.surface.spharm.geometry import spharm_geometry
from morphosphere.surface.spharm.scattered import evaluate_spharm


class ShapeMaps(NamedTuple):
    """Displacement (mm) is positive outward; dilatation is positive where there is more area."""

    surface: Mesh
    displacement: Floats
    dilatation: Floats
    mean_curvature: Floats


class MeanSurface:
    """The mean shape on a sphere's vertices, to compare aligned shapes with."""

    def __init__(self, mean: Spharm, sphere: Mesh) -> None:
        self._sphere, self._geometry = sphere, spharm_geometry(mean, sphere.vertices)
        self.surface = sphere.with_vertices(evaluate_spharm(mean, sphere.vertices))

    def compare(self, shape: Spharm) -> ShapeMaps:
        points = evaluate_spharm(shape, self._sphere.vertices)
        geometry = spharm_geometry(shape, self._sphere.vertices)
        return ShapeMaps(
            self._sphere.with_vertices(points),
            row_dot(points - self.surface.vertices, self._geometry.normals),
            geometry.area_element / self._geometry.area_element - 1,
            geometry.curvature.mean,
        )
