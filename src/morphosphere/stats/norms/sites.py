"""Each site's offset and scale at each place, pooled as ComBat does (Johnson et al. 2007)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats
from morphosphere.core.threads import in_blocks
from morphosphere.stats.norms.pooling import MOST_MOVED

_LEAST_POOLED, _ROUNDS, _BLOCK_VALUES = 3, 30, 2**13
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
        given = counts, means, squares, np.broadcast_to(likeness, len(counts))
        found = in_blocks(
            lambda start, stop: _pool(*(own[start:stop] for own in given)),
            len(counts),
            block=1 + _BLOCK_VALUES // counts.shape[1],
        )
        offsets, variances, freedom = map(np.concatenate, zip(*found, strict=True))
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


def _pool(counts: Floats, means: Floats, squares: Floats, likeness: Floats) -> tuple[Floats, ...]:
    """Over each site's places, offsets are taken to be normal, and variances inverse gamma."""
    n, offsets = (np.where(counts > 1, own, np.nan) for own in (counts, means))
    variances = (squares + _LONE_FREEDOM) / (n - 1 + _LONE_FREEDOM)
    freedom = np.full(len(n), float(_LONE_FREEDOM))
    variance, is_many = squares / (n - 1), (counts > 1).sum(axis=1) >= _LEAST_POOLED
    sites = np.flatnonzero(is_many)[np.nanvar(variance[is_many], axis=1) > 0]
    n, means, squares, variance = (own[sites] for own in (n, offsets, squares, variance))
    (centre, between), (typical, scatter) = _over_places(means), _over_places(variance)
    shape = 2 + typical**2 / scatter
    rate, precision, most = typical * (shape - 1), between * n, n / 2 + shape - 1
    for _ in range(_ROUNDS):
        drawn = (centre - means) * variance / (precision + variance + 1e-300)
        last, variance = variance, ((squares + n * drawn**2) / 2 + rate) / most
        if not (np.abs(variance - last) >= 1e-5 * variance).any():
            break
    offsets[sites], variances[sites] = means + drawn, variance
    # What all places share of a variance's error does not shrink with their number.
    alone, shared = np.nanmean(n, axis=1) - 1, likeness[sites]
    freedom[sites] = 1 / (shared / alone + (1 - shared) / (alone + 2 * shape[:, 0])) - alone
    return offsets, variances, freedom


def _over_places(values: Floats) -> tuple[Floats, Floats]:
    """Each site's mean and variance, as columns."""
    return np.nanmean(values, axis=1)[:, None], np.nanvar(values, axis=1, ddof=1)[:, None]
