"""Plausible variants of a training scan, which keep the classifier from learning it by heart."""

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Floats, Integers
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, interpolation, moved
from morphosphere.segmentation.template import INTENSITY_LIMIT, voxel_length
from morphosphere.segmentation.views import View

# Standard deviations. Lengths are in voxels.
_STRAIN = 0.06
_WARP = 1.0
_WARP_SCALE = 5.0
_CONTRAST = 0.06
_POSE_STRAIN = 0.03
_POSE_SHIFT = 0.5


def distorted(view: View, regions: Integers, rng: np.random.Generator) -> tuple[View, Integers]:
    """Stretched, warped, with another contrast, and a little less well aligned."""
    grid, dimension = view.grid, regions.ndim
    length = voxel_length(grid.spacing)
    strain = _random_affine(rng, dimension, _STRAIN, _POSE_SHIFT * length)
    to_source = view.pose @ strain @ np.linalg.inv(view.pose)
    points = moved(to_source, grid.positions(np.ones(grid.shape, bool)))
    sources = grid.indices(points + _WARP * length * _smooth_noise(grid, rng))
    sources = sources.T.reshape(dimension, *grid.shape)
    seen = ndimage.map_coordinates(view.seen, sources, order=0, mode="grid-constant")
    image = ndimage.map_coordinates(view.image, sources, order=2, mode="nearest")
    image += rng.normal(0, _CONTRAST) * (image**2 - 1).clip(max=4)
    image = np.where(seen, image.clip(-INTENSITY_LIMIT, INTENSITY_LIMIT), 0)
    error = _random_affine(rng, dimension, _POSE_STRAIN, _POSE_SHIFT * length)
    pose = view.pose @ np.linalg.inv(strain) @ error
    return View(image, seen, grid, pose), _regions_at(regions, sources)


def _regions_at(regions: Integers, sources: Floats) -> Integers:
    """The region with the largest interpolated share, whose outlines are smooth."""
    found = ndimage.map_coordinates(regions, sources, order=0, mode="nearest")
    edge = ndimage.minimum_filter(found, 3) != ndimage.maximum_filter(found, 3)
    voxels = Grid(regions.shape, np.eye(regions.ndim + 1))
    corners = interpolation(voxels, sources[:, edge].T, np.ones(regions.shape, bool))
    candidates = regions.ravel()[corners.indices].reshape(-1, 2**regions.ndim)
    same = candidates[:, :, None] == candidates[:, None, :]
    shares = np.einsum("nij,nj->ni", same, corners.data.reshape(candidates.shape))
    found[edge] = candidates[np.arange(len(shares)), shares.argmax(axis=1)]
    return np.asarray(found)


def _random_affine(rng: np.random.Generator, dimension: int, strain: float, shift: float) -> Floats:
    linear = np.eye(dimension) + rng.normal(0, strain, (dimension, dimension))
    return affine_of(linear, rng.normal(0, shift, dimension))


def _smooth_noise(grid: Grid, rng: np.random.Generator) -> Floats:
    """Vectors (voxels, d) whose components have unit variance."""
    coarse = Grid.around(grid.corners, _WARP_SCALE / 2 * voxel_length(grid.spacing))
    fields = []
    for _ in grid.shape:
        noise = ndimage.gaussian_filter(
            rng.standard_normal(coarse.shape, np.float32), 2, mode="wrap"
        )
        fields.append(Raster(noise / noise.std(), coarse.affine).on(grid, None).ravel())
    return np.column_stack(fields)
