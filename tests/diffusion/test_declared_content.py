"""What names, sidecars and headers say of tensors, ODFs and spaces is obeyed."""

import json

import nibabel as nib
import numpy as np
import pytest
from bidsschematools.schema import load_schema
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_convert import odf_convert
from morphosphere.io.image_spaces import is_standard
from morphosphere.pipelines.analyses.odf.head_pose import pose_warning
from morphosphere.pipelines.analyses.odf.transforms import routes
from morphosphere.studies.diffusion.images import read_odfs, read_tensors
from scans import crossings, write_scan

TURN = Rotation.from_rotvec([0.3, -0.4, 0.2]).as_matrix()
# Positive in every component, so that signs alone do not show the order.
TENSOR = 1e-4 * np.array([[12.0, 1, 2], [1, 7, 1.5], [2, 1.5, 5]])
MRTRIX, UPPER, LOWER = [0, 4, 8, 1, 2, 5], [0, 1, 2, 4, 5, 8], [0, 1, 4, 2, 5, 8]


def stored(folder, order, matrix=TENSOR, sidecar=None, intent=0):
    values = np.tile(matrix.ravel()[order], (4, 4, 4, 1)).astype("f4")
    image = nib.Nifti1Image(values, nib.affines.from_matvec(2 * TURN))
    image.header["intent_code"] = intent
    nib.save(image, folder / "dt.nii.gz")
    (folder / "dt.json").write_text(json.dumps(sidecar or {}))
    return folder / "dt.nii.gz"


def encoding(reference):
    return {"OrientationEncoding": {"Type": "tensor", "TensorRank": 2, "Reference": reference}}


@pytest.mark.parametrize(
    ("order", "axes", "sidecar"),
    [
        (MRTRIX, np.eye(3), None),
        (UPPER, np.eye(3), encoding("xyz")),
        (UPPER, TURN, encoding("ijk")),
        (UPPER, TURN * [-1, 1, 1], encoding("bvec")),
        (LOWER, np.eye(3), {"TensorComponents": ["Dxx", "Dxy", "Dyy", "Dxz", "Dyz", "Dzz"]}),
        (MRTRIX, np.eye(3), encoding("xyz") | {"Description": "Dxx, Dyy, Dzz, Dxy, Dxz, Dyz."}),
    ],
)
def test_a_tensor_is_read_as_its_sidecar_says(order, axes, sidecar, tmp_path):
    found = read_tensors(stored(tmp_path, order, axes.T @ TENSOR @ axes, sidecar))
    np.testing.assert_allclose(found.values[1, 2, 3], TENSOR.ravel()[MRTRIX], atol=1e-9)


@pytest.mark.parametrize(
    ("order", "options", "message"),
    [
        (UPPER, {}, "seems to be FSL's"),
        (LOWER, {}, "seems to be .*that of ANTs"),
        (LOWER, {"intent": 1005}, "marked as a symmetric matrix"),
        (MRTRIX, {"sidecar": encoding("xyz")}, "seems to be MRtrix's"),
    ],
)
def test_a_tensor_in_an_undeclared_order_is_refused(order, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_tensors(stored(tmp_path, order, **options))


def test_unmasked_tensors_with_noise_around_the_head_are_tensors(tmp_path, rng):
    values = rng.normal(0, 2e-4, (10, 10, 10, 6))
    values[:3] += TENSOR.ravel()[MRTRIX]
    nib.save(nib.Nifti1Image(values.astype("f4"), np.eye(4)), tmp_path / "dt.nii")
    np.testing.assert_allclose(read_tensors(tmp_path / "dt.nii").values, values, atol=1e-9)
    with pytest.raises(InputError, match="holds tensors"):
        read_odfs(tmp_path / "dt.nii")


def test_tensors_odfs_and_other_bases_are_not_taken_for_each_other(tmp_path, rng):
    scan = write_scan(tmp_path / "scan", *crossings(rng)[:3])
    fit = execute(odf, out_dir=tmp_path, degree=2, **scan)
    sidecar = json.loads(fit.sidecar.read_text())
    assert sidecar["Model"]["Parameters"]["Shell"] == 2000
    assert sidecar["OrientationEncoding"]["SphericalHarmonicBasis"] == "mrtrix3"
    with pytest.raises(InputError, match="holds tensors"):
        read_odfs(fit.tensor)
    with pytest.raises(InputError, match="holds ODFs"):
        read_tensors(fit.odf)
    converted = execute(odf_convert, out_dir=tmp_path / "dipy", odf=fit.odf)
    converted.sidecar.unlink()
    with pytest.raises(InputError, match="basis descoteaux07-legacy and axes ijk"):
        read_odfs(converted.odf)


def test_only_the_standard_spaces_of_bids_are_shared(tmp_path):
    enums = load_schema().objects.enums
    listed = enums["_StandardTemplateCoordSys"].enum
    for space in (*listed, *enums["_StandardTemplateDeprecatedCoordSys"].enum):
        assert is_standard(space)
        assert routes(tmp_path, {"space": space}) == {space: None}
    for space in ("dwi", "b0", "native", "T1w", "ours", "MNI"):
        assert routes(tmp_path, {"space": space}) == {}
    assert routes(tmp_path, {"space": "ours"}, "ours") == {"ours": None}
    assert routes(tmp_path, {"space": "dwi"}, "dwi") == {}
    assert routes(tmp_path, {"space": "UNCInfant", "cohort": "2"}) == {"UNCInfant+2": None}


def test_a_transform_to_another_space_of_the_person_is_no_route(tmp_path):
    for folder in ("dwi", "anat"):
        (tmp_path / folder).mkdir()
    for space in ("native", "b0", "MNI305"):
        (tmp_path / f"anat/sub-1_from-dwi_to-{space}_mode-image_xfm.h5").touch()
    assert list(routes(tmp_path / "dwi", {"space": "dwi"})) == ["MNI305"]


@pytest.mark.parametrize(
    ("column", "warns"),
    [("stage", False), ("group[T.age]", False), ("age", True), ("group[T.b]:age", True)],
)
def test_the_pose_warning_is_about_the_tested_variable_alone(column, warns, tmp_path):
    (tmp_path / "fields").mkdir()
    rows = "".join(f"x\tsub-{n}\t{9 * n}\t0\t0\n" for n in range(4))
    (tmp_path / "fields/scores.tsv").write_text(
        f"path\tparticipant_id\tpose_x\tpose_y\tpose_z\n{rows}n/a\tsub-1\tn/a\tn/a\tn/a\n"
    )
    (tmp_path / "m_design.tsv").write_text(f"person\t{column}\n0\t0\n1\t1\n2\t2\n3\t3\n")
    summary = {"Columns": [column], "TestedVariables": ["age"]}
    (tmp_path / "m_summary.json").write_text(json.dumps(summary))
    assert bool(pose_warning(tmp_path / "m")) == warns
