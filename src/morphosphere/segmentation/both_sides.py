"""Segment both sides of a head with a model of one side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.volume import Volume
from morphosphere.segmentation.checks import MISALIGNED
from morphosphere.segmentation.energy import Minimum
from morphosphere.segmentation.model import SegmentationModel
from morphosphere.segmentation.segmenting import Segmentation, segment_image
from morphosphere.segmentation.sides import with_other_side

_MOST_OVERLAP = 0.25
_SAME_PLACE = f"{MISALIGNED}: both sides were found in one place"


@dataclass(frozen=True, eq=False)
class BothSides:
    """Two segmentations as one, with the attributes of each. ``regions`` names them by number.

    The mirrored side shares out what the model's own side leaves to the background.
    """

    own: Segmentation
    mirrored: Segmentation
    regions: dict[int, str]

    @property
    def numbers(self) -> Integers:
        return np.array(list(self.regions))

    @property
    def names(self) -> list[str]:
        return list(self.regions.values())

    @cached_property
    def labels(self) -> Volume:
        own, other = (side.labels.values for side in (self.own, self.mirrored))
        offset = np.int32(self.numbers[-1] - self.own.numbers[-1])
        return self._volume(np.where((own == 0) & (other != 0), other + offset, own))

    @property
    def probabilities(self) -> Volume:
        own = self.own.probabilities.values
        other = own[..., :1] * self.mirrored.probabilities.values
        return self._volume(np.concatenate([other[..., :1], own[..., 1:], other[..., 1:]], -1))

    @property
    def uncertainty(self) -> Volume:
        """By the chain rule of entropy."""
        left_over = self.own.probabilities.values[..., 0]
        return self._volume(
            self.own.uncertainty.values + left_over * self.mirrored.uncertainty.values
        )

    @property
    def volumes(self) -> Floats:
        counts = [np.count_nonzero(self.labels.values == number) for number in self.regions]
        return np.asarray(self.labels.voxel_volume * np.array(counts))

    @property
    def expected_volumes(self) -> Floats:
        return np.concatenate([self.own.expected_volumes, self.mirrored.expected_volumes])

    @property
    def measures(self) -> dict[str, float]:
        """Of the side that is less like the template."""
        return min((self.own.measures, self.mirrored.measures), key=lambda m: m["correlation"])

    @property
    def minimum(self) -> Minimum:
        return max((self.own.minimum, self.mirrored.minimum), key=lambda m: m.relative_gradient)

    @property
    def flags(self) -> list[str]:
        mirrored = [f"{flag}, on the mirrored side" for flag in self.mirrored.flags]
        return self.own.flags + mirrored + [_SAME_PLACE] * self._coincide

    @property
    def failed(self) -> bool:
        return self.own.failed or self.mirrored.failed or self._coincide

    @cached_property
    def _coincide(self) -> bool:
        found = self.mirrored.volumes.sum()
        return bool(self.volumes[len(self.own.numbers) :].sum() < (1 - _MOST_OVERLAP) * found)

    def _volume(self, values: Floats | Integers) -> Volume:
        return Volume(values, self.own.labels.affine)


def segment_both_sides(image: Volume, model: SegmentationModel) -> BothSides:
    """The model's regions, and their mirror images under the numbers of ``with_other_side``."""
    regions = with_other_side(dict(zip(model.labels[1:].tolist(), model.names[1:], strict=True)))
    return BothSides(segment_image(image, model), segment_image(image, model, mirror=True), regions)
