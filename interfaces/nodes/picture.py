from pathlib import Path
from typing import Annotated

from morphosphere.core.errors import InputError
from morphosphere.interfaces.arguments.common import Drawn, Mask
from morphosphere.studies.glm.results import ALPHA

_MOST_ZOOM = 6


def picture(
    surface: Annotated[Path, "Surface to draw."],
    *,
    out_dir: Path,
    values: Annotated[Path | None, "Map to colour it by."] = None,
    labels: Annotated[Path | None, "Parcellation to colour it by."] = None,
    mask: Mask = None,
    legend: Annotated[str, "Text under the colour bar."] = "",
    signed: Annotated[bool, "Use blue and red about zero."] = False,
    limit: Annotated[
        float | None, "Its size tops the colour scale; else taken from the map."
    ] = None,
    p_values: Annotated[Path | None, "Colour only where this map is at most alpha."] = None,
    alpha: Annotated[float, "Threshold for p-values."] = ALPHA,
    shading: Annotated[Path | None, "Sulcal depth, to darken the uncoloured sulci."] = None,
    pieces: Annotated[Path | None, "Labels of separate structures, to draw one by one."] = None,
    zoom: Annotated[int, "Times the usual size; 3 suits a printed page."] = 1,
) -> Drawn:
    """Draw a surface from the side and from the middle, as a PNG."""
    import numpy as np

    from morphosphere.io import hemisphere, read_labels, read_single_map, read_surface
    from morphosphere.plotting import colour_scale, greys, region_colours, write_sheet, write_views
    from morphosphere.plotting.surfaces import piece_panels
    from morphosphere.studies.surfaces.masked_maps import read_masked

    if not 1 <= zoom <= _MOST_ZOOM:
        raise InputError(f"zoom must be 1 to {_MOST_ZOOM}, not {zoom}.")
    mesh = read_surface(surface, topology="any")
    size, side = mesh.n_vertices, hemisphere(surface, values, labels, mask, p_values, shading)
    sulci = read_single_map(shading, size, side) > 0 if shading else np.zeros(size, bool)
    colours, scale = greys(sulci), None
    if labels:
        colours = region_colours(read_labels(labels, size, side), colours)
    if values:
        data = read_masked(values, mesh, mask, side, single=True)
        scale = colour_scale(data, legend, signed=signed, limit=limit and abs(limit))
        if p_values:
            data[~(read_single_map(p_values, size, side) <= alpha)] = np.nan
        colours = scale.colours(data, colours)
    path = out_dir / "picture.png"
    if pieces:
        panels = piece_panels(mesh, colours, read_labels(pieces, size))
        width = 160 if len(panels) > 4 else 300
        return Drawn(write_sheet(path, panels, 8, width, scale, zoom=zoom))
    return Drawn(write_views(path, mesh, colours, side, scale, zoom=zoom))
