from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import OptionalHemi, Surface


class ImportedSurface(NamedTuple):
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
) -> ImportedSurface:
    """Check a surface's topology, and write it as GIFTI in scanner RAS, wound outward."""
    from morphosphere.io.gifti import write_surface
    from morphosphere.io.surfaces import hemisphere, read_partner, read_surface

    side = hemisphere(surface, like, given=hemi)
    mesh = read_surface(surface)
    if like:
        read_partner(surface, like, read_surface(like, topology="any"))
    path = write_surface(out_dir / "surface.surf.gii", mesh, side)
    return ImportedSurface(path, mesh.n_vertices, mesh.face_areas.sum(), mesh.volume)
