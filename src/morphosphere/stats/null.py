"""Run the resamples, and keep what the p-values need of them."""

import threading
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import kernel
from morphosphere.core.threads import in_blocks, threaded_map
from morphosphere.stats.bootstrap import ResampledModel, draw_counts
from morphosphere.stats.corrections import Corrected, SpatialScores
from morphosphere.stats.fit import Fit, Residuals
from morphosphere.stats.linear_model import LinearModel
from morphosphere.stats.shuffles import Shuffles
from morphosphere.stats.wald import ShuffledModel

Method = Literal["bootstrap", "Freedman-Lane permutations", "sign flips"]

_BLOCK = 64
# Stored residuals are read once for as many resamples as fit in this many bytes.
_ROUND_BYTES = 2**29
# Shuffles run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-5
# A float32's leading bits number its bin: 1,024 to each doubling, from 2^-8 to 2^12.
_SHIFT, _FIRST_BIN, _BINS = 13, (127 - 8) << 10, 20 << 10
_SIGN, _SIZE = -(2**31), 2**31 - 1


@dataclass(frozen=True, eq=False)
class NullSampler:
    """A robust model draws people with replacement. A classical one reorders them within
    ``blocks`` or, with none, flips their signs. The same people and seed get the same draws.
    """

    model: LinearModel
    blocks: list[Integers]
    seed: int

    @property
    def method(self) -> Method:
        """The name of the null distribution."""
        if self.model.sandwich:
            return "bootstrap"
        return "Freedman-Lane permutations" if self.blocks else "sign flips"

    def draw(self, start: int, stop: int) -> ResampledModel | ShuffledModel:
        """The resamples with those numbers."""
        generator, people = np.random.default_rng([self.seed, start]), len(self.model.starts) - 1
        if influence := self.model.influence:
            return ResampledModel(influence, draw_counts(generator, stop - start, people))
        shuffles = Shuffles.drawn(generator, stop - start, people, self.blocks)
        return ShuffledModel(self.model.hypothesis, shuffles, np.float32)


class _Batch(NamedTuple):
    """Some resamples, with room for their maps if a correction needs those."""

    model: ResampledModel | ShuffledModel
    maps: Floats


