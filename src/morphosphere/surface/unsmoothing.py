"""Recover a surface from the copy that FreeSurfer smoothed by averaging neighbours."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.connectivity import Links
from morphosphere.core.indices import natural
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import neighbours
from morphosphere.core.vectors import plus, row, set_row, times

_STEPS = 6
# On real cortex a smoothed surface leaves under 0.1, and an unsmoothed one 0.7.
_MOST_RESIDUAL = 0.25


class Unsmoothed(NamedTuple):
    """``residual`` is what smoothing ``surface`` again misses, over the shift of one averaging.

    If that shows that the given surface was not smoothed so, it is returned as it was.
    """

    surface: Mesh
    residual: float
    was_smoothed: bool


def unsmooth(smoothed: Mesh, averages: int = 3) -> Unsmoothed:
    """Undo ``averages`` rounds in which each vertex became the mean of itself and its neighbours.

    With S for one round, it solves S^k x = y by accelerated Van Cittert steps. They stop early,
    since S all but erases the finest ripples, which would come back as noise.
    """
    links = neighbours(smoothed)

    def mean(vectors: Floats) -> Floats:
        _fill_means(links, vectors, means := np.empty(vectors.shape))
        return means

    given = points = previous = smoothed.vertices
    for step in range(_STEPS):
        ahead: Floats = points + step / (step + 3) * (points - previous)
        blurred = ahead
        for _ in range(averages):
            blurred = mean(blurred)
        missed = given - blurred
        # S has negative eigenvalues, so an odd power needs one more round to converge.
        previous, points = points, ahead + (mean(missed) if averages % 2 else missed)
    residual = float(np.linalg.norm(missed) / np.linalg.norm(given - mean(given)))
    was_smoothed = residual < _MOST_RESIDUAL
    surface = smoothed.with_vertices(points) if was_smoothed else smoothed
    return Unsmoothed(surface, residual, was_smoothed)


@kernel
def _fill_means(links: Links, vectors: Floats, means: Floats) -> None:
    starts, ends = links
    for vertex in range(len(vectors)):
        total = row(vectors, vertex)
        for link in range(natural(starts[vertex]), natural(starts[vertex + 1])):
            total = plus(total, row(vectors, natural(ends[link])))
        set_row(means, vertex, times(1 / (1 + starts[vertex + 1] - starts[vertex]), total))
