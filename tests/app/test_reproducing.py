"""``verify`` and ``rerun``, on a study with all three analyses at both levels."""

import gzip
import io
import json
import os
import shutil
from contextlib import redirect_stdout

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from nibabel.freesurfer import io as freesurfer

from datasets import bean, morphosphere, write_dataset, write_label_image, write_subject
from morphosphere.io import read_table
from morphosphere.pipelines.cli import main
from scans import head_scan, write_scan

PEOPLE = ("01", "02", "03", "04")
DEGREES = ("--degree", "4", "--shape-degree", "6")
SCANS = ("participant", "--density", "10k", "--structures", "17", *DEGREES)
MODEL = ("group", "--formula", "group", "--contrast", "group", "--permutations", "20")
THICKNESS = "derivatives/freesurfer/sub-02/surf/lh.thickness"
SMOOTHED = "sub-02/anat/sub-02_hemi-L_space-fsaverage_den-10k_desc-smoothed_thickness.shape.gii"
SECRET = "token-of-the-rerun"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The diffusion scans lie outside the dataset, and the output folder is a link."""
    rng, folder = np.random.default_rng(3), tmp_path_factory.mktemp("kept") / "étude 2"
    rows = "".join(f"sub-{name}\t{'ab'[int(name) % 2]}\n" for name in PEOPLE)
    bids = write_dataset(folder / "bids", f"participant_id\tgroup\n{rows}")
    for name in (f"sub-{name}" for name in PEOPLE):
        write_subject(bids / "derivatives/freesurfer" / name, "L", rng.uniform(2, 3, 642))
        labels = bids / f"derivatives/labels/{name}/anat/{name}_desc-aseg_dseg.nii.gz"
        write_label_image(labels, {17: bean(rng.uniform(0.9, 1.1), rng.uniform(0, 3))})
        own = folder / "qsiprep" / name
        write_scan(own / f"dwi/{name}_space-ACPC_desc-preproc_dwi", *head_scan(rng, (0, 0, 0), 90))
        (own / "anat").mkdir()
        sitk.WriteTransform(
            sitk.TranslationTransform(3, rng.normal(0, 0.3, 3)),
            own / f"anat/{name}_from-ACPC_to-MNI152NLin2009cAsym_mode-image_xfm.h5",
        )
    (folder / "scratch/deep").mkdir(parents=True)
    (folder / "out").symlink_to("scratch/deep")
    morphosphere(bids, folder / "out", *SCANS, *inputs(folder), "--nprocs", 1)
    morphosphere(bids, folder / "out", *MODEL)
    shutil.rmtree(folder / "out/.work")
    return folder


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved", symlinks=True)


def inputs(folder):
    return "--derivatives", *folder.glob("bids/derivatives/*"), folder / "qsiprep"


def data(out):
    files = (path for pattern in ("sub-*/**/*", "group/**/*") for path in out.glob(pattern))
    return {
        path.relative_to(out).as_posix(): path.read_bytes()
        for path in files
        if path.is_file() and not path.name.endswith(("_maps.tsv", "_qc.tsv"))
    }


def verdicts(new):
    table = read_table(new / "logs/rerun.tsv", "file")
    return dict(zip(table["file"], table["result"], strict=True))


def faults(out, *words):
    with redirect_stdout(io.StringIO()) as printed:
        assert main(list(map(str, ["verify", out, *words]))) == 1
    return printed.getvalue().splitlines()[:-1]


def thicken(study):
    path = study / "bids" / THICKNESS
    before = path.stat()
    freesurfer.write_morph_data(path, 1.1 * freesurfer.read_morph_data(path))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_sound_study_verifies_where_it_was_made_and_after_a_move(original, study):
    assert "15 scans and models: all are as recorded" in morphosphere("verify", original / "out")
    assert "all are as recorded" in morphosphere("verify", study / "out")


def test_missing_altered_and_unrecorded_derivatives_are_named(study):
    out = study / "out"
    (out / SMOOTHED).write_bytes((out / SMOOTHED).read_bytes() + b" ")
    (gone := next(out.glob("group/*/shapes/*.vtk"))).unlink()
    (stray := out / "sub-01/anat/sub-01_desc-old_thickness.shape.gii").touch()
    (out / "sub-01/anat/notes.txt").touch()
    assert faults(out) == [f"altered: {out / SMOOTHED}", f"missing: {gone}", f"unrecorded: {stray}"]


def test_a_changed_source_makes_its_scan_and_its_model_stale_whatever_its_time(study):
    thicken(study)
    source, scan, model = faults(study / "out")
    assert source == f"altered: source {study / 'bids' / THICKNESS}"
    assert scan.startswith("stale: sub-02: ")
    assert model.startswith("stale: model-thickness")


def test_a_scan_processed_again_leaves_its_model_stale(study):
    words = ("--participant-label", "02", "--analyses", "cortex", "--fwhm", 5)
    morphosphere(study / "bids", study / "out", *SCANS, *words)
    (model,) = faults(study / "out")
    assert model.startswith("stale: model-thickness")
    assert "sub-02" in model


def test_lost_sources_are_named_and_a_lost_dataset_once(study, tmp_path):
    description = study / "out/dataset_description.json"
    fields = json.loads(description.read_text())
    fields["DatasetLinks"]["raw"] = (tmp_path / "gone").as_uri()
    description.write_text(json.dumps(fields))
    (lost,) = faults(study / "out")
    assert f"{tmp_path / 'gone'} is not there" in lost
    assert "--bids-dir" in morphosphere("rerun", study / "out", tmp_path / "new", status=2)
    (study / "bids" / THICKNESS).unlink()
    assert faults(study / "out", "--bids-dir", study / "bids") == [
        f"missing: source {study / 'bids' / THICKNESS}"
    ]


def test_damaged_provenance_is_a_fault_too(study):
    (study / "out/prov/sub-01/sub-01_status.json").write_text("{")
    (study / "out/prov/sub-03/prov-sub03_io.json").write_text("[]")
    found = "\n".join(faults(study / "out"))
    assert "sub-01_status.json cannot be read" in found
    assert f"altered: {study}/out/prov/sub-03/prov-sub03_io.json" in found


def test_provenance_alone_repeats_the_study_from_moved_inputs(original, study, tmp_path):
    archive, new = tmp_path / "archive/of/provenance", tmp_path / "new"
    shutil.copytree(study / "out/prov", archive / "prov")
    shutil.copy(study / "out/dataset_description.json", archive)
    write_subject(study / "bids/derivatives/freesurfer/sub-later")
    moves = ("--bids-dir", study / "bids", "--moved", original / "qsiprep", study / "qsiprep")
    said = morphosphere("rerun", archive, new, *moves, SOME_PASSWORD=SECRET)
    assert "The environment is as recorded" in said
    assert verdicts(new) == dict.fromkeys(data(original / "out"), "identical")
    assert data(new) == data(original / "out")
    assert len(list(new.glob("group_model-*.html"))) == 3
    assert f"{original}/" not in (new / "prov/sub-01/sub-01_desc-odf_status.json").read_text()
    assert "all are as recorded" in morphosphere("verify", new)
    assert "started" not in morphosphere("rerun", archive, new, *moves)
    words = ("--analyses", "cortex", "--participant-label", *PEOPLE)
    assert "0 processed, 4 up to date" in morphosphere(study / "bids", new, *SCANS, *words)
    for path in (path for path in new.rglob("*") if path.is_file()):
        opened = gzip.open if path.suffix == ".pklz" else open
        with opened(path, "rb") as file:
            assert SECRET.encode() not in file.read()


@pytest.mark.long
def test_processes_order_and_work_folder_change_no_byte(original, tmp_path):
    out, work = tmp_path / "out", ("--work-dir", tmp_path / "other work")
    bids, scans = original / "bids", (*SCANS, *inputs(original), *work)
    morphosphere(bids, out, *scans, "--participant-label", "04", "--omp-nthreads", 2)
    morphosphere(bids, out, *scans, "--participant-label", "03", "01", "02", "--nprocs", 2)
    morphosphere(bids, out, *MODEL, *work, "--nprocs", 1)
    assert data(out) == data(original / "out")


def test_a_scan_whose_source_changed_is_not_passed_off_as_repeated(study, tmp_path):
    thicken(study)
    new = tmp_path / "new"
    said = morphosphere("rerun", study / "out", new, "--participant-label", "02", status=1)
    assert f"NOT REPEATED sub-02: altered: source {study / 'bids' / THICKNESS}" in said
    found = verdicts(new)
    assert found[SMOOTHED] == "not repeated"
    assert {result for name, result in found.items() if "/dwi/" in name} == {"identical"}


@pytest.mark.long
def test_other_arithmetic_shows_in_the_files_and_in_the_environment(study, tmp_path):
    """A library of another version is stood in for by one that scales every map that it saves."""
    patch = tmp_path / "patch"
    (patch / "nibabel-99.dist-info").mkdir(parents=True)
    (patch / "nibabel-99.dist-info/METADATA").write_text("Name: nibabel\nVersion: 99\n")
    (patch / "sitecustomize.py").write_text(
        "import os, nibabel.freesurfer.io as io\n"
        "read = io.read_morph_data\n"
        "io.read_morph_data = lambda *a: read(*a) * float(os.environ['SCALE'])\n"
    )
    for kind in ("odf", "subcortex"):
        (study / f"out/prov/sub-02/sub-02_desc-{kind}_status.json").unlink()
    for scale, status, result in (("1.00001", 0, "within tolerance"), ("1.01", 1, "different")):
        words = ("rerun", study / "out", tmp_path / scale, "--participant-label", "02")
        said = morphosphere(*words, status=status, PYTHONPATH=str(patch), SCALE=scale)
        assert verdicts(tmp_path / scale)[SMOOTHED] == result
        assert "Environment: nibabel: " in said
        assert ", now 99" in said


def test_a_rerun_writes_only_into_a_folder_of_its_own(study, tmp_path):
    out = study / "out"
    for taken in (out, out / "again", study / "bids"):
        morphosphere("rerun", out, taken, status=2)
    assert "no output folder" in morphosphere("rerun", study / "bids", tmp_path / "new", status=2)
    assert not (out / "again").exists()
    assert not (tmp_path / "new").exists()


def test_the_group_refuses_scans_from_different_releases(study):
    status = study / "out/prov/sub-03/sub-03_status.json"
    fields = json.loads(status.read_text())
    del fields["Release"]
    status.write_text(json.dumps(fields))
    said = morphosphere(study / "bids", study / "out", *MODEL, status=2)
    assert "Release of morphosphere: not recorded for sub-03" in said


def test_the_group_refuses_regions_of_two_origins(study):
    path = study / "out/prov/sub-03/sub-03_status.json"
    fields = json.loads(path.read_text())
    fields["Results"]["L_atlas_aparc"] = {}
    path.write_text(json.dumps(fields))
    words = (*MODEL, "--analyses", "cortex", "--regions", "aparc", "--dry-run")
    said = morphosphere(study / "bids", study / "out", *words, status=2)
    assert "regions of sub-03 were carried over" in said


def test_transforms_that_are_out_of_reach_do_not_change_the_space(study):
    for path in study.glob("out/prov/sub-*/*_desc-odf_status.json"):
        path.write_text(path.read_text().replace("/qsiprep/", "/gone/"))
    words = (study / "bids", study / "out", *MODEL, "--analyses", "odf", "--dry-run")
    assert "cannot be found" in morphosphere(*words, status=2)
    assert "in their own average" in morphosphere(*words, "--odf-space", "study")
