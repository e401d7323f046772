from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi


class SampledLabels(NamedTuple):
    """``share_in_cortex`` is of the points halfway between white and pial."""

    labels: Path
    share_in_cortex: float
    atlas: str


def sample_labels(
    image: Annotated[Path, "The scan's aparc+aseg.mgz, or its desc-aparcaseg_dseg.nii.gz."],
    white: Annotated[Path, "White surface."],
    *,
    out_dir: Path,
    hemi: Hemi,
    pial: Annotated[Path | None, "Pial surface. Without it, 2 mm of cortex are assumed."] = None,
    atlas: Annotated[
        Literal["aparc", "aparc.DKTatlas", "either"], "What the volume must hold."
    ] = "aparc",
) -> SampledLabels:
    """Give each vertex its Desikan or DKT region from an aparc+aseg volume."""
    from morphosphere.io import surfaces, write_labels
    from morphosphere.studies.surfaces.sampled_labels import sampled_aparc

    surfaces.hemisphere(white, pial, given=hemi)
    inner = surfaces.read_surface(white, topology="closed")
    outer = surfaces.read_partner(pial, white, inner) if pial else None
    labels, share = sampled_aparc(image, inner, outer, hemi, atlas)
    order = surfaces.vertex_order(white, pial)
    path = write_labels(out_dir / "dseg.label.gii", labels, hemi, order=order)
    return SampledLabels(path, share, atlas)
