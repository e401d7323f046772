import numpy as np
import pytest

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_surface
from morphosphere.io.vtk import write_vtk

MESH = icosphere(1).with_vertices(icosphere(1).vertices * [3, 2, 1] + [10, -20, 30])


def test_binary_files_open_in_ras_whichever_frame_they_name(tmp_path):
    path = write_vtk(tmp_path / "a.vtk", MESH, {"x": MESH.vertices})
    np.testing.assert_array_equal(read_surface(path).faces, MESH.faces)
    np.testing.assert_allclose(read_surface(path).vertices, MESH.vertices, 1e-6)
    path.write_bytes(path.read_bytes().replace(b"SPACE=RAS", b"SPACE=LPS"))
    np.testing.assert_allclose(read_surface(path).vertices, MESH.vertices * [-1, -1, 1], 1e-6)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="may be truncated"):
        read_surface(path)


def test_a_real_text_file_of_version_5(data):
    mesh = read_surface(data / "sudmex/left-caudate.vtk")
    assert (mesh.n_vertices, len(mesh.faces)) == (3440, 6876)
    np.testing.assert_array_equal(mesh.vertices[0], np.float32([146.35, 132.152, 101.725]))
