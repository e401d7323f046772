"""Principal components of probabilistic segmentations, in three coordinate systems."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.pca import leading_axes
from morphosphere.segmentation.simplex import ilr, ilr_inverse, log_odds, log_odds_inverse

Space = Literal["ilr", "log-odds", "simplex"]
_Map = Callable[[Floats], Floats]
_SPACES: dict[str, tuple[_Map, _Map]] = {
    "ilr": (ilr, ilr_inverse),
    "log-odds": (log_odds, log_odds_inverse),
    "simplex": (np.asarray, np.asarray),
}
_NO_VARIANCE = 1e-5


@dataclass(frozen=True, eq=False)
class SegmentationPCA:
    """A mean (..., C), orthonormal modes (k, ..., C) and their variances (k,), in ``space``."""

    space: Space
    mean: Floats
    modes: Floats
    variances: Floats

    def weights(self, probabilities: Floats) -> Floats:
        """The weights (k,) of the nearest segmentation that the modes can make."""
        deviation = _SPACES[self.space][0](probabilities) - self.mean
        return np.tensordot(self.modes, deviation, deviation.ndim)

    def probabilities(self, weights: Floats) -> Floats:
        """Valid for any weights, except in the simplex, where they can leave [0, 1]."""
        return _SPACES[self.space][1](self.mean + np.tensordot(weights, self.modes, 1))


def segmentation_pca(
    probabilities: Floats, space: Space = "ilr", modes: int | None = None
) -> SegmentationPCA:
    """PCA of aligned segmentations (N, ..., R). Log-ratios need softened labels."""
    if space not in _SPACES:
        raise InputError(f"space must be one of {', '.join(_SPACES)}, not {space!r}.")
    if len(probabilities) < 2:
        raise InputError(f"PCA needs at least 2 segmentations, not {len(probabilities)}.")
    deviations = np.array([_SPACES[space][0](one) for one in probabilities]) * 1.0
    mean = deviations.mean(axis=0)
    deviations -= mean
    flat, most = deviations.reshape(len(deviations), -1), len(deviations) - 1
    axes, squares = leading_axes(flat, most if modes is None else min(modes, most))
    kept = np.count_nonzero(squares > _NO_VARIANCE * squares.max(initial=0))
    variances = squares[:kept].astype(float) / most
    return SegmentationPCA(space, mean, axes[:kept].reshape(kept, *mean.shape), variances)
