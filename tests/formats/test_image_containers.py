"""Label maps and images in MGH, NRRD and pairs of .hdr and .img."""

import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError
from morphosphere.io import read_image, read_label_map
from morphosphere.io.lookup import read_lookup
from morphosphere.studies.segmentation.label_images import structure
from morphosphere.studies.segmentation.labelled_scans import labelled_scans

TURNED = nib.affines.from_matvec(
    Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [1, -2, 3], [10, -20, 30]
)
LABELS = np.arange(24, dtype="u1").reshape(2, 3, 4)
SIGNS = {"right-anterior-superior": [1, 1, 1], "LAS": [-1, 1, 1], "LPS": [-1, -1, 1]}


def write_nrrd(path, values, space="LPS", *lines, scale=1.0):
    """By the format's own text. Layers come first."""
    world = TURNED[:3] * np.array(SIGNS.get(space, [1, 1, 1]))[:, None] * scale
    *axes, origin = ("({},{},{})".format(*column) for column in world.T)
    layered = values.ndim - 3
    head = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {values.ndim}",
        f"space: {space}",
        f"sizes: {' '.join(map(str, values.shape))}",
        f"space directions: {' '.join(['none'] * layered + axes)}",
        f"kinds: {' '.join(['list'] * layered + ['domain'] * 3)}",
        "encoding: gzip",
        f"space origin: {origin}",
        *lines,
    ]
    path.write_bytes("\n".join([*head, "", ""]).encode() + gzip.compress(values.tobytes("F")))
    return path


def segments(*described):
    return [
        f"Segment{n}_{key}:={value}"
        for n, one in enumerate(described)
        for key, value in zip(("Name", "Layer", "LabelValue"), one, strict=False)
    ]


@pytest.mark.parametrize("intent", [0, 1, 2, 0xFFFF])
def test_mgh_with_an_intent_code_in_its_version(intent, tmp_path):
    content = nib.MGHImage(LABELS, TURNED).to_bytes()
    (tmp_path / "a.mgh").write_bytes((intent << 8 | 1).to_bytes(4, "big") + content[4:])
    np.testing.assert_array_equal(read_label_map(tmp_path / "a.mgh").labels, LABELS)


@pytest.mark.parametrize("kind", [nib.Nifti1Pair, nib.Nifti2Pair])
@pytest.mark.parametrize("packing", ["", ".gz"])
def test_a_pair_is_read_by_either_name(kind, packing, tmp_path):
    nib.save(kind(LABELS, TURNED), tmp_path / f"a.img{packing}")
    for ending in ("hdr", "img"):
        found = read_image(tmp_path / f"a.{ending}{packing}")
        np.testing.assert_array_equal(found.values, LABELS)
        np.testing.assert_allclose(found.affine, TURNED, atol=1e-5)


def test_analyze_and_half_a_pair_are_refused(tmp_path):
    nib.save(nib.AnalyzeImage(LABELS, np.eye(4)), tmp_path / "a.img")
    with pytest.raises(InputError, match=r"Analyze header.*left cannot be told from right"):
        read_image(tmp_path / "a.img")
    (tmp_path / "a.img").unlink()
    with pytest.raises(InputError, match=r"a\.img does not exist"):
        read_image(tmp_path / "a.hdr")


@pytest.mark.parametrize("space", SIGNS)
@pytest.mark.parametrize(("unit", "scale"), [("mm", 1), ("cm", 0.1), ("um", 1000)])
def test_nrrd_lies_where_its_space_and_units_say(space, unit, scale, tmp_path):
    units = f'space units: "{unit}" "{unit}" "{unit}"'
    found = read_label_map(write_nrrd(tmp_path / "a.nrrd", LABELS, space, units, scale=scale))
    np.testing.assert_array_equal(found.labels, LABELS)
    np.testing.assert_allclose(found.affine, TURNED, atol=1e-9)


def test_nrrd_from_itk_equals_its_nifti(tmp_path, rng):
    nib.save(nib.Nifti1Image(rng.normal(size=(3, 4, 5)).astype("f4"), TURNED), tmp_path / "a.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nii"), tmp_path / "a.nrrd")
    first, second = read_image(tmp_path / "a.nii"), read_image(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(first.values, second.values)
    np.testing.assert_allclose(first.affine, second.affine, atol=1e-5)


def test_nrrd_that_cannot_be_placed_or_is_cut_is_refused(tmp_path, capfd):
    path = tmp_path / "a.nrrd"
    with pytest.raises(InputError, match="scanner-xyz"):
        read_image(write_nrrd(path, LABELS, "scanner-xyz"))
    with pytest.raises(InputError, match="only 3D volumes"):
        read_image(write_nrrd(path, np.stack([LABELS] * 6)), channels=True)
    with pytest.raises(InputError, match="another file"):
        read_image(write_nrrd(path, LABELS, "LPS", "data file: a.raw"))
    path.write_bytes(write_nrrd(path, LABELS).read_bytes()[:-25])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("described", [[("Head", 0, 1), ("Tumour", 1, 1)], [["Head"], ["Tumour"]]])
def test_overlapping_segments_are_chosen_by_name(described, tmp_path):
    layers = np.stack([LABELS > 5, LABELS % 2 == 1]).astype("u1")
    path = write_nrrd(tmp_path / "a.seg.nrrd", layers, "LPS", *segments(*described))
    np.testing.assert_array_equal(structure(path, ["tumour"], None).voxels.values, layers[1])
    np.testing.assert_array_equal(
        structure(path, ["Head", "Tumour"], None).voxels.values, layers.any(axis=0)
    )
    with pytest.raises(InputError, match="Head, Tumour each have the number 1"):
        structure(path, ["1"], None)
    with pytest.raises(InputError, match="overlap or share a number"):
        read_label_map(path)


def test_training_refuses_segments_that_were_numbered_in_another_order(tmp_path):
    for name, order in {"a": ("left", "right"), "b": ("right", "left")}.items():
        own = segments((order[0], 0, 1), (order[1], 0, 2))
        write_nrrd(tmp_path / f"{name}.nrrd", LABELS % 3, "LPS", *own)
    (tmp_path / "t.tsv").write_text("image\tlabels\tperson\na.nrrd\ta.nrrd\t1\nb.nrrd\tb.nrrd\t2\n")
    with pytest.raises(InputError, match=r"label 1 is 'left' in a\.nrrd, but 'right' in b\.nrrd"):
        labelled_scans(tmp_path / "t.tsv")


def test_an_image_of_nan_is_refused(tmp_path):
    nib.save(nib.Nifti1Image(np.full((5, 5, 5), np.nan, "f4"), TURNED), tmp_path / "a.nii")
    with pytest.raises(InputError, match="nothing but NaN"):
        read_image(tmp_path / "a.nii")


def test_names_with_spaces_in_a_colour_table_stay_whole(tmp_path):
    (tmp_path / "lut").write_text("1 Left Putamen 1 2 3 0\n2 Left Caudate\n3 Area 4 9 9 9 0\n")
    assert read_lookup(tmp_path / "lut") == {1: "Left Putamen", 2: "Left Caudate", 3: "Area 4"}
