"""Where a surface lies and which way it faces, as maps to match beside its folding.

Depth cannot tell a sulcus from its neighbour, nor one bank from the other. Position and normal can.
"""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.mesh import Mesh
from morphosphere.surface.registration.grid import LEVEL, coarsened, locator

# Positions are in this share of the root of the template's area: 10 mm for fsaverage.
_UNIT = 0.0387


@dataclass(frozen=True, eq=False)
class SurfaceForm:
    """Positions and outward normals (n, 3) on the common grid."""

    positions: Floats
    normals: Floats

    @property
    def columns(self) -> Floats:
        """Both as maps (n, 6)."""
        return np.column_stack([self.positions, self.normals])

    def fitted_to(self, other: "SurfaceForm", moved_grid: Floats, *, bend: bool) -> "SurfaceForm":
        """After the affine map that best takes each vertex to where it has moved on the other.

        With ``bend``, positions follow a quadratic map, which takes out more of the head's shape.
        """
        targets = locator(LEVEL).interpolation(moved_grid) @ other.positions
        centred = self.positions - self.positions.mean(axis=0)
        terms = np.column_stack([centred, np.ones(len(centred))])
        linear, positions = _regression(terms, targets)
        if bend:
            rows, columns = np.triu_indices(4)
            _, positions = _regression(terms[:, rows] * terms[:, columns], targets)
        normals = np.einsum("ni,ji->nj", self.normals, np.linalg.pinv(linear[:3]))
        return SurfaceForm(positions, unit(normals))


def form_of(surface: Mesh) -> SurfaceForm:
    """Of a surface that is sampled on an icosphere at least as fine as the common grid."""
    scale = _UNIT * np.sqrt(surface.face_areas.sum())
    normals = np.sign(surface.volume) * surface.vertex_normals
    return SurfaceForm(coarsened(surface.vertices, LEVEL) / scale, coarsened(normals, LEVEL))


def _regression(terms: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Coefficients and fitted values; not by BLAS, whose rounding depends on its threads."""
    gram, moments = (np.einsum("ni,nj->ij", terms, one) for one in (terms, targets))
    coefficients = np.linalg.pinv(gram, hermitian=True) @ moments
    return coefficients, np.einsum("ni,ij->nj", terms, coefficients)
