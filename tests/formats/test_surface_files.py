import struct
import subprocess

import nibabel as nib
import numpy as np
import pytest
from nibabel.cifti2 import BrainModelAxis, ScalarAxis
from nibabel.freesurfer import io as freesurfer
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Spharm
from morphosphere.core.icosphere import icosphere
from morphosphere.io import (
    read_coefficients,
    read_labels,
    read_map,
    read_mask,
    read_sphere,
    read_surface,
    write_coefficients,
    write_labels,
    write_map,
    write_surface,
)
from morphosphere.io.surfaces import hemisphere
from shapes import ellipsoid

MESH = ellipsoid(2)


@pytest.fixture
def oblique():
    """An oblique volume's footer, and the matrix that nibabel derives from its header."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", [20, -35, 10], degrees=True).as_matrix() * [
        -0.8,
        1,
        1.2,
    ]
    affine[:3, 3] = 70, -90, 30
    header = nib.MGHImage(np.zeros((20, 30, 40), np.uint8), affine).header
    footer = {"head": [2, 0, 20], "valid": "1", "filename": "orig.mgz", "volume": [20, 30, 40]}
    footer |= {"voxelsize": header["delta"], "cras": header["Pxyz_c"]}
    footer |= dict(zip(("xras", "yras", "zras"), header["Mdc"], strict=True))
    return footer, affine @ np.linalg.inv(header.get_vox2ras_tkr())


def test_an_oblique_scan_gets_the_whole_affine_once(oblique, tmp_path):
    footer, to_scanner = oblique
    freesurfer.write_geometry(tmp_path / "lh.white", MESH.vertices, MESH.faces, volume_info=footer)
    expected = nib.affines.apply_affine(to_scanner, MESH.vertices)
    mesh = read_surface(tmp_path / "lh.white")
    np.testing.assert_allclose(mesh.vertices, expected, atol=1e-3)
    assert mesh.volume > 0
    again = read_surface(write_surface(tmp_path / "white.surf.gii", mesh))
    np.testing.assert_allclose(again.vertices, expected, atol=1e-3)


def test_a_sphere_is_never_moved_by_the_scanner_affine(oblique, tmp_path):
    ball = icosphere(2)
    freesurfer.write_geometry(
        tmp_path / "s", 100 * ball.vertices + 3, ball.faces, volume_info=oblique[0]
    )
    np.testing.assert_allclose(read_sphere(tmp_path / "s").vertices, ball.vertices, atol=1e-6)


def as_mris_convert_writes(path, vertices, footer, frame, centre):
    image = nib.load(write_surface(path, MESH.with_vertices(vertices), "L"))
    points = image.darrays[0]
    points.coordsys = nib.gifti.GiftiCoordSystem(*frame)
    for vector, values in zip("XYZC", [*(footer[f"{v}ras"] for v in "xyz"), centre], strict=True):
        points.meta.update(
            {f"VolGeom{vector}_{a}": str(v) for a, v in zip("RAS", values, strict=True)}
        )
    image.to_filename(path)
    return path


@pytest.mark.parametrize("has_matrix", [False, True])
@pytest.mark.parametrize("state", ["tkr", "scanner dataspace", "centre zeroed"])
def test_gifti_from_mris_convert_is_moved_only_if_it_has_not_been(
    state, has_matrix, oblique, tmp_path
):
    footer, to_scanner = oblique
    expected = nib.affines.apply_affine(to_scanner, MESH.vertices)
    frame = (0, 1, to_scanner) if has_matrix else (0, 0)
    if state == "scanner dataspace":
        frame = (1, 0, np.linalg.inv(to_scanner)) if has_matrix else (1, 1)
    centre = np.zeros(3) if state == "centre zeroed" else footer["cras"]
    vertices = MESH.vertices if state == "tkr" else expected
    path = as_mris_convert_writes(tmp_path / "w.surf.gii", vertices, footer, frame, centre)
    np.testing.assert_allclose(read_surface(path).vertices, expected, atol=1e-3)


def test_a_surface_that_workbench_moved_is_not_moved_again(oblique, wb_command, tmp_path):
    """These are the steps by which HCP's pipelines make their native surfaces."""
    footer, to_scanner = oblique
    path = as_mris_convert_writes(
        tmp_path / "w.surf.gii", MESH.vertices, footer, (0, 0), footer["cras"]
    )
    np.savetxt(tmp_path / "c_ras.mat", to_scanner)
    subprocess.run(
        [wb_command, "-surface-apply-affine", path, tmp_path / "c_ras.mat", path], check=True
    )
    expected = nib.affines.apply_affine(to_scanner, MESH.vertices)
    np.testing.assert_allclose(read_surface(path).vertices, expected, atol=1e-3)


