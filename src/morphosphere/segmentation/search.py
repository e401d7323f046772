"""Find a template anywhere in a scan, by normalised cross-correlation at several rotations."""

import numpy as np
from scipy import fft, ndimage

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.segmentation.alignment import ScanPose, TemplateLevel
from morphosphere.segmentation.rasters import (
    Grid,
    Raster,
    affine_of,
    moved,
    rotation_of,
    translation,
)

_COARSE_VOXELS = 2_500
_FINE_VOXELS = 12_000
_SEARCH_VOXELS = 4_000_000
_CANDIDATES = 12
_LEAST_SIZE = 0.05
_TURN = np.radians(20)
_FLAT = 0.02
_CONTRAST_REACH = 0.2


class PoseFinder:
    """Holds what every scan's search shares. ``neighbourhood`` marks the voxels that count."""

    def __init__(self, template: Raster, neighbourhood: Booleans) -> None:
        self.coarse = TemplateLevel(template, neighbourhood, _COARSE_VOXELS)
        self.fine = TemplateLevel(template, neighbourhood, _FINE_VOXELS)

    def refine(self, scan: Raster, pose: Floats) -> ScanPose:
        """Improve a pose that is roughly right, at the coarse level and then the fine one."""
        return self.fine.align(scan, self.coarse.align(scan, pose, pose).pose, pose)

    def find(self, scan: Raster) -> ScanPose:
        """The best pose in the whole scan, wherever its header puts it."""
        self._check_scale(scan.grid)
        small = _binned(scan, float(self.coarse.spacing.min()) * 1.1)
        centred = translation(scan.grid.corners.mean(0) - self.coarse.grid.corners.mean(0))
        starts = [*self._candidates(small), centred]
        tried = [(self.coarse.align(small, start, start), start) for start in starts]
        best, start = max(tried, key=lambda pair: _merit(pair[0]))
        return self.fine.align(scan, best.pose, start)

    def _check_scale(self, grid: Grid) -> None:
        size, needed = grid.spacing * grid.shape, np.ptp(self.coarse.points, axis=0)
        if np.prod(size / needed) < _LEAST_SIZE or grid.spacing.min() > self.coarse.radius:
            own, wanted = (" x ".join(f"{mm:.4g}" for mm in box) for box in (size, needed))
            raise InputError(
                f"spans {own} mm in voxels of {grid.spacing.min():.3g} mm, which cannot show "
                f"regions that span {wanted} mm. Check the voxel size in its header."
            )

    def _candidates(self, scan: Raster) -> list[Floats]:
        level, corners = self.coarse, scan.grid.corners
        room = np.prod(np.ptp(corners, axis=0) / level.spacing) / _SEARCH_VOXELS
        spacing = level.spacing * max(1.0, room ** (1 / len(level.spacing)))
        grid, window = Grid.around(corners, spacing), Grid.around(level.grid.corners, spacing)
        mask = Raster(level.mask.astype(np.float32), level.grid.affine).on(window, 0)
        reach = _CONTRAST_REACH * level.radius
        pattern = Raster(_local_contrast(level.image, reach / level.spacing), level.grid.affine)
        seen = scan.blurred_for(float(spacing.min())).on(grid)
        correlate = _Correlator(_local_contrast(seen, reach / spacing), mask)
        best, turn = np.full(grid.shape, -np.inf, np.float32), np.zeros(grid.shape, np.int8)
        rotations = _rotations(scan.grid)
        for index, rotation in enumerate(rotations):
            scores = correlate(pattern.on(window.posed(rotation.T), None))
            turn[scores > best] = index
            best = np.maximum(best, scores)
        peaks = np.argwhere(best == ndimage.maximum_filter(best, 5))
        peaks = peaks[np.argsort(-best[tuple(peaks.T)], kind="stable")[:_CANDIDATES]]
        peaks = peaks[best[tuple(peaks.T)] >= min(best.max(), 0.7 * best.max())]
        centre = moved(window.affine, np.array(window.shape) // 2)
        return [
            translation(moved(grid.affine, peak) - centre) @ rotations[turn[tuple(peak)]]
            for peak in peaks
        ]


class _Correlator:
    """Correlation of a pattern, weighted by a mask, with the window around each voxel."""

    def __init__(self, image: Floats, mask: Floats) -> None:
        pairs = list(zip(image.shape, mask.shape, strict=True))
        self.size = [fft.next_fast_len(max(n + m // 2, m), real=True) for n, m in pairs]
        self.kept = tuple(slice((m - 1) // 2, (m - 1) // 2 + n) for n, m in pairs)
        self.spectrum, self.weights = fft.rfftn(image, self.size), mask / mask.sum()
        mean = self._summed(self.spectrum, self.weights)
        square = self._summed(fft.rfftn(image**2, self.size), self.weights)
        self.spread = np.sqrt(np.maximum(square - mean**2, 0) + _FLAT)

    def __call__(self, pattern: Floats) -> Floats:
        pattern = pattern - np.sum(pattern * self.weights)
        pattern /= np.sqrt(np.sum(pattern**2 * self.weights)) or 1
        return np.asarray(self._summed(self.spectrum, pattern * self.weights) / self.spread)

    def _summed(self, spectrum: Floats, window: Floats) -> Floats:
        product = spectrum * fft.rfftn(np.flip(window), self.size)
        return np.asarray(fft.irfftn(product, self.size)[self.kept])


def _local_contrast(image: Floats, sigma: Floats) -> Floats:
    """Deviations from the local mean, in local standard deviations; 0 outside the image.

    Otherwise one strong edge, such as the scalp's, would outweigh all of the anatomy.
    """
    inside = np.isfinite(image)
    cover = np.maximum(ndimage.gaussian_filter(np.float32(inside), sigma, truncate=2), 1e-3)

    def local_mean(values: Floats) -> Floats:
        return np.asarray(ndimage.gaussian_filter(values, sigma, truncate=2) / cover)

    image = np.nan_to_num(image)
    detail = (image - local_mean(image)) * inside
    variance = local_mean(detail**2)
    return np.asarray(detail / np.sqrt(variance + (_FLAT * variance.mean() or 1)), np.float32)


def _merit(found: ScanPose) -> float:
    """Correlation, less what was bought by leaving the scan or by an unlikely stretch."""
    return float(found.correlation * found.overlap**0.5 - 0.5 * max(0.0, found.stretch - 1.25))


def _rotations(grid: Grid) -> list[Floats]:
    """Turns about each axis, from the scanner's axes and, if oblique, from the voxels' too."""
    dimension = len(grid.shape)
    nods = [((dimension - 2, dimension - 1), turns) for turns in (0, 1, -1, 2, -2)]
    others = [((0, axis), turns) for axis in (1, 2) for turns in (1, -1)]
    turned: list[Floats] = []
    for plane, turns in nods + (others if dimension == 3 else []):
        rotation, cosine, sine = np.eye(dimension + 1), np.cos(turns * _TURN), np.sin(turns * _TURN)
        rotation[np.ix_(plane, plane)] = [[cosine, -sine], [sine, cosine]]
        turned.append(rotation)
    tilt = rotation_of(grid.affine[:-1, :-1])
    if np.abs(tilt - np.eye(dimension)).max() > np.sin(_TURN / 2) and np.linalg.det(tilt) > 0:
        turned += [affine_of(tilt, np.zeros(dimension)) @ rotation for rotation in turned]
    return turned


def _binned(scan: Raster, size_mm: float) -> Raster:
    """Block means, which shrink a whole head far faster than a blur does."""
    shape = np.array(scan.values.shape)
    factors = np.clip((size_mm / scan.grid.spacing).astype(int), 1, np.maximum(shape // 2, 1))
    values = scan.values[tuple(slice(size) for size in shape - shape % factors)]
    for axis, factor in enumerate(factors):
        parts = (values[(slice(None),) * axis + (np.s_[i::factor],)] for i in range(factor))
        values = np.asarray(sum(parts)) / np.float32(factor)
    return Raster(values, scan.affine @ affine_of(np.diag(factors), (factors - 1) / 2))
