"""Fit each place's mean and spread over age. Only differences within sites shape them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from morphosphere.core.arrays import Floats, Integers
from morphosphere.stats.norms.basis import NormRows
from morphosphere.stats.norms.pooling import by_places, pooled

# The ratios of signal to noise in the strongest bend, among which each place's is sought.
_WIGGLES = np.logspace(-1.5, 6.5, 17)
# The most leverage that the bends may give anyone. Where people are few, a curve would otherwise
# pass through their values.
_MOST_SWAY = 1 / 3
_MIXING_ROUNDS, _FLAT_PLACES, _MOST_MIXED = 10, 5, 5000
# The variance of a normal value's size over its mean size; and the most that one counts for.
_SIZE_NOISE, _LARGEST_SIZE = np.pi / 2 - 1, 6.0
_SPREAD_ROUNDS = 3
# It only steadies the fit: the log spread is expected to change by less than 2 over all ages.
_SPREAD_PENALTY = _SIZE_NOISE / 2**2
# A change of the log spread that is too common to be ruled out for want of people to show it.
_USUAL_CHANGE = 0.5


class Curves(NamedTuple):
    """At each place: ``level + ((columns - origin) @ axes) @ weights``."""

    level: Floats
    origin: Floats
    axes: Floats
    weights: Floats

    def components(self, columns: Floats) -> Floats:
        """(rows, components)."""
        return (columns - self.origin) @ self.axes

    def at(self, components: Floats, places: slice) -> Floats:
        """(rows, places), in the precision of the components."""
        level, weights = (
            a[..., places].astype(components.dtype) for a in (self.level, self.weights)
        )
        return level + components @ weights


class SiteRows:
    """Sums and means over each site's rows. ``site`` numbers them, and every site has one."""

    def __init__(self, site: Integers, dtype: type) -> None:
        self.site = site
        self.members: Floats = (np.arange(site.max() + 1)[:, None] == site).astype(dtype)
        self.sizes = self.members.sum(axis=1)[:, None]

    def within(self, columns: Floats) -> Floats:
        """Columns less their site's means."""
        return np.asarray(columns - (self.members @ columns / self.sizes)[self.site])

    def split(self, values: Floats) -> tuple[Floats, Floats, Floats, Floats | None]:
        """Each site's counts and means; values less those, with 0 for NaN; and any mask of them."""
        counts, present, sums = self.sizes, None, self.members @ values
        if np.isnan(sums).any():
            present = np.isfinite(values).astype(values.dtype)
            values = np.where(present, values, 0)
            counts, sums = self.members @ present, self.members @ values
        means = sums / np.maximum(counts, 1)
        within = values - means[self.site]
        counts = np.broadcast_to(counts, means.shape)
        return counts, means, within if present is None else within * present, present


