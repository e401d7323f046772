"""A trained model, and the energy that it gives a scan."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.segmentation.checks import Norms
from morphosphere.segmentation.classifier import Stages, classify
from morphosphere.segmentation.energy import Energy, Weights, graph_laplacian, neighbour_pairs
from morphosphere.segmentation.features import Features
from morphosphere.segmentation.intensity import IntensityModel
from morphosphere.segmentation.prior import SOFTENING, ShapePrior
from morphosphere.segmentation.rasters import Raster
from morphosphere.segmentation.simplex import ilr, soften
from morphosphere.segmentation.template import MeanImage, voxel_length
from morphosphere.segmentation.views import View


@dataclass(frozen=True, eq=False)
class Terms:
    """What the energy's terms learned. Without a classifier, histograms give the intensity term."""

    template: MeanImage
    prior: ShapePrior
    intensities: IntensityModel
    stages: Stages

    def band(self, view: View) -> Booleans:
        """The voxels that the energy is over. The rest are background."""
        return view.within(Raster(self.prior.band, self.template.affine))

    def energy(self, view: View, band: Booleans) -> Energy:
        """The energy over the band's voxels, in the order of ``view.image[band]``."""
        values = view.image[band]
        if self.stages:
            evidence = classify(self.stages, Features(view, band, self.template))
        else:
            evidence = self.intensities.probabilities(values)
        pairs, spacing = neighbour_pairs(band), view.grid.spacing
        first, second = map(np.concatenate, zip(*pairs, strict=True))
        strengths = 1 - self.intensities.boundaries(values[first] - values[second])
        strengths *= np.repeat((voxel_length(spacing) / spacing) ** 2, [len(a) for a, _ in pairs])
        sampling = self.prior.sampling(view.in_template.positions(band))
        return Energy(
            evidence=ilr(soften(evidence, SOFTENING)),
            laplacian=graph_laplacian(len(values), first, second, strengths),
            mean=sampling @ self.prior.mean,
            modes=self.prior.modes,
            sampling=sampling,
        )


@dataclass(frozen=True, eq=False)
class SegmentationModel:
    """``labels`` and ``names`` are those of the regions, starting with the background."""

    terms: Terms
    weights: Weights
    norms: Norms
    labels: Integers
    names: tuple[str, ...]


def hardened(probabilities: Floats) -> Floats:
    """Take back the even share that softening gave to every region."""
    above = np.maximum(probabilities - SOFTENING / probabilities.shape[-1], 0)
    return np.asarray(above / above.sum(axis=-1, keepdims=True))
