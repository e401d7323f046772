from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import unet
from morphosphere.interfaces.arguments.common import Hemi


class Parcellated(NamedTuple):
    """``failed`` says that the registration is too poor to trust the labels."""

    labels: Path
    annotation: Path
    confidence: Path
    table: Path
    mean_confidence: float
    registration_score: float
    failed: bool
    model_checksum: str


def parcellate(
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
) -> Parcellated:
    """Label a white surface's own vertices with a trained spherical U-Net."""
    unet.require_torch()
    import numpy as np

    from morphosphere.io import vertex_order, write_annotation, write_labels, write_map, write_table
    from morphosphere.studies import load_surface_model, model_inputs
    from morphosphere.surface import summarise_regions

    trained = load_surface_model(model)
    trained.definition.require_task(labels=True)
    side = trained.definition.side_for(hemi, mirror=mirror)
    mesh, placed, features = model_inputs(trained, surface, hemi, sphere, maps, names)
    labels, confidence = trained.labels(features, placed.points, side, device)
    rows = [
        (row.key, row.name, row.vertices, row.area, row.means["confidence"])
        for row in summarise_regions(mesh, labels, {"confidence": confidence})
    ]
    header = ("index", "name", "vertices", "area_mm2", "confidence_mean")
    order = vertex_order(surface, sphere, *(maps or []))
    return Parcellated(
        labels=write_labels(out_dir / "dseg.label.gii", labels, hemi, order=order),
        annotation=write_annotation(out_dir / f"{hemi.lower()}h.dseg.annot", labels),
        confidence=write_map(out_dir / "confidence.shape.gii", confidence, hemi, order=order),
        table=write_table(out_dir / "regions.tsv", header, rows),
        mean_confidence=float(np.average(confidence, weights=mesh.vertex_areas)),
        registration_score=placed.score,
        failed=placed.failed,
        model_checksum=trained.checksum[:12],
    )
