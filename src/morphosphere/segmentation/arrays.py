"""A model as named arrays, which can be stored without pickle."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from morphosphere.segmentation.checks import Norms
from morphosphere.segmentation.classifier import Network
from morphosphere.segmentation.energy import Weights
from morphosphere.segmentation.intensity import IntensityModel
from morphosphere.segmentation.model import SegmentationModel, Terms
from morphosphere.segmentation.prior import ShapePrior
from morphosphere.segmentation.template import MeanImage

Part = TypeVar("Part", MeanImage, ShapePrior, IntensityModel, Norms)
# These begin the names of a part's arrays in stored models, whatever its class is called.
_PREFIXES: dict[type, str] = {
    MeanImage: "Template",
    ShapePrior: "ShapePrior",
    IntensityModel: "IntensityModel",
    Norms: "Norms",
}


def model_arrays(model: SegmentationModel) -> dict[str, Any]:
    """Everything that ``model_from_arrays`` needs. The names are part of the stored format."""
    terms = model.terms
    arrays = {
        f"{_PREFIXES[type(part)]}.{field.name}": getattr(part, field.name)
        for part in (terms.template, terms.prior, terms.intensities, model.norms)
        for field in fields(part)
    }
    for stage, networks in enumerate(terms.stages):
        for kind in Network._fields:
            layers = zip(*(getattr(network, kind) for network in networks), strict=True)
            arrays |= {f"{kind}.{stage}.{n}": np.stack(layer) for n, layer in enumerate(layers)}
    return arrays | {
        "depths": np.array([len(networks[0].weights) for networks in terms.stages], int),
        "energy": np.array(model.weights),
        "labels": model.labels,
        "names": np.array(model.names),
    }


def model_from_arrays(arrays: Mapping[str, Any]) -> SegmentationModel:
    """The inverse of ``model_arrays``."""

    def part(kind: type[Part]) -> Part:
        return kind(*(arrays[f"{_PREFIXES[kind]}.{field.name}"] for field in fields(kind)))

    def networks(stage: int, depth: int) -> tuple[Network, ...]:
        layers = ([arrays[f"{kind}.{stage}.{n}"] for n in range(depth)] for kind in Network._fields)
        return tuple(map(Network, *(zip(*stacks, strict=True) for stacks in layers)))

    stages = tuple(networks(*stage) for stage in enumerate(arrays["depths"]))
    return SegmentationModel(
        Terms(part(MeanImage), part(ShapePrior), part(IntensityModel), stages),
        Weights(*arrays["energy"].tolist()),
        part(Norms),
        arrays["labels"],
        tuple(arrays["names"].tolist()),
    )
