"""Segment a scan: find the pose, minimise the energy, and return to the scan's own grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.sides import other_side
from morphosphere.core.volume import Volume
from morphosphere.segmentation.checks import MISALIGNED
from morphosphere.segmentation.energy import Minimum
from morphosphere.segmentation.model import SegmentationModel
from morphosphere.segmentation.rasters import MIRROR, on_own_grid, scan_of
from morphosphere.segmentation.solving import entropy, solve

MAX_PROBABILITIES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Results on the image's own grid. Regions are in the model's order, background first.

    ``flags`` say how the scan differs from the training scans; ``measures`` are their evidence.
    """

    model: SegmentationModel
    measures: dict[str, float]
    minimum: Minimum
    _image: Volume
    _mirror: bool
    _box: tuple[slice, ...]
    _probabilities: Floats

    @property
    def labels(self) -> Volume:
        """The label of each voxel's likeliest region, on the scan's own grid."""
        return self._on_grid(self.model.labels[self._regions], 0)

    @property
    def probabilities(self) -> Volume:
        """A channel for each region on the scan's own grid, the background first."""
        return self._on_grid(self._probabilities, np.arange(len(self.model.labels)) == 0)

    @property
    def uncertainty(self) -> Volume:
        """Entropy, in bits."""
        return self._on_grid(entropy(self._probabilities), 0)

    @property
    def volumes(self) -> Floats:
        """Of each label but the background, in mm^3."""
        counts = np.bincount(self._regions.ravel(), minlength=len(self.model.labels))
        return counts[1:] * self._image.voxel_volume

    @property
    def expected_volumes(self) -> Floats:
        """The sums of their probabilities, in mm^3."""
        axes = tuple(range(len(self._box)))
        return np.asarray(self._probabilities.sum(axes, float)[1:] * self._image.voxel_volume)

    @property
    def names(self) -> list[str]:
        """Of each label but the background. A mirrored left is the right."""
        return [other_side(name) if self._mirror else name for name in self.model.names[1:]]

    @property
    def numbers(self) -> Integers:
        """Of each label but the background."""
        return self.model.labels[1:]

    @property
    def flags(self) -> list[str]:
        """The ways in which this scan is unlike the training scans, in words."""
        return self.model.norms.flags(self.measures, self.volumes, self.names)

    @property
    def failed(self) -> bool:
        """Whether the pose is too unlike the training scans' for the labels to mean anything."""
        return any(flag.startswith(MISALIGNED) for flag in self.flags)

    @cached_property
    def _regions(self) -> Integers:
        return np.asarray(self._probabilities.argmax(axis=-1))

    def _on_grid(self, values: NDArray[Any], outside: Any) -> Volume:
        seen = on_own_grid(_mirrored(self._image, self._mirror), self._box, values, outside)
        return self._image.with_values(seen.values)


def segment_image(
    image: Volume | NibabelImage, model: SegmentationModel, *, mirror: bool = False
) -> Segmentation:
    """With ``mirror``, find the mirror image of the model's regions: the other side's structure."""
    image = as_volume(image)
    scan, template = scan_of(_mirrored(image, mirror)), model.terms.template
    if scan.values.ndim != template.image.ndim:
        raise InputError(
            f"is {scan.values.ndim}D, but the model was trained on {template.image.ndim}D images."
        )
    if (values := scan.values.size * len(model.labels)) > MAX_PROBABILITIES:
        raise InputError(
            f"would have {values:,} probabilities; the limit is {MAX_PROBABILITIES:,}. Crop it."
        )
    with threadpool_limits(1, "blas"):
        solved = solve(model.terms, model.weights, scan, template.finder.find(scan))
        box, probabilities = solved.on_scan(solved.minimum.coordinates)
        measures = solved.measures()
    return Segmentation(model, measures, solved.minimum, image, mirror, box, probabilities)


def _mirrored(image: Volume, mirror: bool) -> Volume:
    return Volume(image.values, MIRROR @ image.affine) if mirror else image
