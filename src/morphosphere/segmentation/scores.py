"""Agreement between two label maps, region by region."""

import numpy as np
from scipy import ndimage, spatial

from morphosphere.core import labels
from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.segmentation.rasters import Grid


def dice(first: Integers, second: Integers, count: int) -> Floats:
    """Dice (count - 1,) of regions 1 to count - 1; NaN for one that neither map has."""
    return labels.dice(first, second, count)[1:]


def surface_distances(first: Integers, second: Integers, count: int, affine: Floats) -> Floats:
    """The mean and the 95th percentile (count - 1, 2) of the distances between boundary voxels.

    Both directions are pooled. They are in mm, and NaN for a region that either map lacks.
    """
    found = np.full((count - 1, 2), np.nan)
    boxes = [ndimage.find_objects(one, count - 1) for one in (first, second)]
    for row, pair in enumerate(zip(*boxes, strict=True)):
        if None not in pair:
            box = tuple(
                slice(min(a.start, b.start), max(a.stop, b.stop))
                for a, b in zip(*pair, strict=True)
            )
            one, other = (_boundary(each[box] == row + 1, affine) for each in (first, second))
            both = [spatial.KDTree(a).query(b)[0] for a, b in ((one, other), (other, one))]
            distances = np.concatenate(both)
            found[row] = distances.mean(), np.percentile(distances, 95)
    return found


def _boundary(mask: Booleans, affine: Floats) -> Floats:
    return Grid(mask.shape, affine).positions(mask & ~ndimage.binary_erosion(mask))
