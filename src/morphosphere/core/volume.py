"""Values on a grid of voxels that has a place in the world."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphosphere.core.arrays import Booleans, Floats, Integers

_SAME_PLACE_VOXELS = 0.02


@dataclass(frozen=True, eq=False)
class Volume:
    """Values (i, j, k) or (i, j, k, channels), and the affine (4, 4) to scanner RAS in mm.

    A slice is a volume with an axis of length 1.
    """

    values: NDArray[Any]
    affine: Floats

    @property
    def labels(self) -> Integers:
        """Of a label map: its values."""
        return self.values

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of voxels along i, j and k, without the channels."""
        return self.values.shape[:3]

    @property
    def voxel_size(self) -> Floats:
        """The step (3,) along i, j and k, in mm."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_volume(self) -> float:
        """In mm^3."""
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def axes(self) -> Floats:
        """The orthogonal (3, 3) whose columns are the world directions of the grid's axes."""
        left, _, right = np.linalg.svd(self.affine[:3, :3] / self.voxel_size)
        return np.asarray(left @ right)

    @property
    def enclosed(self) -> float:
        """Of a mask: the volume of its voxels, in mm^3."""
        return int(np.count_nonzero(self.values)) * self.voxel_volume

    @property
    def touches_border(self) -> bool:
        """Of a mask: whether it has a voxel on a face of the grid, and so may be cut off."""
        return any(np.moveaxis(self.values, axis, 0)[[0, -1]].any() for axis in range(3))

    def with_values(self, values: NDArray[Any]) -> "Volume":
        """Other values in the same place."""
        return Volume(values, self.affine)

    def support(self) -> "Volume":
        """The mask of voxels where any channel is not zero."""
        return self.with_values(np.asarray(self.values.any(axis=tuple(range(3, self.values.ndim)))))

    def within(self, mask: "Volume") -> NDArray[Any]:
        """Values (voxels, ...) in a mask on the same grid, in the order of its ``places``."""
        return np.asarray(self.values.T[..., mask.values.T].T)

    def indices_of(self, points: Floats) -> Floats:
        """Fractional indices of points (n, 3) in mm."""
        inverse = np.linalg.inv(self.affine)
        return np.asarray(points @ inverse[:3, :3].T + inverse[:3, 3])

    def points_at(self, indices: Floats | Integers) -> Floats:
        """Where indices (..., 3), which may be fractional, lie in mm."""
        return np.asarray(indices @ self.affine[:3, :3].T + self.affine[:3, 3])

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        """A view of a box of voxels, which keep their place in the world."""
        affine = self.affine.copy()
        affine[:, 3] = self.affine @ [*(part.start for part in box), 1]
        return Volume(self.values[box], affine)

    def places(self) -> Floats:
        """Of a mask: where its voxels (n, 3) lie in mm, with the first index running fastest."""
        return self.points_at(np.argwhere(self.values.T)[:, ::-1])

    def filled(self, values: NDArray[Any], outside: float = 0.0) -> "Volume":
        """Of a mask: an image of values (voxels, ...), given in the order of ``places``."""
        result = np.full((*self.grid, *values.shape[1:]), outside, np.float32, order="F")
        result.T[..., self.values.T] = values.T
        return Volume(result, self.affine)

    def covers(self, points: Floats) -> Booleans:
        """Of a mask: which points (n, 3) in mm fall in one of its voxels."""
        nearest = np.rint(self.indices_of(points))
        inside: Booleans = np.asarray(((nearest >= 0) & (nearest < self.grid)).all(axis=1))
        inside[inside] = self.values[tuple(nearest[inside].astype(int).T)]
        return inside

    def upright(self) -> "Volume":
        """The same voxels, stored with their axes as near as may be to right, front and up."""
        axes = self.axes
        order = max(permutations(range(3)), key=lambda own: np.abs(axes[range(3), own]).sum())
        grid = tuple(self.grid[axis] for axis in order)
        affine = self.affine @ _reindexing(order, axes[range(3), order] < 0, grid)
        return self.stored_as(grid, affine) or self

    def stored_as(self, grid: tuple[int, ...], affine: Floats) -> "Volume | None":
        """The same voxels in another grid's axis order; None if that grid has other voxels."""
        to_own = np.linalg.solve(self.affine, affine)
        own_axes = np.abs(to_own[:3, :3]).argmax(axis=0)
        if sorted(own_axes) != [0, 1, 2] or tuple(self.grid[a] for a in own_axes) != grid[:3]:
            return None
        flipped = to_own[own_axes, range(3)] < 0
        error = np.abs(to_own - _reindexing(own_axes, flipped, grid))
        if (error @ [*np.maximum(np.array(grid[:3]) - 1, 1), 1]).max() > _SAME_PLACE_VOXELS:
            return None
        turned = np.moveaxis(self.values, tuple(own_axes), (0, 1, 2))
        return Volume(np.flip(turned, tuple(np.flatnonzero(flipped))), affine)


def _reindexing(own_axes: Any, flipped: Any, grid: tuple[int, ...]) -> Floats:
    """The affine from a grid's indices to those of a volume whose axes it reorders and flips."""
    affine = np.diag([0.0, 0, 0, 1])
    affine[own_axes, range(3)] = np.where(flipped, -1, 1)
    affine[own_axes, 3] = flipped * (np.array(grid[:3]) - 1)
    return affine
