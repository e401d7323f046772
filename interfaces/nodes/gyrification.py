from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.measures import BALL_MM, Ball


class Gyrification(NamedTuple):
    """``depth`` is as from sulcal-depth. ``global_index`` is the whole area over the hull's."""

    gyrification: Path
    depth: Path
    global_index: float
    hull_area_mm2: float
    ball_mm: float


def gyrification(
    pial: Annotated[Path, "Closed pial surface, in mm."],
    *,
    out_dir: Path,
    radius: Annotated[float, "Radius in mm of the discs on the hull."] = 25.0,
    ball: Ball = BALL_MM,
) -> Gyrification:
    """Measure Schaer's local gyrification index: pial area over that of the outer hull above it."""
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map
    from morphosphere.surface import local_gyrification, outer_hull

    mesh = read_surface(pial, topology="closed")
    hull, side, order = outer_hull(mesh, ball), hemisphere(pial), vertex_order(pial)
    index, area = local_gyrification(mesh, hull, radius=radius), hull.surface.face_areas.sum()
    return Gyrification(
        write_map(out_dir / "gyrification.shape.gii", index, side, order=order),
        write_map(out_dir / "depth.shape.gii", hull.depth, side, order=order),
        global_index=mesh.face_areas.sum() / area,
        hull_area_mm2=area,
        ball_mm=hull.ball,
    )
