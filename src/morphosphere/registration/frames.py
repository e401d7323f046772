"""Find how two overlapping 2D frames lie, with no hint of their shift or turn."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from morphosphere.core.arrays import Booleans, Complexes, Floats
from morphosphere.core.volume import Volume
from morphosphere.manifolds.product import RigidMotions
from morphosphere.registration.graph import moved
from morphosphere.registration.pyramid import pyramid, sample
from morphosphere.registration.refinement import ImageLevel

LEAST_OVERLAP = 0.15
_SEARCH_PIXELS = 40
_TURNS = 60
_DETAIL_PIXELS = 2.0
_SAMPLES = 4000
_RIM_PIXELS = 3


class FrameMatch(NamedTuple):
    """The matrix from fixed to moving points, the correlation of their detail, the share of the
    fixed frame that they overlap in, and the middle of that overlap.
    """

    matrix: Floats
    correlation: float
    overlap: float
    centre: Floats

    @property
    def significance(self) -> float:
        """The best of all poses of two unrelated brain frames stays below about 0.5."""
        return math.atanh(self.correlation) * math.sqrt(self.overlap)


class Frame:
    """A slice in the plane z = 0, with NaN outside its field of view.

    Frames are matched by their detail, without shading or gain. ``width`` is that of the widest
    frame, and sets the scale of the search.
    """

    def __init__(self, image: Volume, width: float) -> None:
        self.image, self.width, self.spacing = image, width, width / _SEARCH_PIXELS
        self.middle = moved(image.affine, (np.array(image.grid) - 1) / 2)
        finest = float(image.voxel_size[:2].min())
        spacings = [finest, max(finest, self.spacing)]
        seen = np.pad(np.isfinite(image.values[..., 0]), 1)
        depth = ndimage.distance_transform_edt(seen, image.voxel_size[:2])[1:-1, 1:-1, None]
        self.depth = Volume(np.ascontiguousarray(depth / spacings[1], np.float32), image.affine)
        self.details = pyramid(_detail(image, _DETAIL_PIXELS * spacings[1]), spacings)
        both = zip(self.details, spacings, strict=True)
        self.stages = [
            ImageLevel(detail, detail, spacing, "cr", _SAMPLES) for detail, spacing in both
        ]
        self.depths = [sample(self.depth, stage.points, np.eye(4)).values for stage in self.stages]

    def spectra(self, turns: Floats) -> Complexes:
        """Fourier transforms (2, turns, ...) of the turned detail, and of its square."""
        wide, padded = math.ceil(_SEARCH_PIXELS * math.sqrt(2)), (2 * _SEARCH_PIXELS,) * 2
        places = np.indices((wide, wide, 1)).reshape(3, -1).T - [wide // 2, wide // 2, 0]
        points = np.ascontiguousarray(places * self.spacing)
        views = [sample(self.details[1], points, pose) for pose in self.placed(turns)]
        images = np.array([(view.values - 0.5) * view.inside for view in views], np.float32)
        return np.asarray(fft.rfft2(np.reshape([images, images**2], (2, -1, wide, wide)), padded))

    def placed(self, turns: Floats) -> Floats:
        """Matrices that turn about the origin, and put it in the frame's middle."""
        coordinates = np.outer(turns, np.eye(6)[2]) + np.array([0, 0, 0, *self.middle])
        return RigidMotions(3).unchart(np.eye(4), coordinates)

    def shared(self, other: "Frame", matrix: Floats, level: int = 0, rim: float = 0.5) -> Booleans:
        """Which of this frame's points both frames see, farther than ``rim`` from their edges."""
        there = sample(other.depth, self.stages[level].points, matrix)
        return (self.depths[level] > rim) & (there.values > rim) & there.inside


def searched(fixed: Frame, others: list[Frame]) -> list[FrameMatch | None]:
    """Try every turn and shift at low resolution, and refine the most significant."""
    turns = np.arange(_TURNS) * 2 * np.pi / _TURNS
    turned, poses, matches = fixed.spectra(turns).conj(), fixed.placed(turns), []
    for moving in others:
        products, energies = fft.irfft2(turned * moving.spectra(turns[:1]))
        scores = products / np.sqrt(np.abs(energies) + 1e-4 * np.abs(energies).max() + 1e-20)
        turn, *peak = np.unravel_index(scores.argmax(), scores.shape)
        lags = (np.array(peak) + _SEARCH_PIXELS) % (2 * _SEARCH_PIXELS) - _SEARCH_PIXELS
        start = moving.placed(turns[:1])[0]
        start[:2, 3] += lags * fixed.spacing
        matches.append(refined(fixed, moving, start @ np.linalg.inv(poses[turn])))
    return matches


def refined(fixed: Frame, moving: Frame, matrix: Floats) -> FrameMatch | None:
    """None if the frames overlap too little.

    The last step leaves out the rims, where each frame's detail depends on what it cannot see.
    """
    for level, rim, tolerance in ((1, 0.5, 0.05), (0, _RIM_PIXELS, 0.005)):
        shared = fixed.shared(moving, matrix, level, rim)
        stage = fixed.stages[level].facing(moving.details[level], shared)
        matrix = stage.refined(matrix, "rigid", tolerance).matrix
    if (shared := fixed.shared(moving, matrix)).mean() < LEAST_OVERLAP:
        return None
    points, own = fixed.stages[0].points[shared], fixed.stages[0].values[shared] - 0.5
    other = sample(moving.details[0], points, matrix).values - 0.5
    correlation = own @ other / math.sqrt((own @ own) * (other @ other) + 1e-6)
    centre = np.average(points, axis=0, weights=own**2 + 1e-12)
    return FrameMatch(matrix, float(correlation) * (1 - 1e-9), float(shared.mean()), centre)


def _detail(image: Volume, width: float) -> Volume:
    """What is finer than ``width``, at an even contrast, from 0 to 1 around 0.5."""
    seen = np.isfinite(image.values)
    values = np.where(seen, image.values, 0).astype(float)

    def nearby(quantity: Floats, scale: float) -> Floats:
        sigmas = scale * width / image.voxel_size * [1, 1, 0]
        total, weight = (
            ndimage.gaussian_filter(each, sigmas, mode="constant")
            for each in (quantity, 1.0 * seen)
        )
        return np.asarray(total / np.maximum(weight, 1e-9))

    detail = seen * (values - nearby(values, 1))
    floor = 0.2 * np.mean(detail**2) + 1e-12 * np.mean(values**2) + 1e-300
    levelled = 0.5 + detail / np.sqrt(nearby(detail**2, 2) + floor) / 8
    return Volume(levelled.clip(0, 1).astype(np.float32), image.affine)
