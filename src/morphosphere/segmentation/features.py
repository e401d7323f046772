"""What the classifier sees of a voxel: its surroundings, its position and an earlier opinion.

Stored networks depend on every number here; a change needs a new version of the model format.
"""

import copy
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, Integers, unit
from morphosphere.segmentation.rasters import moved, translation
from morphosphere.segmentation.template import INTENSITY_LIMIT, MeanImage, voxel_length
from morphosphere.segmentation.views import View


class _Scale(NamedTuple):
    """A ball of samples. Blur and stride are in voxel lengths; a stride of 0 is one voxel."""

    blur: float
    stride: int
    squared_radius_2d: int
    squared_radius_3d: int


_IMAGE = (_Scale(0, 0, 10, 6), _Scale(1, 2, 10, 5), _Scale(2, 5, 10, 6))
_CONTEXT = (_Scale(0, 0, 5, 3), _Scale(1.5, 3, 10, 6))
_CONTEXT_CHANNELS = 4
_LEVELS = 127 / INTENSITY_LIMIT
_POSITION_SPREAD = 4.0


class Rows(NamedTuple):
    """Intensities (n, f), positions (n, 2, d) and context (n, c)."""

    intensities: Floats
    positions: Floats
    context: Floats

    def joined(self) -> Floats:
        """One row of a network's input for each voxel."""
        flat = self.positions.reshape(len(self.positions), -1)
        return np.hstack([self.intensities, flat, self.context])


class Features:
    """Of the voxels of a mask. Images are kept in 8 bits, so that a cohort fits in memory."""

    def __init__(self, view: View, mask: Booleans, template: MeanImage) -> None:
        self._unit = voxel_length(template.spacing) / template.spacing
        margin = np.max([self._steps(scale).max(axis=0) for scale in _IMAGE + _CONTEXT], axis=0)
        self._mask, self._padding = mask, [(width, width) for width in margin]
        self._shape = tuple(mask.shape + 2 * margin)
        self.voxels = np.flatnonzero(np.pad(mask, self._padding)).astype(np.int32)
        self._image = [self._patch(view.image, scale) for scale in _IMAGE]
        self._context: list[tuple[NDArray[np.int8], Integers]] = []
        self._opinion = np.zeros((len(self.voxels), 0), np.int8)
        # Tracing protocols often cut along the scan's own slices, so both frames matter.
        along_scan = np.diag([*view.grid.spacing, 1]) @ translation(
            -view.grid.indices(view.pose[:-1, -1])
        )
        self._frames = [f @ translation(-margin) for f in (view.in_template.affine, along_scan)]
        self._scale = _POSITION_SPREAD / template.finder.coarse.radius

    def with_context(self, probabilities: Floats) -> "Features":
        """An earlier stage's probabilities (n, R) replace the widest view of the image."""
        later, field = copy.copy(self), np.zeros(self._mask.shape, np.float32)
        later._image, later._context = self._image[:-1], []
        for channel in (probabilities @ _codes(probabilities.shape[1])).T:
            field[self._mask] = channel
            later._context += [self._patch(field, scale) for scale in _CONTEXT]
        later._opinion = _quantised(np.log1p(50 * probabilities) * 0.75)
        return later

    def of(self, rows: Integers | slice) -> Rows:
        """The features of some of ``voxels``, made on demand to save memory."""
        voxels = self.voxels[rows]
        image, context = (
            [levels.take(voxels[:, None] + offsets) for levels, offsets in patches]
            for patches in (self._image, self._context)
        )
        indices = np.column_stack(np.unravel_index(voxels, self._shape))
        places = np.stack([moved(frame, indices) for frame in self._frames], axis=1)
        return Rows(
            np.hstack(image) * np.float32(1 / _LEVELS),
            (places * self._scale).astype(np.float32),
            np.hstack([*context, self._opinion[rows]]) * np.float32(1 / _LEVELS),
        )

    def _steps(self, scale: _Scale) -> Integers:
        dimension = len(self._unit)
        squared = scale.squared_radius_2d if dimension == 2 else scale.squared_radius_3d
        reach = int(squared**0.5)
        cube = np.array(list(itertools.product(range(-reach, reach + 1), repeat=dimension)))
        stride = np.maximum(1, np.round(scale.stride * self._unit)).astype(int)
        return np.asarray(cube[(cube**2).sum(axis=1) <= squared] * stride)

    def _patch(self, image: Floats, scale: _Scale) -> tuple[NDArray[np.int8], Integers]:
        """The flat, padded image at a scale, and the offsets in it of a voxel's samples."""
        blurred = ndimage.gaussian_filter(image, scale.blur * self._unit, truncate=2.5)
        strides = np.cumprod([1, *self._shape[:0:-1]])[::-1]
        return np.pad(_quantised(blurred), self._padding).ravel(), self._steps(scale) @ strides


def _quantised(values: Floats) -> NDArray[Any]:
    return np.asarray(np.rint(values * _LEVELS), np.int8)


def _codes(count: int) -> Floats:
    """A short vector for each region, 0 for the background, so that context has few channels."""
    channels = min(count - 1, _CONTEXT_CHANNELS)
    turns = np.outer(np.arange(1, count), np.sqrt([2, 3, 5, 7])[:channels])
    codes = np.eye(channels) if count - 1 == channels else unit(np.cos(2 * np.pi * turns))
    return np.vstack([np.zeros(channels), 2 * codes]).astype(np.float32)
