"""Compare two images by their correlation in small patches, of either sign.

A patch where one image is blank adds nothing, so a scalp that only the other shows has no pull.
"""

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, unit
from morphosphere.core.volume import Volume
from morphosphere.registration.interior.bodies import Outlined
from morphosphere.registration.pyramid import sample
from morphosphere.registration.refinement import ImageLevel, scattered
from morphosphere.registration.similarity import Similarity
from morphosphere.registration.warping.contrast import LEAST_VARIANCE

_POINTS, _FEWEST_POINTS = 24, 6
# In spacings of the level.
_RADIUS, _MARGIN = 2.75, 1.5
# No one patch can score infinity.
_MOST_EXPLAINED = 0.9


class PatchLevel(ImageLevel):
    """Balls of points in the fixed image's body, which reach only a little past its outline."""

    def __init__(
        self, fixed: Volume, moving: Volume, spacing: float, body: Outlined, samples: int
    ) -> None:
        self.fixed, self.moving, self.spacing = fixed, moving, spacing
        self.size = 2 if fixed.grid[2] == 1 else 3
        centres = scattered(body.image, round(samples / _POINTS / body.filled.mean()))
        centres = centres[body.holds(centres)]
        rng, shape = np.random.default_rng(0), (len(centres), _POINTS)
        radii = _RADIUS * spacing * rng.random((*shape, 1)) ** (1 / self.size)
        points = np.repeat(centres, _POINTS, axis=0)
        offsets = radii * unit(rng.normal(size=(*shape, self.size)))
        points[:, : self.size] += offsets.reshape(-1, self.size)
        values, _, kept = sample(fixed, points, np.eye(4))
        kept &= body.holds(points, _MARGIN * spacing / body.image.voxel_size[: self.size].mean())
        self.points, self.values = points[kept], values[kept]
        self.patches = np.flatnonzero(kept) // _POINTS

    def _measure(self, inside: Booleans) -> Similarity:
        return PatchCorrelation(self.values[inside], self.patches[inside])


class PatchCorrelation:
    """The mean of -log(1 - 0.9 r^2) / 2, where r is the correlation in each sample's patch."""

    def __init__(self, values: Floats, patches: Integers) -> None:
        """``patches`` numbers the patch of each sample, and never falls."""
        self.firsts = np.flatnonzero(np.diff(patches, prepend=-1))
        self.counts = np.diff(self.firsts, append=len(patches))
        self.shares = (self.counts >= _FEWEST_POINTS) * self.counts / len(patches)
        centred = self._centred(values)
        self.scaled = centred / self._each(np.sqrt(self._means(centred**2) + LEAST_VARIANCE))

    def __call__(self, moving: Floats) -> tuple[float, Floats]:
        centred = self._centred(moving)
        joint = self._means(self.scaled * centred)
        slopes = joint / (self._means(centred**2) + LEAST_VARIANCE)
        left = 1 - _MOST_EXPLAINED * joint * slopes
        pulls = self.shares / self.counts * _MOST_EXPLAINED * slopes / left
        residuals = self.scaled - self._each(slopes) * centred
        return float(-self.shares @ np.log(left) / 2), self._each(pulls) * residuals

    def _means(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self.firsts) / self.counts)

    def _each(self, by_patch: Floats) -> Floats:
        return np.repeat(by_patch, self.counts)

    def _centred(self, values: Floats) -> Floats:
        return values - self._each(self._means(values))
