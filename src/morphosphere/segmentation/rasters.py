"""Images in two or three dimensions, and moving values between their grids."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import NDArray
from scipy import ndimage, sparse

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume

_FWHM = 2.355
MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape of d axes, and the affine (d + 1, d + 1) from its indices to mm."""

    shape: tuple[int, ...]
    affine: Floats

    @classmethod
    def around(cls, points: Floats, spacing: Floats | float) -> "Grid":
        """The upright grid that is centred on the box around some points, and holds it."""
        low, high = points.min(axis=0), points.max(axis=0)
        steps = np.ceil((high - low) / spacing - 1e-6)
        first = (low + high - steps * spacing) / 2
        linear = np.eye(len(low)) * spacing
        return cls(tuple(int(count) + 1 for count in steps), affine_of(linear, first))

    @property
    def spacing(self) -> Floats:
        """The step (d,) along each axis, in mm."""
        return np.asarray(np.linalg.norm(self.affine[:-1, :-1], axis=0))

    @property
    def corners(self) -> Floats:
        """The centres (2^d, d) of the outermost voxels, in mm."""
        ends = [(0.0, size - 1.0) for size in self.shape]
        return moved(self.affine, np.array(list(itertools.product(*ends))))

    def posed(self, pose: Floats) -> "Grid":
        """The same voxels, moved in space by an affine."""
        return Grid(self.shape, pose @ self.affine)

    def positions(self, mask: NDArray[Any]) -> Floats:
        """Where a mask's voxels (n, d) lie in mm, with the last index running fastest."""
        return moved(self.affine, np.argwhere(mask))

    def indices(self, points: Floats) -> Floats:
        """Fractional indices of points (n, d) in mm."""
        return moved(np.linalg.inv(self.affine), points)


@dataclass(frozen=True, eq=False)
class Raster:
    """Of a whole scan, ``defined`` marks the voxels that had a value, if some had none."""

    values: NDArray[Any]
    affine: Floats
    defined: Booleans | None = None

    @property
    def grid(self) -> Grid:
        """Its shape and place, without the values."""
        return Grid(self.values.shape, self.affine)

    def box_around(self, points: Floats, margin_mm: float = 0.0) -> tuple[slice, ...]:
        """The voxels near some points; at least one."""
        indices, last = self.grid.indices(points), np.array(self.values.shape) - 1
        margin = margin_mm / self.grid.spacing
        low = np.clip(np.floor(indices.min(axis=0) - margin), 0, last)
        high = np.clip(np.ceil(indices.max(axis=0) + margin), 0, last)
        return tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True))

    def cropped(self, box: tuple[slice, ...]) -> "Raster":
        """A copy of a box of voxels, which keep their place. ``defined`` is dropped."""
        shift = translation(np.array([part.start for part in box], float))
        return Raster(self.values[box].copy(), self.affine @ shift)

    def blurred_for(self, spacing: Floats | float) -> "Raster":
        """Without the detail that a grid of this spacing cannot hold."""
        ratio = spacing / self.grid.spacing
        sigma = np.sqrt(np.maximum(ratio**2 - 1, 0)) / _FWHM
        return Raster(ndimage.gaussian_filter(self.values, sigma, truncate=3), self.affine)

    def at(self, points: Floats, pose: Floats) -> Floats:
        """Values at ``pose`` times points (n, d), as ``on`` interpolates them; NaN outside."""
        to_own = np.linalg.solve(self.affine, pose)
        indices = to_own[:-1, :-1] @ points.T + to_own[:-1, -1:]
        values = ndimage.map_coordinates(self.values, indices, float, order=1, mode="nearest")
        ends = np.array(self.values.shape)[:, None] - 0.5
        return np.where(((indices >= -0.5) & (indices < ends)).all(axis=0), values, np.nan)

    def on(self, grid: Grid, outside: float | None = np.nan, kind: str = "Linear") -> NDArray[Any]:
        """Values on another grid. ``outside=None`` continues the edge; ``kind`` is ITK's name."""
        to_own = np.linalg.solve(self.affine, grid.affine)
        # ITK lists axes in the opposite order.
        linear, shift = to_own[-2::-1, -2::-1], to_own[-2::-1, -1]
        resampler: Any = SimpleITK.ResampleImageFilter()
        resampler.SetNumberOfThreads(1)
        resampler.SetNumberOfWorkUnits(1)
        resampler.SetSize(grid.shape[::-1])
        resampler.SetTransform(SimpleITK.AffineTransform(linear.ravel().tolist(), shift.tolist()))
        resampler.SetInterpolator(getattr(SimpleITK, f"sitk{kind}"))
        resampler.SetUseNearestNeighborExtrapolator(outside is None)
        resampler.SetDefaultPixelValue(outside or 0)
        image = SimpleITK.GetImageFromArray(np.ascontiguousarray(self.values), isVector=False)
        return np.asarray(SimpleITK.GetArrayFromImage(resampler.Execute(image)))


