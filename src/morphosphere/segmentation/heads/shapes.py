"""Each structure's shape prior, and the convex energy that weighs it against the image.

The image counts for less where the network's boundary is blurred, and for nothing in a lesion:
where the shape says that the structure is, the network does not, and the brightness is odd.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse, special

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.segmentation.energy import Energy, Minimum, Weights
from morphosphere.segmentation.heads.layout import HEMISPHERE
from morphosphere.segmentation.rasters import Raster, affine_of, interpolation
from morphosphere.segmentation.simplex import ilr, ilr_inverse, soften

_SOFTENING = 0.01
_WEIGHTS = Weights(gradient=0.0, shape=100.0, residual=1.0)
_USUAL_TRUST, _TRUST_POWER, _ROUNDS = 4.0, 6, 3
_MISSED_BY, _ODD_DEVIATIONS, _LEAST_SPREAD = (0.2, 0.4), 3.0, 0.02


class Refined(NamedTuple):
    """A structure's probabilities in a box of the hemisphere.

    ``doubt`` is 1 for a boundary as sharp as in a clean scan, and more for a blurred one.
    """

    box: tuple[slice, ...]
    probabilities: Floats
    minimum: Minimum
    doubt: float


@dataclass(frozen=True, eq=False)
class StructureShape:
    """``mean`` (m, 1) and ``modes`` (k, m, 1) are in ILR space, at the voxels of ``mask``.

    That has its origin at the structure's centre, and ``spread`` (3, 3) is its usual covariance.
    """

    mask: Booleans
    affine: Floats
    spread: Floats
    mean: Floats
    modes: Floats
    usual_blur: float

    def refined(self, evidence: Floats, image: Floats) -> Refined:
        """From the network's probabilities, and the image with white matter at 1."""
        box = bounding_box(evidence >= _SOFTENING * evidence.max(), 4)
        near = Raster(evidence, HEMISPHERE.affine).cropped(box)
        prior = Raster(self.mask.view(np.uint8), pose_of(near, self.spread) @ self.affine)
        band = (prior.on(near.grid, 0, "NearestNeighbor") > 0) | (near.values > _SOFTENING)
        sampling = interpolation(prior.grid, near.grid.positions(band), self.mask)
        seen, doubt = near.values[band], blur_of(near.values) / self.usual_blur
        terms = ilr(two_parts(seen)), sparse.csr_array((len(seen),) * 2), sampling @ self.mean
        odd = _oddness(image[box], near.values)[band]
        sound, minimum = np.ones_like(seen), None
        for _ in range(_ROUNDS):
            trust = np.float32(_USUAL_TRUST / doubt**_TRUST_POWER) * sound[:, None] ** 2
            energy = Energy(*terms, self.modes, sampling, trust)
            minimum = energy.minimise(_WEIGHTS, minimum)
            missed = _probability(energy.mean + energy.shape(minimum.mode_weights)) - seen
            sound = 1 - odd * np.interp(missed, _MISSED_BY, (0, 1)).astype(np.float32)
        assert minimum
        found = np.zeros_like(near.values)
        found[band] = _probability(minimum.coordinates)
        return Refined(box, found, minimum, doubt)


def blur_of(probabilities: Floats) -> float:
    """How many voxels thick a structure's uncertain boundary is."""
    area = np.linalg.norm(np.gradient(probabilities), axis=0).sum()
    return float((probabilities * (1 - probabilities)).sum() / area)


def moments(shares: Raster) -> tuple[Floats, Floats]:
    """The centre (3,) and covariance (3, 3) of a soft mask, in mm."""
    counted = shares.values > 0.2 * shares.values.max()
    points, weights = shares.grid.positions(counted), shares.values[counted]
    within_voxel = np.diag(shares.grid.spacing**2 / 12)
    return np.average(points, 0, weights), np.cov(points.T, aweights=weights, ddof=0) + within_voxel


def pose_of(shares: Raster, spread: Floats) -> Floats:
    """The shift and stretch that give a shape of covariance ``spread`` the mask's moments."""
    (centre, own), root = moments(shares), _root(spread)
    inverse = np.linalg.inv(root)
    return affine_of(inverse @ _root(root @ own @ root) @ inverse, centre)


def two_parts(shares: Floats) -> Floats:
    """The softened probabilities (..., 2) of a structure and of all else."""
    return soften(np.clip(np.stack([shares, 1 - shares], axis=-1), 0, 1), 2 * _SOFTENING)


def _probability(coordinates: Floats) -> Floats:
    return np.clip((ilr_inverse(coordinates)[:, 0] - _SOFTENING) / (1 - 2 * _SOFTENING), 0, 1)


def _oddness(image: Floats, evidence: Floats) -> Floats:
    """From 0 to 1, as brightness leaves the range that the structure has in this scan."""
    smooth = ndimage.gaussian_filter(image, 0.8)
    own = evidence > 0.5 * evidence.max()
    away = np.abs(smooth - np.median(smooth[own]))
    spread = 1.48 * np.median(away[own]) + _LEAST_SPREAD
    return np.asarray(special.expit(2 * (away / spread - _ODD_DEVIATIONS)), np.float32)


def _root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(values) @ vectors.T)
