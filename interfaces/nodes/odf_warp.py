from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.diffusion import Blur, ImageKind


class Warped(NamedTuple):
    """``voxels`` counts those of the template that the image covers."""

    warped: Path
    voxels: int


def odf_warp(
    image: Annotated[Path, "ODFs, tensors or a scalar map."],
    *,
    out_dir: Path,
    template: Annotated[Path, "Any image on the grid to resample to."],
    transform: Annotated[
        list[Path], "ITK, SPM or NiftyReg files that move images there, in ANTs' order."
    ],
    kind: ImageKind = "odf",
    fwhm: Blur = 0.0,
) -> Warped:
    """Move ODFs or tensors to a template and reorient them, keeping them non-negative."""
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.core.volume import Volume
    from morphosphere.io import read_transform
    from morphosphere.io.image_spaces import reached_space
    from morphosphere.io.images import read_header, write_image
    from morphosphere.studies.diffusion.fields import IMAGE_KINDS, warped

    reached_space(image, transform)
    grid, moved = read_header(template, channels=True), read_transform(*transform)
    source, region = IMAGE_KINDS[kind].read(image), Volume(np.ones(grid.grid, bool), grid.affine)
    if not source.values.any():
        raise InputError(f"{image} holds nothing but zeros.")
    covered = source.support().covers(moved(region.places()))
    if not covered.any():
        raise InputError(f"{image} lands outside {template}. Is the transform the inverse one?")
    region = Volume(covered.reshape(grid.grid, order="F"), grid.affine)
    values = warped(source, IMAGE_KINDS[kind], region, moved, fwhm)[1]
    result = region.filled(values[:, 0] if kind == "scalar" else values)
    return Warped(write_image(out_dir / "warped.nii.gz", result), len(values))
