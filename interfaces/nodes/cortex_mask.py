from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi


class CortexMask(NamedTuple):
    """``source`` says what decided, and the fraction is of the vertices."""

    mask: Path
    source: str
    cortex_fraction: float


def cortex_mask(
    sphere: Annotated[Path, "The hemisphere's registered sphere."],
    *,
    out_dir: Path,
    hemi: Hemi,
    label: Annotated[Path | None, "Cortex label or mask; the first choice."] = None,
    annotation: Annotated[Path | None, "Parcellation; the second choice."] = None,
    thickness: Annotated[Path | None, "Thickness. Zeros and NaN are never cortex."] = None,
    no_template: Annotated[bool, "The sphere is not in fsaverage space."] = False,
) -> CortexMask:
    """Mark the cortex, without the medial wall.

    With neither label nor annotation, the wall is where the hemisphere's own thickness or
    fsaverage's is under 1 mm.
    """
    from morphosphere.io import vertex_order, write_mask
    from morphosphere.studies.surfaces.cortex import find_cortex

    mask, source = find_cortex(sphere, hemi, label, annotation, thickness, not no_template)
    order = vertex_order(sphere, label, annotation, thickness)
    path = write_mask(out_dir / "cortex.label.gii", mask, hemi, order=order)
    return CortexMask(path, source, mask.mean())
