"""The default statistic, and its bootstrap over people.

The statistic is the classical one, lowered wherever the people who weigh most in the effect
scatter more along it than the pooled variance allows. For t, that is the effect over the larger
of its pooled and its robust standard error.

``errors`` (rows, components, elements) are the full model's residuals on an ``Influence``'s rows,
whitened so that their pooled covariance is the identity. Their mean is zero, so the null holds
among them, while their spread and skew stay with the people who have them.
"""

from typing import Any

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.stats.influence import Influence
from morphosphere.stats.rows import add_multiple, add_product

_MOST_LEVERAGE = 0.5
_LEAST_VARIANCE = 1e-6
_FEW_PEOPLE = range(6, 20)
# Up to this many people, the chance skew of their residuals adds more to the tails than is lost.
_SMALL_SAMPLE = 80


def draw_counts(generator: np.random.Generator, resamples: int, people: int) -> Integers:
    """How often each person is in each resample, when drawn with replacement.

    Among few people, every resample has the usual numbers who are missed, drawn once and so on.
    Those that by chance hold hardly anyone would otherwise set the threshold. With fewer still,
    the usual counts have too few arrangements to reach the tails.
    """
    if people not in _FEW_PEOPLE:
        return generator.multinomial(people, np.full(people, 1 / people), resamples)
    shares = special.bdtr(np.arange(people), people, 1 / people)
    usual = np.searchsorted(shares, (np.arange(people) + 0.5) / people)
    return np.asarray(generator.permuted(np.tile(usual, (resamples, 1)), axis=1), int)


def observed_roots(influence: Influence, errors: Floats, effects: Floats) -> Floats:
    """The statistic's root, from the whitened ``effects`` (tests, components, elements)."""
    variances = np.empty((1, errors.shape[2]))
    pooled = influence.pooling / influence.free.sum()
    robust, effects = influence.robust[None].copy(), np.ascontiguousarray(effects[None])
    _variances(effects, effects, errors, np.zeros_like(robust), pooled[None], robust, variances)
    return np.asarray(_roots(effects, variances)[0])


