"""Who scatters more than whom, so that residuals can be rescaled as they change places."""

import numpy as np
from scipy import linalg, special

from morphosphere.core.arrays import Floats
from morphosphere.stats.fit import Fit
from morphosphere.stats.visits import Visits

_LEAST_SQUARE = 1e-3
_SCORING_STEPS = 20
_EVIDENCE = 0.01
# A few values a person say little of their spread, so weaker evidence must do.
_FEW_VALUES, _EVIDENCE_OF_FEW = 20, 0.2
# With less, residuals mirror each other, which would pass for a pattern in their sizes.
_LEAST_FREEDOM = 8
_SAMPLED_BLOCKS = 16


def expected_spreads(fit: Fit, visits: Visits) -> Floats:
    """How widely each person's mean scatters: a gamma regression of their squared residuals.

    The predictors are the number of visits and, if the variance is not pooled or clearly goes
    with them, a person's weight in the test and the design. People's own spreads would not do:
    those who stand out by chance would then never change places.
    """
    means = visits.starts[:-1]
    squares, weights = _squares(fit)[means], (fit.hypothesis.tested[means] ** 2).sum(axis=1)
    squares = squares / (squares.mean() + 1e-300) + _LEAST_SQUARE
    predictors = np.column_stack([np.ones(len(means)), 1 / visits.counts])
    weighed = np.column_stack([predictors, weights])
    whole = np.column_stack([weighed, fit.hypothesis.basis[means]])
    few = len(fit.roots) * fit.components < _FEW_VALUES
    sizes, level = (np.sqrt(squares), _EVIDENCE_OF_FEW) if few else (np.log(squares), _EVIDENCE)
    p = min(_p_of_gain(sizes, predictors, more) for more in (weighed, whole))
    if fit.sandwich or (p < level and fit.hypothesis.freedom >= _LEAST_FREEDOM):
        predictors = whole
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


def _p_of_gain(values: Floats, fewer: Floats, more: Floats) -> float:
    """The F test of whether more predictors, which include the fewer, explain the values better."""
    spans = [linalg.orth(predictors, 1e-9) for predictors in (fewer, more)]
    before, after = (((values - span @ (span.T @ values)) ** 2).sum() for span in spans)
    added, freedom = spans[1].shape[1] - spans[0].shape[1], len(values) - spans[1].shape[1]
    if min(added, freedom) < 1 or before < 1e-12:
        return 1.0
    return float(special.betainc(freedom / 2, added / 2, min(after / before, 1)))
