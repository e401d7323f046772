from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi


class CortexMask(NamedTuple):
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
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.core.sizes import require_thickness
    from morphosphere.io import surfaces
    from morphosphere.io.files import naming
    from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere
    from morphosphere.io.gifti import write_mask
    from morphosphere.io.registrations import require_fsaverage
    from morphosphere.surface.masks import cortex_from_labels, cortex_from_thickness
    from morphosphere.surface.resampling import Resampler

    surfaces.hemisphere(sphere, label, annotation, thickness, given=hemi)
    ball = surfaces.read_sphere(sphere)
    size = ball.n_vertices
    measured = surfaces.read_single_map(thickness, size, hemi) if thickness else np.ones(size)
    if thickness:
        with naming(thickness):
            require_thickness(measured)
    if label:
        source, mask = "label", surfaces.read_mask(label, size, hemi)
    elif annotation:
        source, mask = (
            "annotation",
            cortex_from_labels(surfaces.read_labels(annotation, size, hemi)),
        )
    else:
        source, mask = "thickness", cortex_from_thickness(ball, measured)
        if not no_template:
            require_fsaverage(sphere, ball, "pass --no-template")
            source, grid = (
                "thickness and fsaverage" if thickness else "fsaverage",
                fsaverage_sphere(),
            )
            on_template = cortex_from_thickness(grid, fsaverage_map("thickness", hemi))
            mask &= Resampler(grid, ball).labels(on_template.astype(int)) > 0
    mask &= measured > 0
    if not mask.any():
        raise InputError("no vertex is cortex: the thickness is zero or NaN throughout the mask.")
    order = surfaces.vertex_order(sphere, label, annotation, thickness)
    return CortexMask(
        write_mask(out_dir / "cortex.label.gii", mask, hemi, order=order), source, mask.mean()
    )
