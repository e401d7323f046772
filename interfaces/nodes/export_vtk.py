from pathlib import Path
from typing import Annotated, NamedTuple


class VtkSurface(NamedTuple):
    """One file, which holds the maps too."""

    surface: Path


def export_vtk(
    surface: Annotated[Path, "Surface to export."],
    *,
    out_dir: Path,
    maps: Annotated[list[Path] | None, "Per-vertex maps to store with it."] = None,
    names: Annotated[list[str] | None, "A name for each map; else taken from its file."] = None,
) -> VtkSurface:
    """Write a surface and its maps as VTK polydata, for 3D Slicer."""
    from morphosphere.io import hemisphere, read_map, read_surface, write_vtk
    from morphosphere.studies.surfaces.map_names import named_maps

    named = named_maps(maps or [], names)
    mesh, side = read_surface(surface, topology="any"), hemisphere(surface, *named.values())
    values = {name: read_map(path, mesh.n_vertices, side) for name, path in named.items()}
    return VtkSurface(write_vtk(out_dir / "surface.vtk", mesh, values))
