from pathlib import Path
from typing import Annotated, NamedTuple


class VtkSurface(NamedTuple):
    surface: Path


def export_vtk(
    surface: Annotated[Path, "Surface to export."],
    *,
    out_dir: Path,
    maps: Annotated[list[Path] | None, "Per-vertex maps to store with it."] = None,
    names: Annotated[list[str] | None, "A name for each map; else taken from its file."] = None,
) -> VtkSurface:
    """Write a surface and its maps as VTK polydata, for 3D Slicer."""
    from morphosphere.core.errors import InputError
    from morphosphere.io.surfaces import hemisphere, measure_name, read_map, read_surface
    from morphosphere.io.vtk import write_vtk

    maps = maps or []
    names = names or [measure_name(path) for path in maps]
    if len(names) != len(maps) or len(set(names)) != len(names):
        raise InputError(
            f"each of the {len(maps)} maps needs a name of its own, but the names are: "
            f"{', '.join(names)}. Give one for each with --names."
        )
    mesh, side = read_surface(surface, topology="any"), hemisphere(surface, *maps)
    values = {n: read_map(path, mesh.n_vertices, side) for n, path in zip(names, maps, strict=True)}
    return VtkSurface(write_vtk(out_dir / "surface.vtk", mesh, values))
