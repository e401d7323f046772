import gzip

import igl
import nibabel
import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage
from skimage.measure import marching_cubes

from datasets import morphosphere
from morphosphere.core.errors import InputError
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.io import read_surface
from morphosphere.io.lookup import ASEG, is_aseg, label_numbers, lookup_beside, read_lookup
from morphosphere.io.volumes import check_label_header, read_label_map
from morphosphere.surface.mapping.sphere_map import sphere_map

AFFINE = np.array([[1.0, 0, 0, -30], [0, 1, 0, 12], [0, 0, 2, 5], [0, 0, 0, 1]])
LABELS = np.zeros((16, 14, 10), np.int16)
LABELS[2:8, 3:11, 2:7], LABELS[8:, 3:8, 2:7] = 17, 18


def saved(path, values=LABELS, affine=AFFINE):
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


def meshed(image, *labels, **options):
    return execute(
        label_mesh,
        image=image,
        labels=list(labels),
        out_dir=image.parent / "out",
        overwrite=True,
        **options,
    )


def test_the_command_meshes_a_union_in_world_mm(tmp_path):
    image = saved(tmp_path / "tracé 1.nii.gz")
    text = morphosphere("label-mesh", image, "--labels", 17, 18, 99, "--out-dir", tmp_path)
    assert "touches_border: True" in text
    assert "absent_labels: 99" in text
    mesh = read_surface(tmp_path / "surface.surf.gii", topology="any")
    assert mesh.volume == pytest.approx(2 * np.count_nonzero(LABELS), rel=1e-5)
    centre = igl.centroid(mesh.vertices, mesh.faces.astype(np.int64))[0]
    expected = apply_affine(AFFINE, np.argwhere(LABELS).mean(axis=0))
    np.testing.assert_allclose(centre, expected, atol=0.1)


@pytest.mark.parametrize("form", ["float", "nan", "4d", "LIA.mgz", "LPS", "metres", "scaled"])
def test_every_way_of_storing_gives_the_same_surface(tmp_path, form):
    plain = meshed(saved(tmp_path / "plain.nii"), "17")
    assert not plain.touches_border
    expected = read_surface(plain.surface)
    values = {
        "float": LABELS * 1.000001,
        "nan": np.where(LABELS, LABELS, np.nan),
        "4d": LABELS[..., None],
    }
    image = nibabel.Nifti1Image(values.get(form, LABELS), AFFINE)
    if form[0] == "L":
        image = image.as_reoriented(
            nibabel.orientations.ornt_transform(
                *map(nibabel.orientations.axcodes2ornt, ("RAS", form[:3]))
            )
        )
    if form == "metres":
        image = nibabel.Nifti1Image(LABELS, np.diag([1e-3] * 3 + [1]) @ AFFINE)
        image.header.set_xyzt_units("meter")
    if form == "scaled":
        image = nibabel.Nifti1Image(LABELS.astype(float), AFFINE, dtype=np.int16)
    nibabel.save(image, path := tmp_path / (form if "." in form else f"{form}.nii.gz"))
    mesh = read_surface(meshed(path, "17").surface)
    np.testing.assert_allclose(mesh.vertices, expected.vertices, atol=1e-4)


def test_changes_are_written_where_they_were_made(tmp_path):
    labels = LABELS.copy()
    labels[4, 6, 4], labels[0, 13, 9] = 0, 17
    result = meshed(saved(tmp_path / "a.nii", labels), "17")
    assert (result.added_mm3, result.removed_mm3, result.cavities, result.islands) == (2, 2, 1, 1)
    changes = nibabel.load(result.changes)
    for kind, voxel in ((1, (4, 6, 4)), (2, (0, 13, 9))):
        place = apply_affine(changes.affine, np.argwhere(changes.get_fdata() == kind))
        np.testing.assert_allclose(place, [apply_affine(AFFINE, voxel)])


def test_a_rewritten_image_is_read_again(tmp_path):
    assert meshed(saved(tmp_path / "a.nii"), "17").label_volume_mm3 == 480
    assert meshed(saved(tmp_path / "a.nii", 35 - LABELS), "17").label_volume_mm3 == 400


def test_absent_labels_name_those_present(tmp_path):
    with pytest.raises(InputError, match=r"53 \(Right-Hippocampus\).* 17 \(Left-Hippo.*, 18"):
        meshed(saved(tmp_path / "aseg.nii"), "right hippocampus")
    tissues = saved(tmp_path / "sub-01_dseg.nii.gz", np.arange(64, dtype="u1").reshape(4, 4, 4) % 4)
    with pytest.raises(InputError, match=r"1, 2, 3\. .*tissue classes.*desc-aseg_dseg"):
        meshed(tissues, "17")


def test_freesurfer_numbers_are_never_assumed_for_another_image(tmp_path):
    image, table = saved(tmp_path / "sub-01_desc-manual_dseg.nii"), tmp_path / "dseg.tsv"
    table.write_text("index\tname\n18\tLeft Hippocampus\n")
    with pytest.raises(InputError, match=r"--lookup .*dseg\.tsv"):
        meshed(image, "Left-Hippocampus")
    assert meshed(image, "Left-Hippocampus", lookup=table).label_volume_mm3 == 400