class ResampledModel:
    """Refits the tested directions to resamples, which hold each person ``counts`` times."""

    def __init__(self, influence: Influence, counts: Integers) -> None:
        tested, times = influence.tested, counts[:, influence.owners].astype(float)
        tests, moves = tested.shape[1], (times[..., None] - 1) * tested
        fitted = moves.mT @ influence.basis
        chance = moves.mT @ moves - fitted @ fitted.mT
        root = _inverse_root((times[..., None] * tested).mT @ tested)
        scaled = tested @ root
        leverage = np.minimum((scaled**2).sum(axis=2), _MOST_LEVERAGE)
        freedom = times @ influence.free - np.einsum("rst,rst->r", root @ root, chance)
        freedom = np.maximum(freedom, _LEAST_VARIANCE)
        # An effect has the variance that it has in the data, however uneven the counts.
        to_effect, to_shift = _inverse_root(chance), root @ root
        self._to_effect, self._moves = _single(to_effect), _single(moves.mT)
        self._refits = _single([tested @ to_shift, moves @ to_effect @ to_effect])
        self._allowance, self._freedom = _single(_allowance(influence)), influence.free.sum()
        self._weight = 1 - 1 / np.linalg.eigvalsh(self._allowance)[-1]
        self._shares = _single((tested**2).sum(axis=1) / (tested**2).sum())
        self._per_row = _single(influence.pooling**2 / np.maximum(influence.free, 1e-3))[:, None]
        self._refitted = _refitted_share(influence)
        self._pooled = _single(times * influence.pooling / freedom[:, None])
        self._robust = _single(scaled * np.sqrt(times / (1 - leverage))[..., None])
        if tests == 1:
            weights, column = self._robust[..., 0] ** 2, tested[:, 0]
            shifts, scales = to_shift[:, 0, 0], to_effect[:, 0, 0]
            crossed = 2 * shifts[:, None] * weights * column
            self._linear = _single(np.vstack([self._moves[:, 0], crossed]))
            self._quadratic = np.vstack([self._pooled, weights])
            added, shares = shifts**2 * (weights @ column**2), scales**2 / self._freedom
            self._factors = _single([scales * self._allowance[0], shifts / freedom, added, shares])

    def roots(self, errors: Floats) -> Floats:
        """The statistic's square root (resamples, elements); for one test of a scalar, t."""
        (count, tests, rows), (_, components, elements) = self._moves.shape, errors.shape
        flat = errors.reshape(rows, -1)
        if tests * components == 1:
            roots = np.empty((count, elements), np.float32)
            linear, quadratic = self._linear @ flat, self._quadratic @ (flat * flat)
            _scalar_t(linear, quadratic, self._factors, self._refitted, roots)
            return roots
        sums = (self._moves.reshape(-1, rows) @ flat).reshape(count, tests, -1)
        plain, effects = (
            (matrix @ sums if tests > 1 else matrix * sums).reshape(count, tests, -1, elements)
            for matrix in (self._to_effect, self._allowance @ self._to_effect)
        )
        # A vector's errors were whitened with the resample's effect among them, as the data's
        # was not. The longer the vector, the more of that effect must be taken out again.
        whitening = np.float32(1 - components**-0.5)
        refits = (1 - whitening) * self._refits[0] + whitening * self._refits[1]
        # What is left of it lies on those who carry the test, and would pass for their spread.
        robust = self._robust / np.float32(np.sqrt(1 + 2 * (components - 1) * self._weight))
        variances, sums = np.empty((count, elements), np.float32), sums.reshape(effects.shape)
        _variances(effects, sums, errors, refits, self._pooled, robust, variances)
        shares = _squares(plain) / np.float32(
            min(tests, components) * self._freedom + 2 * (tests - 1)
        )
        variances *= _student_tails(shares, self._refitted)
        if components > 2:
            variances /= self._newcomers(errors)
        return _roots(effects, variances)

    def _newcomers(self, errors: Floats) -> Floats:
        """How much further new people would lie from the whitened cloud, where spreads differ.

        With leverage h they would lie at h / (1 - h), whose mean exceeds its value at the mean h.
        Less of h counts for a short vector, where a large one marks an outlier and not a group.
        """
        scale = (1 - (2 / errors.shape[1]) ** 1.5) / float(self._freedom)
        leverage = np.minimum(
            np.einsum("rce,rce->re", errors, errors) * self._per_row * scale, 0.95
        )
        mean = np.maximum(self._shares @ leverage, _LEAST_VARIANCE)
        return np.asarray(self._shares @ (leverage / (1 - leverage)) * (1 - mean) / mean).clip(1)


def _allowance(influence: Influence) -> Floats:
    """Widens a resample's effect by 1 / (1 - 1/n), where n people in effect carry the test.

    The residuals of a few people understate how far their mean may stray.
    """
    tested, tests = influence.tested, influence.tested.shape[1]
    weights = np.bincount(influence.owners, (tested**2).sum(axis=1))[influence.owners]
    # Averaged over directions, a weight's fourth power has this share of its length's.
    shares, axes = np.linalg.eigh((tested.T * weights) @ tested * 3 / (tests + 2))
    return np.asarray(axes / (1 - np.minimum(shares, _MOST_LEVERAGE)) @ axes.T)


def _refitted_share(influence: Influence) -> np.float32:
    """How much of Student's tails the resamples have by themselves.

    They lose the share of the degrees of freedom that the covariates use, since those are not
    refitted. In a large sample they lose half, since each effect's variance is fixed.
    """
    people, tests = influence.pooling.sum(), influence.tested.shape[1]
    share = min(1, (influence.free.sum() + tests + 1) / people)
    return np.float32(share * min(1, (1 + _SMALL_SAMPLE / people) / 2))


