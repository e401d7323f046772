"""The Wald statistic of many shuffles at once: t squared, q times F, or Hotelling's T squared.

``residuals`` (rows, components, elements) come from the null model, and each element's
components are orthonormal. ``fitted`` (shuffles, k, components, elements) holds their coordinates
in the design's basis after shuffling. Elements are innermost, so that the loops are vectorised.
They are written out, since numba takes seconds to compile the assignment of one array to another.
"""

from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.stats.hypothesis import Hypothesis, Sandwich
from morphosphere.stats.shuffles import Shuffles


class ShuffledModel:
    """Refits a set of shuffles to any block of residuals, in the precision of ``dtype``."""

    def __init__(
        self,
        hypothesis: Hypothesis,
        sandwich: Sandwich | None,
        shuffles: Shuffles,
        dtype: type[np.floating],
    ) -> None:
        self._hypothesis, self._sandwich, basis = hypothesis, sandwich, hypothesis.basis
        places, factors = shuffles
        if not sandwich and not hypothesis.tests_a_mean and (factors == 1).all():
            # Reordered residuals still sum to zero, so the constant need not be fitted.
            centred = hypothesis.nuisance - hypothesis.nuisance.mean(axis=0)
            basis = np.hstack([np.linalg.svd(centred, False)[0][:, :-1], hypothesis.tested])
        self._count = len(places)
        # Scalars of the arrays' type keep the kernels' arithmetic in it.
        self._tiny: Any = np.finfo(dtype).eps
        self._freedom: Any = dtype(hypothesis.freedom)
        moved = (basis.astype(dtype)[places] * factors[..., None].astype(dtype)).mT
        self._moved = np.ascontiguousarray(moved).reshape(-1, len(basis))
        self._gains = None if (np.abs(factors) == 1).all() else (factors**2).astype(dtype)
        if sandwich:
            self._sources = np.argsort(places, axis=1)
            arriving = np.take_along_axis(factors, self._sources, axis=1)
            self._weights = (sandwich.weights * arriving[..., None]).astype(dtype)
            self._overlaps = sandwich.overlaps.astype(dtype)

    def roots(self, residuals: Floats) -> Floats:
        """The statistic's square root (shuffles, elements); for one test of a scalar, t."""
        rows, components, elements = residuals.shape
        fitted = self._moved @ residuals.reshape(rows, -1)
        fitted = fitted.reshape(self._count, -1, components, elements)
        tests, freedom = self._hypothesis.tests, self._freedom
        roots = np.empty((self._count, elements), residuals.dtype)
        if self._sandwich:
            people = (self._sandwich.starts, self._sources, self._weights, self._overlaps)
            _robust(fitted, residuals, *people, self._tiny**2, roots)
        elif self._gains is not None:
            first, second = np.tril_indices(components)
            grams = self._gains @ (residuals[:, first] * residuals[:, second]).reshape(rows, -1)
            grams = grams.reshape(self._count, -1, elements)
            _pooled_rescaled(fitted, grams, tests, freedom, self._tiny, roots)
        elif components == 1:
            _pooled_scalar(fitted, tests, freedom, self._tiny, roots)
        else:
            _pooled_vector(fitted, tests, freedom, self._tiny, roots)
        return np.copysign(roots, fitted[:, -1, 0], out=roots) if tests * components == 1 else roots


@inlined
def _add_product(total: Floats, first: Floats, second: Floats) -> None:
    for element in range(len(total)):
        total[element] += first[element] * second[element]


@inlined
def _add_multiple(total: Floats, factor: float, values: Floats) -> None:
    for element in range(len(total)):
        total[element] += factor * values[element]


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
                _add_product(lower[row, column], ratios, lower[column, pivot])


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
            _add_product(others if column < width - tests else tested, along, along)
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
                    _add_product(entry, fitted[shuffle, row, part], fitted[shuffle, column, part])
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


@kernel
def _pooled_rescaled(
    fitted: Floats, grams: Floats, tests: int, freedom: float, tiny: float, roots: Floats
) -> None:
    """For residuals that are no longer orthonormal: ``grams`` has their products' triangle."""
    _, width, components, elements = fitted.shape
    lower = np.empty((components + tests, components + tests, elements), roots.dtype)
    for shuffle in range(len(fitted)):
        lower[:] = 0
        for row in range(components):
            for column in range(row + 1):
                entry, gram = lower[row, column], grams[shuffle, row * (row + 1) // 2 + column]
                for along in fitted[shuffle]:
                    _add_product(entry, along[row], along[column])
                for element in range(elements):
                    entry[element] = gram[element] - entry[element]
            for test in range(tests):
                _add_multiple(
                    lower[components + test, row], 1, fitted[shuffle, width - 1 - test, row]
                )
        _eliminate(lower, components, tiny)
        roots[shuffle] = 0
        for test in range(components, components + tests):
            _add_multiple(roots[shuffle], -freedom, lower[test, test])
        for element in range(elements):
            roots[shuffle, element] = np.sqrt(roots[shuffle, element])


@kernel
def _robust(
    fitted: Floats,
    residuals: Floats,
    starts: Integers,
    sources: Integers,
    weights: Floats,
    overlaps: Floats,
    tiny: float,
    roots: Floats,
) -> None:
    """b' S^-1 b, for the tested coordinates b and the sum S of people's squared scores."""
    _, width, components, elements = fitted.shape
    tests = weights.shape[2]
    size = tests * components
    lower = np.empty((size + 1, size + 1, elements), roots.dtype)
    scores = np.empty((size, elements), roots.dtype)
    for shuffle in range(len(fitted)):
        lower[:] = 0
        for person in range(len(overlaps)):
            for index in range(size):
                test, part, score = index // components, index % components, scores[index]
                score[:] = 0
                for row in range(starts[person], starts[person + 1]):
                    values = residuals[sources[shuffle, row], part]
                    _add_multiple(score, weights[shuffle, row, test], values)
                for column in range(width):
                    along = fitted[shuffle, column, part]
                    _add_multiple(score, -overlaps[person, test, column], along)
                for other in range(index + 1):
                    _add_product(lower[index, other], score, scores[other])
        for index in range(size):
            column = width - tests + index // components
            _add_multiple(lower[size, index], 1, fitted[shuffle, column, index % components])
        _eliminate(lower, size, tiny)
        for element in range(elements):
            roots[shuffle, element] = np.sqrt(-lower[size, size, element])
