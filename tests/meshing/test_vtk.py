import numpy as np
import pytest

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.export_vtk import export_vtk
from morphosphere.io import write_map, write_surface

MESH = icosphere(1).with_vertices(icosphere(1).vertices * [3, 2, 1] + [10, -20, 30])


def test_the_file_follows_the_legacy_format_and_tells_slicer_its_frame(tmp_path):
    surface = write_surface(tmp_path / "a.surf.gii", MESH)
    maps = [write_map(tmp_path / "a.func.gii", MESH.vertices[:, 0])]
    maps.append(write_map(tmp_path / "b.func.gii", MESH.vertices))
    written = export_vtk(surface, out_dir=tmp_path, maps=maps, names=["x in mm", "place"]).surface
    expected = [
        "# vtk DataFile Version 3.0",
        "morphosphere SPACE=RAS",
        "BINARY",
        "DATASET POLYDATA",
        "POINTS 42 float",
        MESH.vertices.astype(">f4"),
        "POLYGONS 80 320",
        np.insert(MESH.faces, 0, 3, axis=1).astype(">i4"),
        "POINT_DATA 42",
        "FIELD FieldData 2",
        "x%20in%20mm 1 42 float",
        MESH.vertices[:, 0].astype(">f4"),
        "place 3 42 float",
        MESH.vertices.astype(">f4"),
    ]
    lines = [part.encode() if isinstance(part, str) else part.tobytes() for part in expected]
    assert written.read_bytes() == b"\n".join(lines) + b"\n"


def test_maps_must_fit_and_have_names_of_their_own(tmp_path):
    surface = write_surface(tmp_path / "a.surf.gii", MESH)
    short = write_map(tmp_path / "a.func.gii", np.zeros(12))
    with pytest.raises(InputError, match="12 values"):
        export_vtk(surface, out_dir=tmp_path, maps=[short])
    with pytest.raises(InputError, match="a name of its own"):
        export_vtk(surface, out_dir=tmp_path, maps=[short, short])
