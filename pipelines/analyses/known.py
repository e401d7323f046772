"""The model of each analysis."""

from morphosphere.pipelines.analyses.cortex.model import CortexModel, RegionModel
from morphosphere.pipelines.analyses.odf.model import DiffusionModel
from morphosphere.pipelines.analyses.subcortex.model import ShapeModel
from morphosphere.pipelines.group.model import Model

MODELS: dict[str, type[Model]] = {
    "cortex": CortexModel,
    "subcortex": ShapeModel,
    "odf": DiffusionModel,
}


def model_of(analysis: str, regions: str | None) -> type[Model]:
    return RegionModel if analysis == "cortex" and regions else MODELS[analysis]
