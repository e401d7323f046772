"""Run the shuffles, and keep what the p-values need of them."""

import threading

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.core.threads import in_blocks
from morphosphere.stats.corrections import Corrected, SpatialScores, exceedance
from morphosphere.stats.fit import Fit
from morphosphere.stats.shuffles import Shuffler
from morphosphere.stats.wald import ShuffledModel

_BLOCK = 64
# Shuffles run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-5
# A float32's leading bits number its bin: 1,024 to each doubling, from 2^-8 to 2^12.
_SHIFT, _FIRST_BIN, _BINS = 13, (127 - 8) << 10, 20 << 10


class NullDistribution:
    """Counts are whole numbers, so the order in which threads add them changes nothing."""

    def __init__(
        self, fit: Fit, shuffler: Shuffler, spatial: SpatialScores | None, permutations: int
    ) -> None:
        self._fit, self._shuffler, self._spatial = fit, shuffler, spatial
        freedom, self._draws = fit.hypothesis.freedom, 1 + permutations
        shares = fit.roots**2 / (fit.roots**2 + freedom) * (1 - _TIE)
        self._floors = np.sqrt(freedom * shares / (1 - shares)).astype(np.float32)
        self._as_large, self._lock = np.ones(len(fit.roots), int), threading.Lock()
        self._bins = np.clip((self._floors.view(np.int32) >> _SHIFT) - _FIRST_BIN, 0, _BINS - 1)
        self._histogram = np.bincount(self._bins, minlength=_BINS)
        self._maxima = np.vstack(in_blocks(self._run, permutations, block=_BLOCK))

    def uncorrected(self) -> Floats:
        """Each element's p among its own shuffles."""
        return self._as_large / self._draws

    def false_discovery_rates(self) -> Floats:
        """Benjamini and Hochberg's adjustment of p among the shuffles of all elements together.

        An element's own shuffles are too few: their least p would not survive the adjustment.
        """
        expected = np.cumsum(self._histogram[::-1])[::-1] / self._draws
        found = np.cumsum(np.bincount(self._bins, minlength=_BINS)[::-1])[::-1]
        rates = np.where(found > 0, expected / np.maximum(found, 1), 1)
        return np.asarray(np.minimum.accumulate(rates)[self._bins].clip(max=1))

    def corrected(self) -> dict[str, Corrected]:
        roots, largest = self._fit.roots, self._maxima[:, 0]
        spatial = self._spatial.corrected(roots, self._maxima[:, 1:]) if self._spatial else {}
        return {"max": Corrected(roots, exceedance(self._floors, largest), largest)} | spatial

    def _run(self, start: int, stop: int) -> Floats:
        """For each shuffle, the largest statistic and then the largest of each spatial score."""
        fit, shuffles = self._fit, self._shuffler.draw(start, stop)
        model = ShuffledModel(fit.hypothesis, fit.sandwich, shuffles, np.float32)
        as_large, histogram = np.zeros(len(fit.roots), np.int32), np.zeros(_BINS, int)
        largest, done = np.zeros(stop - start, np.float32), 0
        maps = np.empty((stop - start, len(fit.roots) if self._spatial else 0), np.float32)
        for residuals in fit.residuals:
            roots, own = model.roots(residuals), slice(done, done + residuals.shape[2])
            bits, floors = roots.view(np.int32), self._floors[own].view(np.int32)
            _tally(bits, floors, largest.view(np.int32), as_large[own], histogram)
            if self._spatial:
                maps[:, own] = roots
            done = own.stop
        with self._lock:
            self._as_large += as_large
            self._histogram += histogram
        others = [self._spatial.maxima(maps)] if self._spatial else []
        return np.column_stack([largest.astype(float), *others])


@kernel
def _tally(
    roots: Integers, floors: Integers, largest: Integers, as_large: Integers, histogram: Integers
) -> None:
    """On the bits of float32 values, which order as the values do once the sign is cleared."""
    bins = np.empty(len(floors), np.uint16)
    for shuffle in range(len(roots)):
        own, top = roots[shuffle], largest[shuffle]
        for element in range(len(floors)):
            size = np.int32(own[element] & 0x7FFFFFFF)
            as_large[element] += size >= floors[element]
            top = max(top, size)
            bins[element] = min(max(int(size >> _SHIFT) - _FIRST_BIN, 0), _BINS - 1)
        largest[shuffle] = top
        for number in bins:
            histogram[number] += 1
