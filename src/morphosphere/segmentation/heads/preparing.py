"""Bring a scan in any units to the brightness and the voxel size that the built-in model takes."""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.segmentation.rasters import Raster, affine_of

# The share of a scan's bright voxels that equal their neighbour is under 0.2, and a label map's
# is over 0.7.
_MOST_FLAT = 0.5
_LEAST_FILLED, _MOST_DARKER = 0.3, 0.1


def prepared(scan: Raster) -> Raster:
    """With voxels of about 1 mm if they were much finer, and with the background at 0."""
    values, sizes = _unfilled(scan.values), np.maximum(1.1 // scan.grid.spacing, 1).astype(int)
    _require_shades(values)
    for axis, size in enumerate(sizes):
        if size > 1:
            along = np.moveaxis(values, axis, 0)
            total = np.zeros_like(along[: len(along) // size])
            for first in range(size):
                total += along[first::size][: len(total)]
            values = np.moveaxis(total, 0, axis)
    sample = values[::3, ::3, ::3]
    floor, top = np.quantile(sample, 0.02), np.abs(sample).max() or 1
    values = np.subtract(values, floor, order="C", dtype=np.float32)
    values /= top
    blocks = affine_of(np.diag(sizes.astype(float)), (sizes - 1) / 2)
    return Raster(np.maximum(values, 0, out=values), scan.affine @ blocks)


def _unfilled(values: Floats) -> Floats:
    """With a mask's or a padding's constant as dark as the darkest of the scan, if it was not.

    Z-scores within a mask leave it as bright as grey matter, and some programs put -1024 there.
    """
    sample = values[::3, ::3, ::3]
    faces = np.concatenate([np.moveaxis(values, axis, 0)[[0, -1]].ravel() for axis in range(3)])
    levels, counts = np.unique(faces, return_counts=True)
    fill = levels[counts.argmax()]
    if counts.max() < _LEAST_FILLED * len(faces) or not (rest := sample[sample != fill]).size:
        return values
    darkest, dark, brightest = np.quantile(rest, [0.001, _MOST_DARKER, 0.999])
    if dark < fill or 0 < brightest - darkest < darkest - fill:
        return np.where(values == fill, np.float32(darkest), values)
    return values


def _require_shades(values: Floats) -> None:
    own, beside = values[:-1:3, :-1:3, :-1:3], values[1::3, 1::3, 1::3]
    bright = own > own.mean()
    if not bright.any() or (own == beside)[bright].mean() > _MOST_FLAT:
        raise InputError(
            "has patches of one value, as a mask or a label map does. Give the T1-weighted scan."
        )
