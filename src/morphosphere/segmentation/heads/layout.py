"""What the built-in model labels, and where its networks look.

The model's frame is RAS in mm, with the anterior commissure near its origin. One network sees the
whole head. The other sees the right hemisphere's structures, and the left's in a mirror.
"""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.aseg import LEFT_AND_RIGHT
from morphosphere.segmentation.rasters import Grid, affine_of

# In the order of the network's outputs.
_LABELLED = (
    "Lateral-Ventricle",
    "Thalamus",
    "Caudate",
    "Putamen",
    "Pallidum",
    "Hippocampus",
    "Amygdala",
    "Accumbens-area",
)
STRUCTURES = {name: LEFT_AND_RIGHT[name] for name in _LABELLED}
NUMBERS = np.array(list(STRUCTURES.values())).T.ravel()
NAMES = [f"{side}-{name}" for side in ("Left", "Right") for name in STRUCTURES]
# The background, the structures, and the ventricle's inferior horn, which is not reported.
CLASSES = len(STRUCTURES) + 2
GREY = range(2, CLASSES - 1)


def grid_from(corner: tuple[float, ...], shape: tuple[int, ...], mm: float) -> Grid:
    """The upright grid whose first voxel has its outer corner there."""
    return Grid(shape, affine_of(np.eye(3) * mm, np.array(corner) + mm / 2))


def halved(grid: Grid) -> Grid:
    """The grid whose voxels are blocks of eight."""
    shape = tuple(size // 2 for size in grid.shape)
    return Grid(shape, grid.affine @ affine_of(2 * np.eye(3), np.full(3, 0.5)))


def block_means(values: Floats) -> Floats:
    """Values (x, y, z, ...) on the ``halved`` grid."""
    for axis in range(3):
        along = np.moveaxis(values, axis, 0)
        values = np.moveaxis(along[::2] + along[1::2], 0, axis)
    return values / 8


def places(grid: Grid) -> Floats:
    """Where each voxel (x, y, z, 3) lies."""
    return grid.positions(np.ones(grid.shape, bool)).reshape(*grid.shape, 3).astype(np.float32)


HEAD = grid_from((-100, -118, -96), (80, 80, 80), 2.5)
HEMISPHERE = grid_from((-8, -88, -40), (56, 128, 88), 1)
