"""How a shape differs from the mean, at each vertex of a common sphere."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.harmonics import Spharm
from morphosphere.core.mesh import Mesh
from morphosphere.surface.shapes.medial import MedialCurve
from morphosphere.surface.spharm.geometry import area_dilatation, spharm_geometry
from morphosphere.surface.spharm.scattered import evaluate_spharm


class ShapeMaps(NamedTuple):
    """Displacement (mm) is positive outward; dilatation and the log Jacobian are positive where
    there is more area. Radial thickness is in mm.
    """

    surface: Mesh
    displacement: Floats
    dilatation: Floats
    mean_curvature: Floats
    radial_thickness: Floats
    log_jacobian: Floats


def log_jacobian(shape: Spharm, reference: Spharm, points: Floats) -> Floats:
    """The natural logarithm of local area over the reference's, in the directions (n, 3).

    The spheres must correspond, as ``align_shapes`` leaves them. No pose changes it.
    """
    return np.log1p(area_dilatation(shape, reference, points))


class MeanSurface:
    """The mean shape on a sphere's vertices, to compare aligned shapes with."""

    def __init__(self, mean: Spharm, sphere: Mesh) -> None:
        self._sphere, self._geometry = sphere, spharm_geometry(mean, sphere.vertices)
        self.surface = sphere.with_vertices(evaluate_spharm(mean, sphere.vertices))
        self._curve = MedialCurve(self.surface)

    def compare(self, shape: Spharm) -> ShapeMaps:
        """All measures of one shape that was aligned with the mean."""
        surface = self._sphere.with_vertices(evaluate_spharm(shape, self._sphere.vertices))
        geometry = spharm_geometry(shape, self._sphere.vertices)
        jacobian = geometry.area_element / self._geometry.area_element
        return ShapeMaps(
            surface,
            row_dot(surface.vertices - self.surface.vertices, self._geometry.normals),
            jacobian - 1,
            geometry.curvature.mean,
            self._curve.distances(surface),
            np.log(jacobian),
        )
