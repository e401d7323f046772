"""The odf analysis, from the installed command."""

import json
import shutil
import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from datasets import bids_errors, morphosphere, write_dataset, write_subject
from morphosphere.diffusion.simulation import fibre_signal
from scans import LAS, angles, crossings, values_of, write_scan

LPS = np.diag([-2.0, -2, 2, 1])
RAW = "motion, eddy currents and distortion are not corrected"
FIBRE = np.array([1.0, 2, 2]) / 3


def write_fibre(stem, affine=LAS, count=60):
    _, b, vectors, _ = crossings(np.random.default_rng(0), count=count)
    signal = np.tile(900 * fibre_signal(FIBRE[None], b, vectors), (4, 4, 3, 1))
    return write_scan(stem, signal.astype(np.float32), b, vectors, affine), np.c_[vectors, b]


def write_qsiprep(bids, subject, space):
    """As QSIPrep writes: LPS voxels, a world table, and a bvec without the sign rule."""
    root = write_dataset(bids / "derivatives/qsiprep")
    made_by = {"Name": "QSIPrep", "GeneratedBy": [{"Name": "qsiprep", "Version": "1.0"}]}
    (root / "dataset_description.json").write_text(json.dumps(made_by))
    stem = f"{root}/sub-{subject}/dwi/sub-{subject}_space-{space}_desc-"
    scan, table = write_fibre(Path(f"{stem}preproc_dwi"), LPS)
    np.savetxt(f"{stem}preproc_dwi.b", table)
    np.savetxt(scan["bvec"], (table[:, :3] * [-1, -1, 1]).T)
    nib.save(
        nib.Nifti1Image(np.indices((4, 4, 3), "u1")[0].clip(0, 1), LPS), f"{stem}brain_mask.nii.gz"
    )
    return scan


def peak_error(out, pattern):
    (path,) = out.glob(f"**/dwi/{pattern}_model-cs?_param-peaks_dwimap.nii.gz")
    return angles(values_of(path)[1:, ..., :3], FIBRE).max()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """01 and 02 went through QSIPrep; 03 inherits its table; 04 has four series.

    The first run takes QSIPrep's scans, and the second asks for the raw ones of 03 and 04.
    """
    bids = write_dataset(tmp_path_factory.mktemp("diffusion") / "données 1")
    write_qsiprep(bids, "01", "ACPC")
    write_qsiprep(bids, "02", "T1w")
    write_fibre(bids / "sub-01/dwi/sub-01_dwi")
    (bids / "sub-02").mkdir()
    scan, _ = write_fibre(bids / "sub-03/ses-a/dwi/sub-03_ses-a_dwi")
    for key in ("bval", "bvec"):
        scan[key].rename(bids / f"dwi.{key}")
    write_fibre(bids / "sub-04/dwi/sub-04_run-1_dwi", LPS)
    write_fibre(bids / "sub-04/dwi/sub-04_run-2_dwi", count=30)
    write_fibre(bids / "sub-04/dwi/sub-04_dir-PA_dwi", count=1)
    write_fibre(bids / "sub-04/dwi/sub-04_acq-few_dwi", count=5)
    out, raw = bids.with_name("out"), ["--derivatives", bids, "--participant-label", "03", "04"]
    return bids, out, [morphosphere(bids, out, "participant", *more) for more in ([], raw)]


def test_every_source_gives_the_planted_fibre(study):
    _, out, (_, said) = study
    names = ["01_space-ACPC", "02_space-T1w", "03_ses-a", "04_run-1", "04_run-2"]
    # A wrong sign would be 39 degrees or more; 30 directions cost 1.5.
    assert max(peak_error(out, f"sub-{name}") for name in names) < 3
    assert "sub-04_acq-few_dwi.nii.gz, sub-04_dir-PA_dwi.nii.gz lacks the six" in said
    assert "The degree is 6: the 30 directions allow no more" in said
    assert values_of(out / "sub-01/dwi/sub-01_space-ACPC_label-brain_mask.nii.gz").sum() == 36


def test_raw_scans_are_called_raw_and_never_stand_in(study):
    _, out, (first, second) = study
    assert "sub-03, sub-04: Not processed: no diffusion scans were found in" in first
    assert (RAW in first, RAW in second, "Check sub" in second) == (False, True, False)
    for subject, prepared in (("01", True), ("03", False)):
        (path,) = out.glob(f"sub-{subject}/**/*param-odf_dwimap.json")
        sidecar, page = json.loads(path.read_text()), (out / f"sub-{subject}.html").read_text()
        assert (sidecar["Preprocessed"], sidecar["ODFType"]) == (prepared, "diffusion ODF")
        assert (sidecar["Shell"], sidecar["B0Threshold"]) == (2000, 100)
        assert (RAW in page, page.count("<img")) == (not prepared, 2)


