"""One scan's energy at a known pose: its minimum, and what that says about the scan."""

from typing import NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.segmentation.alignment import ScanPose
from morphosphere.segmentation.energy import Energy, Minimum, Weights
from morphosphere.segmentation.model import Terms, hardened
from morphosphere.segmentation.rasters import Grid, Raster
from morphosphere.segmentation.simplex import ilr_inverse
from morphosphere.segmentation.views import View, view_of


class Solved(NamedTuple):
    """A scan's energy over the band of its view, and the minimum."""

    scan: Raster
    terms: Terms
    alignment: ScanPose
    view: View
    band: Booleans
    energy: Energy
    minimum: Minimum

    def on_scan(self, coordinates: Floats) -> tuple[tuple[slice, ...], Floats]:
        """A box of the scan, and probabilities (..., R) in it from ILR coordinates in the band."""
        box = self.scan.box_around(self.view.grid.corners)
        grid, field = self.scan.cropped(box).grid, np.zeros(self.band.shape, np.float32)
        in_band = hardened(ilr_inverse(coordinates))
        found = np.zeros((in_band.shape[1], *grid.shape), np.float32)
        for region in range(1, len(found)):
            field[self.band] = in_band[:, region]
            found[region] = Raster(field, self.view.grid.affine).on(grid, 0)
        found[0] = 1 - found.sum(axis=0)
        return box, np.moveaxis(np.clip(found, 0, 1, out=found), 0, -1)

    def measures(self) -> dict[str, float]:
        """What ``Norms`` judges. The last two are over the voxels that the result labels."""
        result = ilr_inverse(self.minimum.coordinates)
        labelled = result.argmax(axis=1) > 0
        shape = self.energy.mean + self.energy.shape(self.minimum.mode_weights)
        by_shape, by_image = (
            ilr_inverse(one[labelled]).argmax(axis=1) for one in (shape, self.energy.evidence)
        )
        count = max(int(labelled.sum()), 1)
        return {
            "correlation": self.alignment.correlation,
            "coverage": self._coverage(),
            "stretch": self.alignment.stretch,
            "coarseness": float((self.scan.grid.spacing / self.terms.template.spacing).max()),
            "uncertainty": float(entropy(hardened(result[labelled])).sum() / count),
            "disagreement": float(np.sum(by_shape != by_image) / count),
        }

    def _coverage(self) -> float:
        """The share of the posed mean shape that lies on voxels of the scan that have a value."""
        grid, prior = self.scan.grid, self.terms.prior
        points = Grid(prior.mask.shape, self.alignment.pose @ prior.affine).positions(prior.mask)
        indices = grid.indices(points) + 0.5
        inside = np.asarray(((indices >= 0) & (indices < grid.shape)).all(axis=1))
        if self.scan.defined is not None:
            inside[inside] = self.scan.defined[tuple(indices[inside].astype(int).T)]
        return float(np.average(inside, weights=1 - hardened(ilr_inverse(prior.mean))[:, 0]))


def solve(terms: Terms, weights: Weights, scan: Raster, alignment: ScanPose) -> Solved:
    """Minimise the energy of a scan at this pose, or raise ConvergenceError."""
    view = view_of(scan, terms.template, alignment.pose)
    band = terms.band(view)
    energy = terms.energy(view, band)
    minimum = energy.minimise(weights)
    if not minimum.converged:
        raise ConvergenceError(f"the energy's gradient fell only to {minimum.relative_gradient:g}.")
    return Solved(scan, terms, alignment, view, band, energy, minimum)


def entropy(probabilities: Floats) -> Floats:
    """In bits: 0 where one region is certain, and 1 where two are equally likely."""
    return np.asarray(special.entr(probabilities).sum(axis=-1) / np.float32(np.log(2)))
