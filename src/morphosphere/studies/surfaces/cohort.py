"""The surfaces that a table lists, each with a spherical map, read one at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.io.gifti import write_sphere
from morphosphere.io.surfaces import hemisphere, read_sphere, read_surface
from morphosphere.io.tables import read_table
from morphosphere.surface.mapping.sphere_map import sphere_map


class SurfaceCohort(Sequence[tuple[Mesh, Mesh]]):
    """Checks every file first. Missing spheres are then made, and kept in ``scratch``."""

    def __init__(self, table: Path, hemi: str, scratch: Path) -> None:
        rows = read_table(table, "surface")
        if None in rows["surface"]:
            place = rows.places[rows["surface"].index(None)]
            raise InputError(f"{place}, column surface: the value is missing.")
        given = rows["sphere"] if rows.find("sphere") else [None] * len(rows)
        spheres = dict(zip(map(str, rows["surface"]), given, strict=True))
        self.names = sorted(spheres)
        pairs = [
            (table.parent / name, table.parent / sphere if (sphere := spheres[name]) else None)
            for name in self.names
        ]
        for surface, sphere_file in pairs:
            hemisphere(surface, sphere_file, given=hemi)
            mesh = read_surface(surface)
            if sphere_file:
                read_sphere(sphere_file, of=mesh)
        self._files = [
            (surface, sphere_file or _mapped(surface, scratch / f"{index}.surf.gii"))
            for index, (surface, sphere_file) in enumerate(pairs)
        ]

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        surface, sphere = self._files[index]
        return read_surface(surface), read_sphere(sphere)


def _mapped(surface: Path, destination: Path) -> Path:
    return write_sphere(destination, sphere_map(read_surface(surface)).sphere)