def test_outputs_are_valid_bids_and_are_not_made_twice(study):
    bids, out, _ = study
    assert bids_errors(out) == []
    assert "0 processed, 2 up to date" in morphosphere(bids, out, "participant")


def test_fibre_odfs_of_one_filtered_run(study, tmp_path):
    (tmp_path / "filter.json").write_text('{"dwi": {"run": 1}}')
    (tmp_path / "wm.txt").write_text("# Shells: 0,2000\n3190 0 0 0\n640 -490 230 -77\n")
    (tmp_path / "study.toml").write_text('odf-model = "csd"\nresponse = "wm.txt"\n')
    options = ["--bids-filter-file", tmp_path / "filter.json", "--config", tmp_path / "study.toml"]
    options += ["--derivatives", study[0]]
    said = morphosphere(
        study[0], tmp_path / "out", "participant", "--participant-label", "04", *options
    )
    assert "The intensities are not normalised" in (tmp_path / "out/sub-04.html").read_text()
    assert "1 processed" in said
    assert peak_error(tmp_path / "out", "*") < 1


def test_qsipreps_bvec_is_never_trusted(tmp_path):
    scan = write_qsiprep(bids := write_dataset(tmp_path / "bids"), "01", "ACPC")
    table = [f"--{key}={scan[key]}" for key in ("bval", "bvec")]
    assert "pass --grad" in morphosphere(
        "odf", scan["dwi"], *table, "--out-dir", tmp_path, status=2
    )
    scan["bvec"].with_suffix(".b").unlink()
    said = morphosphere(bids, tmp_path / "out", "participant", "--dry-run", status=1)
    assert "leaves left and right in doubt" in said


def test_surfaces_from_elsewhere_do_not_hide_the_scans(study, tmp_path):
    write_subject(tmp_path / "subjects/sub-01")
    options = ["--fs-subjects-dir", tmp_path / "subjects", "--participant-label", "01", "--dry-run"]
    said = morphosphere(study[0], tmp_path / "out", "participant", *options)
    assert "Analysis: cortex" in said
    assert "1 preprocessed from" in said


def test_a_faulty_scan_stops_only_those_who_asked_for_it(tmp_path):
    write_subject(write_dataset(bids := tmp_path / "bids") / "derivatives/freesurfer/sub-01")
    write_fibre(bids / "sub-01/dwi/sub-01_dwi")[0]["bval"].unlink()
    words = (bids, tmp_path / "out", "participant", "--dry-run")
    assert "has no dwi.bval" in morphosphere(*words)
    assert "has no dwi.bval" in morphosphere(*words, "--analyses", "odf", status=1)


def test_real_trees_give_their_plans(data, tmp_path):
    """Their images are empty, so each gets a scan that matches its table."""
    with tarfile.open(data / "bids-examples.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    count = len((tmp_path / "ds114/dwi.bval").read_text().split())
    nib.save(nib.Nifti1Image(np.ones((2, 2, 2, count), "f4"), LAS), tmp_path / "scan.nii.gz")
    for path in tmp_path.glob("ds114/**/*_dwi.nii.gz"):
        shutil.copy(tmp_path / "scan.nii.gz", path)
    options = ("--dry-run", "--analyses", "odf")
    said = morphosphere(tmp_path / "ds114", tmp_path / "out", "participant", *options)
    assert "odf, for 20 scan(s) of 10 subject(s)" in said
    assert "7 at b = 0, 64 at b = 1000" in said

    bids = write_dataset(tmp_path / "prepared", "participant_id\nsub-tester\n")
    for name in (
        (tmp_path / "qsiprep-filelists/intramodal_template_outputs.txt").read_text().split()
    ):
        if name.endswith("_dwi.nii.gz"):
            stem = bids / "derivatives/qsiprep" / name.removesuffix(".nii.gz")
            np.savetxt(f"{stem}.b", write_fibre(stem, LPS)[1])
    said = morphosphere(bids, tmp_path / "out", "participant", "--dry-run")
    assert "2 preprocessed from" in said
