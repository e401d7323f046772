"""Score one training scan, on its own grid, by terms that never saw that person."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.segmentation.rasters import Raster
from morphosphere.segmentation.scores import dice, surface_distances
from morphosphere.segmentation.solving import Solved


class HeldOut(NamedTuple):
    """One scan's scores, for each region but the background.

    ``dice_without_prior`` is that of the intensity term alone. ``distances`` (regions, 2) are the
    mean and the 95th percentile, in mm. Volumes are in mm^3.
    """

    fold: int
    dice: Floats
    dice_without_prior: Floats
    distances: Floats
    volumes: Floats
    true_volumes: Floats
    measures: dict[str, float]


def held_out_scores(fold: int, solved: Solved, truth: Raster, voxel_volume: float) -> HeldOut:
    """Overlap, distances and volumes against the tracing, for every region but the background."""
    count = solved.energy.mean.shape[1] + 1

    def regions(coordinates: Floats) -> Integers:
        whole, (box, probabilities) = np.zeros_like(truth.values), solved.on_scan(coordinates)
        whole[box] = probabilities.argmax(axis=-1)
        return whole

    def volumes(of: Integers) -> Floats:
        return np.bincount(of.ravel(), minlength=count)[1:] * voxel_volume

    found = regions(solved.minimum.coordinates)
    return HeldOut(
        fold,
        dice(found, truth.values, count),
        dice(regions(solved.energy.evidence), truth.values, count),
        surface_distances(found, truth.values, count, truth.affine),
        volumes(found),
        volumes(truth.values),
        solved.measures(),
    )
