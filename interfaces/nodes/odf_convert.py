from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments.diffusion import OdfImage


class Converted(NamedTuple):
    """The image, and a JSON file that names its basis and axes."""

    odf: Path
    sidecar: Path


def odf_convert(
    odf: OdfImage,
    *,
    out_dir: Path,
    basis: Annotated[
        Literal["descoteaux07-legacy", "descoteaux07", "tournier07", "tournier07-legacy"],
        "DIPY's name for it; its functions default to the first.",
    ] = "descoteaux07-legacy",
    axes: Annotated[
        Literal["image", "world"], "DIPY tracks and draws along the image's axes."
    ] = "image",
) -> Converted:
    """Write ODFs in one of DIPY's bases."""
    import numpy as np

    from morphosphere.core.volume import Volume
    from morphosphere.diffusion.even_harmonics import degree_of, turn_odf
    from morphosphere.io import to_dipy_basis, write_image
    from morphosphere.io.dwimaps import harmonic_encoding
    from morphosphere.io.files import write_json
    from morphosphere.studies.diffusion.images import read_odfs

    image, about = read_odfs(odf)
    values = image.values
    if axes == "image":
        values = turn_odf(values, np.transpose(image.axes))
    encoding = harmonic_encoding(degree_of(values), basis, "ijk" if axes == "image" else "xyz")
    converted = Volume(to_dipy_basis(values, basis), image.affine)
    return Converted(
        odf=write_image(out_dir / "dipy_odf.nii.gz", converted, encoding),
        sidecar=write_json(out_dir / "dipy_odf.json", about | encoding),
    )
