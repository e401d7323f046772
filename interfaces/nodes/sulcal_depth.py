from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments.common import Surface
from morphosphere.interfaces.arguments.measures import BALL_MM, Ball


class HullDepth(NamedTuple):
    """``ball_mm`` is less than was asked for if the surface is not twice as wide."""

    depth: Path
    hull: Path
    ball_mm: float


def sulcal_depth(surface: Surface, *, out_dir: Path, ball: Ball = BALL_MM) -> HullDepth:
    """Measure each vertex's distance in mm below the outer hull, which bridges the sulci."""
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map, write_surface
    from morphosphere.surface import outer_hull

    hull, side = outer_hull(read_surface(surface, topology="closed"), ball), hemisphere(surface)
    return HullDepth(
        write_map(out_dir / "depth.shape.gii", hull.depth, side, order=vertex_order(surface)),
        write_surface(out_dir / "hull.surf.gii", hull.surface, side, order=None),
        hull.ball,
    )
