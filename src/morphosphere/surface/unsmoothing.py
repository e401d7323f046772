"""Recover a surface from the copy that FreeSurfer smoothed by averaging neighbours."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency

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
    links = adjacency(smoothed).astype(float) + sparse.eye_array(smoothed.n_vertices)
    mean = (sparse.diags_array(1 / links.sum(axis=1)) @ links).tocsr()
    given = points = previous = smoothed.vertices
    for step in range(_STEPS):
        ahead = blurred = points + step / (step + 3) * (points - previous)
        for _ in range(averages):
            blurred = mean @ blurred
        missed = given - blurred
        # S has negative eigenvalues, so an odd power needs one more round to converge.
        previous, points = points, ahead + (mean @ missed if averages % 2 else missed)
    residual = float(np.linalg.norm(missed) / np.linalg.norm(given - mean @ given))
    was_smoothed = residual < _MOST_RESIDUAL
    surface = smoothed.with_vertices(points) if was_smoothed else smoothed
    return Unsmoothed(surface, residual, was_smoothed)
