"""The classical statistic of many shuffles: t squared, q times F, or Hotelling's T squared.

``residuals`` (rows, components, elements) come from the null model, and each element's
components are orthonormal. ``fitted`` (shuffles, k, components, elements) holds their coordinates
in the design's basis after shuffling. Elements are innermost, so that the loops are vectorised.
They are written out, since numba takes seconds to compile the assignment of one array to another.
"""

from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import kernel
from morphosphere.stats.hypothesis import Hypothesis
from morphosphere.stats.rows import add_product
from morphosphere.stats.shuffles import Shuffles


class ShuffledModel:
    """Refits a set of shuffles to any block of residuals, in the precision of ``dtype``."""

    def __init__(
        self, hypothesis: Hypothesis, shuffles: Shuffles, dtype: type[np.floating]
    ) -> None:
        basis, (places, signs) = hypothesis.basis, shuffles
        if not hypothesis.tests_a_mean and (signs == 1).all():
            # Reordered residuals still sum to zero, so the constant need not be fitted.
            centred = hypothesis.nuisance - hypothesis.nuisance.mean(axis=0)
            basis = np.hstack([np.linalg.svd(centred, False)[0][:, :-1], hypothesis.tested])
        self._count, self._tests = len(places), hypothesis.tests
        # Scalars of the arrays' type keep the kernels' arithmetic in it.
        self._tiny: Any = np.finfo(dtype).eps
        self._freedom: Any = dtype(hypothesis.freedom)
        moved = (basis.astype(dtype)[places] * signs[..., None].astype(dtype)).mT
        self._moved = np.ascontiguousarray(moved).reshape(-1, len(basis))

    def roots(self, residuals: Floats) -> Floats:
        """The statistic's square root (shuffles, elements); for one test of a scalar, t."""
        rows, components, elements = residuals.shape
        fitted = self._moved @ residuals.reshape(rows, -1)
        fitted = fitted.reshape(self._count, -1, components, elements)
        roots = np.empty((self._count, elements), residuals.dtype)
        pooled = _pooled_scalar if components == 1 else _pooled_vector
        pooled(fitted, self._tests, self._freedom, self._tiny, roots)
        is_signed = self._tests * components == 1
        return np.copysign(roots, fitted[:, -1, 0], out=roots) if is_signed else roots


@kernel
def _eliminate(lower: Floats, size: int, tiny: float) -> None:
    """Turn the corner of each symmetric [[S, B], [B', 0]] into -B' S^-1 B; S is (size, size)."""
    ratios = np.empty_like(lower[0, 0])
    for pivot in range(size):
        for row in range(pivot + 1, len(lower)):
            entries, pivots = lower[row, pivot], lower[pivot, pivot]
            for element in range(len(ratios)):
                ratios[element] = -entries[element] / max(pivots[element], tiny)
            for column in range(pivot + 1, row + 1):
                add_product(lower[row, column], ratios, lower[column, pivot])


@kernel
def _pooled_scalar(fitted: Floats, tests: int, freedom: float, tiny: float, roots: Floats) -> None:
    """The tested share of the variance over the unexplained share, times the freedom."""
    width, one = fitted.shape[1], roots.dtype.type(1)
    others = np.empty_like(roots[0])
    for shuffle in range(len(fitted)):
        tested = roots[shuffle]
        tested[:], others[:] = 0, 0
        for column in range(width):
            along = fitted[shuffle, column, 0]
            add_product(others if column < width - tests else tested, along, along)
        for element in range(len(tested)):
            error = max(one - others[element] - tested[element], tiny)
            tested[element] = np.sqrt(freedom * tested[element] / error)


@kernel
def _pooled_vector(fitted: Floats, tests: int, freedom: float, tiny: float, roots: Floats) -> None:
    """With G = fitted, Hotelling's trace is that of the tested corner of (I - G G')^-1 - I."""
    _, width, components, elements = fitted.shape
    lower = np.empty((width + tests, width + tests, elements), roots.dtype)
    for shuffle in range(len(fitted)):
        lower[:] = 0
        for row in range(width):
            for column in range(row + 1):
                entry = lower[row, column]
                for part in range(components):
                    add_product(entry, fitted[shuffle, row, part], fitted[shuffle, column, part])
                for element in range(elements):
                    entry[element] = (row == column) - entry[element]
        for test in range(width, width + tests):
            lower[test, test - tests] = 1
        _eliminate(lower, width, tiny)
        for element in range(elements):
            trace = 0.0
            for test in range(width, width + tests):
                trace -= lower[test, test, element] + 1
            roots[shuffle, element] = np.sqrt(freedom * max(trace, 0.0))
