"""Choose the energy's weights on scans that the terms never saw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.threads import threaded_map
from morphosphere.segmentation.energy import Energy, Weights
from morphosphere.segmentation.scores import dice
from morphosphere.segmentation.simplex import ilr_inverse

_GRADIENTS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_SHAPES = tuple(4.0**power for power in range(10))
_RESIDUALS = (0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.6, 4.0)
_TOLERANCE = 1e-3
_WORTHWHILE = 2e-5


class Trial(NamedTuple):
    """A held-out scan's energy, and its true regions in the band."""

    fold: int
    energy: Energy
    regions: Integers

    def score(self, weights: Weights) -> float:
        """The mean Dice over the regions, at the energy's minimum under these weights."""
        minimum = self.energy.minimise(weights, tolerance=_TOLERANCE)
        found = ilr_inverse(minimum.coordinates)
        return float(np.nanmean(dice(found.argmax(axis=1), self.regions, found.shape[1])))


class Tuner:
    """Climbs mean Dice along ladders of weights, solving each trial once for each setting."""

    def __init__(self, trials: Sequence[Trial], *, residual: bool) -> None:
        self._trials = trials
        self._ladders = (_GRADIENTS, _SHAPES, _RESIDUALS if residual else (math.inf,))
        self._start = (1, 2, 3) if residual else (2, 3, 0)
        self._scores: dict[tuple[int, ...], list[float]] = {}

    def best(self, without_fold: int | None = None) -> Weights:
        """Leaving a fold out gives weights by which that fold can be scored fairly."""
        counted = [trial.fold != without_fold for trial in self._trials]
        here: tuple[int, ...] = self._start
        while True:
            means = {
                rungs: np.mean(self._scored(rungs), where=counted) for rungs in self._near(here)
            }
            best = max(means, key=lambda rungs: means[rungs])
            if means[best] < means[here] + _WORTHWHILE:
                return self._weights(here)
            here = best

    def _near(self, here: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [here] + [
            (*here[:axis], rung, *here[axis + 1 :])
            for axis, ladder in enumerate(self._ladders)
            for rung in (here[axis] - 1, here[axis] + 1)
            if 0 <= rung < len(ladder)
        ]

    def _scored(self, rungs: tuple[int, ...]) -> list[float]:
        if rungs not in self._scores:
            weights = self._weights(rungs)
            self._scores[rungs] = threaded_map(lambda trial: trial.score(weights), self._trials)
        return self._scores[rungs]

    def _weights(self, rungs: tuple[int, ...]) -> Weights:
        return Weights(*(ladder[rung] for ladder, rung in zip(self._ladders, rungs, strict=True)))
