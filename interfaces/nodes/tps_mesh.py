from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Lookup, MaxChange


class SplineBoundary(NamedTuple):
    """The distances are those of the points from the surface."""

    surface: Path
    volume_mm3: float
    points: int
    knots: int
    mean_distance_mm: float
    max_distance_mm: float
    added_mm3: float
    removed_mm3: float
    handles: int
    cavities: int
    islands: int


def tps_mesh(
    boundary: Annotated[
        Path, "Table of x, y, z in RAS mm, with nx, ny, nz if known; Slicer's points; or tracings."
    ],
    *,
    out_dir: Path,
    labels: Annotated[list[str] | None, "For a label map: the traced numbers or names."] = None,
    lookup: Lookup = None,
    smoothing: Annotated[float, "Weight of the bending energy, in mm; 0 interpolates."] = 0.2,
    spacing: Annotated[float | None, "Edge length in mm; else set by the extent."] = None,
    max_change: MaxChange = 0.1,
) -> SplineBoundary:
    """Fit a closed thin-plate-spline surface to boundary points or sparse slice tracings."""
    from morphosphere.core.sizes import require_millimetres
    from morphosphere.io import write_surface
    from morphosphere.io.files import naming
    from morphosphere.io.images import is_volume
    from morphosphere.studies.points.files import read_points
    from morphosphere.studies.segmentation.label_images import boundary_points
    from morphosphere.surface.meshing.thin_plate import spline_surface

    with naming(boundary):
        if is_volume(boundary) or labels or lookup:
            points, normals = boundary_points(boundary, labels, lookup)
        else:
            points, normals = read_points(boundary)
        if len(points) > 1:
            require_millimetres(points)
        found = spline_surface(
            points, normals, smoothing=smoothing, spacing=spacing, max_change=max_change
        )
    return SplineBoundary(
        surface=write_surface(out_dir / "surface.surf.gii", found.mesh, order=None),
        volume_mm3=found.mesh.volume,
        points=len(points),
        knots=found.knots,
        mean_distance_mm=float(found.distances.mean()),
        max_distance_mm=float(found.distances.max()),
        added_mm3=found.sampled.added,
        removed_mm3=found.sampled.removed,
        handles=found.sampled.repair.handles,
        cavities=found.sampled.repair.cavities,
        islands=found.sampled.repair.islands,
    )
