from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Surface


class Inflated(NamedTuple):
    """Both are in the surface's order of vertices."""

    inflated: Path
    depth: Path


def inflate(surface: Surface, *, out_dir: Path) -> Inflated:
    """Inflate a surface, and measure sulcal depth in mm, positive in sulci."""
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map, write_surface
    from morphosphere.surface import inflation

    found, side = inflation.inflate(read_surface(surface)), hemisphere(surface)
    order = vertex_order(surface)
    return Inflated(
        write_surface(out_dir / "inflated.surf.gii", found.inflated, side, "Inflated", order=order),
        write_map(out_dir / "depth.shape.gii", found.depth, side, order=order),
    )
