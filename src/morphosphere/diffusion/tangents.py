"""Reduce a field of points on a manifold to a few numbers for each person and voxel."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.pca import leading_axes
from morphosphere.core.threads import in_blocks
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.manifold import Manifold
from morphosphere.manifolds.sets import normal_coordinates

_BLOCK = 256
# Far below the spread of any real voxel, and float32 holds no more.
_TOLERANCE = 1e-6


class TangentField(NamedTuple):
    """At each voxel: the mean, the RMS distance from it, and ``modes`` (voxels, k, dimension).

    ``scores`` (people, voxels, k) are NaN where a person is absent. ``kept`` is their share of
    the variance.
    """

    mean: Floats
    deviation: Floats
    modes: Floats
    scores: Floats
    kept: Floats
    converged: Booleans


def tangent_field(
    manifold: Manifold, points: Floats, present: Booleans, components: int
) -> TangentField:
    """Fréchet means of points (people, voxels, ...), log maps, and their principal components.

    Nothing but the points is used, so the scores stay exchangeable under any null hypothesis. With
    as many components as dimensions, they are the normal coordinates themselves.
    """
    centre = frechet_mean(manifold, points, present, tolerance=_TOLERANCE)
    count, size = present.shape[1], manifold.dimension
    modes = np.empty((count, components, size), np.float32)
    scores = np.empty((*present.shape, components), np.float32)

    def reduce(start: int, stop: int) -> None:
        own = slice(start, stop)
        logs = normal_coordinates(manifold, centre.point[own], points[:, own], present[:, own])
        logs = logs.transpose(1, 0, 2).astype(float)
        axes = np.eye(size) if components == size else leading_axes(logs, components)[0].mT
        modes[own], scores[:, own] = axes.mT, (logs @ axes).transpose(1, 0, 2)

    in_blocks(reduce, count, block=_BLOCK)
    variance = np.einsum("nvk,nvk->v", scores, scores) / present.sum(axis=0)
    scores[~present] = np.nan
    kept = np.minimum(variance / np.maximum(centre.deviation**2, 1e-30), 1)
    return TangentField(centre.point, centre.deviation, modes, scores, kept, centre.converged)
