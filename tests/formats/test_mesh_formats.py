"""Meshes as other programs write them. VTK's own writers and nibabel are the peers."""

import struct

import numpy as np
import pytest
from nibabel.freesurfer import io as freesurfer
from vtkmodules import vtkFiltersCore, vtkIOGeometry, vtkIOLegacy, vtkIOPLY, vtkIOXML
from vtkmodules.vtkCommonCore import vtkStringArray

from morphosphere.core import InputError
from morphosphere.io import read_map, read_surface, write_map
from morphosphere.io.mesh_files import read_mesh_and_maps
from morphosphere.io.surfaces import hemisphere
from morphosphere.io.vtk import write_vtk
from shapes import ellipsoid

MESH = ellipsoid(2).with_vertices(ellipsoid(2).vertices + np.array([-25, -18, 10]))
LPS = np.array([-1, -1, 1])
CUBE = np.array([[x, y, z] for x in (0, 9) for y in (0, 9) for z in (0, 9)], float)
SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)


def triangles(faces):
    """Whichever corner and face come first."""
    return sorted(tuple(np.roll(face, -face.argmin())) for face in faces)


def rows(start, array):
    return "".join(f"{start}{' '.join(map(str, row))}\n" for row in array.tolist())


def written(path, writer, cells="polygons", space=None):
    reader = vtkIOLegacy.vtkPolyDataReader(file_name=str(write_vtk(path.with_name("0.vtk"), MESH)))
    reader.Update()
    data = reader.GetOutput()
    if cells != "polygons":
        step = (
            vtkFiltersCore.vtkStripper if cells == "strips" else vtkFiltersCore.vtkAppendFilter
        )()
        step.SetInputData(data)
        step.Update()
        data = step.GetOutput()
    if space:
        field = vtkStringArray()
        field.SetName("SPACE")
        field.InsertNextValue(space)
        data.GetFieldData().AddArray(field)
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def assert_is_the_mesh(path, signs=1):
    mesh = read_surface(path, topology="any")
    # Text formats keep six digits.
    np.testing.assert_allclose(mesh.vertices, MESH.vertices * signs, atol=1e-3)
    assert triangles(mesh.faces) == triangles(MESH.faces)


@pytest.mark.parametrize("cells", ["polygons", "strips", "grid"])
@pytest.mark.parametrize("version", [42, 51])
@pytest.mark.parametrize("encoding", [1, 2])
def test_legacy_vtk_from_slicer(cells, version, encoding, tmp_path):
    writer = vtkIOLegacy.vtkDataSetWriter(
        file_version=version, file_type=encoding, header="3D Slicer output. SPACE=LPS"
    )
    assert_is_the_mesh(written(tmp_path / "a.vtk", writer, cells), LPS)


@pytest.mark.parametrize(("space", "signs"), [("LPS", LPS), ("RAS", 1), (None, 1)])
@pytest.mark.parametrize("mode", [0, 1, 2])
def test_vtp_names_its_frame_in_a_field(space, signs, mode, tmp_path):
    writer = vtkIOXML.vtkXMLPolyDataWriter(data_mode=mode)
    assert_is_the_mesh(written(tmp_path / "a.vtp", writer, space=space), signs)


@pytest.mark.parametrize("encoding", [1, 2])
def test_ply_and_stl_from_slicer(encoding, tmp_path):
    ply = vtkIOPLY.vtkPLYWriter(file_type=encoding)
    ply.AddComment("SPACE=LPS")
    assert_is_the_mesh(written(tmp_path / "a.ply", ply), LPS)
    stl = vtkIOGeometry.vtkSTLWriter(file_type=encoding, header="3D Slicer output. SPACE=LPS")
    mesh = read_surface(written(tmp_path / "a.stl", stl))
    assert mesh.n_vertices == MESH.n_vertices
    np.testing.assert_allclose(
        mesh.vertices[mesh.faces], MESH.vertices[MESH.faces] * LPS, atol=1e-3
    )


def test_an_obj_keeps_its_vertex_order_whatever_its_normals(tmp_path):
    faces = [" ".join(f"{v + 1}//{k % 2 + 1}" for v in face) for k, face in enumerate(MESH.faces)]
    body = rows("v ", MESH.vertices) + "vn 0 0 1\nvn 0 1 0\nf " + "\nf ".join(faces)
    (path := tmp_path / "a.obj").write_text(body)
    assert_is_the_mesh(path)
    path.write_text(f"# 3D Slicer output. SPACE=LPS\n{body}")
    assert_is_the_mesh(path, LPS)
    path.write_text(f"# SPACE=IJK\n{body}")
    with pytest.raises(InputError, match="in 'IJK'"):
        read_surface(path)


