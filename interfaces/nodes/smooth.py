from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Amount, Mask, Values

_WIDEST = 1.5  # Lengths of the surface.


class SmoothedMap(NamedTuple):
    """The vertices that are left out are NaN in the map."""

    smoothed: Path
    vertices_left_out: int


def smooth(
    surface: Annotated[Path, "Surface to smooth along, in mm."],
    values: Values,
    *,
    out_dir: Path,
    fwhm: Annotated[float, "Full width at half maximum, in mm."] = 10.0,
    mask: Mask = None,
    amount: Amount = False,
) -> SmoothedMap:
    """Smooth a map by heat diffusion. Masked vertices never enter, and come out as NaN."""
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map
    from morphosphere.studies.surfaces.masked_maps import read_masked
    from morphosphere.surface import heat_smooth

    mesh, side = read_surface(surface, topology="any"), hemisphere(surface, values, mask)
    if fwhm > _WIDEST * (length := mesh.length):
        raise InputError(
            f"{surface} is only {length:.3g} mm long, so a kernel of {fwhm:g} mm would flatten the "
            "map. Give a surface in mm, or a smaller --fwhm."
        )
    result = heat_smooth(mesh, read_masked(values, mesh, mask, side), fwhm, amount=amount)
    left_out = np.isnan(result).reshape(mesh.n_vertices, -1).any(axis=1).sum()
    order = vertex_order(surface, values, mask)
    return SmoothedMap(
        write_map(out_dir / "smoothed.shape.gii", result, side, order=order), int(left_out)
    )
