"""Each site's offset and scale at each place, pooled as ComBat does (Johnson et al. 2007)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats
from morphosphere.stats.norms.pooling import MOST_MOVED

_LEAST_POOLED, _ROUNDS = 3, 30
# Where there are too few places to pool, a site's variance is that of all, give or take this.
_LONE_FREEDOM = 4
# It takes this many sites to tell how they differ; their variances differ by a tenth at least.
_LEAST_SITES, _LEAST_BETWEEN = 8, 0.1**2


class SiteEffects(NamedTuple):
    """(sites, places), in units of the place's spread; NaN where a site has too few values.

    ``centres`` (sites, components) are rough means of the curves' components at each site.
    ``freedom`` (sites,) is what the pooling adds to the degrees of freedom of a variance.
    """

    counts: Floats
    offsets: Floats
    variances: Floats
    centres: Floats
    freedom: Floats

    @classmethod
    def pool(
        cls, counts: Floats, means: Floats, squares: Floats, centres: Floats, likeness: ArrayLike
    ) -> "SiteEffects":
        """From each site's residuals: their number, mean, and sum of squares about that."""
        sites = zip(counts, means, squares, np.broadcast_to(likeness, len(counts)), strict=True)
        found = [_pool(*site) for site in sites]
        offsets, variances, freedom = map(np.array, zip(*found, strict=True))
        return cls(counts, offsets, variances, centres, freedom)

    @classmethod
    def average(cls, counts: Floats, components: int) -> "SiteEffects":
        """One site that is all of them, with these ``counts`` (places,)."""
        nothing = np.zeros((1, len(counts)))
        return cls(counts[None], nothing, nothing + 1, np.zeros((1, components)), np.zeros(1))

    def pool_new(
        self, counts: Floats, means: Floats, squares: Floats, centres: Floats, likeness: float
    ) -> "SiteEffects":
        """As ``pool``, with each new site's mean variance also drawn towards that of these sites.

        Pooling over places cannot steady that mean, since one person's places are alike.
        """
        logs, noise = _overall(self.counts, self.variances, likeness)
        if (known := np.isfinite(logs)).sum() < _LEAST_SITES:
            return self.pool(counts, means, squares, centres, likeness)
        logs, noise = logs[known], noise[known]
        weights = 1 / (noise + logs.var())
        centre = np.average(logs, weights=weights)
        between = np.average((logs - centre) ** 2 - noise, weights=weights**2)
        own, noise = _overall(counts, squares / np.maximum(counts - 1, 1), likeness)
        trust = 1 / (1 + noise / max(float(between), _LEAST_BETWEEN))
        reach = MOST_MOVED * np.sqrt(noise)
        squares = squares * np.exp(np.clip((1 - trust) * (centre - own), -reach, reach))[:, None]
        return self.pool(counts, means, squares, centres, likeness * np.nan_to_num(trust, nan=1))

    def with_those_of(self, other: "SiteEffects", kept: Sequence[int]) -> "SiteEffects":
        """The ``kept`` sites, and then the other's."""
        pairs = zip(self, other, strict=True)
        return SiteEffects(*(np.concatenate([own[list(kept)], new]) for own, new in pairs))


def _overall(counts: Floats, variances: Floats, likeness: float) -> tuple[Floats, Floats]:
    """The logarithm of each site's mean variance, and its sampling variance; NaN if it has none."""
    known = counts > 1
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.where(known, variances, 0).sum(axis=1) / known.sum(axis=1))
    return logs, 2 * likeness / np.maximum(counts.max(axis=1) - 1, 1)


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
        if (np.abs(variance - last) / variance).max() < 1e-5:
            break
    offsets[known], variances[known] = offset, variance
    # What all places share of a variance's error does not shrink with their number.
    alone = n.mean() - 1
    return offsets, variances, 1 / (likeness / alone + (1 - likeness) / (alone + 2 * shape)) - alone
