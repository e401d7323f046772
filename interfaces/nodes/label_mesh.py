from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Lookup, MaxChange


class LabelSurface(NamedTuple):
    """``changes`` marks the voxels that the repair added or removed."""

    surface: Path
    changes: Path
    label_volume_mm3: float
    volume_mm3: float
    added_mm3: float
    removed_mm3: float
    handles: int
    cavities: int
    islands: int
    touches_border: bool
    mean_distance_mm: float
    absent_labels: str


def label_mesh(
    image: Annotated[Path, "Label map, in NIfTI, MGH or NRRD format."],
    *,
    out_dir: Path,
    labels: Annotated[list[str], "Numbers or names of the labels whose union is meshed."],
    lookup: Lookup = None,
    probabilities: Annotated[
        Path | None, "Of the background and each row of --lookup, to place it between voxels."
    ] = None,
    max_change: MaxChange = 0.1,
) -> LabelSurface:
    """Turn labels into a smooth closed surface of genus 0, repairing their topology."""
    from morphosphere.io import write_image, write_surface
    from morphosphere.io.files import naming
    from morphosphere.io.image_spaces import named_space
    from morphosphere.studies.segmentation.label_images import structure
    from morphosphere.studies.segmentation.probability_images import contest
    from morphosphere.surface import mask_surface, probability_surface

    voxels, absent = structure(image, labels, lookup)
    chances = probabilities and contest(probabilities, image, voxels, labels, lookup)
    with naming(image):
        found = (
            probability_surface(*chances, max_change=max_change)
            if chances
            else mask_surface(voxels.values, voxels.affine, max_change=max_change)
        )
    return LabelSurface(
        surface=write_surface(
            out_dir / "surface.surf.gii", found.mesh, space=named_space(image), order=None
        ),
        changes=write_image(out_dir / "changes.nii.gz", found.voxels.with_values(found.changes)),
        label_volume_mm3=found.voxels.enclosed,
        volume_mm3=found.mesh.volume,
        added_mm3=found.added,
        removed_mm3=found.removed,
        handles=found.repair.handles,
        cavities=found.repair.cavities,
        islands=found.repair.islands,
        touches_border=voxels.touches_border,
        mean_distance_mm=found.mean_distance,
        absent_labels=" ".join(map(str, absent)) or "none",
    )
