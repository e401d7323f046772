"""Affine alignment of a scan to a template, from a pose that is already close.

A pose is the affine from the template's mm to the scan's. Steps are inverse compositional
Gauss-Newton, so the template's derivatives serve every step and every scan.
"""

import math
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.segmentation.rasters import Grid, Raster

_STEPS = 30
_SETTLED_VOXELS = 0.02
_LEAST_OVERLAP = 0.3
_OUTLIERS_PERCENT = 1
_STIFFNESS = 0.02
_HOPELESS_STRETCH = 1.8


class ScanPose(NamedTuple):
    """``overlap`` is the share of the template's neighbourhood that the scan covers."""

    pose: Floats
    correlation: float
    overlap: float

    @property
    def stretch(self) -> float:
        """The largest factor by which the pose lengthens or shortens any direction."""
        return float(np.exp(np.abs(np.log(np.linalg.svdvals(self.pose[:-1, :-1]))).max()))


class TemplateLevel:
    """A template's neighbourhood at a spacing that leaves about ``voxels`` voxels in it."""

    def __init__(self, template: Raster, neighbourhood: Booleans, voxels: int) -> None:
        grid, dimension = template.grid, template.values.ndim
        size = (neighbourhood.sum() * grid.spacing.prod() / voxels) ** (1 / dimension)
        self.spacing = np.maximum(grid.spacing, size)
        self.grid = Grid.around(grid.positions(neighbourhood), self.spacing)
        self.mask = Raster(neighbourhood.astype(np.float32), grid.affine).on(self.grid, 0) > 0.5
        self.image = template.blurred_for(self.spacing).on(self.grid, None)
        self.points = self.grid.positions(self.mask)
        self.radius = float(np.sqrt(np.mean(np.sum(self.points**2, axis=1))))
        slopes = np.stack(np.gradient(self.image, *self.spacing), axis=-1)[self.mask]
        ramps = np.c_[self.points / self.radius, np.ones(len(self.points))]
        motions = (slopes[:, :, None] * ramps[:, None, :]).reshape(len(ramps), -1)
        # Gain, offset and a linear bias field are fitted beside the motion.
        self.design = np.c_[self.image[self.mask], ramps, motions]

    def prepared(self, scan: Raster, pose: Floats) -> Raster:
        """The part of a scan that aligning can reach, blurred to this level."""
        box = scan.box_around(self.grid.posed(pose).corners, self.radius)
        return scan.cropped(box).blurred_for(float(self.spacing.min()))

    def align(self, scan: Raster, pose: Floats, anchor: Floats) -> ScanPose:
        """The nearest pose at which the scan correlates best with the template.

        What the image leaves open, such as the place along a limb, stays as in ``anchor``.
        """
        units = np.array([*[self.radius] * len(self.spacing), 1])
        scan, dimension = self.prepared(scan, pose), len(self.spacing)
        found = ScanPose(pose, 0.0, 0.0)
        for _ in range(_STEPS):
            seen = scan.at(self.points, pose)
            inside = np.isfinite(seen)
            if (overlap := float(inside.mean())) < _LEAST_OVERLAP:
                return found._replace(correlation=0.0)
            design, seen = self.design.compress(inside, axis=0), without_outliers(seen[inside])
            own = design[:, 0].copy()
            if np.ptp(seen) == 0 or np.ptp(own) == 0:
                return ScanPose(pose, 0.0, overlap)
            seen, own = seen - seen.mean(), own - own.mean()
            gain = float(seen @ own / (own @ own))
            correlation = gain * math.sqrt(own @ own / (seen @ seen))
            found = ScanPose(pose, correlation, overlap)
            if correlation <= 0 or found.stretch > _HOPELESS_STRETCH:
                break
            strayed = (np.linalg.solve(anchor, pose) - np.eye(dimension + 1))[:-1] * units
            motion = _damped_motion(design, seen, gain, strayed)
            step = np.eye(dimension + 1)
            step[:-1] += motion / units
            if np.abs(motion).max() < _SETTLED_VOXELS * self.spacing.min():
                break
            pose = pose @ np.linalg.inv(step)
        return found


def without_outliers(values: Floats) -> Floats:
    """Clipped at two percentiles. A sort finds them several times sooner than ``np.percentile``."""
    ranks = np.array([_OUTLIERS_PERCENT, 100 - _OUTLIERS_PERCENT]) * (len(values) - 1) / 100
    low, high = np.interp(ranks, np.arange(len(values)), np.sort(values))
    return np.asarray(np.clip(values, low, high))


def _damped_motion(design: Floats, seen: Floats, gain: float, strayed: Floats) -> Floats:
    """The template's displacement (d, d + 1) in mm: a strain at its radius, and a shift.

    ``seen`` has mean zero, and ``gain`` is its slope on the template's values.
    """
    normal, first = design.T @ design, len(strayed) + 2
    damping = np.full(len(normal), 1e-9 * np.trace(normal))
    stiffness = _STIFFNESS * np.diag(normal)[first:].mean()
    damping[first:] += stiffness
    pull = seen @ design
    pull[first:] += stiffness * gain * strayed.ravel()
    solution = np.linalg.solve(normal + np.diag(damping), pull)
    return np.asarray(solution[first:].reshape(strayed.shape) / max(gain, solution[0]))
