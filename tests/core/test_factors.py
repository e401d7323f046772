"""Solving with stored factors, against a dense solver."""

import numpy as np
import pytest
from scipy import sparse

from morphosphere.core.factors import factorised, solve


@pytest.mark.parametrize("size", [0, 1, 7, 60])
def test_it_solves_a_matrix_that_needs_pivoting(size, rng):
    dense = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.1)
    dense += 3 * np.eye(size)[rng.permutation(size)]
    values = rng.normal(size=size)
    expected = np.linalg.solve(dense, values)
    solve.function(factorised(sparse.csr_array(dense)), values, np.empty(size))
    np.testing.assert_allclose(values, expected, rtol=1e-9, atol=1e-12)
