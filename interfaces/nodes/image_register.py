from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments.geometry import Metric


class Registered(NamedTuple):
    """``registered`` is the moving image on the grid of the fixed one."""

    transform: Path
    matrix: Path
    registered: Path
    picture: Path
    information: float
    overlap: float
    residual_mm: float
    converged: bool


def image_register(
    fixed: Annotated[Path, "Image to register to: a volume or a slice."],
    moving: Annotated[Path, "Image to move."],
    *,
    out_dir: Path,
    model: Annotated[Literal["rigid", "affine"], "6 or 12 parameters."] = "rigid",
    metric: Metric = "mi",
    start: Annotated[Path | None, "ITK transform to refine, in place of a search."] = None,
) -> Registered:
    """Register two images, rigidly or by an affine transform.

    xfm.txt is the ITK transform that resamples MOVING onto FIXED. matrix.txt is the same in RAS
    mm: it takes points of FIXED to MOVING.
    """
    import numpy as np

    from morphosphere.io import read_affine, read_image, write_affine, write_image
    from morphosphere.plotting.images import draw_overlay
    from morphosphere.registration import register_images, resample_image

    target, source = read_image(fixed), read_image(moving)
    first = read_affine(start) if start else None
    found = register_images(target, source, model=model, metric=metric, start=first)
    registered = resample_image(source, target.grid, target.affine, found.matrix)
    np.savetxt(out_dir / "matrix.txt", found.matrix, "%.10f")
    return Registered(
        transform=write_affine(out_dir / "xfm.txt", found.matrix),
        matrix=out_dir / "matrix.txt",
        registered=write_image(out_dir / "registered.nii.gz", registered),
        picture=draw_overlay(out_dir / "overlay.png", target, registered),
        information=found.information,
        overlap=found.overlap,
        residual_mm=found.residual,
        converged=found.converged,
    )
