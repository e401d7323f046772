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

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.stats.influence import Influence
from morphosphere.stats.rows import add_multiple, add_product

_MOST_LEVERAGE = 0.5
_LEAST_VARIANCE = 1e-6


def observed_roots(influence: Influence, errors: Floats, effects: Floats) -> Floats:
    """The statistic's root, from the whitened ``effects`` (tests, components, elements)."""
    variances = np.empty((1, errors.shape[2]))
    pooled = influence.pooling / influence.free.sum()
    weights = (influence.tested.copy(), pooled[None], influence.robust[None].copy())
    _variances(effects[None], np.zeros_like(effects)[None], errors, *weights, variances)
    return _roots(effects[None], variances)[0]


class ResampledModel:
    """Refits the tested directions to resamples, which hold each person ``counts`` times."""

    def __init__(self, influence: Influence, counts: Integers) -> None:
        tested, times = influence.tested, counts[:, influence.owners].astype(float)
        moves = (times[..., None] - 1) * tested
        fitted = moves.mT @ influence.basis
        chance = moves.mT @ moves - fitted @ fitted.mT
        root = _inverse_root((times[..., None] * tested).mT @ tested)
        scaled = tested @ root
        leverage = np.minimum((scaled**2).sum(axis=2), _MOST_LEVERAGE)
        freedom = times @ influence.free - np.einsum("rst,rst->r", root @ root, chance)
        freedom = np.maximum(freedom, _LEAST_VARIANCE)
        # An effect has the variance that it has in the data, however uneven the counts.
        self._to_effect = _single(_allowance(influence) @ _inverse_root(chance))
        self._to_shift, self._moves = _single(root @ root), _single(moves.mT)
        self._tested, self._freedom = _single(tested), influence.free.sum()
        self._pooled = _single(times * influence.pooling / freedom[:, None])
        self._robust = _single(scaled * np.sqrt(times / (1 - leverage))[..., None])
        if tested.shape[1] == 1:
            weights, column = self._robust[..., 0] ** 2, self._tested[:, 0]
            shifts, scales = self._to_shift[:, 0, 0], self._to_effect[:, 0, 0]
            self._linear = np.vstack([self._moves[:, 0], 2 * shifts[:, None] * weights * column])
            self._quadratic = np.vstack([self._pooled, weights])
            self._factors = _single([scales, shifts / freedom, shifts**2 * (weights @ column**2)])

    def roots(self, errors: Floats) -> Floats:
        """The statistic's square root (resamples, elements); for one test of a scalar, t."""
        (count, tests, rows), (_, components, elements) = self._moves.shape, errors.shape
        flat = errors.reshape(rows, -1)
        if tests * components == 1:
            roots = np.empty((count, elements), np.float32)
            _scalar_t(self._linear @ flat, self._quadratic @ (flat * flat), self._factors, roots)
            return roots
        sums = (self._moves.reshape(-1, rows) @ flat).reshape(count, tests, -1)
        effects, shifts = (
            (matrix @ sums if tests > 1 else matrix * sums).reshape(count, tests, -1, elements)
            for matrix in (self._to_effect, self._to_shift)
        )
        variances = np.empty((count, elements), np.float32)
        _variances(effects, shifts, errors, self._tested, self._pooled, self._robust, variances)
        if components > 1:
            variances *= _out_of_sample(effects, self._freedom)
        return _roots(effects, variances)


def _allowance(influence: Influence) -> Floats:
    """Widens a resample's effect by 1 / (1 - 1/n), where n people in effect carry the test.

    The residuals of a few people understate how far their mean may stray.
    """
    tested, tests = influence.tested, influence.tested.shape[1]
    weights = np.bincount(influence.owners, (tested**2).sum(axis=1))[influence.owners]
    # Averaged over directions, a weight's fourth power has this share of its length's.
    shares, axes = np.linalg.eigh((tested.T * weights) @ tested * 3 / (tests + 2))
    return np.asarray(axes / (1 - np.minimum(shares, _MOST_LEVERAGE)) @ axes.T)


def _out_of_sample(effects: Floats, freedom: float) -> Floats:
    """The share of the variance along a resample's effect that is not that effect itself.

    The errors were whitened with it among them, as the data's own effect was not. The refit sees
    to that for one component. For a few, the 3 keeps the error rate of normal data under 5%.
    """
    _, tests, components, _ = effects.shape
    weight = (components - 1) / (components + 3 / components) / (tests * freedom)
    return np.maximum(1 - np.float32(weight) * np.einsum("rtce,rtce->re", effects, effects), 0.01)


def _inverse_root(matrices: Floats) -> Floats:
    """Of symmetric matrices; zero along a direction that a resample leaves empty."""
    sizes, axes = np.linalg.eigh(matrices)
    inverses = np.where(sizes > 1e-9, np.maximum(sizes, 1e-9) ** -0.5, 0)
    return np.asarray(axes * inverses[..., None, :] @ axes.mT)


def _single(values: Any) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def _roots(effects: Floats, variances: Floats) -> Floats:
    """``variances`` are along the effects, times their squared length."""
    squares = np.einsum("rtce,rtce->re", effects, effects)
    is_signed = effects.shape[1:3] == (1, 1)
    lengths = effects[:, 0, 0] * np.sqrt(squares) if is_signed else squares
    least = _LEAST_VARIANCE * squares + np.finfo(squares.dtype).tiny
    return np.asarray(lengths / np.sqrt(np.maximum(variances, least)))


@kernel
def _variances(
    effects: Floats,
    shifts: Floats,
    errors: Floats,
    tested: Floats,
    pooled: Floats,
    robust: Floats,
    larger: Floats,
) -> None:
    """The larger of two weighted sums of squares of the refitted errors, along the effects.

    ``effects`` and the refit's ``shifts`` are (resamples, tests, components, elements).
    The weights are ``pooled`` (resamples, rows) and ``robust`` (resamples, rows, tests).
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
                own, first, factor = errors[row, part], shifts[draw, 0, part], tested[row, 0]
                for element in range(elements):
                    refitted[element] = own[element] - factor * first[element]
                for test in range(1, tests):
                    add_multiple(refitted, -tested[row, test], shifts[draw, test, part])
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
def _scalar_t(linear: Floats, quadratic: Floats, factors: Floats, roots: Floats) -> None:
    """For one test of a scalar, those sums expand into four that matrix products have given."""
    count, least = len(roots), np.float32(_LEAST_VARIANCE)
    for draw in range(count):
        sums, crossed, own = linear[draw], linear[count + draw], roots[draw]
        pooled, robust = quadratic[draw], quadratic[count + draw]
        scale, explained, added = factors[0, draw], factors[1, draw], factors[2, draw]
        for element in range(len(own)):
            total = sums[element]
            variance = max(
                max(pooled[element] - explained * total * total, least),
                robust[element] + total * (added * total - crossed[element]),
            )
            own[element] = scale * total / np.sqrt(variance)
