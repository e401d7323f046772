"""Run by release 0.2.0: it writes each of its file formats, and what it makes of its models."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from morphosphere.interfaces.model_definitions import Definition, Parcel

from morphosphere.core.harmonics import Spharm
from morphosphere.core.volume import Volume
from morphosphere.interfaces import segmentation_models, surface_models
from morphosphere.io import coefficients, tangent_modes, templates
from morphosphere.parcellation.model import Predictor, TrainedNetwork, weights_of
from morphosphere.pipelines.simulation.beans import bean_scan
from morphosphere.segmentation import LabelledScan, segment_image, train_model

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)

values = np.arange(9.0)
coefficients.write_coefficients(folder / "coefficients.npz", Spharm(values, 0.01), "R")
region = Volume(np.ones((3, 1, 1), bool), np.diag([2.0, 2, 2, 1]))
tangent_modes.write_modes(
    folder / "modes.npz", "scalar", region, values[:3], values.reshape(3, 3, 1)
)
template = templates.template_at("L", "10k")
templates.write_template(folder / "template.npz", template, "L")


def phantom(seed):
    return bean_scan(np.random.default_rng(seed), (26, 34, 22), None, (7, 300))


scans = [LabelledScan(f"{k}", f"{k}", lambda k=k: phantom(k)) for k in range(4)]
model = train_model(scans, folds=2, samples=5000).model
(folder / "segmentation").mkdir()
segmentation_models.save_model(folder / "segmentation", model)
labels = segment_image(phantom(9)[0], model).labels.values

prior = rng.dirichlet([1, 1], 642)
network = TrainedNetwork("reduced", "mean", 1, 3, True, np.zeros(1), np.ones(1), prior, 0, 1, {})
weights = weights_of(Predictor(network))
weights = {
    n: w if w.any() else rng.normal(0, 0.1, w.shape).astype(w.dtype) for n, w in weights.items()
}
network, features = replace(network, weights=weights), rng.normal(size=(642, 1))
parcels = {"L": [Parcel(k + 1, name, (1, 0, 0, 1), k) for k, name in enumerate("ab")]}
unet = surface_models.SurfaceModel(
    Definition(["depth"], [], parcels, 642), network, template, prior[:, 0]
)
(folder / "unet").mkdir()
surface_models.save_model(folder / "unet", unet, {})
answers = Predictor(network)(features).detach().numpy()

np.savez(folder / "expected.npz", labels=labels, features=features, answers=answers)
