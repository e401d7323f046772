"""The shape prior: where the regions can be, and PCA of their softened labels in ILR space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, unit
from morphosphere.segmentation.pca import segmentation_pca
from morphosphere.segmentation.rasters import Grid, Raster, interpolation
from morphosphere.segmentation.simplex import soften
from morphosphere.segmentation.template import MeanImage, voxel_length

SOFTENING = 0.2
_BLUR = 0.6
_MOST_MODES = 80
_MOST_VALUES = 40_000_000
_SELDOM = 0.01
_MARGIN = 2.5


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """``band`` marks the template's voxels that can be other than background.

    ``mean`` (m, R - 1) and ``modes`` (k, m, R - 1), of one standard deviation each, lie at the m
    voxels of ``mask``, whose grid is coarser than the template's if memory requires it.
    """

    band: Booleans
    mask: Booleans
    affine: Floats
    mean: Floats
    modes: Floats

    def sampling(self, points: Floats) -> Any:
        """The sparse matrix (points, m) that reads the mean or a mode at points of the template."""
        return interpolation(Grid(self.mask.shape, self.affine), points, self.mask)


class SoftLabels:
    """Every training scan's softened labels on one grid, from which any fold takes its prior."""

    def __init__(self, regions: Sequence[Raster], count: int, template: MeanImage) -> None:
        """``regions`` have affines to the template's mm."""
        self.template, grid = template, template.grid
        self.labelled = [one.on(grid, 0, "NearestNeighbor") > 0 for one in regions]
        band = Raster(self.band(range(len(regions))).view(np.uint8), grid.affine)
        excess = band.values.sum() * count * min(len(regions), 4 * _MOST_MODES) / _MOST_VALUES
        spacing = grid.spacing * max(1.0, excess ** (1 / len(grid.shape)))
        points = grid.positions(band.values)
        ends = np.array([points.min(axis=0) - spacing, points.max(axis=0) + spacing])
        self.grid = Grid.around(ends, spacing)
        self.mask = ndimage.binary_dilation(band.on(self.grid, 0, "NearestNeighbor"))
        self.probabilities = np.array([self._softened(one, count) for one in regions])

    def prior(self, scans: Sequence[int]) -> ShapePrior:
        """What the scans with these indices teach; the others play no part."""
        found = segmentation_pca(self.probabilities[list(scans)], "ilr", _MOST_MODES)
        modes = found.modes * np.sqrt(found.variances, dtype=np.float32)[:, None, None]
        return ShapePrior(self.band(scans), self.mask, self.grid.affine, found.mean, modes)

    def band(self, scans: Sequence[int]) -> Booleans:
        """The template's voxels near any that the scans label, unless hardly any of them do."""
        spacing, count = self.template.grid.spacing, np.zeros(self.template.grid.shape, np.int32)
        for scan in scans:
            count += self.labelled[scan]
        distance = ndimage.distance_transform_edt(count <= _SELDOM * len(scans), spacing)
        return np.asarray(distance <= _MARGIN * voxel_length(spacing))

    def likeness(self) -> Floats:
        """The cosine between each scan's labels, background aside, and the mean of all."""
        labelled = self.probabilities[..., 1:] - SOFTENING / self.probabilities.shape[-1]
        flat = labelled.reshape(len(labelled), -1)
        return np.asarray(unit(flat) @ unit(flat.mean(axis=0)))

    def _softened(self, regions: Raster, count: int) -> Floats:
        sigma = _BLUR * self.grid.spacing / regions.grid.spacing
        shares = np.zeros((self.mask.sum(), count), np.float32)
        margin = np.ceil(3 * sigma).astype(int) + 1
        for index, box in enumerate(ndimage.find_objects(regions.values), 1):
            if box:
                wide = (
                    slice(max(0, s.start - m), s.stop + m) for s, m in zip(box, margin, strict=True)
                )
                near = regions.cropped(tuple(wide))
                share = ndimage.gaussian_filter(np.float32(near.values == index), sigma, truncate=3)
                shares[:, index] = Raster(share, near.affine).on(self.grid, 0)[self.mask]
        shares[:, 0] = np.maximum(1 - shares.sum(axis=1), 0)
        return soften(shares, SOFTENING)
