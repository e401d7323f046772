from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import unet
from morphosphere.interfaces.arguments.common import Hemi


class PredictedMap(NamedTuple):
    """``mask`` marks where the model had values to learn from."""

    values: Path
    mask: Path
    registration_score: float
    failed: bool


def predict_map(
    surface: unet.White,
    *,
    out_dir: Path,
    hemi: Hemi,
    model: unet.Model,
    sphere: unet.GivenSphere = None,
    maps: unet.Maps = None,
    names: unet.MapNames = None,
    mirror: unet.Mirror = False,
    device: unet.Device = "cpu",
) -> PredictedMap:
    """Predict a map, such as thickness, on a white surface with a trained spherical U-Net."""
    unet.require_torch()
    from morphosphere.io import vertex_order, write_map, write_mask
    from morphosphere.parcellation import regress
    from morphosphere.studies import load_surface_model, model_inputs

    trained = load_surface_model(model)
    trained.definition.require_task(labels=False)
    trained.definition.side_for(hemi, mirror=mirror)
    _, placed, features = model_inputs(trained, surface, hemi, sphere, maps, names)
    values = regress(trained.network, features, placed.points, device)
    order = vertex_order(surface, sphere, *(maps or []))
    return PredictedMap(
        values=write_map(out_dir / "predicted.shape.gii", values, hemi, order=order),
        mask=write_mask(
            out_dir / "mask.label.gii", trained.covered(placed.points), hemi, order=order
        ),
        registration_score=placed.score,
        failed=placed.failed,
    )
