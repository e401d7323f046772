"""The Mahalanobis test of one person against a small reference group.

The chi-squared of ``manifolds.gaussian.mahalanobis`` holds for a known mean and covariance. With
estimated ones it finds far too many people unusual, and these tests take its place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Booleans, Floats, row_dot
from morphosphere.core.errors import InputError
from morphosphere.core.pca import leading_axes
from morphosphere.manifolds.gaussian import mahalanobis
from morphosphere.manifolds.manifold import Euclidean

_LEAST_FREEDOM = 4


class Distances(NamedTuple):
    """Each row's squared distance, and the chance of one as large in a reference person.

    ``p`` is Hotelling's if ``is_exact``, and else a rank among the reference people's own.
    """

    squared: Floats
    p: Floats
    dimensions: int
    is_exact: bool


def hotelling_p(vectors: Floats, covariance: Floats, freedom: Floats) -> Floats:
    """For vectors (rows, places, d) of mean zero, and their covariance as others estimate it."""
    size = vectors.shape[-1]
    squared = mahalanobis(Euclidean(size), np.zeros(size), covariance, np.nan_to_num(vectors))[0]
    return np.where(np.isnan(vectors).any(axis=-1), np.nan, _tail(squared / freedom, size, freedom))


def normal_scores(p: Floats) -> Floats:
    """The z that is exceeded with this chance."""
    return np.asarray(-special.ndtri(np.clip(p, 1e-300, 1 - 1e-9)))


def mahalanobis_test(vectors: Floats, design: Floats, reference: Booleans) -> Distances:
    """Test each row of vectors (rows, d) against the ``reference`` rows, but never against itself.

    The mean is linear in the ``design``. If the reference has over twice as many degrees of
    freedom as the vectors have dimensions, Hotelling's F is exact for normal vectors. Otherwise
    the covariance is shrunk halfway to a multiple of the identity, and p is a rank.
    """
    lengths = np.linalg.norm(design[reference], axis=0) + 1e-300
    weights = (design / lengths) @ np.linalg.pinv(design[reference] / lengths, rcond=1e-9)
    leverage, residuals = row_dot(weights, weights), vectors - weights @ vectors[reference]
    if (freedom := round(reference.sum() - leverage[reference].sum())) < _LEAST_FREEDOM:
        raise InputError(
            f"the {reference.sum()} reference people leave {freedom} degrees of freedom, and the "
            f"test needs {_LEAST_FREEDOM}. Add people, or drop terms."
        )
    if 2 * vectors.shape[1] < freedom:  # Units then make no difference, but for rounding.
        residuals /= np.linalg.norm(residuals[reference], axis=0) + 1e-12 * np.abs(vectors).max()
    axes, scatter = leading_axes(residuals[reference], min(freedom, vectors.shape[1]))
    real = scatter > 1e-10 * scatter.max()
    if not (size := int(real.sum())):
        raise InputError("the reference people do not differ from each other.")
    scores, is_exact = residuals @ axes[real].T, 2 * size < freedom
    ridge = 0 if is_exact else scatter.sum() / min(freedom, size)
    squared = scores**2 @ (1 / (scatter[real] + ridge))
    if not is_exact:
        squared += np.maximum(row_dot(residuals, residuals) - row_dot(scores, scores), 0) / ridge
    # By Sherman and Morrison, as if each reference row had been left out of the fit.
    inside = np.minimum(squared / np.maximum(1 - leverage, 1e-12), 1 - 1e-12)
    squared = np.where(reference, inside / (1 - inside), squared / (1 + leverage))
    own = freedom - reference
    p = _tail(squared, size, own) if is_exact else rank_p(squared, reference, squared)
    return Distances(squared * own, p, size if is_exact else vectors.shape[1], is_exact)


def rank_p(statistics: Floats, reference: Booleans, null: Floats) -> Floats:
    """The share of a row itself and the other reference rows whose ``null`` is as large."""
    others = np.sort(null[reference])
    larger = len(others) - np.searchsorted(others, statistics)
    return np.asarray((larger + ~reference) / (len(others) + ~reference))


def corrected_p(tests: Sequence[Distances], reference: Booleans) -> Floats:
    """(tests, rows), corrected over the tests: by Bonferroni if all are exact, else by ranks."""
    if all(test.is_exact for test in tests):
        return np.minimum(np.array([test.p for test in tests]) * len(tests), 1)
    logs = np.log(np.array([test.squared for test in tests]) + 1e-300)
    logs -= np.median(logs, axis=1, keepdims=True)
    logs /= np.median(np.abs(logs), axis=1, keepdims=True) + 1e-300
    return np.array([rank_p(own, reference, logs.max(axis=0)) for own in logs])


def _tail(scaled: Floats, size: int, freedom: Floats) -> Floats:
    """Of Hotelling's T^2 divided by its degrees of freedom."""
    return np.asarray(special.betainc((freedom - size + 1) / 2, size / 2, 1 / (1 + scaled)))
