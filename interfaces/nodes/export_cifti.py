from pathlib import Path
from typing import Annotated, NamedTuple


class DenseScalars(NamedTuple):
    """One file for the hemispheres given."""

    dscalar: Path


def export_cifti(
    *,
    out_dir: Path,
    maps: Annotated[list[Path], "A map of each hemisphere, on fsLR."],
    masks: Annotated[
        list[Path] | None, "The vertices of each to keep. Default: fsLR's, from TemplateFlow."
    ] = None,
    name: Annotated[str | None, "What Workbench calls the map; else the file's name."] = None,
) -> DenseScalars:
    """Write the maps of both hemispheres as one CIFTI dscalar."""
    from morphosphere.core.errors import InputError
    from morphosphere.io import hcp, surfaces, templateflow

    if masks and len(masks) != len(maps):
        raise InputError(f"{len(maps)} maps need as many masks, not {len(masks)}.")
    sides = {}
    for place, path in enumerate(maps):
        mask = masks[place] if masks else None
        hemi = surfaces.hemisphere(path, mask)
        if hemi is None or hemi in sides:
            raise InputError(
                f"give one map of each hemisphere, with lh. or rh. in its name: {path}"
            )
        mask_file = mask or templateflow.fslr_cortex().file(hemi)
        surfaces.vertex_order(path, mask_file)
        values = surfaces.read_map(path, hemi=hemi)
        sides[hemi] = values, surfaces.read_mask(mask_file, len(values), hemi)
    if len({values.shape[1:] for values, _ in sides.values()}) > 1:
        raise InputError("the hemispheres' files hold different numbers of maps.")
    title = name or surfaces.measure_name(maps[0])
    return DenseScalars(hcp.write_scalars(out_dir / "maps.dscalar.nii", title, sides))
