"""What a file says about its frame, template or side is honoured, or the file is refused."""

import json
import re
import shutil
from contextlib import nullcontext
from itertools import permutations
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.cortex_mask import cortex_mask
from morphosphere.interfaces.nodes.export_vtk import export_vtk
from morphosphere.interfaces.nodes.import_sphere import import_sphere
from morphosphere.interfaces.nodes.import_surface import import_surface
from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.interfaces.nodes.resample import resample
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.io import (
    fsaverage_sphere,
    gifti,
    read_map,
    read_mask,
    read_sphere,
    read_surface,
    surface_names,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.io.surfaces import hemisphere
from morphosphere.io.vtk import write_vtk
from morphosphere.studies.points.files import read_points
from shapes import ellipsoid

MESH = ellipsoid(2)
TAG = "CoordinateSystemTransformMatrix"
POINTS = np.array([[-25.0, -18, -10], [3, 4, 5]])
LPS = POINTS * [-1, -1, 1]


def test_a_surface_keeps_the_name_of_its_space(tmp_path):
    named = write_surface(tmp_path / "a.surf.gii", MESH, space="A&B <1>")
    plain = write_surface(tmp_path / "b.surf.gii", MESH)
    assert gifti.coordinate_space(named) == "A&B <1>"
    assert gifti.coordinate_space(import_surface(named, out_dir=tmp_path).surface) == "A&B <1>"
    assert gifti.coordinate_space(plain) is None


def with_transforms(path, shifts):
    listed = "".join(
        f"<{TAG}><DataSpace>NIFTI_XFORM_UNKNOWN</DataSpace><TransformedSpace>NIFTI_XFORM_{space}"
        f"</TransformedSpace><MatrixData>1 0 0 {x}\n0 1 0 0\n0 0 1 0\n0 0 0 1</MatrixData></{TAG}>"
        for space, x in shifts
    )
    text = write_surface(path, MESH).read_text()
    path.write_text(re.sub(f"<{TAG}>.*</{TAG}>", listed, text, flags=re.DOTALL))
    return path


@pytest.mark.parametrize(
    "shifts", list(permutations([("SCANNER_ANAT", 5), ("TALAIRACH", -9), ("MNI_152", 30)]))
)
def test_the_transform_to_the_scanner_is_used_wherever_it_is_listed(shifts, tmp_path):
    found = read_surface(with_transforms(tmp_path / "a.surf.gii", shifts)).vertices
    np.testing.assert_allclose(found - MESH.vertices, [[5, 0, 0]] * len(found), atol=1e-4)


def test_two_transforms_to_the_scanner_must_agree(tmp_path):
    path = with_transforms(tmp_path / "a.surf.gii", [("SCANNER_ANAT", 5), ("SCANNER_ANAT", 6)])
    with pytest.raises(InputError, match="different transforms"):
        read_surface(path)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("lh.sphere.reg", "fsaverage"),
        ("sub-01_hemi-L_desc-reg_sphere.surf.gii", "fsaverage"),
        ("sub-01_hemi-L_space-fsaverage_desc-reg_sphere.surf.gii", "fsaverage"),
        ("tpl-fsLR_space-fsaverage_hemi-L_den-32k_sphere.surf.gii", "fsaverage"),
        ("tpl-fsaverage_den-10k_hemi-L_sphere.surf.gii", "fsaverage"),
        ("100307.L.sphere.reg.native.surf.gii", "fsaverage"),
        ("fs_LR-deformed_to-fsaverage.L.sphere.32k_fs_LR.surf.gii", "fsaverage"),
        ("fsaverage.L.sphere.164k_fs_L.surf.gii", "fsaverage"),
        ("sub-01_hemi-L_space-fsLR_desc-reg_sphere.surf.gii", "fsLR"),
        ("sub-01_hemi-L_desc-msmsulc_sphere.surf.gii", "fsLR"),
        ("100307.L.sphere.MSMAll.native.surf.gii", "fsLR"),
        ("100307.L.sphere.reg.reg_LR.native.surf.gii", "fsLR"),
        ("fs_L-to-fs_LR_fsaverage.L_LR.spherical_std.164k_fs_L.surf.gii", "fsLR"),
        ("sub-01_hemi-L_space-dhcpAsym_desc-reg_sphere.surf.gii", "dhcpasym"),
        ("lh.fsaverage_sym.sphere.reg", "fsaverage_sym"),
        ("lh.rh.sphere.reg", "the other hemisphere"),
        ("lh.sphere", "nothing"),
        ("lh.sphere.surf.gii", "nothing"),
        ("100307.L.sphere.native.surf.gii", "nothing"),
        ("sub-01_hemi-L_space-fsnative_sphere.surf.gii", "nothing"),
        ("sphere.surf.gii", None),
    ],
)
def test_a_spheres_name_says_what_it_is_registered_to(name, template):
    assert surface_names.registration(Path(name)) == template


