"""Divide long voxels, so that the triangles on them come out even."""

import numpy as np
from scipy import ndimage

from morphosphere.surface.meshing.simple_points import Flipper
from morphosphere.surface.meshing.voxels import Voxels, require_small_box

_MOST_PARTS = 8


def nearly_cubic(voxels: Voxels) -> Voxels:
    """The same shape and topology, with outlines interpolated between thick slices."""
    # Rounding first keeps a ratio such as 1.5 from hanging on the affine's last digits.
    ratios = (voxels.spacing / voxels.spacing.min()).round(3)
    parts = np.minimum(np.rint(ratios), _MOST_PARTS).astype(int)
    if (parts == 1).all():
        return voxels
    require_small_box(parts * voxels.mask.shape)
    mask = np.kron(voxels.mask, np.ones(parts, bool))
    depth = ndimage.zoom(voxels.signed_depth(), parts, order=1, mode="nearest", grid_mode=True)
    Flipper(np.abs(depth)).towards(mask, depth > 0)
    to_coarse = np.diag([*(1 / parts), 1])
    to_coarse[:3, 3] = (1 / parts - 1) / 2
    return Voxels(mask, voxels.affine @ to_coarse)
