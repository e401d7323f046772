"""Write legacy VTK polydata, for 3D Slicer and ParaView."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from urllib.parse import quote

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh

# Slicer takes a mesh for LPS unless its title line says otherwise.
_HEADER = "# vtk DataFile Version 3.0\nmorphosphere SPACE=RAS\nBINARY\nDATASET POLYDATA\n"
_LONGEST_NAME = 255


def write_vtk(
    path: Path | str, mesh: Mesh, point_data: Mapping[str, Floats] = MappingProxyType({})
) -> Path:
    """Write a mesh in scanner RAS, with named per-vertex arrays (n,) or (n, components)."""
    path = Path(path)
    cells = np.column_stack([np.full(len(mesh.faces), 3), mesh.faces])
    parts = [
        _HEADER.encode(),
        _section(f"POINTS {mesh.n_vertices} float", mesh.vertices.astype(">f4").tobytes()),
        _section(f"POLYGONS {len(cells)} {cells.size}", cells.astype(">i4").tobytes()),
    ]
    if point_data:
        parts.append(f"POINT_DATA {mesh.n_vertices}\nFIELD FieldData {len(point_data)}\n".encode())
        parts += [_field(name, values, mesh.n_vertices) for name, values in point_data.items()]
    path.write_bytes(b"".join(parts))
    return path


def _section(title: str, content: bytes) -> bytes:
    return b"%s\n%s\n" % (title.encode(), content)


def _field(name: str, values: Floats, n_vertices: int) -> bytes:
    word = quote(name, safe="")
    if not 0 < len(word) <= _LONGEST_NAME:
        raise InputError(f"a map's name needs 1 to {_LONGEST_NAME} characters, unlike {name!r}.")
    if len(values) != n_vertices:
        raise InputError(
            f"{name} has {len(values)} values, but the surface has {n_vertices} vertices."
        )
    columns = np.asarray(values, ">f4").reshape(n_vertices, -1)
    return _section(f"{word} {columns.shape[1]} {n_vertices} float", columns.tobytes())
