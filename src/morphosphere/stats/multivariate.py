"""One test of a vector per person, such as a shape's scores or a tangent vector."""

from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.hypothesis import Contrast
from morphosphere.stats.permutation import permutation_test


class MultivariateTest(NamedTuple):
    """``p`` is by resampling. ``components`` counts the dimensions that entered the test."""

    t_squared: float
    f: float
    degrees_of_freedom: tuple[int, float]
    p: float
    p_parametric: float
    effect: Floats
    components: int


def multivariate_test(
    vectors: Floats, design: Floats | None = None, column: Contrast = 0, **options: Any
) -> MultivariateTest:
    """Hotelling's test of vectors (rows, d), with the options of ``permutation_test``.

    With no design it tests that the mean is zero: pass differences for a paired test. Pairs can
    also be given as rows, with ``people`` and a design column that tells them apart.
    """
    if np.ndim(vectors) != 2 or not np.isfinite(vectors).all():
        raise InputError(f"vectors must be a matrix with no NaN; the shape is {np.shape(vectors)}.")
    design = np.ones((len(vectors), 1)) if design is None else design
    test = permutation_test(np.asarray(vectors)[:, None], design, column, **options)
    return MultivariateTest(
        float(test.wald[0]),
        float(test.f[0]),
        (test.reference.numerator, test.degrees_of_freedom),
        float(test.p_fwe[0]),
        float(test.p_parametric[0]),
        test.effect[0],
        test.components,
    )
