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
    from morphosphere.studies.diffusion.fields import write_warped

    path = out_dir / "warped.nii.gz"
    return Warped(path, write_warped(path, image, template, transform, kind, fwhm))
