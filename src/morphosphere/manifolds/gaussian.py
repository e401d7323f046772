"""Covariance, its propagation, the Mahalanobis test and the maximum-entropy Gaussian.

A covariance is a matrix in the manifold's orthonormal coordinates at the mean.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincc, chdtrc, logsumexp

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.manifold import Manifold
from morphosphere.manifolds.sets import PointSets

_DIFFERENCE_STEP = 1e-5
_DRAWS = 4096
_LEAST_ACCEPTED = 1e-3


class Mahalanobis(NamedTuple):
    """Squared distances, and the chance of a larger one under chi-squared."""

    squared: Floats
    p: Floats


def covariance(
    manifold: Manifold, mean: Floats, points: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """E[log(x) log(x)'] (*batch, d, d). Equal weights divide by n, not by n - 1."""
    sets = PointSets(manifold, points, weights)
    means = np.broadcast_to(mean, (*sets.batch, *manifold.shape)).reshape(-1, *manifold.shape)

    def moments(which: slice, block: Floats, shares: Floats) -> Floats:
        charted = manifold.chart(manifold.checked(means[which]), block)
        scaled = (charted * np.sqrt(shares)[..., None]).swapaxes(0, 1)
        return np.asarray(scaled.mT @ scaled)

    size = manifold.dimension
    return np.concatenate(sets.map(moments)).reshape(*sets.batch, size, size)


def propagate(
    function: Callable[[Floats], Floats],
    source: Manifold,
    target: Manifold,
    mean: Floats,
    covariance: Floats,
) -> tuple[Floats, Floats]:
    """To first order, the mean f(x) and covariance J S J' of a function of an uncertain point.

    The function must broadcast over leading axes. For several inputs, take a ``Product``.
    """
    mean = source.checked(mean)
    image, batch = function(mean), source.batch_shape(mean)
    steps = _DIFFERENCE_STEP * np.expand_dims(
        np.eye(source.dimension), tuple(range(1, len(batch) + 1))
    )
    ahead, behind = (
        target.chart(image, function(source.unchart(mean, s))) for s in (steps, -steps)
    )
    jacobian = np.moveaxis((ahead - behind) / (2 * _DIFFERENCE_STEP), 0, -1)
    return image, jacobian @ covariance @ jacobian.mT


def mahalanobis(
    manifold: Manifold, mean: Floats, covariance: Floats, points: ArrayLike
) -> Mahalanobis:
    """Test whether points come from a distribution whose mean and covariance are known."""
    charted = manifold.chart(manifold.checked(mean), manifold.checked(points))
    whitener = np.linalg.inv(_factor(manifold, covariance))
    whitened = (whitener @ charted[..., None])[..., 0]
    squared = row_dot(whitened, whitened)
    return Mahalanobis(squared, chdtrc(manifold.dimension, squared))


def member_p(squared: Floats, dimension: int) -> Floats:
    """The p of each point's squared distance from the mean and ``covariance`` of them all.

    It is that of Hotelling's test of the point against the others (Wilks 1963).
    """
    count = len(squared)
    shares = np.minimum(squared / (count - 1), 1)
    return np.asarray(betaincc(dimension / 2, (count - dimension - 1) / 2, shares))


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The density k exp(-x' G x / 2) of greatest entropy, where x is the log map at the mean.

    G = inverse(covariance) - Ricci / 3, which yields that covariance while the spread is small
    beside the radius of curvature and the distance to the cut locus.
    """

    manifold: Manifold
    mean: Floats
    covariance: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", self.manifold.checked(self.mean))
        if self.manifold.batch_shape(self.mean) or np.ndim(self.covariance) != 2:
            raise InputError("a Gaussian has one mean and one covariance matrix.")
        _factor(self.manifold, self.covariance)

    @classmethod
    def fit(
        cls, manifold: Manifold, points: ArrayLike, weights: ArrayLike | None = None
    ) -> "Gaussian":
        """The Gaussian that has the points' Fréchet mean and covariance."""
        mean = frechet_mean(manifold, points, weights).point
        return cls(manifold, mean, covariance(manifold, mean, points, weights))

    @cached_property
    def concentration(self) -> Floats:
        """The matrix in the exponent: the inverse covariance, less a third of Ricci's tensor."""
        return np.linalg.inv(self.covariance) - self._ricci / 3

    def log_density(self, points: ArrayLike) -> Floats:
        """With respect to the Riemannian volume."""
        charted = self.manifold.chart(self.mean, self.manifold.checked(points))
        return self._log_constant - row_dot(charted @ self.concentration, charted) / 2

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent points (count, ...), by rejection from the flat Gaussian.

        On a symmetric space the ratio of the two densities never exceeds 1, so this is exact.
        In 3D shape space it may, a little, and the largest ratio seen serves as the bound.
        """
        kept: list[Floats] = []
        while not kept or sum(map(len, kept)) < count:
            draws, log_ratios = self._proposals(rng)
            chances = np.exp(log_ratios - max(0, log_ratios.max()))
            if chances.mean() < _LEAST_ACCEPTED:
                raise ConvergenceError(
                    "the covariance is too wide for the curvature of this manifold: fewer than "
                    f"{_LEAST_ACCEPTED:.1%} of the draws fit."
                )
            kept.append(draws[rng.random(_DRAWS) < chances])
        return self.manifold.unchart(self.mean, np.concatenate(kept)[:count])

    @cached_property
    def _ricci(self) -> Floats:
        return self.manifold.ricci(self.mean)

    @cached_property
    def _log_constant(self) -> float:
        """The flat constant, over the mean ratio of densities, which is 1 for a small spread."""
        rng = np.random.default_rng(0)
        log_ratios = np.concatenate([self._proposals(rng)[1] for _ in range(8)])
        flat = -np.linalg.slogdet(2 * np.pi * np.asarray(self.covariance))[1] / 2
        return float(flat - logsumexp(log_ratios) + math.log(len(log_ratios)))

    def _proposals(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        factor = _factor(self.manifold, self.covariance)
        draws = rng.standard_normal((_DRAWS, len(factor))) @ factor.T
        bent = row_dot(draws @ self._ricci, draws) / 6
        return draws, bent + self.manifold.log_volume(self.mean, draws)


def _factor(manifold: Manifold, covariance: Floats) -> Floats:
    size = manifold.dimension
    if np.shape(covariance)[-2:] != (size, size):
        raise InputError(f"the covariance must be {size} x {size}, not {np.shape(covariance)}.")
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        factor = np.zeros((size, size))
    pivots, variances = (np.diagonal(m, axis1=-2, axis2=-1) for m in (factor, covariance))
    if not (pivots**2 > 1e-12 * np.abs(variances)).all():
        raise InputError(
            f"the covariance is singular. Estimating one takes more than {size} points; "
            "with fewer, reduce the dimension first."
        )
    return factor
