"""Grey-matter volume between white and pial meshes that share their vertex order."""

import numpy as np

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import require_same_faces


def grey_volume(white: Mesh, pial: Mesh) -> Floats:
    """Each vertex's volume (n,) in mm^3: a third of each prism between its faces and their twins.

    A triangle that slides straight from white to pial sweeps the integral of its area vector
    along its mean shift. That vector is quadratic in time, so Simpson's rule is exact, and
    neighbouring prisms neither overlap nor leave a gap. A prism where the surfaces have crossed
    counts by its size, as in FreeSurfer.
    """
    require_same_faces(white, pial, "the white surface", "the pial surface")
    middle = white.with_vertices((white.vertices + pial.vertices) / 2)
    section = (white.area_vectors + 4 * middle.area_vectors + pial.area_vectors) / 6
    first, second, third = white.with_vertices(pial.vertices - white.vertices).corners()
    prisms = np.abs(row_dot(section, (first + second + third) / 3))
    shares = np.bincount(white.faces.ravel(), np.repeat(prisms / 3, 3), white.n_vertices)
    return np.asarray(shares, np.float64)
