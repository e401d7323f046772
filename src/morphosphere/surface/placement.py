"""Which of several positions of a surface lies on a boundary in an image."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import map_coordinates

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume

_SAMPLES = 5000
_LEAST_FIT = 0.35
# The first position is kept unless another is clearly better.
_NEARLY_AS_GOOD = 0.85


def boundary_fit(mesh: Mesh, image: Volume) -> float:
    """From 0, where the image ignores the surface, to 1, where it steps alike all across it.

    The image is compared one voxel inside and outside. It may hold intensities or labels, so the
    best is taken of the values themselves and of being the commonest value on either side.
    """
    some = slice(None, None, max(1, mesh.n_vertices // _SAMPLES))
    reach = image.voxel_size.max() * mesh.vertex_normals[some]
    inner, outer = (
        np.nan_to_num(map_coordinates(image.values, image.indices_of(points).T, order=0))
        for points in (mesh.vertices[some] - reach, mesh.vertices[some] + reach)
    )
    steps = [np.sign(inner.astype(float) - outer)]
    steps += [(inner == one).astype(float) - (outer == one) for one in map(_mode, (inner, outer))]
    return float(max(abs(step.mean()) for step in steps))


def best_placed(positions: Sequence[Mesh], image: Volume) -> Mesh | None:
    """The position that fits the image, with a preference for the first; None if none does."""
    fits = [boundary_fit(mesh, image) for mesh in positions]
    if max(fits) < _LEAST_FIT:
        return None
    return positions[0 if fits[0] >= _NEARLY_AS_GOOD * max(fits) else int(np.argmax(fits))]


def _mode(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])
