from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.figures import Alpha, Figures, Legend, Limit, Pdf, Signed
from morphosphere.studies.glm.results import ALPHA


def plot_surfaces(
    surfaces: Annotated[list[Path], "Hemispheres or structures, in one space."],
    *,
    out_dir: Path,
    values: Annotated[list[Path] | None, "A map for each, to colour it by."] = None,
    labels: Annotated[list[Path] | None, "A parcellation for each, to colour it by."] = None,
    masks: Annotated[list[Path] | None, "The vertices to colour, for each."] = None,
    p_values: Annotated[list[Path] | None, "Colour only where these are at most alpha."] = None,
    shadings: Annotated[list[Path] | None, "Sulcal depth for each, to darken the sulci."] = None,
    pieces: Annotated[list[Path] | None, "Labels that divide each into structures."] = None,
    names: Annotated[list[str] | None, "For each, such as 'left caudate'."] = None,
    views: Annotated[
        list[str] | None,
        "lateral, medial, left-medial and the like, left, right, above, below, front, behind, or "
        "AZIMUTH,ELEVATION in degrees.",
    ] = None,
    axes: Annotated[str | None, "Where x, y and z point, if not to RAS: LPS, for one."] = None,
    apart: Annotated[bool, "Draw each structure alone, so that none hides another."] = False,
    legend: Legend = "",
    signed: Signed = False,
    limit: Limit = None,
    alpha: Alpha = ALPHA,
    pdf: Pdf = False,
) -> Figures:
    """Draw maps on hemispheres or structures, in their places and from any side, for a paper."""
    from morphosphere.core.errors import InputError
    from morphosphere.plotting.anatomy import write_anatomy
    from morphosphere.plotting.orientation import turned_to_ras
    from morphosphere.studies.surfaces.painting import Layers, named, painted, pieces_of, usual_name

    maps = {"values": values, "labels": labels, "masks": masks}
    maps |= {"p-values": p_values, "shadings": shadings}
    for option, given in {**maps, "pieces": pieces, "names": names}.items():
        if given and len(given) != len(surfaces):
            raise InputError(
                f"{option} takes one entry for each of the {len(surfaces)} surface(s), in their "
                f"order, but has {len(given)}."
            )
    layers = [
        Layers(surface, *(given[index] if given else None for given in maps.values()))
        for index, surface in enumerate(surfaces)
    ]
    bodies, scale = painted(layers, legend, signed, limit, alpha)
    if pieces:
        bodies = [part for pair in zip(bodies, pieces, strict=True) for part in pieces_of(*pair)]
    else:
        names = names or [usual_name(*pair) for pair in zip(bodies, surfaces, strict=True)]
        bodies = [named(*own) for own in zip(bodies, names, surfaces, strict=True)]
    bodies = turned_to_ras(bodies, axes) if axes else bodies
    path = write_anatomy(out_dir / "picture.png", bodies, scale, views, apart=apart, pdf=pdf)
    return Figures.of(path, pdf=pdf)
