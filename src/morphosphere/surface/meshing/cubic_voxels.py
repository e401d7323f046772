"""Divide long voxels, so that the triangles on them come out even."""

import numpy as np
from scipy import ndimage

from morphosphere.core.volume import Volume
from morphosphere.surface.meshing.simple_points import Flipper
from morphosphere.surface.meshing.voxels import require_small_box, signed_depth

_MOST_PARTS = 8


def nearly_cubic(voxels: Volume) -> Volume:
    """The same shape and topology, with outlines interpolated between thick slices."""
    # Rounding first keeps a ratio such as 1.5 from hanging on the affine's last digits.
    ratios = (voxels.voxel_size / voxels.voxel_size.min()).round(3)
    parts = np.minimum(np.rint(ratios), _MOST_PARTS).astype(int)
    if (parts == 1).all():
        return voxels
    require_small_box(parts * voxels.grid)
    mask = np.kron(voxels.values, np.ones(parts, bool))
    depth = ndimage.zoom(signed_depth(voxels), parts, order=1, mode="nearest", grid_mode=True)
    Flipper(np.abs(depth)).towards(mask, depth > 0)
    to_coarse = np.diag([*(1 / parts), 1])
    to_coarse[:3, 3] = (1 / parts - 1) / 2
    return Volume(mask, voxels.affine @ to_coarse)
