from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Mask, OptionalHemi, Surface, Values


class ImportedMap(NamedTuple):
    """``mean`` is over the vertices that have a value, without weights."""

    values: Path
    sign_reversed: bool
    mean: float | None


def import_map(
    surface: Surface,
    values: Values,
    *,
    out_dir: Path,
    mask: Mask = None,
    folding: Annotated[
        bool, "The map is curv or sulc: make it positive in sulci, judging by the surface."
    ] = False,
    hemi: OptionalHemi = None,
) -> ImportedMap:
    """Write a per-vertex map as GIFTI, with NaN on the medial wall."""
    import numpy as np

    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map
    from morphosphere.studies.surfaces.masked_maps import read_masked
    from morphosphere.surface.quadric import rises_with_convexity

    side = hemisphere(surface, values, mask, given=hemi)
    mesh = read_surface(surface, topology="closed" if folding else "any")
    data = read_masked(values, mesh, mask, side, single=folding)
    reverse = folding and rises_with_convexity(mesh, data)
    data = -data if reverse else data
    known = data[np.isfinite(data)]
    mean = float(known.mean()) if known.size else None
    order = vertex_order(surface, values, mask)
    return ImportedMap(
        write_map(out_dir / "values.shape.gii", data, side, order=order), reverse, mean
    )
