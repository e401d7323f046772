"""What an image shows: where its body lies, and the detail within that."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.volume import Volume
from morphosphere.registration.pyramid import moments, sample
from morphosphere.registration.warping.lattice import blurred_where_known

# Air is darker than this share of the mean of all that is not air.
_AIR = 0.3
_DETAIL_VOXELS, _LEAST_CONTRAST = 1.5, 0.02
# The share of a body that is clear of its background. A brain has 0.4 or more, white matter 0.1.
_THIN = 0.25


class Outlined(NamedTuple):
    """An image at low resolution, with two masks on its grid.

    ``filled`` is all within the outline. ``known`` is all that no blank background has touched.
    """

    image: Volume
    filled: Booleans
    known: Booleans
    is_mask: bool

    @classmethod
    def of(cls, image: Volume, full: Volume) -> "Outlined":
        """From a prepared image, and one level of its pyramid."""
        level = image.values.mean()
        for _ in range(3):
            level = _AIR * image.values[image.values >= level].mean()
        sharp = _unblurred(full, image)
        known = _spread(image.with_values(sharp > 0), 0.8).values > 0.9
        return cls(image, _enclosed(image.values > level), known, not np.any(sharp % 1))

    @property
    def is_only_outline(self) -> bool:
        """As a mask is, or a sheet too thin to have an inside."""
        return self.is_mask or bool(self.known[self.filled].sum() < _THIN * self.filled.sum())

    @property
    def volume(self) -> float:
        """Within the outline, in cubic mm."""
        return self.image.with_values(self.filled).enclosed

    def centre(self) -> Floats:
        """Of the thickest part, so that a neck or a brain stem has little say."""
        # The edge of the view counts as an outline.
        rim = (np.array(self.filled.shape) > 1).astype(int)
        inner = _spread(self.image.with_values(np.pad(self.filled, np.c_[rim, rim])), 5)
        centre, _ = moments(inner.with_values(inner.values**8))
        return np.asarray(centre - self.image.affine[:3, :3] @ rim)

    def unshared(self, other: "Outlined", matrix: Floats) -> float:
        """The share of this body, where ``matrix`` takes it into the other's view, that is air."""
        points = self.image.points_at(np.argwhere(self.filled))
        values, _, inside = sample(
            _spread(other.image.with_values(other.filled), 0), points, matrix
        )
        return float((1 - values[inside]).sum() / max(inside.sum(), 1))

    def holds(self, points: Floats, margin: float = 0) -> Booleans:
        """Which points lie within the outline, or within about ``margin`` voxels of it."""
        mask = _spread(self.image.with_values(self.filled), margin)
        return sample(mask, points, np.eye(4)).values > (0.16 if margin else 0.5)

    def detail(self) -> Volume:
        """How each voxel differs from its surroundings, from 0 to 1.

        That leaves out shading, and the edge of a blank background.
        """
        values = np.where(self.known, self.image.values, np.float32(np.nan))
        values -= blurred_where_known(values, _DETAIL_VOXELS)
        values /= np.sqrt(blurred_where_known(values**2, _DETAIL_VOXELS) + _LEAST_CONTRAST**2)
        return self.image.with_values((1 + np.tanh(np.nan_to_num(values) / 2)) / 2)


def _unblurred(full: Volume, image: Volume) -> Floats:
    """The full image's values, at the voxels of a level of its pyramid."""
    to_full = np.linalg.solve(full.affine, image.affine)
    places = (
        np.rint(to_full[axis, axis] * np.arange(size) + to_full[axis, 3] + 0.25).astype(int)
        for axis, size in enumerate(image.grid)
    )
    return np.asarray(full.values[np.ix_(*places)])


def _spread(mask: Volume, voxels: float) -> Volume:
    values = np.ascontiguousarray(mask.values, np.float32)
    return mask.with_values(blurred_where_known(values, voxels) if voxels else values)


def _enclosed(bright: Booleans) -> Booleans:
    """Between bright voxels along two axes. That fills a cavity which the field of view cuts."""
    count = np.zeros(bright.shape, np.uint8)
    for axis in range(3):
        after = np.logical_or.accumulate(bright, axis)
        count += after & np.flip(np.logical_or.accumulate(np.flip(bright, axis), axis), axis)
    return count >= 2
