"""Who scatters more than whom, so that residuals can be rescaled as they change places."""

import numpy as np
from scipy import linalg, special

from morphosphere.core.arrays import Floats
from morphosphere.stats.fit import Fit
from morphosphere.stats.visits import Visits

_LEAST_SQUARE = 1e-3
_SCORING_STEPS = 20
_EVIDENCE = 0.01
_SAMPLED_BLOCKS = 16


def expected_spreads(fit: Fit, visits: Visits) -> Floats:
    """How widely each person's mean scatters: a gamma regression of their squared residuals.

    The predictors are the number of visits and, if the variance is not pooled or clearly goes
    with a person's weight in the test, the design. People's own spreads would not do: those who
    stand out by chance would then never change places.
    """
    means = visits.starts[:-1]
    squares, weights = _squares(fit)[means], (fit.hypothesis.tested[means] ** 2).sum(axis=1)
    squares = squares / (squares.mean() + 1e-300) + _LEAST_SQUARE
    predictors = np.column_stack([np.ones(len(means)), 1 / visits.counts])
    if fit.sandwich or _goes_with(np.log(squares), weights, predictors):
        predictors = np.column_stack([predictors, weights, fit.hypothesis.basis[means]])
    span, logs = linalg.orth(predictors, 1e-9), np.zeros(len(means))
    for _ in range(_SCORING_STEPS if span.shape[1] > 1 else 0):
        step = span @ (span.T @ (squares * np.exp(-logs) - 1))
        logs += step / max(1, np.abs(step).max())
    return np.exp(logs / 2)


def _squares(fit: Fit) -> Floats:
    """Each row's squared residuals from the full model, over elements from all of the map."""
    tested, sums = fit.hypothesis.tested, np.zeros(len(fit.hypothesis.tested))
    for block in fit.residuals[:: 1 + len(fit.residuals) // _SAMPLED_BLOCKS]:
        residuals = block.reshape(len(block), -1)
        sums += ((residuals - tested @ (tested.T @ residuals)) ** 2).sum(axis=1)
    free = 1 - (fit.hypothesis.basis**2).sum(axis=1)
    # A row that the model fits exactly says nothing, and is given the mean.
    return np.asarray(np.where(free > 1e-6, sums / np.maximum(free, 1e-6), sums.sum() / free.sum()))


def _goes_with(values: Floats, weights: Floats, others: Floats) -> bool:
    """Whether their partial correlation is beyond chance."""
    span = linalg.orth(others, 1e-9)
    own, rest = (column - span @ (span.T @ column) for column in (values, weights))
    freedom = len(values) - span.shape[1] - 1
    if freedom < 1 or rest @ rest < 1e-12 * (weights @ weights):
        return False
    share = (own @ rest) ** 2 / (own @ own * (rest @ rest) + 1e-300)
    return bool(special.betaincc(0.5, freedom / 2, min(share, 1)) < _EVIDENCE)
