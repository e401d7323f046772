"""Each site's offset and scale at each place, pooled as ComBat does (Johnson et al. 2007)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats

_LEAST_POOLED, _ROUNDS = 3, 30
# Where there are too few places to pool, a site's variance is that of all, give or take this.
_LONE_FREEDOM = 4


class SiteEffects(NamedTuple):
    """(sites, places), in units of the place's spread; NaN where a site has too few values.

    ``centres`` (sites, components) are the means of the curves' components at each site.
    ``freedom`` (sites,) is what the pooling adds to the degrees of freedom of a variance.
    """

    counts: Floats
    offsets: Floats
    variances: Floats
    centres: Floats
    freedom: Floats

    @classmethod
    def pool(
        cls, counts: Floats, means: Floats, squares: Floats, centres: Floats, likeness: float
    ) -> "SiteEffects":
        """From each site's residuals: their number, mean, and sum of squares about that."""
        found = [_pool(*site, likeness) for site in zip(counts, means, squares, strict=True)]
        offsets, variances, freedom = map(np.array, zip(*found, strict=True))
        return cls(counts, offsets, variances, centres, freedom)

    @classmethod
    def average(cls, counts: Floats, components: int) -> "SiteEffects":
        """One site that is all of them, with these ``counts`` (places,)."""
        nothing = np.zeros((1, len(counts)))
        return cls(counts[None], nothing, nothing + 1, np.zeros((1, components)), np.zeros(1))

    def with_those_of(self, other: "SiteEffects", kept: Sequence[int]) -> "SiteEffects":
        """The ``kept`` sites, and then the other's."""
        pairs = zip(self, other, strict=True)
        return SiteEffects(*(np.concatenate([own[list(kept)], new]) for own, new in pairs))


def _pool(
    counts: Floats, means: Floats, squares: Floats, likeness: float
) -> tuple[Floats, Floats, float]:
    """Over the places, offsets are taken to be normal, and variances inverse gamma."""
    known, (offsets, variances) = counts > 1, np.full((2, len(counts)), np.nan)
    n, means, squares = counts[known], means[known], squares[known]
    own = squares / (n - 1)
    if len(n) < _LEAST_POOLED or not own.var() > 0:
        offsets[known], variances[known] = (
            means,
            (squares + _LONE_FREEDOM) / (n - 1 + _LONE_FREEDOM),
        )
        return offsets, variances, _LONE_FREEDOM
    centre, between = means.mean(), means.var(ddof=1)
    shape = 2 + own.mean() ** 2 / own.var(ddof=1)
    rate, variance = own.mean() * (shape - 1), own
    for _ in range(_ROUNDS):
        offset = (between * n * means + variance * centre) / (between * n + variance + 1e-300)
        last = variance
        variance = ((squares + n * (means - offset) ** 2) / 2 + rate) / (n / 2 + shape - 1)
        if np.allclose(variance, last, rtol=1e-6, atol=0):
            break
    offsets[known], variances[known] = offset, variance
    # What all places share of a variance's error does not shrink with their number.
    alone = n.mean() - 1
    return offsets, variances, 1 / (likeness / alone + (1 - likeness) / (alone + 2 * shape)) - alone
