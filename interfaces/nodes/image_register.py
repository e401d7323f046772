from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments.geometry import Metric


class Registered(NamedTuple):
    """``registered`` is the moving image on the grid of the fixed one.

    What follows ``converged`` is for a diffeomorphic model; the other numbers are of its affine.
    """

    transform: Path
    matrix: Path
    registered: Path
    picture: Path
    information: float
    overlap: float
    residual_mm: float
    converged: bool
    warp: Path | None = None
    inverse_warp: Path | None = None
    inverse_transform: Path | None = None
    jacobian: Path | None = None
    least_jacobian: float | None = None
    local_correlation: float | None = None


def image_register(
    fixed: Annotated[Path, "Image to register to: a volume or a slice."],
    moving: Annotated[Path, "Image to move."],
    *,
    out_dir: Path,
    model: Annotated[
        Literal["rigid", "affine", "diffeomorphic"], "6 or 12 parameters, or those and a warp."
    ] = "rigid",
    metric: Metric = "mi",
    start: Annotated[Path | None, "ITK transform to refine, in place of a search."] = None,
    spacing: Annotated[
        float | None, "Of the warp, in mm; about 1.8 for a brain if omitted."
    ] = None,
) -> Registered:
    """Register two images: rigidly, by an affine transform, or by that and a warp without folds.

    xfm.txt is the ITK transform that resamples MOVING onto FIXED. matrix.txt is the same in RAS
    mm: it takes points of FIXED to MOVING. With a warp, points pass through warp.nii.gz first.
    """
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.io import read_affine, read_image, write_affine, write_image
    from morphosphere.plotting.images import draw_overlay
    from morphosphere.registration import register_diffeomorphic, register_images, resample_image
    from morphosphere.studies.warp_files import write_warp

    if spacing is not None and model != "diffeomorphic":
        raise InputError("spacing is for --model diffeomorphic.")
    target, source = read_image(fixed), read_image(moving)
    first = read_affine(start) if start else None
    linear: Literal["rigid", "affine"] = "rigid" if model == "rigid" else "affine"
    found = register_images(target, source, model=linear, metric=metric, start=first)
    np.savetxt(out_dir / "matrix.txt", found.matrix, "%.10f")
    if model == "diffeomorphic":
        warp, correlation, _ = register_diffeomorphic(target, source, found.matrix, spacing=spacing)
        registered = warp.resample(source, target.grid, target.affine)
    else:
        registered = resample_image(source, target.grid, target.affine, found.matrix)
    results = Registered(
        transform=write_affine(out_dir / "xfm.txt", found.matrix),
        matrix=out_dir / "matrix.txt",
        registered=write_image(out_dir / "registered.nii.gz", registered),
        picture=draw_overlay(out_dir / "overlay.png", target, registered),
        information=found.information,
        overlap=found.overlap,
        residual_mm=found.residual,
        converged=found.converged,
    )
    if model != "diffeomorphic":
        return results
    files, jacobian = write_warp(out_dir, "", warp), warp.jacobian(target.grid, target.affine)
    return results._replace(
        warp=files["warp"],
        inverse_warp=files["inverse_warp"],
        inverse_transform=files["inverse_xfm"],
        jacobian=write_image(out_dir / "jacobian.nii.gz", jacobian),
        least_jacobian=warp.least_jacobian(),
        local_correlation=correlation,
    )
