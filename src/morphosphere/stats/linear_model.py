"""One design, fitted to a block of elements at which the same people have values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.stats.bootstrap import observed_roots
from morphosphere.stats.hypothesis import Hypothesis, Sandwich
from morphosphere.stats.influence import Influence
from morphosphere.stats.reference import Reference
from morphosphere.stats.shuffles import Shuffles
from morphosphere.stats.wald import ShuffledModel

# What float32 rounding leaves of a sum of squares.
_ROUNDING = 1e-13


class Estimates(NamedTuple):
    """By element. Effects and their errors are (elements, tests, components).

    ``roots`` is t, or the root of the Wald statistic. ``deviation`` is the residuals', and
    ``spread`` what the other columns leave of the first tested one. ``freedom`` is the errors'.
    """

    roots: Floats
    effect: Floats
    standard_error: Floats
    deviation: Floats
    spread: Floats
    freedom: Floats


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Person i has the rows from ``starts[i]`` on. With no ``sandwich``, the test is classical."""

    hypothesis: Hypothesis
    starts: Integers
    sandwich: Sandwich | None

    @cached_property
    def influence(self) -> Influence | None:
        """The rows that the bootstrap works on."""
        return Influence.of(self.hypothesis, self.sandwich) if self.sandwich else None

    @property
    def freedom(self) -> float:
        """The residuals' or, where people have several rows, Satterthwaite's."""
        has_visits = self.starts[-1] >= len(self.starts)
        return self.sandwich.freedom if self.sandwich and has_visits else self.hypothesis.freedom

    def reference(self, components: int) -> Reference:
        """The statistic's distribution under normal theory."""
        return Reference.of(self.hypothesis.tests, components, self.freedom)

    def rows_of(self, people: Booleans) -> Booleans:
        """The rows of some people."""
        return np.repeat(people, np.diff(self.starts))

    def among(self, people: Booleans) -> "LinearModel":
        """The same model of some people."""
        hypothesis = self.hypothesis.among(self.rows_of(people))
        return self._with(hypothesis, np.r_[0, np.cumsum(np.diff(self.starts)[people])])

    def weighted(self, scales: Floats) -> "LinearModel":
        """The same model, once each row is multiplied by its scale."""
        return self._with(self.hypothesis.weighted(scales), self.starts)

    def _with(self, hypothesis: Hypothesis, starts: Integers) -> "LinearModel":
        return LinearModel(hypothesis, starts, self.sandwich and Sandwich.of(hypothesis, starts))

    def errors(self, values: Floats) -> Floats:
        """What the whole design leaves of values (rows, ...)."""
        return _without(self.hypothesis.basis, values)

    def fit(self, values: Floats, kept: int) -> tuple[Estimates, Floats]:
        """Values (rows, elements, components), of which ``kept`` principal components are tested.

        Also returns the residuals to resample (rows, kept, elements). They are zero where there
        is nothing to test.
        """
        hypothesis, residuals = self.hypothesis, _without(self.hypothesis.nuisance, values)
        white = _whitened(residuals, values, kept)
        if influence := self.influence:
            white, effects = _rewhitened(hypothesis, influence, white)
            roots = observed_roots(influence, white, effects)
        else:
            roots = ShuffledModel(hypothesis, Shuffles.none(len(white)), np.float64).roots(white)[0]
        return Estimates(roots, *self._estimates(residuals)), white

    def _estimates(self, residuals: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        hypothesis, to_effect = self.hypothesis, self.hypothesis.to_effect
        effect = np.tensordot(to_effect @ hypothesis.tested.T, residuals, 1).swapaxes(0, 1)
        errors, sizes = _without(hypothesis.tested, residuals), np.linalg.norm(to_effect, axis=1)
        deviation = np.sqrt(np.einsum("rec,rec->ec", errors, errors) / hypothesis.freedom)[:, None]
        error, freedom = sizes[:, None] * deviation, float(hypothesis.freedom)
        if self.sandwich and (influence := self.influence):
            squares = (influence.reduce @ errors.reshape(len(errors), -1)) ** 2
            pooled = np.outer(sizes**2, influence.pooling / influence.free.sum() @ squares)
            scores = self.sandwich.weights @ to_effect.T
            robust = [self._by_person(own[:, None, None] * errors) for own in scores.T]
            variance = np.maximum(pooled.reshape(np.shape(robust)), robust)
            error, freedom = np.sqrt(variance).swapaxes(0, 1), self.sandwich.freedom
        spread = 1 / (sizes[0] * np.sqrt(hypothesis.freedom))
        return effect, error, deviation, np.full(len(effect), spread), np.full(len(effect), freedom)

    def _by_person(self, scores: Floats) -> Floats:
        """The sum of squares of each person's total."""
        if len(scores) >= len(self.starts):
            scores = np.add.reduceat(scores, self.starts[:-1])
        return np.asarray(np.einsum("rec,rec->ec", scores, scores))


def _without(basis: Floats, values: Floats) -> Floats:
    return values - np.tensordot(basis, np.tensordot(basis.T, values, 1), 1)


def _whitened(residuals: Floats, values: Floats, kept: int) -> Floats:
    """Each element's leading principal components at length 1, as (rows, kept, elements).

    They are blind to the tested columns, so the test stays valid. Directions in which nothing
    varies become zero. Unless some are dropped, the components' units do not matter.
    """
    sizes = np.sqrt(np.einsum("rec,rec->ec", values, values))
    if residuals.shape[2] == 1:
        lengths = np.sqrt(np.einsum("rec,rec->ec", residuals, residuals))
        lengths[lengths**2 <= _ROUNDING * sizes**2] = np.inf
        return np.ascontiguousarray((residuals / lengths).mT)
    sizes = np.linalg.norm(sizes, axis=1, keepdims=True) if kept < values.shape[2] else sizes
    scaled = (residuals / np.where(sizes > 0, sizes, 1)).transpose(1, 0, 2)
    if len(residuals) < residuals.shape[2]:
        squares, directions = np.linalg.eigh(scaled @ scaled.mT)
    else:
        squares, axes = np.linalg.eigh(scaled.mT @ scaled)
        directions = scaled @ axes[..., -kept:]
        directions /= np.sqrt(np.maximum(squares[:, None, -kept:], _ROUNDING))
    directions = directions[..., -kept:] * (squares[:, None, -kept:] > _ROUNDING)
    return np.ascontiguousarray(directions.transpose(1, 2, 0))


def _rewhitened(
    hypothesis: Hypothesis, influence: Influence, white: Floats
) -> tuple[Floats, Floats]:
    """The full model's errors at a pooled covariance of 1, and the effects in the same units."""
    flat = white.reshape(len(white), -1)
    effects = hypothesis.tested.T @ flat
    errors = influence.reduce @ (flat - hypothesis.tested @ effects)
    errors, effects = (part.reshape(-1, *white.shape[1:]) for part in (errors, effects))
    pooling = influence.pooling / influence.free.sum()
    if white.shape[1] == 1:
        scales = np.maximum(pooling @ errors[:, 0] ** 2, _ROUNDING**2) ** -0.5
        return errors * scales, effects * scales
    errors, effects = errors.transpose(2, 0, 1), effects.transpose(2, 0, 1)
    squares, axes = np.linalg.eigh(errors.mT * pooling @ errors)
    # A direction that varies with the tested columns alone keeps a large, finite effect.
    axes /= np.sqrt(np.maximum(squares, _ROUNDING))[:, None]
    turned = [np.ascontiguousarray((part @ axes).transpose(1, 2, 0)) for part in (errors, effects)]
    return turned[0], turned[1]