def test_a_mesh_from_itk_is_in_lps(tmp_path):
    writer = vtkIOLegacy.vtkDataSetWriter(header="File written by itkPolyDataMeshIO")
    assert_is_the_mesh(written(tmp_path / "a.vtk", writer), LPS)


def test_quads_enclose_the_volume_of_their_cube(tmp_path):
    (tmp_path / "a.off").write_text("OFF\n8 6 0\n" + rows("", CUBE) + rows("4 ", SIDES))
    counts = b"\0\0\x08\0\0\x06"
    quads = b"".join(int(corner).to_bytes(3) for corner in SIDES.ravel())
    for name, start in {
        "lh.new": b"\xff\xff\xfd" + counts + CUBE.astype(">f4").tobytes(),
        "lh.old": b"\xff\xff\xff" + counts + (100 * CUBE).astype(">i2").tobytes(),
    }.items():
        (tmp_path / name).write_bytes(start + quads)
    for name in ("a.off", "lh.new", "lh.old"):
        mesh = read_surface(tmp_path / name)
        np.testing.assert_array_equal(mesh.vertices, CUBE)
        assert mesh.volume == pytest.approx(9**3)
    with pytest.raises(InputError, match="is a surface"):
        read_map(tmp_path / "lh.old")


def test_a_grid_of_solids_is_refused(tmp_path):
    start = "# vtk DataFile Version 4.2\nx\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 8 float\n"
    cells = "CELLS 1 5\n4 0 1 2 4\nCELL_TYPES 1\n10\n"
    (tmp_path / "a.vtk").write_text(start + rows("", CUBE) + cells)
    with pytest.raises(InputError, match="solid"):
        read_surface(tmp_path / "a.vtk")


@pytest.mark.parametrize("place", [b"site=A", b"\xe9tude", b"a\\b c"])
@pytest.mark.parametrize("is_scanner", [False, True])
def test_the_path_in_a_footer_plays_no_part(place, is_scanner, tmp_path):
    footer = {"head": [2, 0, 20], "valid": "1", "filename": "/PLACE/wm.mgz", "volume": [256] * 3}
    footer |= {"voxelsize": [1] * 3, "xras": [-1, 0, 0], "yras": [0, 0, -1], "zras": [0, 1, 0]}
    footer["cras"] = centre = np.array([5, 20, -12])
    freesurfer.write_geometry(
        path := tmp_path / "lh.white", MESH.vertices, MESH.faces, "PLACE", footer
    )
    flags = struct.pack(">3i", 2, 0, 20), struct.pack(">3i", 2, is_scanner, 20)
    start, _, end = path.read_bytes().replace(b"PLACE", place).rpartition(flags[0])
    path.write_bytes(start + flags[1] + end)
    expected = MESH.vertices if is_scanner else MESH.vertices + centre
    np.testing.assert_allclose(read_surface(path).vertices, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "writer"),
    [
        ("text.ply", vtkIOPLY.vtkPLYWriter(file_type=1)),
        ("binary.ply", vtkIOPLY.vtkPLYWriter(file_type=2)),
        ("a.stl", vtkIOGeometry.vtkSTLWriter(file_type=2)),
        ("a.vtp", vtkIOXML.vtkXMLPolyDataWriter()),
    ],
)
def test_a_cut_file_is_refused_even_if_it_crashes_vtk(name, writer, tmp_path, capfd):
    whole = (path := written(tmp_path / name, writer)).read_bytes()
    for share in (0.05, 0.4, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match="truncated"):
            read_surface(path, topology="any")
    assert capfd.readouterr() == ("", "")


def test_maps_come_back_from_a_vtk_file(tmp_path):
    path = write_vtk(tmp_path / "a.vtk", MESH, {"my map": MESH.vertices[:, 0]})
    np.testing.assert_allclose(read_mesh_and_maps(path)[1]["my map"], MESH.vertices[:, 0], 1e-6)


def test_no_map_is_laid_on_an_stl_file(tmp_path):
    surface = written(tmp_path / "a.stl", vtkIOGeometry.vtkSTLWriter())
    with pytest.raises(InputError, match="does not number its vertices"):
        hemisphere(surface, write_map(tmp_path / "a.shape.gii", MESH.vertices[:, 0]))