def raster_of(volume: Volume) -> Raster:
    """Upright, so that storage order changes nothing; a slice is in its own plane's coordinates."""
    volume = volume.upright()
    axes = [axis for axis, size in enumerate(volume.grid) if size > 1]
    if len(axes) < 2:
        raise InputError(f"has {' x '.join(map(str, volume.grid))} voxels, which is no image.")
    values = volume.values.reshape([volume.grid[axis] for axis in axes])
    linear, origin = volume.affine[:3, axes], volume.affine[:3, 3]
    if len(axes) == 2:
        plane = rotation_of(linear)
        linear, origin = plane.T @ linear, plane.T @ origin
    return Raster(values, affine_of(linear, origin))


def scan_of(image: Volume) -> Raster:
    """An image as the methods take it. Undefined voxels get the lowest intensity."""
    scan = raster_of(image)
    values = np.asarray(scan.values, np.float32)
    if not (defined := np.isfinite(values)).all():
        values = np.where(defined, values, values[defined].min() if defined.any() else 0)
    if values.min() == values.max():
        raise InputError(f"has the value {values.min():g} in every voxel.")
    return Raster(values, scan.affine, None if defined.all() else defined)


def on_own_grid(
    image: Volume, box: tuple[slice, ...], values: NDArray[Any], outside: Any
) -> Volume:
    """Values in a box of the image's raster, stored as the image is."""
    whole = np.empty((*image.grid, *values.shape[len(box) :]), values.dtype, order="F")
    whole[:] = outside
    turned = Volume(whole, image.affine).upright().values
    turned.squeeze(tuple(a for a in range(3) if turned.shape[a] == 1))[box] = values
    return Volume(whole, image.affine)


def rotation_of(linear: Floats) -> Floats:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(linear, full_matrices=False)
    return np.asarray(left @ right)


def affine_of(linear: Floats, shift: Floats) -> Floats:
    """The matrix (d + 1, d + 1) that applies ``linear`` (d, d) and then adds ``shift``."""
    affine = np.eye(len(shift) + 1)
    affine[:-1, :-1], affine[:-1, -1] = linear, shift
    return affine


def translation(shift: Floats) -> Floats:
    """The affine (d + 1, d + 1) that only shifts."""
    return affine_of(np.eye(len(shift)), shift)


def moved(affine: Floats, points: NDArray[Any]) -> Floats:
    """Points (n, d) after an affine (d + 1, d + 1)."""
    return np.asarray(points @ affine[:-1, :-1].T + affine[:-1, -1])


def interpolation(grid: Grid, points: Floats, mask: NDArray[Any]) -> Any:
    """The sparse matrix (points, voxels of the mask) of linear interpolation.

    A voxel outside the mask or the grid has the value of the nearest one inside.
    """
    last = np.array(grid.shape) - 1
    indices = np.clip(grid.indices(points), 0, last)
    below = np.minimum(indices.astype(np.int32), np.maximum(last - 1, 0))
    fraction = (indices - below).astype(np.float32)
    weights, columns = np.ones((len(points), 1), np.float32), np.zeros((len(points), 1), np.int32)
    for axis, size in enumerate(grid.shape):
        share, columns = fraction[:, [axis]], columns * size + below[:, [axis]].astype(np.int32)
        weights = np.hstack([weights * (1 - share), weights * share])
        columns = np.hstack([columns, columns + (size > 1)])
    starts = np.arange(len(points) + 1, dtype=np.int32) * weights.shape[1]
    numbers = np.cumsum(mask, dtype=np.int32) - 1
    if not mask.all():
        nearest = ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
        numbers = numbers.reshape(mask.shape)[tuple(nearest)].ravel()
    shape = (len(points), int(mask.sum()))
    return sparse.csr_array((weights.ravel(), numbers[columns.ravel()], starts), shape=shape)
