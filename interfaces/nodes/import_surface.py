from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import OptionalHemi, Surface


class ImportedSurface(NamedTuple):
    """The surface as GIFTI, and its size."""

    surface: Path
    vertices: int
    area_mm2: float
    volume_mm3: float


def import_surface(
    surface: Surface,
    *,
    out_dir: Path,
    like: Annotated[Path | None, "Surface whose vertex order and frame it must share."] = None,
    hemi: OptionalHemi = None,
    volume: Annotated[
        Path | None, "The scan's T1w image or segmentation, to settle the frame."
    ] = None,
) -> ImportedSurface:
    """Check a surface's topology, and write it as GIFTI in scanner RAS, wound outward."""
    from morphosphere.io.gifti import coordinate_space, write_surface
    from morphosphere.io.surfaces import hemisphere, read_partner, read_surface, vertex_order
    from morphosphere.studies.surfaces.frames import placed_on

    side = hemisphere(surface, like, given=hemi)
    first = read_surface(like, topology="any") if like else None
    mesh = placed_on(volume, surface, first) if volume else read_surface(surface)
    if like and first:
        read_partner(surface, like, first, mesh)
    order = vertex_order(surface, like)
    path = write_surface(
        out_dir / "surface.surf.gii", mesh, side, space=coordinate_space(surface), order=order
    )
    return ImportedSurface(path, mesh.n_vertices, mesh.face_areas.sum(), mesh.volume)
