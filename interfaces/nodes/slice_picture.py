from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.figures import Figures, Legend, Limit, Pdf, Signed
from morphosphere.studies.glm.results import ALPHA


def slice_picture(
    background: Annotated[Path, "Image to draw in grey."],
    values: Annotated[Path, "Map on its grid, to draw in colour where it is not zero."],
    *,
    out_dir: Path,
    p_values: Annotated[Path | None, "Colour only where these are 0.05 or less."] = None,
    signed: Signed = False,
    legend: Legend = "",
    limit: Limit = None,
    pdf: Pdf = False,
) -> Figures:
    """Draw a map over an image, cut through its peak or through each significant cluster."""
    import numpy as np

    from morphosphere.core.arrays import Floats
    from morphosphere.io.files import naming
    from morphosphere.io.images import on_grid, read_image
    from morphosphere.plotting import colour_scale, write_overlay

    ground = read_image(background).upright()

    def read(path: Path) -> Floats:
        with naming(path):
            image = on_grid(read_image(path), ground.grid, ground.affine, background.name)
        return np.asarray(np.nan_to_num(image.values))

    shown = read(values)
    limit = abs(limit or float(np.abs(shown).max()))
    scale = colour_scale(shown, legend, signed=signed, limit=limit)
    visible = (shown != 0) & (read(p_values) <= ALPHA if p_values else True)
    path, clusters = out_dir / "picture.png", bool(p_values)
    write_overlay(path, ground, shown, visible, scale, clusters=clusters, pdf=pdf)
    return Figures.of(path, pdf=pdf)
