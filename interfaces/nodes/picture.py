from pathlib import Path
from typing import Annotated

from morphosphere.core.errors import InputError
from morphosphere.interfaces.arguments.common import Drawn, Mask
from morphosphere.interfaces.arguments.figures import Alpha, Legend, Limit, Signed
from morphosphere.studies.glm.results import ALPHA

_MOST_ZOOM = 6


def picture(
    surface: Annotated[Path, "Surface to draw."],
    *,
    out_dir: Path,
    values: Annotated[Path | None, "Map to colour it by."] = None,
    labels: Annotated[Path | None, "Parcellation to colour it by."] = None,
    mask: Mask = None,
    legend: Legend = "",
    signed: Signed = False,
    limit: Limit = None,
    p_values: Annotated[Path | None, "Colour only where this map is at most alpha."] = None,
    alpha: Alpha = ALPHA,
    shading: Annotated[Path | None, "Sulcal depth, to darken the uncoloured sulci."] = None,
    pieces: Annotated[Path | None, "Labels of separate structures, to draw one by one."] = None,
    zoom: Annotated[int, "Times the usual size; 3 suits a printed page."] = 1,
) -> Drawn:
    """Draw one surface from the side and from the middle, for a quick look."""
    from morphosphere.io import read_labels
    from morphosphere.plotting.surfaces import piece_panels, write_sheet, write_views
    from morphosphere.studies.surfaces.painting import Layers, painted

    if not 1 <= zoom <= _MOST_ZOOM:
        raise InputError(f"zoom must be 1 to {_MOST_ZOOM}, not {zoom}.")
    layers = Layers(surface, values, labels, mask, p_values, shading)
    ((_, side, mesh, colours),), scale = painted([layers], legend, signed, limit, alpha)
    path = out_dir / "picture.png"
    if pieces:
        panels = piece_panels(mesh, colours, read_labels(pieces, mesh.n_vertices))
        width = 160 if len(panels) > 4 else 300
        return Drawn(write_sheet(path, panels, 8, width, scale, zoom=zoom))
    return Drawn(write_views(path, mesh, colours, side, scale, zoom=zoom))
