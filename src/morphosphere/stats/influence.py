"""Each person's residuals, reduced to the few that bear on a test."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers
from morphosphere.stats.hypothesis import Hypothesis, Sandwich

# A row with less than this share of the mean weight counts less in the pooled variance.
_SLIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Influence:
    """``reduce`` takes the fitted rows to at most one for each person and test.

    For a test of time, that row is the person's own slope. With one row each, nothing changes.
    ``basis`` is the design's on those rows, and ``robust`` has the sandwich's weights.
    ``pooling`` is how much each counts in the pooled variance.
    """

    reduce: sparse.csr_array
    owners: Integers
    basis: Floats
    robust: Floats
    pooling: Floats

    @classmethod
    def of(cls, hypothesis: Hypothesis, sandwich: Sandwich) -> "Influence":
        """Turn each person's rows to the singular vectors of their weights."""
        sizes, tests = np.diff(sandwich.starts), hypothesis.tests
        kept = np.minimum(sizes, tests)
        owners = np.repeat(np.arange(len(sizes)), kept)
        starts = np.r_[0, np.cumsum(sizes[owners])]
        entries, columns = np.ones(starts[-1]), np.repeat(sandwich.starts[owners], sizes[owners])
        for size in np.unique(sizes[sizes > 1]):
            rows = sandwich.starts[:-1][sizes == size, None] + np.arange(size)
            places = starts[:-1][sizes[owners] == size, None] + np.arange(size)
            axes = np.linalg.svd(sandwich.weights[rows], full_matrices=False)[0]
            entries[places] = axes.mT.reshape(-1, size)
            columns[places] += np.arange(size)
        reduce = sparse.csr_array((entries, columns, starts), (len(owners), sizes.sum()))
        basis, pooling = reduce @ hypothesis.basis, np.ones(len(owners))
        if sizes.max() > 1:
            # Someone seen once has no slope; their row is a mean, which scatters differently.
            weights = (basis[:, -tests:] ** 2).sum(axis=1)
            pooling = np.minimum(1, weights / (_SLIGHT * weights.mean()))
        return cls(reduce, owners, basis, reduce @ sandwich.weights, pooling)

    @property
    def tested(self) -> Floats:
        """Each row's weight (rows, tests) in the tested coordinates."""
        return self.basis[:, -self.robust.shape[1] :]

    @property
    def free(self) -> Floats:
        """What each row adds to the pooled variance's degrees of freedom."""
        return np.asarray(self.pooling * np.maximum(1 - (self.basis**2).sum(axis=1), 0))
