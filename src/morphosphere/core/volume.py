"""Values on a grid of voxels that has a place in the world."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphosphere.core.arrays import Floats

_SAME_PLACE_VOXELS = 0.02


@dataclass(frozen=True, eq=False)
class Volume:
    """Values (i, j, k) or (i, j, k, channels), and the affine (4, 4) to scanner RAS in mm.

    A slice is a volume with an axis of length 1.
    """

    values: NDArray[Any]
    affine: Floats

    @property
    def grid(self) -> tuple[int, ...]:
        return self.values.shape[:3]

    @property
    def voxel_size(self) -> Floats:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    def stored_as(self, grid: tuple[int, ...], affine: Floats) -> "Volume | None":
        """The same voxels in another grid's axis order; None if that grid has other voxels."""
        to_own = np.linalg.solve(self.affine, affine)
        own_axes = np.abs(to_own[:3, :3]).argmax(axis=0)
        if sorted(own_axes) != [0, 1, 2] or tuple(self.grid[a] for a in own_axes) != grid[:3]:
            return None
        flipped = to_own[own_axes, range(3)] < 0
        exact, last = np.diag([0.0, 0, 0, 1]), np.array(grid[:3]) - 1
        exact[own_axes, range(3)] = np.where(flipped, -1, 1)
        exact[own_axes, 3] = flipped * last
        if (np.abs(to_own - exact) @ [*np.maximum(last, 1), 1]).max() > _SAME_PLACE_VOXELS:
            return None
        turned = np.moveaxis(self.values, tuple(own_axes), (0, 1, 2))
        return Volume(np.flip(turned, tuple(np.flatnonzero(flipped))), affine)
