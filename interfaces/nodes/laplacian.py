from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments.common import Mask, Rings, Values


class Laplacian(NamedTuple):
    """A map, in the input's unit per mm^2."""

    laplacian: Path


def laplacian(
    surface: Annotated[Path, "Surface, in mm."],
    values: Values,
    *,
    out_dir: Path,
    method: Annotated[
        Literal["cotangent", "local"], "Cotangent weights, or a local quadratic fit."
    ] = "cotangent",
    mask: Mask = None,
    rings: Rings = 2,
) -> Laplacian:
    """Apply the Laplace-Beltrami operator to a map. Vertices that need masked values get NaN."""
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map
    from morphosphere.studies.surfaces.masked_maps import read_masked
    from morphosphere.surface import cotangent_laplacian, local_laplacian

    mesh, side = read_surface(surface, topology="any"), hemisphere(surface, values, mask)
    operator = local_laplacian(mesh, rings) if method == "local" else cotangent_laplacian(mesh)
    result = operator @ read_masked(values, mesh, mask, side)
    order = vertex_order(surface, values, mask)
    return Laplacian(write_map(out_dir / "laplacian.shape.gii", result, side, order=order))
