"""The model of each analysis."""

from morphosphere.pipelines.models.cortex import CortexModel, RegionModel
from morphosphere.pipelines.models.diffusion import DiffusionModel
from morphosphere.pipelines.models.model import Model
from morphosphere.pipelines.models.shapes import ShapeModel

MODELS: dict[str, type[Model]] = {
    "cortex": CortexModel,
    "subcortex": ShapeModel,
    "odf": DiffusionModel,
}


def model_of(analysis: str, regions: str | None) -> type[Model]:
    return RegionModel if analysis == "cortex" and regions else MODELS[analysis]