@pytest.mark.parametrize("encoding", ["ASCII", "B64BIN", "B64GZ"])
@pytest.mark.parametrize("ordering", ["C", "F"])
def test_gifti_in_every_encoding(encoding, ordering, tmp_path):
    arrays = {"pointset": MESH.vertices.astype(np.float32), "triangle": MESH.faces}
    stored = [
        nib.gifti.GiftiDataArray(a, i, None, encoding, ordering=ordering) for i, a in arrays.items()
    ]
    nib.GiftiImage(darrays=stored).to_filename(path := tmp_path / "a.surf.gii")
    mesh = read_surface(path, topology="any")
    for found, expected in zip((mesh.vertices, mesh.faces), nib.load(path).agg_data(), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_values_go_to_the_vertices_that_a_file_lists(tmp_path, rng):
    vertices = rng.permutation(162).astype(np.int32)
    stored = [
        nib.gifti.GiftiDataArray(vertices, "node index"),
        nib.gifti.GiftiDataArray(vertices.astype(np.float32) / 2, "shape"),
    ]
    nib.GiftiImage(darrays=stored).to_filename(tmp_path / "a.shape.gii")
    np.testing.assert_array_equal(read_map(tmp_path / "a.shape.gii"), np.arange(162) / 2)

    rows = np.column_stack([vertices, 10 + vertices % 2]).astype(">i4").tobytes()
    table = struct.pack(">5i", 1, -2, 9, 0, 2)
    for key, name, red in ((8, b"odd\0", 11), (3, b"even\0", 10)):
        table += struct.pack(f">2i{len(name)}s4i", key, len(name), name, red, 0, 0, 0)
    (tmp_path / "lh.a.annot").write_bytes(struct.pack(">i", 162) + rows + table)
    labels = read_labels(tmp_path / "lh.a.annot")
    assert labels.keys.tolist() == [3, 8] * 81
    assert {key: region.name for key, region in labels.regions.items()} == {3: "even", 8: "odd"}


def test_a_real_surface_lies_on_its_volumes_cortex(data):
    subject = data / "freesurfer/sub-ecog"
    white, pial = (read_surface(subject / f"surf/lh.{name}").vertices for name in ("white", "pial"))
    image = nib.load(subject / "mri/aseg.mgz")
    voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), (white + pial) / 2)
    left_cortex = 3
    assert (image.get_fdata()[tuple(np.rint(voxels).astype(int).T)] == left_cortex).mean() > 0.9


def test_hcp_and_cifti_folding_maps_get_freesurfers_sign(tmp_path, rng):
    values = rng.normal(size=162).astype(np.float32)
    for name, sign in {
        "100307.L.sulc.native.shape.gii": -1,
        "100307.L.curvature.32k_fs_LR.shape.gii": -1,
        "100307.L.thickness.native.shape.gii": 1,
        "sub-01_hemi-L_sulc.shape.gii": 1,
    }.items():
        np.testing.assert_array_equal(read_map(write_map(tmp_path / name, values)), sign * values)
    kept = np.arange(162) > 20
    models = BrainModelAxis.from_mask(kept, "CortexLeft") + BrainModelAxis.from_mask(
        kept, "CortexRight"
    )
    stored = np.r_[values[kept], 2 * values[kept]][None]
    path = tmp_path / "sub-01_space-fsLR_den-91k_sulc.dscalar.nii"
    nib.Cifti2Image(stored, (ScalarAxis(["sulc"]), models)).to_filename(path)
    np.testing.assert_array_equal(read_map(path, hemi="R"), np.where(kept, -2 * values, np.nan))
    with pytest.raises(InputError, match="which hemisphere"):
        read_map(path)