def fit_means(values: Floats, rows: NormRows, sites: SiteRows) -> tuple[Curves, Floats]:
    """The curves of values (rows, places), and the share of each component that they keep.

    The bends' penalty is averaged over its posterior, with a prior that all places estimate.
    """
    columns, (axes, strengths) = rows.mean, _mean_axes(rows, sites)
    plain, components = axes.shape[1] - len(strengths), sites.within(columns) @ axes
    signal = _WIGGLES[:, None] * strengths
    sway = (components[:, plain:] ** 2 @ (signal / (1 + signal)).T).max(axis=0)
    signal = signal[: max(1, int((sway <= _MOST_SWAY).sum()))]
    filler = _Filler(sites, components, np.r_[np.zeros(plain), 1 / signal[len(signal) // 2]])
    components = components.astype(values.dtype)

    def project(places: slice) -> tuple[Floats, ...]:
        filled, counts = filler.filled(values[:, places])
        level = filled.mean(axis=0, dtype=float)
        within = sites.within(filled - level.astype(values.dtype))
        return level, components.T @ within, np.einsum("ij,ij->j", within, within), counts

    level, weights, total, counts = (
        np.concatenate(own, axis=-1, dtype=float)
        for own in zip(*by_places(project, *values.shape), strict=True)
    )
    kept = np.ones_like(weights)
    if len(strengths):
        left = np.maximum(total - (weights**2).sum(axis=0), 1e-7 * total + 1e-300)
        squares = left + (1 / (1 + signal)) @ weights[plain:] ** 2
        freedom = counts - len(sites.sizes) - plain
        evidence = -(np.log1p(signal).sum(axis=1)[:, None] + freedom * np.log(squares)) / 2
        kept[plain:] = (signal / (1 + signal)).T @ _posterior(special.softmax(evidence, axis=0))
    return Curves(level, columns.mean(axis=0), axes, kept * weights), kept


def fit_spreads(
    values: Floats, rows: NormRows, sites: SiteRows, means: Curves, kept: Floats
) -> tuple[Curves, Floats, float]:
    """The log spread's curves, their weights' variances, and how alike places' residuals are.

    The curves have mean 0. They are fitted to the residuals' sizes, which outliers move less than
    their squares.
    """
    axes = np.linalg.svd(sites.within(rows.spread), full_matrices=False)[2].T
    within, components = sites.within(rows.spread) @ axes, means.components(rows.mean)
    information = (within**2).sum(axis=0)[:, None] + _SPREAD_PENALTY
    # Where few people set it, a logarithm comes out too low by this much, at all places alike.
    bias = within.T @ (within**2 @ (1 / information)) * _SIZE_NOISE / 2
    # The more a person sways the mean, the smaller is their residual.
    sway = sites.within(components) ** 2 @ (kept * (2 - kept)).mean(axis=1)
    restoring = (np.maximum(1 - sway, 0.05) ** -0.5)[:, None].astype(values.dtype)
    within, components = within.astype(values.dtype), components.astype(values.dtype)

    def fit(places: slice) -> tuple[Floats, ...]:
        counts, _, sizes, present = sites.split(values[:, places] - means.at(components, places))
        sizes = np.abs(sizes) * restoring
        weights = np.zeros((len(axes), sizes.shape[1]), sizes.dtype)
        for number in range(_SPREAD_ROUNDS if len(axes) else 1):
            scaled = sizes * np.exp(within @ -weights) if number else sizes
            sums = sites.members @ scaled
            scaled = scaled * (counts / np.where(sums > 0, sums, np.inf))[sites.site]
            scores = np.minimum(scaled, _LARGEST_SIZE) - (1 if present is None else present)
            weights += (within.T @ scores + bias - _SPREAD_PENALTY * weights) / information
        return weights, np.einsum("ij,ij->j", scores, scores) / len(scores), scores.sum(axis=1)

    weights, noise, sums = zip(*by_places(fit, *values.shape), strict=True)
    variances, shared = np.concatenate(noise, dtype=float), sum(sums) / values.shape[1]
    likeness = float(np.clip(np.mean(shared**2) / variances.mean(), 1 / values.shape[1], 1))
    # A curve that fits its noise leaves scores that look too steady.
    errors = np.maximum(variances, _SIZE_NOISE) / information
    found, doubts = pooled(np.hstack(weights, dtype=float), errors, likeness, _USUAL_CHANGE)
    return (
        Curves(np.zeros(values.shape[1]), rows.spread.mean(axis=0), axes, found),
        doubts,
        likeness,
    )


def _mean_axes(rows: NormRows, sites: SiteRows) -> tuple[Floats, Floats]:
    """Combinations of the columns that are orthonormal within sites: the formula's, and then the
    bends', whose weights are independent; and the bends' variances, the largest being 1.
    """
    formula, bends = sites.within(rows.formula), sites.within(rows.bends)
    lengths = np.linalg.norm(rows.formula - rows.formula.mean(axis=0), axis=0) + 1e-300
    plain = _whitening(formula / lengths, 1e-8)[0] / lengths[:, None]
    explained = plain @ (formula @ plain).T @ bends
    bent, sizes = _whitening(bends - formula @ explained, 1e-6)
    axes = np.block([[plain, -explained @ bent], [np.zeros((len(bent), plain.shape[1])), bent]])
    return axes, (sizes / sizes.max(initial=1e-300)) ** 2


def _whitening(columns: Floats, least: float) -> tuple[Floats, Floats]:
    _, sizes, directions = np.linalg.svd(columns, full_matrices=False)
    return directions[sizes > least].T / sizes[sizes > least], sizes[sizes > least]


def _posterior(likelihoods: Floats) -> Floats:
    """Of each choice (choices, places), under the prior that makes the places likeliest."""
    prior = np.full((len(likelihoods), 1), 1 / len(likelihoods))
    sample = likelihoods[:, :: 1 + likelihoods.shape[1] // _MOST_MIXED]
    for _ in range(_MIXING_ROUNDS):
        claims = prior * (sample @ (1 / (prior.T @ sample)).T) + _FLAT_PLACES / len(prior)
        prior = claims / claims.sum()
    return np.asarray(prior * likelihoods / (prior.T @ likelihoods))


class _Filler:
    """Puts the others' fit in place of each missing value, which then leaves the fit as it is."""

    def __init__(self, sites: SiteRows, components: Floats, penalties: Floats) -> None:
        self._columns = np.hstack([(sites.members / np.sqrt(sites.sizes)).T, components])
        self._whole = np.diag(1 + 1e-6 + np.r_[np.zeros(len(sites.sizes)), penalties])

    def filled(self, values: Floats) -> tuple[Floats, Floats]:
        """The values (rows, places), and how many of each place were there."""
        counts = np.full(values.shape[1], len(values))
        if not len(gaps := np.flatnonzero(np.isnan(values.sum(axis=0)))):
            return values, counts
        missing, level = np.isnan(values[:, gaps]), np.nanmean(values[:, gaps], axis=0)
        own, lacking = np.where(missing, 0, values[:, gaps] - level), missing.any(axis=1)
        columns = self._columns[lacking]
        products = np.einsum("ij,ik->ijk", columns, columns).reshape(len(columns), -1)
        lost = (sparse.csr_array(missing[lacking].T) @ products).reshape(-1, *self._whole.shape)
        weights = np.linalg.solve(self._whole - lost, (own.T @ self._columns)[..., None])[..., 0]
        values = values.copy()
        values[:, gaps] = level + np.where(missing, self._columns @ weights.T, own)
        counts[gaps] -= missing.sum(axis=0)
        return values, counts
