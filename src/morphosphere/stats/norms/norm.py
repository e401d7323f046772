"""A fitted norm: the score of a value, the value at a score, and values without their site."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.stats.norms.basis import NormRows
from morphosphere.stats.norms.curves import Curves, SiteRows, fit_means, fit_spreads
from morphosphere.stats.norms.distances import hotelling_p, normal_scores
from morphosphere.stats.norms.pooling import by_places
from morphosphere.stats.norms.sites import SiteEffects
from morphosphere.stats.norms.skew import Skew

# A doubtful spread leaves this many. With fewer, t has far heavier tails than an error of the log
# spread gives, and a small norm would miss gross changes.
_LEAST_FREEDOM = 15


class _Expected(NamedTuple):
    """A new value is ``centre + scale * e``, where e is skewed and has t's ``freedom``."""

    centre: Floats
    scale: Floats
    freedom: Floats


@dataclass(frozen=True, eq=False)
class Norm:
    """A value is mean(x) + sd (offset + spread(age) sqrt(variance) e), with those of its site.

    ``kept`` is the share of each of the mean's components that the smoothing keeps, ``doubts`` the
    variance of each of the spread's weights, and ``counts`` the people at each place. ``likeness``
    is the mean correlation between the sizes of two places' residuals. A vector's components are
    neighbouring places, with their ``correlations``.
    """

    means: Curves
    kept: Floats
    spreads: Curves
    doubts: Floats
    sd: Floats
    counts: Floats
    fitted_sites: int
    likeness: float
    sites: SiteEffects
    skew: Skew
    correlations: Floats

    @property
    def components(self) -> int:
        """The length of each place's vector; 1 for numbers."""
        return int(self.correlations.shape[-1])

    def scores(self, values: Floats, rows: NormRows, site: Integers) -> Floats:
        """z (rows, places) of new values, which allows for the uncertainty of the norm.

        Vectors (rows, places, components) get the z of their Mahalanobis distance, which is
        large only where they are unusual.
        """
        z = self.component_scores(values, rows, site)
        if self.components == 1:
            return z
        freedom = self._freedom.reshape(-1, self.components).mean(axis=1)
        t = _from_normal(z.reshape(values.shape), freedom[:, None].astype(z.dtype))

        def distances(places: slice) -> Floats:
            p = hotelling_p(t[:, places], self.correlations[places], freedom[places])
            return normal_scores(p).astype(z.dtype)

        return np.hstack(by_places(distances, *t.shape[:2]))

    def component_scores(self, values: Floats, rows: NormRows, site: Integers) -> Floats:
        """z of each number by itself, (rows, places x components)."""
        values, expected = _flat(values), self._expecting(rows, site, values.dtype)
        z = np.empty_like(values)

        def score(places: slice) -> None:
            centre, scale, freedom = expected(places)
            t = self.skew.at(places).to_normal((values[:, places] - centre) / scale)
            z[:, places] = np.copysign(np.sqrt((freedom - 0.5) * np.log1p(t * t / freedom)), t)

        by_places(score, *values.shape)
        return z

    def values_at(self, z: Floats, rows: NormRows, site: Integers, places: slice) -> Floats:
        """The values (..., rows, places) that would have these scores."""
        centre, scale, freedom = self._expecting(rows, site, np.dtype(np.float64))(places)
        return centre + scale * self.skew.at(places).from_normal(_from_normal(z, freedom))

    def harmonised(self, values: Floats, rows: NormRows, site: Integers) -> Floats:
        """The values as the average site would have measured them."""
        flat, components = _flat(values), self.means.components(rows.mean).astype(values.dtype)
        result = np.empty_like(flat)

        def move(places: slice) -> None:
            mean = self.means.at(components, places)
            offset = (self.sites.offsets[:, places] * self.sd[places])[site]
            scale = np.sqrt(self.sites.variances[:, places])[site]
            result[:, places] = mean + (flat[:, places] - mean - offset) / scale

        by_places(move, *flat.shape)
        return result.reshape(values.shape)

    def effects_of(self, values: Floats, rows: NormRows, site: Integers) -> SiteEffects:
        """Calibrate new sites, which ``site`` numbers from 0, by their controls' values."""
        sites = SiteRows(site, values.dtype.type)
        counts, means, squares = _moments(_flat(values), rows, sites, self.means, self.spreads)
        # These people were not fitted, so their residuals are not too small.
        squares /= self.sd**2 * self._unbiasing
        centres = _centres(self.means, rows, sites, self.counts.max())
        return self.sites.pool_new(counts, means / self.sd, squares, centres, self.likeness)

    def at_average_site(self) -> "Norm":
        """With one site, which is that of the harmonised values."""
        return replace(self, sites=SiteEffects.average(self.counts, len(self.kept)))

    @cached_property
    def _freedom(self) -> Floats:
        return np.asarray(np.maximum(self.counts - self.fitted_sites - self.kept.sum(axis=0), 1))

    @cached_property
    def _unbiasing(self) -> Floats:
        """What the fitted curves take from a variance that only allows for the sites' means."""
        return (self.counts - self.fitted_sites) / self._freedom

    def _expecting(
        self, rows: NormRows, site: Integers, dtype: np.dtype[np.floating]
    ) -> Callable[[slice], _Expected]:
        sites, components = self.sites, self.means.components(rows.mean)
        apart = ((components - sites.centres[site]) ** 2).astype(dtype)
        components, ages = components.astype(dtype), self.spreads.components(rows.spread)
        unbiasing, most, ages = self._unbiasing, self._freedom, ages.astype(dtype)

        def expected(places: slice) -> _Expected:
            counts, sd = np.maximum(sites.counts[:, places], 2), self.sd[places]
            variance = sites.variances[:, places] * sd**2 * unbiasing[places]
            freedom = np.minimum(counts - 1 + sites.freedom[:, None], most[places])
            offset, variance, share, freedom = (
                own.astype(dtype)[site]
                for own in (sites.offsets[:, places] * sd, variance, 1 + 1 / counts, freedom)
            )
            # A log spread of variance v is as sure as one from 1 / 2v degrees of freedom.
            doubt = ages**2 @ self.doubts[:, places].astype(dtype)
            freedom = np.maximum(
                freedom / (1 + 2 * doubt * freedom), freedom.clip(max=_LEAST_FREEDOM)
            )
            variance *= share + apart @ self.kept[:, places].astype(dtype)
            scale = np.sqrt(variance) * np.exp(self.spreads.at(ages, places))
            return _Expected(self.means.at(components, places) + offset, scale, freedom)

        return expected


