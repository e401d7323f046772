"""The scores whose largest value over a map gives each family-wise correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.clusters import find_clusters
from morphosphere.stats.domain import Domain
from morphosphere.stats.enhancement import tfce
from morphosphere.stats.reference import Reference

SPATIAL = ("cluster-extent", "cluster-mass", "tfce")
# Shuffles run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-4


class Corrected(NamedTuple):
    """Each element's score, such as its cluster's area, with its family-wise p-value."""

    score: Floats
    p: Floats
    null_maxima: Floats


def exceedance(observed: Floats, null: Floats) -> Floats:
    """(1 + null values at least as large) / (1 + null values)."""
    return (1 + len(null) - np.searchsorted(np.sort(null), observed)) / (1 + len(null))


@dataclass(frozen=True, eq=False)
class SpatialScores:
    """``cluster_p`` is the uncorrected p, two-sided for t, at which clusters are formed."""

    names: Sequence[str]
    domain: Domain
    reference: Reference
    cluster_p: float

    def __post_init__(self) -> None:
        if unknown := [name for name in self.names if name not in SPATIAL]:
            raise InputError(f"corrections must be among {', '.join(SPATIAL)}, not {unknown[0]!r}.")
        if not 0 < self.cluster_p < 0.5:
            raise InputError(f"cluster_p must lie between 0 and 0.5, not {self.cluster_p}.")

    def maxima(self, roots: Floats) -> Floats:
        """For maps (count, elements), each score's largest value, (count, names)."""
        scores = (self._scores(one, spread=False) for one in roots)
        return np.array(
            [[np.abs(one[name]).max(initial=0) for name in self.names] for one in scores]
        )

    def corrected(self, roots: Floats, maxima: Floats) -> dict[str, Corrected]:
        scores = self._scores(roots, spread=True)
        return {
            name: Corrected(scores[name], exceedance(np.abs(scores[name]) * (1 - _TIE), null), null)
            for name, null in zip(self.names, maxima.T, strict=True)
        }

    def _scores(self, roots: Floats, *, spread: bool) -> dict[str, Floats]:
        """A cluster's scores are given once or, with ``spread``, at each of its elements."""
        heights = self.reference.heights(roots)
        scores = {"tfce": tfce(heights, self.domain)} if "tfce" in self.names else {}
        if set(self.names) - {"tfce"}:
            threshold = self.reference.heights(np.array(self.reference.root_at(self.cluster_p)))
            numbers, *sizes = find_clusters(heights, self.domain, float(threshold))
            sizes = [np.r_[size, 0][numbers] for size in sizes] if spread else sizes
            scores |= dict(zip(SPATIAL, sizes, strict=False))
        return scores