@pytest.mark.parametrize("shape", [(162, 1, 1), (27, 1, 6)])
def test_mgh_overlay(shape, tmp_path):
    values = np.arange(162, dtype=np.float32)
    nib.MGHImage(values.reshape(shape, order="F"), np.eye(4)).to_filename(tmp_path / "lh.x.mgz")
    np.testing.assert_array_equal(read_map(tmp_path / "lh.x.mgz"), values)


@pytest.mark.parametrize("atlas", ["aparc", "aparc.a2009s"])
def test_annotations_and_labels_read_as_nibabel_reads_them(atlas, data, tmp_path):
    folder = data / "freesurfer/fsaverage5/label"
    keys, _, names = freesurfer.read_annot(folder / f"lh.{atlas}.annot")
    labels = read_labels(
        write_labels(tmp_path / "a.label.gii", read_labels(folder / f"lh.{atlas}.annot"))
    )
    assert [labels.regions[k].name for k in labels.keys[keys >= 0]] == [
        names[k].decode() for k in keys[keys >= 0]
    ]
    listed = np.flatnonzero(read_mask(folder / "lh.cortex.label", 10242))
    np.testing.assert_array_equal(
        listed, np.unique(freesurfer.read_label(folder / "lh.cortex.label"))
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: good[: len(good) // 2], "truncated"),
        (lambda good: b"", "is empty"),
        (lambda good: b"lh.pial.T1", "text stub"),
        (lambda good: b"/annex/objects/SHA256E-s1--ab.gii\n", "git-annex link without its content"),
        (lambda good: bytes(range(256)) * 9, "GIFTI"),
    ],
)
@pytest.mark.parametrize("name", ["lh.pial", "pial.surf.gii"])
def test_damaged_files_get_one_line_with_their_name(damage, message, name, tmp_path):
    path = tmp_path / name
    if name == "lh.pial":
        freesurfer.write_geometry(path, MESH.vertices, MESH.faces)
    else:
        write_surface(path, MESH)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message) as refusal:
        read_surface(path)
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_files_of_the_wrong_kind_are_named_for_what_they_are(tmp_path):
    surface = write_surface(tmp_path / "a.surf.gii", MESH, "L")
    values = write_map(tmp_path / "rh.b.shape.gii", np.ones(5), "R")
    for read, path, message in [
        (read_sphere, surface, "not a sphere"),
        (read_map, surface, "is a surface"),
        (read_surface, values, "no vertices and triangles"),
        (read_coefficients, surface, "not a morphosphere-spharm file"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path)
    with pytest.raises(InputError, match="hemispheres are mixed"):
        hemisphere(surface, values)


def test_a_huge_declared_size_is_refused_before_reading(tmp_path):
    (tmp_path / "lh.white").write_bytes(b"\xff\xff\xfe\n\n" + b"\x7f\xff\xff\xff" * 200)
    with pytest.raises(InputError, match="the limit is 5,000,000"):
        read_surface(tmp_path / "lh.white")


def test_coefficients_of_format_1_open_and_later_formats_are_refused(tmp_path):
    stored = {"format": "morphosphere-spharm", "coefficients": np.arange(4.0), "bandwidth": 0.5}
    np.savez(tmp_path / "one.npz", format_version=1, degree=1, hemisphere="L", **stored)
    series = read_coefficients(tmp_path / "one.npz")
    np.testing.assert_allclose(series.weighted, [0, *np.exp(-1) * np.arange(1, 4)])
    with np.load(write_coefficients(tmp_path / "new.npz", Spharm(np.arange(4.0), 0.5), "L")) as new:
        assert set(new) == set(np.load(tmp_path / "one.npz"))
    np.savez(tmp_path / "two.npz", format_version=2, **stored)
    with pytest.raises(InputError, match="format version 2"):
        read_coefficients(tmp_path / "two.npz")
