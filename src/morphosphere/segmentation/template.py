"""An unbiased template of the surroundings of the labelled regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.threads import threaded_map
from morphosphere.segmentation.alignment import without_outliers
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, translation
from morphosphere.segmentation.search import PoseFinder

INTENSITY_LIMIT = 4
_ROUNDS = 3
_MOST_VOXELS = 1_500_000
_SURROUNDINGS = 14
_NEIGHBOURHOOD = 5
_COVERED = 0.3


@dataclass(frozen=True, eq=False)
class MeanImage:
    """Mean intensities, centred on the regions.

    ``neighbourhood`` is where scans are aligned and normalised; ``support`` is what the training
    scans showed, and all that a model looks at. ``spacing`` is their usual voxel size.
    """

    image: Floats
    affine: Floats
    neighbourhood: Booleans
    support: Booleans
    spacing: Floats

    @property
    def grid(self) -> Grid:
        """The one that the image and both masks share."""
        return Grid(self.image.shape, self.affine)

    @cached_property
    def corners(self) -> Floats:
        """Of the box around the support."""
        return Grid.around(self.grid.positions(self.support), self.spacing).corners

    @cached_property
    def finder(self) -> PoseFinder:
        """What finds this template in a scan."""
        return PoseFinder(Raster(self.image, self.affine), self.neighbourhood)


class Atlas(NamedTuple):
    """A training scan, and the index of each voxel's region; 0 is the background."""

    image: Raster
    regions: Raster

    def near_regions(self) -> "Atlas":
        """Without the voxels that no template would use."""
        grid = self.image.grid
        margin = 1.5 * _SURROUNDINGS * voxel_length(grid.spacing)
        box = self.image.box_around(grid.positions(self.regions.values), margin)
        return Atlas(self.image.cropped(box), self.regions.cropped(box))


def voxel_length(spacing: Floats) -> float:
    """The edge of a cube as large as a voxel: the unit of every distance that a model fixes."""
    return float(np.exp(np.log(spacing).mean()))


def build_template(examples: Sequence[Atlas]) -> MeanImage:
    """Align the scans to their mean, again and again, keeping their mean pose the identity."""
    spacing = np.median([example.image.grid.spacing for example in examples], axis=0)
    centres, reaches = zip(*map(_centre_and_reach, examples), strict=True)
    reach = (
        np.percentile(reaches, 90, axis=0) + _SURROUNDINGS * voxel_length(spacing) * np.c_[[-1, 1]]
    )
    excess = np.prod(np.ptp(reach, axis=0) / spacing) / _MOST_VOXELS
    grid = Grid.around(reach, spacing * max(1.0, excess ** (1 / len(spacing))))
    starts = [translation(centre) for centre in centres]
    template = _average(examples, starts, grid, spacing)
    for _ in range(_ROUNDS):
        poses = _centred(_aligned(template.finder, examples, starts))
        template = _average(examples, poses, grid, spacing)
    return template


def _aligned(finder: PoseFinder, examples: Sequence[Atlas], poses: list[Floats]) -> list[Floats]:
    pairs = zip(examples, poses, strict=True)
    return threaded_map(lambda pair: finder.refine(pair[0].image, pair[1]).pose, pairs)


def _centre_and_reach(example: Atlas) -> tuple[Floats, Floats]:
    points = example.regions.grid.positions(example.regions.values)
    centre = points.mean(axis=0)
    return centre, np.array([points.min(axis=0), points.max(axis=0)]) - centre


def _centred(poses: list[Floats]) -> list[Floats]:
    """The poses after the template takes their log-Euclidean mean size, shear and turn."""
    linears = [pose[:-1, :-1] for pose in poses if np.linalg.det(pose) > 0]
    mean = linalg.expm(np.mean([linalg.logm(linear).real for linear in linears], axis=0))
    return [pose @ affine_of(np.linalg.inv(mean), np.zeros(len(mean))) for pose in poses]


def _average(
    examples: Sequence[Atlas], poses: list[Floats], grid: Grid, spacing: Floats
) -> MeanImage:
    labelled = np.zeros(grid.shape, np.float32)
    for example, pose in zip(examples, poses, strict=True):
        labelled += example.regions.on(grid.posed(pose), 0, "NearestNeighbor") > 0
    distance = ndimage.distance_transform_edt(labelled < 0.2 * labelled.max(), grid.spacing)
    near = distance <= _NEIGHBOURHOOD * voxel_length(spacing)
    total, count = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    for example, pose in zip(examples, poses, strict=True):
        seen = standardised(example.image.on(grid.posed(pose)), near)
        total += np.nan_to_num(seen)
        count += np.isfinite(seen)
    support = count >= _COVERED * len(examples)
    nearest = ndimage.distance_transform_edt(~support, return_distances=False, return_indices=True)
    image = (total / np.maximum(count, 1))[tuple(nearest)]
    return MeanImage(image, grid.affine, near & support, support, spacing)


def standardised(values: Floats, where: Booleans) -> Floats:
    """Intensities with mean 0 and spread 1 over ``where``, so that a scanner's units are gone."""
    sample = values[where & np.isfinite(values)].astype(float)
    if not sample.size:
        return np.full_like(values, np.nan)
    sample = without_outliers(sample)
    scores = (values - sample.mean()) / (sample.std() or 1)
    return np.asarray(np.clip(scores, -INTENSITY_LIMIT, INTENSITY_LIMIT), np.float32)
