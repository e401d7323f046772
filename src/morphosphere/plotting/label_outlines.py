"""A picture of a scan's slices with the outlines of its labels."""

import colorsys
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.volume import Volume
from morphosphere.plotting.slices import slice_tile, slice_title, tiled, windowed
from morphosphere.segmentation.rasters import Raster

_PIXELS = 300
_MARGIN_MM = 20


def write_outlines(
    path: Path | str, image: Volume | NibabelImage, labels: Volume | NibabelImage, numbers: Integers
) -> Path:
    """Through the labels and their surroundings, in the plane where each view shows most."""
    path = Path(path)
    image, labels = as_volume(image), as_volume(labels, labels=True)
    image, labels = image.upright(), labels.upright()
    marked = labels.values if labels.values.any() else np.ones(labels.grid, bool)
    whole = Raster(marked, labels.affine)
    box = whole.box_around(whole.grid.positions(marked), _MARGIN_MM)
    axes = [axis for axis in range(3) if image.grid[axis] == 1] or [0, 1, 2]
    image, labels, tiles = image.cropped(box), labels.cropped(box), []
    for axis in axes:
        others = tuple(np.delete(range(3), axis))
        voxel = np.array(image.grid) // 2
        voxel[axis] = np.count_nonzero(marked[box], axis=others).argmax()
        grey, drawn = (one.values.take(voxel[axis], axis) for one in (image, labels))
        size = np.array(grey.shape) * image.voxel_size[list(others)]
        rgb = _outlined(grey, drawn, numbers, np.ceil(size / size.max() * _PIXELS).astype(int))
        tiles.append(slice_tile(rgb, np.ones(3), axis, slice_title(image.affine, axis, voxel)))
    tiled(tiles, len(tiles)).save(path, compress_level=3)
    return path


def _outlined(grey: Floats, labels: Integers, numbers: Integers, size: Integers) -> Floats:
    """Colours of ``size`` square pixels, so that an outline is thinner than a voxel."""
    pixels = np.ix_(*(np.arange(n) * old // n for n, old in zip(size, grey.shape, strict=True)))
    rgb = np.repeat(windowed(grey, 1)[pixels][..., None], 3, axis=-1)
    labels = labels[pixels]
    edge = np.any([labels != np.roll(labels, step, axis) for step in (1, -1) for axis in (0, 1)], 0)
    for index, number in enumerate(numbers):
        rgb[edge & (labels == number)] = colorsys.hsv_to_rgb(0.08 + index * 0.382 % 1, 0.85, 1)
    return rgb