def test_which_names_show_an_aseg(tmp_path):
    asegs = ["aseg.mgz", "aparc.a2009s+aseg.mgz", "sub-1_desc-aparcaseg_dseg.nii.gz"]
    others = ["sub-aseg_dseg.nii", "thalamaseg.nii", "sub-1_dseg.nii.gz"]
    assert [name for name in asegs + others if is_aseg(tmp_path / name)] == asegs


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (LABELS / 20, AFFINE, "such as 0.85.*probability"),
        (np.where(LABELS, np.inf, 0), AFFINE, "whole numbers"),
        (np.random.default_rng(0).integers(0, 900, (9, 9, 9), "i2"), AFFINE, "looks like a scan"),
        (np.stack([LABELS] * 2, -1), AFFINE, "16 x 14 x 10 x 2"),
        (LABELS[0, 0], AFFINE, "one 3D volume"),
        (LABELS.astype(np.complex64), AFFINE, "complex64"),
        (LABELS, None, "left cannot be told from right"),
    ],
)
def test_images_that_are_no_label_maps(tmp_path, values, affine, message):
    with pytest.raises(InputError, match=message):
        read_label_map(saved(tmp_path / "a.nii.gz", values, affine))


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nii", "a.mgz", "a.mgh"])
@pytest.mark.parametrize("share", [0.02, 0.8])
def test_truncated_images_are_named(tmp_path, name, share):
    content = saved(tmp_path / name, np.tile(LABELS, (4, 4, 4))).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=name):
        read_label_map(tmp_path / name)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    nifti, mgh = nibabel.Nifti1Header(), nibabel.freesurfer.mghformat.MGHHeader()
    for name, header in (("a.nii.gz", nifti), ("a.mgz", mgh)):
        header.set_data_shape((3000, 3000, 3000))
        (tmp_path / name).write_bytes(gzip.compress(header.binaryblock + bytes(400)))
        with pytest.raises(InputError, match="3000 x 3000 x 3000 voxels; the limit"):
            check_label_header(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffindex\tname\tcolor\r\n10\tThalamus\t#00760e\r\n17\tHippocampus\t#dcd814\r\n",
        'name\tindex\n"Thalamus"\t10\n"Hippocampus"\t17\n',
        "# No. Name R G B A\n\n10  Thalamus  0 118 14 0 # a note\n17\tHippocampus 220 216 20 0\n",
        "Label Number,Label Name,Class\n10,Thalamus,GM\n17,Hippocampus,\n",
    ],
)
def test_lookup_formats(tmp_path, text):
    (tmp_path / "table").write_bytes(text.encode())
    assert read_lookup(tmp_path / "table") == {10: "Thalamus", 17: "Hippocampus"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("index\tname\n1\ta\n1\tb\n", "line 3 calls label 1 'b'"),
        ("index\tname\n1.5\ta\n", "line 2 has '1.5'"),
        ("index\tcolor\n1\tred\n", "no column 'name'"),
        ("1 a 0 0 0 0\nb\n", "line 2"),
    ],
)
def test_broken_lookups(tmp_path, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match=message):
        read_lookup(tmp_path / "table")


def test_names_are_matched_loosely():
    names = ["left_thalamus proper", "RIGHT HIPPOCAMPUS", "17", "brainstem", "10"]
    assert label_numbers(names, ASEG) == [10, 53, 17, 16]
    with pytest.raises(InputError, match="Did you mean Left-Putamen, Right-Putamen"):
        label_numbers(["putamen"], ASEG)


def test_the_nearest_fitting_table_inside_the_dataset_applies(tmp_path):
    root = tmp_path / "study"
    image = root / "sub-01/anat/sub-01_desc-aseg_dseg.nii.gz"
    image.parent.mkdir(parents=True)
    for path in (
        root / "dataset_description.json",
        tmp_path / "dseg.tsv",
        root / "desc-a_dseg.tsv",
    ):
        path.touch()
    assert lookup_beside(image) is None
    for path in (root / "dseg.tsv", root / "desc-aseg_dseg.tsv", image.parent / "sub-01_dseg.tsv"):
        path.touch()
        assert lookup_beside(image) == path


@pytest.mark.parametrize(
    ("image", "labels", "numbers"),
    [
        ("hippocampus/labels/hippocampus_001.nii.gz", ["1", "2"], [1, 2]),
        ("freesurfer/sub-ecog/mri/aseg.mgz", ["Left-Caudate"], [11]),
        ("miccai2012/1036_glm.nii.gz", ["right thalamus"], [59]),
        ("miccai2012/1000_glm.nii.gz", None, [45, 30, 37, 50, 52, 56, 58, 60, 62]),
    ],
)
def test_real_structures_lie_on_their_labels(data, tmp_path, image, labels, numbers):
    lookup = data / "miccai2012/labels.csv" if "miccai" in image else None
    result = label_mesh(
        data / image, out_dir=tmp_path, labels=labels or list(map(str, numbers)), lookup=lookup
    )
    mesh, source = read_surface(result.surface), nibabel.load(data / image)
    mask = np.isin(source.dataobj, numbers)
    assert mesh.volume == pytest.approx(mask.sum() * np.prod(source.header.get_zooms()), rel=0.02)
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    vertices, faces, _, _ = marching_cubes(np.pad(mask[box], 1), 0.5)
    vertices = apply_affine(source.affine, vertices + [axis.start - 1 for axis in box])
    for points, *other in ((mesh.vertices, vertices, faces), (vertices, mesh.vertices, mesh.faces)):
        squares = igl.point_mesh_squared_distance(points, other[0], other[1].astype(np.int64))[0]
        assert np.sqrt(squares).mean() < 0.25
    if labels:
        assert sphere_map(mesh).converged