class NullDistribution:
    """Counts are whole numbers, so the order in which threads add them changes nothing.

    A bootstrap's t is compared with the resamples of its own sign, which then count twice. No
    bootstrap p is below that of normal theory, since a small sample says little of its tails.
    """

    def __init__(
        self, fit: Fit, resampler: NullSampler, spatial: SpatialScores | None, permutations: int
    ) -> None:
        self._fit, self._resampler, self._spatial = fit, resampler, spatial
        is_robust, freedom = resampler.method == "bootstrap", fit.model.hypothesis.freedom
        self._draws, self._by_side = 1 + permutations, is_robust and fit.reference.numerator == 1
        self._least = fit.normal_p if is_robust else np.zeros(len(fit.roots))
        shares = fit.roots**2 / (fit.roots**2 + freedom) * (1 - _TIE)
        self._floors = np.sqrt(freedom * shares / (1 - shares)).astype(np.float32)
        self._signs = np.where(self._by_side & (fit.roots < 0), _SIGN, 0).astype(np.int32)
        self._as_large, self._histogram = np.zeros(len(fit.roots), int), np.zeros(2 * _BINS, int)
        self._lock = threading.Lock()
        if fit.is_stored:
            step = self._round_size()
            starts = range(0, permutations, step)
            maxima = [self._run_stored(start, min(start + step, permutations)) for start in starts]
        else:
            maxima = in_blocks(self._run, permutations, block=_BLOCK)
        self._maxima = np.vstack(maxima)

    def uncorrected(self) -> Floats:
        """Each element's p among its own resamples."""
        return self._p(1, self._as_large)

    def false_discovery_rates(self) -> Floats:
        """Benjamini and Hochberg's adjustment of p among the resamples of all elements together.

        An element's own resamples are too few: their least p would not survive the adjustment.
        """
        bins = np.clip((self._floors.view(np.int32) >> _SHIFT) - _FIRST_BIN, 0, _BINS - 1)
        counts = np.vstack([self._histogram.reshape(2, -1), np.bincount(bins, minlength=_BINS)])
        shares = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1] / len(bins)
        p = self._p(shares[2, bins], shares[(self._signs < 0).astype(int), bins])
        falling, rates = np.argsort(-p), np.empty(len(p))
        rates[falling] = np.minimum.accumulate(p[falling] * len(p) / np.arange(len(p), 0, -1))
        return rates

    def corrected(self) -> dict[str, Corrected]:
        """The family-wise corrections by name."""
        roots, by_side = self._fit.roots, self._by_side
        found = Corrected.of(self._floors, roots < 0, self._maxima[:, 0], by_side=by_side)
        largest = {"max": found._replace(score=roots, p=np.maximum(found.p, self._least))}
        if not self._spatial:
            return largest
        return largest | self._spatial.corrected(roots, self._maxima[:, 1:], by_side=by_side)

    def _p(self, observed: Floats | int, as_large: Floats | Integers) -> Floats:
        p = (observed + (2 if self._by_side else 1) * as_large) / self._draws
        return np.asarray(np.clip(p, self._least, 1))

    def _run(self, start: int, stop: int) -> Floats:
        """For each resample and sign, the largest statistic and the largest spatial scores."""
        batch = self._batch(start, stop)
        return self._maxima_of(batch, self._count([batch], self._fit.residuals))

    def _run_stored(self, start: int, stop: int) -> Floats:
        """The same for many batches at once. The threads share those, and split the elements."""
        batches = [self._batch(k, min(k + _BLOCK, stop)) for k in range(start, stop, _BLOCK)]
        parts = threaded_map(lambda part: self._count(batches, [part]), self._fit.residuals)
        largest = np.split(np.max(parts, axis=0), range(_BLOCK, stop - start, _BLOCK))
        pairs = zip(batches, largest, strict=True)
        return np.vstack(threaded_map(lambda pair: self._maxima_of(*pair), pairs))

    def _round_size(self) -> int:
        basis, tests = self._fit.model.hypothesis.basis, self._fit.model.hypothesis.tests
        columns = 5 + 4 * tests if self._fit.model.sandwich else basis.shape[1]
        values = columns * len(basis) + (len(self._fit.roots) if self._spatial else 0)
        return _BLOCK * max(1, _ROUND_BYTES // (4 * values * _BLOCK))

    def _batch(self, start: int, stop: int) -> _Batch:
        maps = np.empty((stop - start, len(self._fit.roots) if self._spatial else 0), np.float32)
        return _Batch(self._resampler.draw(start, stop), maps)

    def _count(self, batches: list[_Batch], parts: list[Residuals]) -> Integers:
        """Adds to the counts, and returns the bits of each resample's largest value by sign."""
        first, mask = parts[0].elements.start, np.int32(-1 if self._by_side else _SIZE)
        as_large = np.zeros(parts[-1].elements.stop - first, np.int32)
        histogram = np.zeros(2 * _BINS, np.int64)
        largest = [np.zeros((len(batch.maps), 2), np.int32) for batch in batches]
        for own, fetch in parts:
            residuals, counts = fetch(), as_large[own.start - first : own.stop - first]
            observed = (self._floors[own].view(np.int32), self._signs[own])
            for (model, maps), tops in zip(batches, largest, strict=True):
                roots = model.roots(residuals)
                _tally(roots.view(np.int32), mask, *observed, tops, counts, histogram)
                if self._spatial:
                    maps[:, own] = roots
        with self._lock:
            self._as_large[first : first + len(as_large)] += as_large
            self._histogram += histogram
        return np.vstack(largest)

    def _maxima_of(self, batch: _Batch, largest: Integers) -> Floats:
        others = [self._spatial.maxima(batch.maps)] if self._spatial else []
        return np.hstack([largest.view(np.float32)[:, None].astype(float), *others])


@kernel
def _tally(
    roots: Integers,
    mask: np.int32,
    floors: Integers,
    signs: Integers,
    largest: Integers,
    as_large: Integers,
    histogram: Integers,
) -> None:
    """On the bits of float32 values, which order as the values do if those are positive.

    ``mask`` may clear the sign. Negative values have the second half of the histogram.
    """
    bins = np.empty(len(floors), np.uint16)
    for draw in range(len(roots)):
        own, top, bottom = roots[draw], largest[draw, 0], largest[draw, 1]
        for element in range(len(floors)):
            bits = np.int32(own[element] & mask)
            as_large[element] += np.int32(bits ^ signs[element]) >= floors[element]
            top, bottom = max(top, bits), max(bottom, np.int32(bits ^ np.int32(_SIGN)))
            number = np.int32((np.int32(bits & _SIZE) >> _SHIFT) - _FIRST_BIN)
            number = min(max(number, np.int32(0)), np.int32(_BINS - 1))
            bins[element] = number + (np.int32(bits >> 31) & _BINS)
        largest[draw, 0], largest[draw, 1] = top, bottom
        for place in bins:
            histogram[place] += 1
