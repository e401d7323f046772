"""A set of voxels, placed in the world."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, Integers, row_norm
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError

MAX_BOX_VOXELS = 30_000_000


@dataclass(frozen=True, eq=False)
class Voxels:
    """A 3D mask, and the affine (4, 4) from its indices to mm."""

    mask: Booleans
    affine: Floats

    @property
    def spacing(self) -> Floats:
        return row_norm(self.affine[:3, :3].T)

    @property
    def voxel_volume(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @property
    def volume(self) -> float:
        return int(np.count_nonzero(self.mask)) * self.voxel_volume

    @property
    def touches_border(self) -> bool:
        return any(np.moveaxis(self.mask, axis, 0)[[0, -1]].any() for axis in range(3))

    def in_world(self, indices: Floats | Integers) -> Floats:
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def in_grid(self, points: Floats) -> Floats:
        return (points - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def with_mask(self, mask: Booleans) -> "Voxels":
        return Voxels(mask, self.affine)

    def signed_depth(self) -> Floats:
        """The distance to the nearest voxel of the other kind, in shortest edges; inside is > 0."""
        edges = (self.spacing / self.spacing.min()).round(3)
        inside, outside = (
            ndimage.distance_transform_edt(side, edges) for side in (self.mask, ~self.mask)
        )
        return np.asarray(inside - outside)

    def standardised(self, margin: int) -> "Voxels":
        """Cropped, with an empty margin, and stored in the order that is nearest to RAS.

        Every storage order of one image gives the same array, so ties break alike.
        """
        if not self.mask.any():
            raise InputError("the mask is empty, so it has no boundary.")
        used = bounding_box(self.mask)
        first, last = np.array([(along.start, along.stop - 1) for along in used]).T
        require_small_box(last - first + 1)
        directions = self.affine[:3, :3] / self.spacing
        order = list(
            max(itertools.permutations(range(3)), key=lambda o: np.abs(directions[:, o]).trace())
        )
        signs = np.where(directions[:, order].diagonal() < 0, -1, 1)
        box = self.mask[used].transpose(order)
        box = np.flip(box, tuple(np.flatnonzero(signs < 0)))
        to_stored = np.eye(4)
        to_stored[:3, :3] = np.eye(3)[:, order] * signs
        to_stored[order, 3] = np.where(signs < 0, last[order] + margin, first[order] - margin)
        return Voxels(np.ascontiguousarray(np.pad(box, margin)), self.affine @ to_stored)


def require_small_box(shape: Integers) -> None:
    if np.prod(shape, dtype=float) > MAX_BOX_VOXELS:
        raise InputError(
            f"the structure spans {' x '.join(map(str, shape))} voxels; the limit is "
            f"{MAX_BOX_VOXELS:,} in all. Use larger voxels."
        )