def test_a_sphere_on_fslr_is_never_taken_for_fsaverages(tmp_path):
    name = "sub-01_hemi-L_space-fsLR_desc-reg_sphere.surf.gii"
    sphere = write_sphere(tmp_path / name, icosphere(2))
    values = write_map(tmp_path / "x.shape.gii", 99 + MESH.vertices[:, 0])
    surface = write_surface(tmp_path / "white.surf.gii", MESH)
    for given in (sphere, import_sphere(surface, sphere, out_dir=tmp_path).sphere):
        with pytest.raises(InputError, match="not registered to fsaverage, but to fsLR"):
            resample(values, given, out_dir=tmp_path)
        with pytest.raises(InputError, match="but to fsLR"):
            cortex_mask(given, hemi="L", out_dir=tmp_path)
    target = write_sphere(tmp_path / "tpl-fsLR_hemi-L_sphere.surf.gii", icosphere(2))
    carried = resample(values, sphere, target=target, out_dir=tmp_path).resampled
    np.testing.assert_allclose(read_map(carried), 99 + MESH.vertices[:, 0], atol=1e-3)


@pytest.mark.parametrize(("name", "is_registered"), [("sphere.reg", True), ("sphere", False)])
def test_a_sphere_that_names_no_template_must_show_it(name, is_registered, data, tmp_path):
    surf = data / "freesurfer/sub-ecog/surf"
    sphere = shutil.copy(surf / f"lh.{name}", tmp_path / "lh.ball")
    with pytest.raises(InputError, match="nothing shows that"):
        resample(surf / "lh.sulc", sphere, out_dir=tmp_path)
    checked = import_sphere(surf / "lh.white", sphere, out_dir=tmp_path).sphere
    with nullcontext() if is_registered else pytest.raises(InputError, match="nothing shows"):
        resample(surf / "lh.sulc", checked, density="10k", out_dir=tmp_path)


def test_fsaverages_own_sphere_is_known_under_any_name(data, tmp_path):
    surf = data / "freesurfer/fsaverage5/surf"
    sphere = shutil.copy(surf / "lh.sphere", tmp_path / "ball")
    found = resample(surf / "lh.sulc", sphere, density="10k", out_dir=tmp_path).resampled
    assert np.corrcoef(read_map(found), read_map(surf / "lh.sulc"))[0, 1] > 0.99


def test_real_fslr_spheres_are_told_apart_under_any_name(data, tmp_path):
    standard = shutil.copy(data / "fslr/L.sphere.32k_fs_LR.surf.gii", tmp_path / "ball.surf.gii")
    deformed = data / "fslr/fs_LR-deformed_to-fsaverage.L.sphere.32k_fs_LR.surf.gii"
    cortex = data / "fslr/L.atlasroi.32k_fs_LR.shape.gii"
    with pytest.raises(InputError, match="but to fsLR"):
        resample(cortex, standard, out_dir=tmp_path)
    found = read_map(resample(cortex, deformed, density="10k", out_dir=tmp_path).resampled) > 0.5
    folder = data / "freesurfer/fsaverage5"
    # The two projects drew their medial walls separately.
    assert np.mean(found == read_mask(folder / "label/lh.cortex.label", 10242)) > 0.97
    arguments = (folder / "surf/lh.thickness", folder / "surf/lh.sphere.reg")
    with pytest.raises(InputError, match="different templates"):
        resample(*arguments, target=standard, out_dir=tmp_path)
    assert len(read_map(resample(*arguments, target=deformed, out_dir=tmp_path).resampled)) == 32492


