"""The tutorial on real scans, with the tracings and the planted dent as the truth."""

import nibabel as nib
import numpy as np
import pytest
from pandas import read_csv
from PIL import Image

from phantoms import overlap
from scans import values_of

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def study(follow, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hippocampus")
    (download := folder / "Task04_Hippocampus").mkdir()
    for name in ("images", "labels"):
        (download / f"{name}Tr").symlink_to(data / "hippocampus" / name)
    follow("hippocampus.md", folder)
    return folder


def top_of_the_head(path):
    image = nib.load(path)
    head = nib.affines.apply_affine(image.affine, np.argwhere(image.get_fdata() == 1))
    middle = head[:, :2].mean(axis=0)
    return [*middle, head[np.linalg.norm(head[:, :2] - middle, axis=1) < 2, 2].max()]


def test_new_scans_are_labelled_as_they_were_traced(study):
    assert read_csv(study / "model/summary.tsv", sep="\t").dice.iloc[-1] > 0.82
    truths = sorted(study.glob("bids/sourcedata/truth/*"))
    found = sorted(study.glob("out/sub-*/anat/*_dseg.nii.gz"))
    dice = [overlap(values_of(a) > 0, values_of(b) > 0) for a, b in zip(truths, found, strict=True)]
    assert len(dice) == 24
    assert np.mean(dice) > 0.86


def test_the_dent_is_found_on_top_of_the_head_and_points_inward(study):
    peak = read_csv(study / "out/group/model-shape/model-shape_peaks.tsv", sep="\t").iloc[0]
    place = np.mean([top_of_the_head(p) for p in study.glob("bids/sourcedata/truth/*")], axis=0)
    # The dent's Gaussian has a deviation of 5 mm.
    assert np.linalg.norm(peak[["x", "y", "z"]].to_numpy(float) - place) < 4
    # Of its 2.6 mm, alignment and the segmentation's prior leave about half.
    assert -2.6 < peak.effect < -0.8
    assert peak.p_corrected < 0.005


def test_the_paper_gets_its_figures_and_tables(study):
    people = read_csv(study / "bids/participants.tsv", sep="\t").query("participant_id != 'sub-01'")
    sample = read_csv(study / "paper/sample.csv")
    assert sample.n.tolist() == [11, 12]
    np.testing.assert_allclose(sample.age, people.groupby("group").age.mean(), atol=0.05)
    assert read_csv(study / "paper/clusters.csv").name[0] == "hippocampus"
    dpi = Image.open(next(study.glob("paper/*significant*.png"))).info["dpi"]
    assert round(dpi[0]) == 300
    assert next(study.glob("paper/*scatter*.pdf")).read_bytes().startswith(b"%PDF")
    assert "reach the edge of the image" in (study / "out/people_model-shape.html").read_text()
