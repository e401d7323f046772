"""The tutorial on real scans that the model never saw, with their manual labels as the truth."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from pandas import read_csv
from scipy.spatial import KDTree

from datasets import bids_errors, morphosphere, write_dataset
from morphosphere.io import read_map, read_surface

pytestmark = pytest.mark.long
TRACED = ("leftHippocampus=48", "rightHippocampus=47", "leftThalamus=60", "rightThalamus=59")
MODEL = ("--formula", "age + eTIV", "--contrast", "age", "--model-name", "age")


@pytest.fixture(scope="module")
def study(follow, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw-scans")
    (folder / "scans").symlink_to(data / "miccai2012-t1w")
    (folder / "scans.tsv").symlink_to(data / "miccai2012/scans.tsv")
    follow("raw-scans.md", folder)
    return folder


@pytest.fixture(scope="module")
def traced(study, data):
    """The same people and model, from their manual labels."""
    people = read_csv(study / "bids/participants.tsv", sep="\t").merge(sizes(study / "out"))
    bids, out = (
        write_dataset(study / "traced", people.to_csv(sep="\t", index=False)),
        study / "hand",
    )
    for subject in people.participant_id:
        (anat := bids / subject / "anat").mkdir(parents=True)
        (anat / f"{subject}_dseg.nii.gz").symlink_to(data / f"miccai2012/{subject[4:]}_glm.nii.gz")
    morphosphere(bids, out, "participant", "--structures", *TRACED, "--level", "minimal")
    morphosphere(bids, out, "group", *MODEL, "--permutations", 20)
    return out


def sizes(out):
    return read_csv(out / "tables/global.tsv", sep="\t")


def age_effect(out):
    """The mean shapes' vertices, and the effect at each."""
    stem = out / "group/model-age/model-age"
    mean = read_surface(f"{stem}_desc-mean_boundary.surf.gii", topology="any")
    return mean.vertices, read_map(out / f"{stem}_stat-effect_statmap.func.gii").ravel()


def test_the_age_effect_agrees_with_that_of_the_manual_labels(study, traced):
    (points, ours), (others, theirs) = age_effect(study / "out"), age_effect(traced)
    gaps, nearest = KDTree(others).query(points)
    assert np.median(gaps) < 1
    assert np.corrcoef(ours, theirs[nearest])[0, 1] > 0.6
    assert theirs.mean() < 0
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.5)


def test_the_tables_and_reports_say_what_the_model_found(study, data):
    out, found = study / "out", sizes(study / "out").set_index("participant_id")
    assert len(found) == 15
    labels = (nib.load(data / f"miccai2012/{who[4:]}_glm.nii.gz") for who in found.index)
    brains, thalami = np.transpose(
        [
            (np.count_nonzero(own), np.sum(own == 60))
            for own in (np.asarray(one.dataobj) for one in labels)
        ]
    )
    assert (found.eTIV > brains).all()
    assert np.corrcoef(found.eTIV, brains)[0, 1] > 0.8
    assert np.corrcoef(found["Left-Thalamus"], thalami)[0, 1] > 0.8
    methods = " ".join((out / "group_model-age.html").read_text().split())
    assert "model-labelled in the T1w images, by the built-in model" in methods
    assert "(eTIV) was that model's estimate" in methods
    assert 'alt="Segmentation"' in (out / "sub-1000.html").read_text()
    assert (out / "sub-1000/anat/sub-1000_desc-model_dseg.nii.gz").is_file()
    assert bids_errors(out) == []


def test_the_study_is_verified_repeated_and_found_done(study, tmp_path):
    bids, out = study / "bids", study / "out"
    assert "all are as recorded" in morphosphere("verify", out)
    assert "0 different" in morphosphere("rerun", out, tmp_path, "--participant-label", 1128)
    words = ("--structures", "hippocampus", "thalamus", "--dry-run", "--script", tmp_path / "go.sh")
    said = morphosphere("submit", bids, out, *words)
    assert "0 scan(s) to submit, 0 already queued, 15 up to date." in said
    said = morphosphere("submit", bids, tmp_path / "new", *words, *MODEL)
    assert "15 scan(s) to submit" in said


def test_a_scan_that_cannot_be_labelled_is_left_out_with_its_reason(study, tmp_path):
    bids, out = (shutil.copytree(study / name, tmp_path / name) for name in ("bids", "out"))
    scan = nib.load(path := bids / "sub-1000/anat/sub-1000_T1w.nii.gz")
    nib.save(scan.slicer[:, :, scan.shape[2] // 2 :], path)
    words = ("--participant-label", 1000, "--structures", "hippocampus", "thalamus")
    said = morphosphere(bids, out, "participant", *words, status=1)
    assert "cannot be labelled: it is" in said
    said = morphosphere(bids, out, "group", *MODEL, "--dry-run")
    assert "Left out: sub-1000 failed" in said
    assert "cannot be labelled: it is" in said


def test_the_two_kinds_of_label_never_share_a_model(study, traced, tmp_path):
    out = shutil.copytree(study / "out", tmp_path / "out")
    words = (
        "--participant-label",
        1000,
        "--derivatives",
        study / "traced",
        "--structures",
        *TRACED,
    )
    morphosphere(study / "bids", out, "participant", *words)
    words = ("--formula", "age", "--contrast", "age", "--allow-mixed-reconstructions")
    said = morphosphere(study / "bids", out, "group", *words, status=2)
    assert "Labelled by: other means for sub-1000; the built-in model for sub-1002" in said


def test_a_visit_beside_another_and_at_the_minimal_level_is_as_it_was_alone(study, tmp_path):
    bids, out = write_dataset(tmp_path / "bids"), tmp_path / "out"
    for visit, scan in (("a", 1023), ("b", 1003)):
        (anat := bids / f"sub-01/ses-{visit}/anat").mkdir(parents=True)
        shutil.copyfile(study / f"scans/{scan}_T1w.nii.gz", anat / f"sub-01_ses-{visit}_T1w.nii.gz")
    morphosphere(bids, out, "participant", "--structures", 17, "--level", "minimal")
    morphosphere("tables", out)
    for name, columns in (("global", slice(2, None)), ("shapes_volume", [2])):
        again = read_csv(out / f"tables/{name}.tsv", sep="\t").iloc[1].iloc[columns]
        alone = read_csv(study / f"out/tables/{name}.tsv", sep="\t", index_col=0).loc["sub-1003"]
        assert again.to_dict() == alone[again.index].to_dict()
    assert 'alt="Segmentation"' in (out / "sub-01.html").read_text()
    assert "all are as recorded" in morphosphere("verify", out)
