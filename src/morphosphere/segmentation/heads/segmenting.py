"""Segment a T1-weighted head with the built-in model, and return to the scan's own grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.segmentation.energy import Minimum
from morphosphere.segmentation.heads.checks import UNSOLVED, Complaints, complaints
from morphosphere.segmentation.heads.finding import Head, Warper
from morphosphere.segmentation.heads.labelling import LabelledSide
from morphosphere.segmentation.heads.layout import HEMISPHERE, NAMES, NUMBERS
from morphosphere.segmentation.heads.model import HeadModel
from morphosphere.segmentation.heads.preparing import prepared
from morphosphere.segmentation.rasters import MIRROR, Raster, on_own_grid, scan_of
from morphosphere.segmentation.solving import entropy

_SIDES = HEMISPHERE.posed(MIRROR), HEMISPHERE
_FIELD_MM, _FINEST_MM = (20, 1000), 0.25
_NEGLIGIBLE, _MARGIN_MM = 0.01, 3


@dataclass(frozen=True, eq=False)
class HeadSegmentation:
    """Its attributes are those of ``Segmentation``, with the intracranial volume besides."""

    head: Head
    _model: HeadModel
    _image: Volume
    _sides: list[LabelledSide]
    _box: tuple[slice, ...]
    _shares: Raster

    @property
    def numbers(self) -> Integers:
        """FreeSurfer's, of the left structures and then of the right."""
        return NUMBERS

    @property
    def names(self) -> list[str]:
        """In the order of ``numbers``."""
        return list(NAMES)

    @property
    def labels(self) -> Volume:
        """The label of each voxel's likeliest region, on the scan's own grid."""
        numbers = np.array([0, *NUMBERS], np.uint8)
        return on_own_grid(self._image, self._box, numbers[self._regions], 0)

    @property
    def probabilities(self) -> Volume:
        """The background and then each structure, on the scan's voxels in a box around them."""
        return Volume(np.moveaxis(self._shares.values, 0, -1), self._shares.affine)

    @property
    def uncertainty(self) -> Volume:
        """Entropy, in bits."""
        return on_own_grid(self._image, self._box, entropy(self.probabilities.values), 0)

    @property
    def volumes(self) -> Floats:
        """Of each structure in ``labels``, in mm^3."""
        counts = np.bincount(self._regions.ravel(), minlength=len(NUMBERS) + 1)
        return counts[1:] * self._image.voxel_volume

    @property
    def expected_volumes(self) -> Floats:
        """The sums of their probabilities, in mm^3."""
        return np.asarray(self._shares.values[1:].sum((1, 2, 3), float) * self._image.voxel_volume)

    @property
    def intracranial_mm3(self) -> float | None:
        """The brain with the fluid around it; None if the scan failed, or lacks part of it."""
        return None if self.failed or self.head.is_cut else self.head.intracranial_mm3

    @property
    def skull_stripped(self) -> bool:
        """If so, the intracranial volume follows the mask, and is unlike that of a whole head."""
        return self.head.is_stripped

    @property
    def measures(self) -> dict[str, float]:
        """The correlation with the mean head, and the labelled voxels' mean entropy."""
        bits = entropy(self.probabilities.values[self._regions > 0])
        return {
            "correlation": self.head.correlation,
            "uncertainty": float(bits.sum() / max(len(bits), 1)),
        }

    @property
    def minimum(self) -> Minimum:
        """Of the structure whose energy converged least well."""
        minima = [one.minimum for side in self._sides for one in side.refined]
        return max(minima, key=lambda minimum: minimum.relative_gradient)

    @property
    def flags(self) -> list[str]:
        """Why the scan failed, or else why it needs a look."""
        return self._complaints.faults + self._complaints.doubts

    @property
    def failed(self) -> bool:
        """Whether it is no whole T1-weighted brain, so that the labels mean nothing."""
        return bool(self._complaints.faults)

    @cached_property
    def _complaints(self) -> Complaints:
        doubt = np.median([one.doubt for side in self._sides for one in side.refined] or [1])
        longest = float(self._image.voxel_size.max())
        blank, usual = sum(side.blank_mm3 for side in self._sides), self._model.usual_volumes
        found = complaints(self.head, longest, float(doubt), blank, self.volumes, usual)
        has_converged = all(one.minimum.converged for side in self._sides for one in side.refined)
        return found if found.faults or has_converged else Complaints([UNSOLVED], [])

    @cached_property
    def _regions(self) -> Integers:
        regions, best = np.zeros(self._shares.values.shape[1:], np.uint8), self._shares.values[0]
        for index, share in enumerate(self._shares.values[1:], 1):
            regions[share > best] = index
            best = np.maximum(best, share)
        return regions


def segment_with(image: Volume, model: HeadModel, warper: Warper) -> HeadSegmentation:
    """``warper`` is called only for a head that an affine transform fits poorly."""
    _require_a_head(image)
    whole = scan_of(image)
    scan = prepared(whole)
    with threadpool_limits(1, "blas"):
        head = model.finder.find(scan, warper)
        grids = [side.posed(head.pose) for side in _SIDES]
        corners = np.vstack([grid.corners for grid in grids])
        near = scan.cropped(scan.box_around(corners, _MARGIN_MM))
        sides = threaded_map(
            lambda grid: model.labeller.label(near.on(grid, 0) / head.white.on(grid)), grids
        )
    structures = [
        Raster(share, grid.affine).cropped(bounding_box(share >= _NEGLIGIBLE * share.max(), 2))
        for side, grid in zip(sides, grids, strict=True)
        for share in side.probabilities
    ]
    box = whole.box_around(np.vstack([one.grid.corners for one in structures]), _MARGIN_MM)
    return HeadSegmentation(head, model, image, sides, box, _shares(structures, whole.cropped(box)))


def _require_a_head(image: Volume) -> None:
    lengths = image.voxel_size * image.grid
    if min(image.grid) == 1:
        raise InputError("is a single slice, but the built-in model needs a whole brain.")
    if lengths.min() < _FIELD_MM[0] or lengths.max() > _FIELD_MM[1]:
        raise InputError(
            f"measures {' x '.join(f'{length:.3g}' for length in lengths)} mm, which is no human "
            "head. Check the voxel size in its header."
        )
    if image.voxel_volume < _FINEST_MM**3:
        raise InputError(f"has voxels finer than {_FINEST_MM} mm, which is the limit. Resample it.")


def _shares(structures: list[Raster], scan: Raster) -> Raster:
    """Probabilities (regions, i, j, k) on a scan's voxels, the background first."""
    shares = np.zeros((len(structures) + 1, *scan.values.shape), np.float32)
    for share, structure in zip(shares[1:], structures, strict=True):
        box = scan.box_around(structure.grid.corners)
        found = structure.on(scan.cropped(box).grid, 0)
        share[box] = np.where(found > _NEGLIGIBLE, found, 0)
    total = shares.sum(axis=0)
    shares /= np.maximum(total, 1)
    shares[0] = np.maximum(1 - total, 0)
    return Raster(shares, scan.affine)
