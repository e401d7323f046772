"""The Karhunen-Loeve expansion: uncorrelated modes of variation, strongest first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.pca import principal_axes
from morphosphere.stats.visits import numbered


class PrincipalModes(NamedTuple):
    """Row i is ``mean`` plus the sum over modes m of ``scores[i, m] * axes[m]``."""

    mean: Floats
    axes: Floats
    variances: Floats
    scores: Floats


def karhunen_loeve(
    values: Floats, people: ArrayLike | None = None, *, centre: bool = True
) -> PrincipalModes:
    """The orthonormal eigenvectors of the covariance of values (rows, ...).

    Each of the ``people`` has the same weight, however many rows are theirs. An axis points so
    that its largest entry is positive. Without ``centre``, the expansion is about zero.
    """
    rows = np.asarray(values, float).reshape(len(values), -1)
    person = np.arange(len(rows)) if people is None else numbered(people)
    counts = np.bincount(person)
    if len(counts) < 2 or len(person) != len(rows) or not np.isfinite(rows).all():
        raise InputError("modes need 2 people or more, a label for each row, and no NaN.")
    weights = 1 / counts[person]
    mean = centre * np.average(rows, axis=0, weights=weights)
    scaled = (rows - mean) * np.sqrt(weights / (len(counts) - centre))[:, None]
    axes, variances = principal_axes(scaled)
    kept, shape = variances > (1e-10 * np.abs(rows).max()) ** 2, np.shape(values)[1:]
    scores = (rows - mean) @ axes[kept].T
    return PrincipalModes(
        mean.reshape(shape), axes[kept].reshape(-1, *shape), variances[kept], scores
    )