def fit_norm(values: Floats, rows: NormRows, site: Integers, *, skewed: bool = True) -> Norm:
    """Fit independent people's values (rows, places) or (rows, places, components).

    ``site`` numbers each row's site from 0. Values may be NaN, but every place must vary.
    """
    flat, sites = _flat(values), SiteRows(site, values.dtype.type)
    means, kept = fit_means(flat, rows, sites)
    spreads, doubts, likeness = fit_spreads(flat, rows, sites, means, kept)
    counts, offsets, squares = _moments(flat, rows, sites, means, spreads)
    total = counts.sum(axis=0)
    sd = np.sqrt(squares.sum(axis=0) / total) + 1e-30
    if len(counts) > 1:
        centres = _centres(means, rows, sites, len(site))
        effects = SiteEffects.pool(counts, offsets / sd, squares / sd**2, centres, likeness)
    else:
        effects = SiteEffects.average(total, len(kept))
        effects = effects._replace(variances=total / (total - 1) * effects.variances)
    plain, alone = Skew.none(len(sd)), np.ones((len(sd), 1, 1))
    norm = Norm(
        means, kept, spreads, doubts, sd, total, len(counts), likeness, effects, plain, alone
    )
    if skewed:
        norm = replace(norm, skew=Skew.fit(*_shapes(norm, flat, rows, site), total, likeness))
    if flat.shape[1] > values.shape[1]:
        z = norm.component_scores(values, rows, site)
        t = _from_normal(z, norm._freedom.astype(z.dtype))
        norm = replace(norm, correlations=_correlations(np.nan_to_num(t).reshape(values.shape)))
    return norm


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _centres(means: Curves, rows: NormRows, sites: SiteRows, fitted: float) -> Floats:
    """Each site's mean components, to half of their spread within sites.

    That is enough for a leverage. Exact means would give away the ages of a small site's people.
    """
    step = 0.5 / np.sqrt(fitted)
    return np.asarray(
        np.round(sites.members @ means.components(rows.mean) / sites.sizes / step) * step
    )


def _from_normal(z: Floats, freedom: Floats) -> Floats:
    """Student's t with the same centile, by Wallace's (1959) approximation."""
    return np.asarray(np.sign(z) * np.sqrt(freedom * np.expm1(z * z / (freedom - 0.5))))


def _moments(
    values: Floats, rows: NormRows, sites: SiteRows, means: Curves, spreads: Curves
) -> tuple[Floats, ...]:
    """Each site's count, mean residual, and sum of squares about that in units of the spread."""
    components = means.components(rows.mean).astype(values.dtype)
    ages = spreads.components(rows.spread).astype(values.dtype)

    def moments(places: slice) -> tuple[Floats, ...]:
        counts, offsets, within, _ = sites.split(values[:, places] - means.at(components, places))
        return counts, offsets, sites.members @ (within / np.exp(spreads.at(ages, places))) ** 2

    found = zip(*by_places(moments, *values.shape), strict=True)
    return tuple(np.hstack(own, dtype=float) for own in found)


def _shapes(norm: Norm, values: Floats, rows: NormRows, site: Integers) -> tuple[Floats, Floats]:
    """The means of e|e| and of |e|, once each place's residuals e have mean 0 and variance 1."""
    components = norm.means.components(rows.mean).astype(values.dtype)
    ages = norm.spreads.components(rows.spread).astype(values.dtype)
    everyone = SiteRows(np.zeros_like(site), values.dtype.type)

    def shapes(places: slice) -> Floats:
        sd, variances = norm.sd[places], norm.sites.variances[:, places]
        offsets = (norm.sites.offsets[:, places] * sd).astype(values.dtype)[site]
        scales = (sd * np.sqrt(variances)).astype(values.dtype)[site]
        e: Floats = values[:, places] - norm.means.at(components, places) - offsets
        counts, _, e, _ = everyone.split(e / (scales * np.exp(norm.spreads.at(ages, places))))
        sizes, squares = np.abs(e), np.einsum("ij,ij->j", e, e) + 1e-30
        lopsided = np.einsum("ij,ij->j", e, sizes) / squares
        return np.array([lopsided, sizes.sum(axis=0) / np.sqrt(counts[0] * squares)])

    lopsided, size = np.hstack(by_places(shapes, *values.shape), dtype=float)
    return lopsided, size


def _correlations(vectors: Floats) -> Floats:
    """(places, components, components); components that repeat each other stay invertible."""
    products = (vectors.transpose(1, 2, 0) @ vectors.transpose(1, 0, 2)).astype(float)
    sizes = np.sqrt(np.einsum("ijj->ij", products)) + 1e-30
    return np.asarray(products / sizes[..., None] / sizes[:, None] + 1e-5 * np.eye(len(sizes.T)))