@pytest.mark.parametrize(
    "name",
    ["s.L.myelin.164k_fs_LR.func.gii", "a_space-fsLR_x.shape.gii", "a_space-onavg_x.shape.gii"],
)
def test_a_map_on_another_template_is_not_taken_for_one_on_fsaverage(name, tmp_path):
    values = write_map(tmp_path / name, np.ones(10242))
    sphere = write_sphere(tmp_path / "sphere.surf.gii", icosphere(2))
    with pytest.raises(InputError, match="not on fsaverage"):
        resample(values, sphere, to_native=True, out_dir=tmp_path)
    with pytest.raises(InputError, match="templates are mixed"):
        hemisphere(values, write_surface(tmp_path / "tpl-fsaverage_white.surf.gii", MESH))


def test_fsaverages_vertex_order_is_known_without_a_name(tmp_path):
    surface = write_surface(tmp_path / "white.surf.gii", fsaverage_sphere("164k"))
    values = write_map(tmp_path / "s.L.myelin.164k_fs_LR.func.gii", np.ones(163842))
    with pytest.raises(InputError, match="fsaverage's order"):
        smooth(surface, values, fwhm=0.1, out_dir=tmp_path)


def test_a_label_of_fsaverage_is_refused_on_a_native_surface(tmp_path):
    path = tmp_path / "lh.V1.label"
    path.write_text("#!ascii label  , from subject fsaverage5 vox2ras=TkReg\n1\n7 0 0 0 0\n")
    assert np.flatnonzero(read_mask(path, 10242)).tolist() == [7]
    with pytest.raises(InputError, match="vertices of fsaverage5"):
        read_mask(path, 140000)


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("s15.rh.thickness.resampled.sub-01.gii", "R"),
        ("R.atlasroi.gii", "R"),
        ("sub01_lh.white.gii", "L"),
        ("lh.rh.thickness.gii", "L"),
        ("mesh.thickness.gii", None),
    ],
)
def test_the_side_in_a_name(name, side, tmp_path):
    assert hemisphere(write_map(tmp_path / name, np.ones(5))) == side


def test_a_name_and_metadata_of_different_sides_are_refused(tmp_path):
    with pytest.raises(InputError, match="named for hemisphere R, but its metadata say L"):
        hemisphere(write_surface(tmp_path / "rh.white.surf.gii", MESH, "L"))


def test_a_mesh_from_first_is_not_called_scanner_ras(tmp_path):
    path = write_vtk(tmp_path / "a.vtk", MESH)
    title = b"this file was written using fslvtkio"
    path.write_bytes(path.read_bytes().replace(b"morphosphere SPACE=RAS", title))
    for node in (import_surface, export_vtk):
        with pytest.raises(InputError, match="FIRST"):
            node(path, out_dir=tmp_path)


def test_a_sphere_that_slicer_saved_in_lps_is_turned_back(tmp_path):
    sphere = icosphere(2)
    path = write_vtk(tmp_path / "a.vtk", sphere.with_vertices(100 * sphere.vertices * [-1, -1, 1]))
    path.write_bytes(path.read_bytes().replace(b"SPACE=RAS", b"SPACE=LPS"))
    np.testing.assert_allclose(read_sphere(path).vertices, sphere.vertices, atol=1e-6)


def test_the_mesh_of_labels_keeps_their_space(tmp_path):
    image = tmp_path / "sub-01_space-MNI152NLin6Asym_dseg.nii.gz"
    nib.save(nib.Nifti1Image(np.pad(np.ones((6, 6, 6), np.uint8), 2), np.eye(4)), image)
    made = label_mesh(image, out_dir=tmp_path, labels=["1"])
    assert gifti.coordinate_space(made.surface) == "MNI152NLin6Asym"


def fcsv(frame, points):
    start = f"# Markups fiducial file version = 5.2\n# CoordinateSystem = {frame}\n"
    start += "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    rows = [f'1,{x},{y},{z},0,0,0,1,1,1,0,"F, 1",,,2,0\n' for x, y, z in points]
    return start + "".join(rows) + "9,0,0,0,0,0,0,1,1,1,0,unplaced,,,0,0\n"


