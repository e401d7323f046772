"""Agreement between a prediction and the truth, vertex by vertex."""

import numpy as np

from morphosphere.core.arrays import Floats, Integers


def dice(found: Integers, truth: Integers, classes: int) -> Floats:
    """For each class; NaN for one that neither has."""
    sizes = np.bincount(found, minlength=classes) + np.bincount(truth, minlength=classes)
    shared = np.bincount(truth[found == truth], minlength=classes)
    return np.asarray(np.divide(2 * shared, sizes, out=np.full(classes, np.nan), where=sizes > 0))


def errors(found: Floats, truth: Floats) -> tuple[float, float]:
    """The mean absolute error where both are known, and the mean relative error where not 0."""
    gaps = np.ma.masked_invalid(np.abs(found - truth, dtype=float))
    return float(gaps.mean()), float((gaps / np.ma.masked_equal(np.abs(truth), 0)).mean())
