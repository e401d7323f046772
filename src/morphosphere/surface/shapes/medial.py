"""A medial curve through a closed surface, and each vertex's distance from it."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from morphosphere.core.arrays import Floats, row_dot, row_norm
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import require_same_faces
from morphosphere.surface.cotangent import cotangent_weights, positive_areas, stiffness_matrix

_TRIAL_RINGS, _RINGS = 200, 32


class MedialCurve:
    """Rings around a reference surface, whose centres give the curve of any that corresponds.

    The rings are level lines of the first Laplace-Beltrami eigenfunction, which runs from one end
    of the reference to the other. The curve stops where a ring's centre is no further from the end
    than from the ring: at the centres of a capsule's caps, and in a ball at its centre.
    """

    def __init__(self, reference: Mesh) -> None:
        self._reference, along = reference, _lengthwise(reference)
        shares = (np.arange(_TRIAL_RINGS) + 0.5) / _TRIAL_RINGS
        order = np.argsort(along)
        covered = np.cumsum(reference.vertex_areas[order]) / reference.vertex_areas.sum()
        levels = np.interp(shares, covered, along[order])
        levels = levels[(levels > along.min()) & (levels < along.max())]
        centres, radii = _Rings(reference, along, levels).measure(reference.vertices)
        first, last = (
            row_norm(centres - end) > radii for end in reference.vertices[order[[0, -1]]]
        )
        inner = levels[first & last]
        ends = inner[[0, -1]] if len(inner) else levels[[len(levels) // 2] * 2]
        self._rings = _Rings(reference, along, np.linspace(ends[0], ends[1], _RINGS))

    def points(self, surface: Mesh) -> Floats:
        """The curve (32, 3) of a surface with the reference's triangles."""
        require_same_faces(self._reference, surface, "the reference", "the surface")
        return self._rings.measure(surface.vertices)[0]

    def distances(self, surface: Mesh) -> Floats:
        """From each vertex to the nearest point of the surface's own curve, in mm."""
        curve = self.points(surface)
        steps, offsets = np.diff(curve, axis=0), surface.vertices[:, None] - curve[:-1]
        shares = row_dot(offsets, steps) / np.maximum(row_dot(steps, steps), 1e-24)
        return np.asarray(row_norm(offsets - np.clip(shares, 0, 1)[..., None] * steps).min(axis=1))


def radial_thickness(surface: Mesh, reference: Mesh | None = None) -> Floats:
    """Each vertex's distance in mm from the surface's medial curve. No pose changes it.

    To compare surfaces that correspond, give them one ``reference``, such as their mean: its rings
    then define all their curves. See ``MedialCurve``.
    """
    return MedialCurve(reference or surface).distances(surface)


def _lengthwise(surface: Mesh) -> Floats:
    stiffness = stiffness_matrix(surface.faces, cotangent_weights(surface), surface.n_vertices)
    areas = positive_areas(surface)
    start = np.random.default_rng(0).normal(size=len(areas))
    values, functions = eigsh(
        stiffness, 2, sparse.diags_array(areas / areas.sum()), sigma=-1, v0=start
    )
    return np.asarray(functions[:, values.argmax()])


class _Rings:
    """Level lines, as the segments in which they cross triangles."""

    def __init__(self, mesh: Mesh, values: Floats, levels: Floats) -> None:
        above = values[mesh.faces] > levels[:, None, None]
        ring, face, corner = np.nonzero(above != np.roll(above, -1, axis=2))
        self._from, self._to = mesh.faces[face, corner], mesh.faces[face, (corner + 1) % 3]
        rise = values[self._to] - values[self._from]
        self._shares = ((levels[ring] - values[self._from]) / rise)[:, None]
        self._ring = ring[::2]

    def measure(self, vertices: Floats) -> tuple[Floats, Floats]:
        """Each ring's centre, and its mean distance from that, both weighted by length."""
        crossings = vertices[self._from] * (1 - self._shares) + vertices[self._to] * self._shares
        middles = (crossings[::2] + crossings[1::2]) / 2
        lengths = row_norm(crossings[::2] - crossings[1::2]) + 1e-12
        weights = lengths / np.bincount(self._ring, lengths)[self._ring]
        means = sparse.csr_array((weights, (self._ring, np.arange(len(weights)))))
        centres = means @ middles
        return centres, means @ row_norm(middles - centres[self._ring])