def markups(points, **said):
    placed = [{"position": point} for point in points.tolist()]
    return json.dumps({"markups": [{"controlPoints": placed, **said}]})


def table(header, points):
    return header + "".join(f"\na,{x},{y},{z}" for x, y, z in points)


POINT_FILES = {
    "lps.fcsv": fcsv("LPS", LPS),
    "ras.fcsv": fcsv("RAS", POINTS),
    "0.fcsv": fcsv(0, POINTS),
    "1.fcsv": fcsv(1, LPS),
    "lps.mrk.json": markups(LPS, coordinateSystem="LPS"),
    "um.mrk.json": markups(1000 * POINTS, coordinateSystem="RAS", coordinateUnits="um"),
    "lps.csv": table("label,l,p,s", LPS),
    "ras.csv": table("label,r,a,s", POINTS),
    "plain.csv": table("label,x,y,z", POINTS),
    "titled.csv": table("# CoordinateSystem = LPS\nlabel,x,y,z", LPS),
}


@pytest.mark.parametrize("name", POINT_FILES)
def test_points_come_in_ras_whichever_frame_they_name(name, tmp_path):
    (tmp_path / name).write_text(POINT_FILES[name])
    np.testing.assert_allclose(read_points(tmp_path / name)[0], POINTS)


def test_points_in_voxels_are_refused(tmp_path):
    (tmp_path / "a.fcsv").write_text(fcsv(2, POINTS))
    with pytest.raises(InputError, match="in 'IJK'"):
        read_points(tmp_path / "a.fcsv")


@pytest.fixture(scope="module")
def real(data):
    """A real surface in scanner RAS and as FreeSurfer stores it, and its footer."""
    path = data / "freesurfer/sub-ecog/surf/lh.white"
    stored, _, footer = nib.freesurfer.read_geometry(path, read_metadata=True)
    return read_surface(path), stored, footer


def gifti_saying(path, vertices, faces, space, footer):
    points = nib.gifti.GiftiDataArray(vertices.astype("f4"), "pointset", encoding="B64BIN")
    points.coordsys = nib.gifti.GiftiCoordSystem(space, space)
    for vector in "XYZC" if footer else "":
        values = zip("RAS", footer[f"{vector.lower()}ras"], strict=True)
        points.meta.update({f"VolGeom{vector}_{axis}": str(value) for axis, value in values})
    triangles = nib.gifti.GiftiDataArray(faces, "triangle", encoding="B64BIN")
    nib.GiftiImage(darrays=[points, triangles]).to_filename(path)
    return path


@pytest.mark.parametrize(
    ("is_moved", "space", "has_geometry", "volume"),
    [
        (False, "talairach", True, "aseg"),
        (True, "talairach", True, "brain"),
        (True, "unknown", True, "aparc+aseg"),
        (False, "unknown", False, "brain"),
    ],
)
def test_the_volume_settles_a_frame(is_moved, space, has_geometry, volume, real, data, tmp_path):
    mesh, stored, footer = real
    vertices, said = mesh.vertices if is_moved else stored, footer if has_geometry else None
    path = gifti_saying(tmp_path / "a.surf.gii", vertices, mesh.faces, space, said)
    assert not gifti.has_certain_frame(path)
    image = data / f"freesurfer/sub-ecog/mri/{volume}.mgz"
    found = read_surface(import_surface(path, volume=image, out_dir=tmp_path).surface)
    np.testing.assert_allclose(found.vertices, mesh.vertices, atol=1e-3)


def test_an_ambiguous_surface_that_fits_its_volume_nowhere_is_refused(real, data, tmp_path):
    mesh, stored, footer = real
    path = gifti_saying(tmp_path / "a.surf.gii", stored, mesh.faces, "talairach", footer)
    another = data / "aomic/fmriprep/sub-0001/anat/sub-0001_desc-aseg_dseg.nii.gz"
    with pytest.raises(InputError, match="either of two frames"):
        import_surface(path, volume=another, out_dir=tmp_path)
