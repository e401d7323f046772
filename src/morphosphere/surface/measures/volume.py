"""Grey-matter volume between white and pial meshes that share their vertex order."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import require_same_faces
from morphosphere.core.vectors import Vector, cross, dot, minus, plus, row


def grey_volume(white: Mesh, pial: Mesh) -> Floats:
    """Each vertex's volume (n,) in mm^3: a third of each prism between its faces and their twins.

    A triangle that slides straight from white to pial sweeps the integral of its area vector
    along its mean shift. That vector is quadratic in time, so Simpson's rule is exact, and
    neighbouring prisms neither overlap nor leave a gap. A prism where the surfaces have crossed
    counts by its size, as in FreeSurfer.
    """
    require_same_faces(white, pial, "the white surface", "the pial surface")
    _add_prisms(white.vertices, pial.vertices, white.faces, shares := np.zeros(white.n_vertices))
    return shares


@kernel
def _add_prisms(white: Floats, pial: Floats, faces: Integers, shares: Floats) -> None:
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        a, b, c = row(white, i), row(white, j), row(white, k)
        d, e, f = row(pial, i), row(pial, j), row(pial, k)
        # With each corner doubled, this has four times the middle triangle's area.
        middle = _normal(plus(a, d), plus(b, e), plus(c, f))
        section = plus(plus(_normal(a, b, c), middle), _normal(d, e, f))
        shift = plus(plus(minus(d, a), minus(e, b)), minus(f, c))
        prism = abs(dot(section, shift)) / (2 * 6 * 3)
        for vertex in (i, j, k):
            shares[vertex] += prism / 3


@inlined
def _normal(a: Vector, b: Vector, c: Vector) -> Vector:
    """Twice the area vector."""
    return cross(minus(b, a), minus(c, a))
