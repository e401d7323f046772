"""The model of each analysis that has one."""

from morphosphere.pipelines.models.cortex import CortexModel, RegionModel
from morphosphere.pipelines.models.model import Model
from morphosphere.pipelines.models.shapes import ShapeModel
from morphosphere.pipelines.options import Options

MODELS: dict[str, type[Model]] = {"cortex": CortexModel, "subcortex": ShapeModel}


def model_of(analysis: str, options: Options) -> type[Model]:
    return RegionModel if analysis == "cortex" and options.regions else MODELS[analysis]
