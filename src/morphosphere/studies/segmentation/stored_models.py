"""Store a segmentation model in a folder, and load it again."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.io.models import open_model, write_model
from morphosphere.segmentation.arrays import model_arrays, model_from_arrays
from morphosphere.segmentation.model import SegmentationModel


def save_segmentation_model(
    folder: Path | str, model: SegmentationModel, notes: Mapping[str, Any] | None = None
) -> Path:
    """``notes`` join the description in ``model.json``, whose path is returned."""
    terms = model.terms
    about = {
        "Regions": dict(zip(map(str, model.labels), model.names, strict=True)),
        "VoxelSize": terms.template.spacing.round(4).tolist(),
        "IntensityTerm": "classifier" if terms.stages else "histogram",
        "Modes": len(terms.prior.modes),
        "Weights": {
            name.title(): weight if math.isfinite(weight) else None
            for name, weight in model.weights._asdict().items()
        },
    }
    return write_model(Path(folder), model_arrays(model), about | dict(notes or {}))


def load_segmentation_model(folder: Path | str) -> SegmentationModel:
    """From a folder that train-segmentation wrote."""
    with open_model(Path(folder)) as (arrays, _):
        return model_from_arrays(arrays)
