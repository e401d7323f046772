from pathlib import Path
from typing import Annotated, NamedTuple


class GreyVolume(NamedTuple):
    """The total is the sum of the map, medial wall included."""

    volume: Path
    total_mm3: float


def grey_volume(
    white: Annotated[Path, "White surface."],
    pial: Annotated[Path, "Pial surface, in the same vertex order."],
    *,
    out_dir: Path,
) -> GreyVolume:
    """Give each vertex its share of the volume between white and pial meshes, in mm^3."""
    from morphosphere.io import write_map
    from morphosphere.io.surfaces import hemisphere, read_partner, read_surface, vertex_order
    from morphosphere.surface.measures import volume

    inner = read_surface(white, topology="any")
    values = volume.grey_volume(inner, read_partner(pial, white, inner))
    side, order = hemisphere(white, pial), vertex_order(white, pial)
    path = write_map(out_dir / "volume.shape.gii", values, side, order=order)
    return GreyVolume(path, values.sum())
