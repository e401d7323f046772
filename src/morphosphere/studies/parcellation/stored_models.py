"""A spherical network with all that is needed to use it on a surface, and its folder."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, Region
from morphosphere.io.models import open_model, write_model
from morphosphere.io.templates import StoredTemplate
from morphosphere.parcellation import rings
from morphosphere.parcellation.model import Predictor, TrainedNetwork, prefixed, under
from morphosphere.parcellation.prediction import classify
from morphosphere.studies.parcellation.definitions import KIND, Definition
from morphosphere.studies.parcellation.folding import FEATURES
from morphosphere.surface.registration.grid import LEVEL, grid

_MESHES = ("sphere", "white", "inflated")


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    """``coverage`` is the share of training hemispheres with a target, on the network's grid."""

    definition: Definition
    network: TrainedNetwork
    template: StoredTemplate
    coverage: Floats
    checksum: str = ""

    def labels(
        self, features: Floats, points: Floats, side: str, device: str = "cpu"
    ) -> tuple[Labels, Floats]:
        """One side's labels at points on the template's sphere, and their probability."""
        parcels = self.definition.parcels[side]
        keys: Integers = np.zeros(self.network.prior.shape[1], np.int32)
        numbers = [parcel.number for parcel in parcels]
        keys[numbers] = [parcel.key for parcel in parcels]
        allowed = np.isin(np.arange(len(keys)), numbers)
        classes, confidence = classify(self.network, features, points, allowed, device)
        regions = {parcel.key: Region(parcel.name, parcel.colour) for parcel in parcels}
        return Labels(keys[classes], regions), confidence

    def covered(self, points: Floats) -> Booleans:
        """The points of the template's sphere at which half the training set had a target."""
        shares: Floats = rings.locator(self.network.level).interpolation(points) @ self.coverage
        return shares >= 0.5


def save_surface_model(folder: Path, model: SurfaceModel, notes: Mapping[str, Any]) -> Path:
    """``notes`` join the description in ``model.json``, whose path is returned."""
    definition, network = model.definition, model.network
    template = {field.name: getattr(model.template, field.name) for field in fields(StoredTemplate)}
    template |= {name: template[name].vertices for name in _MESHES}
    arrays = {
        "definition": json.dumps(asdict(definition)),
        "coverage": model.coverage,
        **prefixed("template.", {name: a for name, a in template.items() if a is not None}),
        **prefixed("network.", network.arrays()),
    }
    about = {
        "Task": "classification" if network.classifies else "regression",
        "Network": network.name,
        "Members": network.members,
        "Vertices": rings.vertex_count(network.level),
        "Parameters": sum(weights.size for weights in network.weights.values()),
        "Hemispheres": list(definition.parcels),
        "Features": {name: FEATURES[name] for name in definition.features},
        "Maps": definition.maps,
        "FeatureMeans": network.means.tolist(),
        "FeatureDeviations": network.deviations.tolist(),
    }
    return write_model(folder, arrays, about | dict(notes), KIND)


def load_surface_model(folder: Path | str) -> SurfaceModel:
    """From a folder that train-unet wrote. A damaged or newer model is refused."""
    with open_model(Path(folder), KIND) as (arrays, checksum):
        template = under("template.", arrays)
        template |= {name: grid(LEVEL).with_vertices(template[name]) for name in _MESHES}
        model = SurfaceModel(
            Definition.from_arrays(arrays),
            TrainedNetwork.from_arrays(under("network.", arrays)),
            StoredTemplate(**template),
            arrays["coverage"],
            checksum,
        )
        network = model.network
        if len(network.prior) != rings.vertex_count(network.level) or not network.weights:
            raise InputError("the model is damaged: its arrays do not fit its grid. Train again.")
        if unknown := set(model.definition.features) - set(FEATURES):
            raise InputError(f"needs the feature {min(unknown)!r}. Upgrade morphosphere.")
        Predictor(network)
        return model
