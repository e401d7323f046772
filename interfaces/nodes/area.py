from pathlib import Path
from typing import Annotated, NamedTuple


class Area(NamedTuple):
    """The total is the sum of the map."""

    area: Path
    total_mm2: float


def area(surface: Annotated[Path, "Surface, in mm."], *, out_dir: Path) -> Area:
    """Give each vertex a third of the area of its triangles, in mm^2."""
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map

    areas = read_surface(surface, topology="any").vertex_areas
    order = vertex_order(surface)
    return Area(
        write_map(out_dir / "area.shape.gii", areas, hemisphere(surface), order=order), areas.sum()
    )
