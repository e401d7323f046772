"""Segment both sides of a head with a model of one side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.sides import with_other_side
from morphosphere.core.volume import Volume
from morphosphere.segmentation.checks import MISALIGNED
from morphosphere.segmentation.energy import Minimum
from morphosphere.segmentation.model import SegmentationModel
from morphosphere.segmentation.segmenting import Segmentation, segment_image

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
        """Each region's label, without the background; the mirrored ones come last."""
        return np.array(list(self.regions))

    @property
    def names(self) -> list[str]:
        """In the order of ``numbers``."""
        return list(self.regions.values())

    @cached_property
    def labels(self) -> Volume:
        """Where both sides claim a voxel, the model's own side has it."""
        own, other = (side.labels.values for side in (self.own, self.mirrored))
        offset = np.int32(self.numbers[-1] - self.own.numbers[-1])
        return self._volume(np.where((own == 0) & (other != 0), other + offset, own))

    @property
    def probabilities(self) -> Volume:
        """A channel for the background, then one for each of ``numbers``."""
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
        """Of each region in ``labels``, in mm^3."""
        counts = [np.count_nonzero(self.labels.values == number) for number in self.regions]
        return np.asarray(self.labels.voxel_volume * np.array(counts))

    @property
    def expected_volumes(self) -> Floats:
        """Each region's summed probability in mm^3, as its side found it alone."""
        return np.concatenate([self.own.expected_volumes, self.mirrored.expected_volumes])

    @property
    def measures(self) -> dict[str, float]:
        """Of the side that is less like the template."""
        return min((self.own.measures, self.mirrored.measures), key=lambda m: m["correlation"])

    @property
    def minimum(self) -> Minimum:
        """Of the side that converged less well."""
        return max((self.own.minimum, self.mirrored.minimum), key=lambda m: m.relative_gradient)

    @property
    def flags(self) -> list[str]:
        """Those of either side, and one more if both found the same place."""
        mirrored = [f"{flag}, on the mirrored side" for flag in self.mirrored.flags]
        return self.own.flags + mirrored + ([_SAME_PLACE] if self._coincide else [])

    @property
    def failed(self) -> bool:
        """Whether either side failed, or both found the same place."""
        return self.own.failed or self.mirrored.failed or self._coincide

    @cached_property
    def _coincide(self) -> bool:
        found = self.mirrored.volumes.sum()
        return bool(self.volumes[len(self.own.numbers) :].sum() < (1 - _MOST_OVERLAP) * found)

    def _volume(self, values: Floats | Integers) -> Volume:
        return self.own.labels.with_values(values)


def segment_both_sides(image: Volume, model: SegmentationModel) -> BothSides:
    """The model's regions, and their mirror images under the numbers of ``with_other_side``."""
    regions = with_other_side(dict(zip(model.labels[1:].tolist(), model.names[1:], strict=True)))
    return BothSides(segment_image(image, model), segment_image(image, model, mirror=True), regions)