@kernel
def _student_tails(explained: Any, refitted: Any) -> Any:
    """The factor on a variance that restores the rest, from the share that the effect explains."""
    one, explained = np.float32(1), np.minimum(explained, np.float32(0.999))
    return (one - explained) / (one - refitted * explained)


def _inverse_root(matrices: Floats) -> Floats:
    """Of symmetric matrices; zero along a direction that a resample leaves empty."""
    sizes, axes = np.linalg.eigh(matrices)
    inverses = np.where(sizes > 1e-9, np.maximum(sizes, 1e-9) ** -0.5, 0)
    return np.asarray(axes * inverses[..., None, :] @ axes.mT)


def _single(values: Any) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def _squares(effects: Floats) -> Floats:
    return np.asarray(np.einsum("rtce,rtce->re", effects, effects))


def _roots(effects: Floats, variances: Floats) -> Floats:
    """``variances`` are along the effects, times their squared length."""
    squares = _squares(effects)
    is_signed = effects.shape[1:3] == (1, 1)
    lengths = effects[:, 0, 0] * np.sqrt(squares) if is_signed else squares
    least = _LEAST_VARIANCE * squares + np.finfo(squares.dtype).tiny
    return np.asarray(lengths / np.sqrt(np.maximum(variances, least)))


@kernel
def _variances(
    effects: Floats,
    sums: Floats,
    errors: Floats,
    refits: Floats,
    pooled: Floats,
    robust: Floats,
    larger: Floats,
) -> None:
    """The larger of two weighted sums of squares of the refitted errors, along the effects.

    ``effects`` and ``sums`` are (resamples, tests, components, elements). A row loses ``refits``
    times the sums. Those and ``robust`` are (resamples, rows, tests), and ``pooled`` has no tests.
    """
    _, tests, components, elements = effects.shape
    refitted, along = np.empty(elements, errors.dtype), np.empty((tests, elements), errors.dtype)
    score, spread = np.empty_like(refitted), np.empty_like(refitted)
    for draw in range(len(effects)):
        total = larger[draw]
        total[:], spread[:] = 0, 0
        for row in range(len(errors)):
            weight = pooled[draw, row]
            if weight == 0:
                continue
            along[:], score[:] = 0, 0
            for part in range(components):
                own, first, factor = errors[row, part], sums[draw, 0, part], refits[draw, row, 0]
                for element in range(elements):
                    refitted[element] = own[element] - factor * first[element]
                for test in range(1, tests):
                    add_multiple(refitted, -refits[draw, row, test], sums[draw, test, part])
                for test in range(tests):
                    add_product(along[test], refitted, effects[draw, test, part])
            for test in range(tests):
                own, factor = along[test], robust[draw, row, test]
                for element in range(elements):
                    total[element] += weight * own[element] * own[element]
                    score[element] += factor * own[element]
            add_product(spread, score, score)
        for element in range(elements):
            total[element] = max(total[element], spread[element])


@kernel
def _scalar_t(
    linear: Floats, quadratic: Floats, factors: Floats, refitted: np.float32, roots: Floats
) -> None:
    """For one test of a scalar, those sums expand into four that matrix products have given."""
    count, least = len(roots), np.float32(_LEAST_VARIANCE)
    for draw in range(count):
        sums, crossed, own = linear[draw], linear[count + draw], roots[draw]
        pooled, robust = quadratic[draw], quadratic[count + draw]
        scale, explained, added = factors[0, draw], factors[1, draw], factors[2, draw]
        share = factors[3, draw]
        for element in range(len(own)):
            total = sums[element]
            variance = max(
                max(pooled[element] - explained * total * total, least),
                robust[element] + total * (added * total - crossed[element]),
            )
            variance *= _student_tails(share * total * total, refitted)
            own[element] = scale * total / np.sqrt(variance)
