"""Every scan of a protocol gets the same responses, however the jobs are cut."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from datasets import bids_errors, morphosphere, write_dataset
from morphosphere.pipelines.cli import main
from scans import values_of, write_scan
from tissue_phantom import tissue_scan

MSMT = ("participant", "--odf-model", "msmt")
FOLDER = "group/response-msmt_b-1000+2500_desc-preprocessed"


def write_person(bids, number, rng):
    signal, b, vectors, truth = tissue_scan(rng, size=8)
    write_scan(
        bids / f"sub-{number}/dwi/sub-{number}_desc-preproc_dwi", number * signal, b, vectors
    )
    return truth


def density(out, number):
    return values_of(out / f"sub-{number}/dwi/sub-{number}_model-msmt_param-density_dwimap.nii.gz")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two jobs start at once, and the third person's gain is three times the first's."""
    bids = write_dataset(tmp_path_factory.mktemp("cohort") / "bids")
    truths = {n: write_person(bids, n, np.random.default_rng(n)) for n in (1, 2, 3)}
    out = bids.with_name("out")
    with ThreadPoolExecutor() as jobs:
        labels = [("--participant-label", *some) for some in ([3], [1, 2])]
        list(jobs.map(lambda words: morphosphere(bids, out, *MSMT, *words), labels))
    return bids, out, truths


def test_jobs_share_one_mean_and_their_densities_compare(study):
    bids, out, truths = study
    assert json.loads((out / FOLDER / "provenance.json").read_text())["Results"]["scans"] == 3
    for number, truth in truths.items():
        used = out / f"sub-{number}/dwi/sub-{number}_model-msmt_label-WM_response.txt"
        assert used.read_text() == (out / FOLDER / "response.txt").read_text()
        assert density(out, number)[truth[..., 0] == 1].mean() == pytest.approx(1, abs=0.03)
    assert "<h3>Responses</h3>" in (out / "sub-1.html").read_text()
    assert bids_errors(out) == []
    assert main(["verify", str(out)]) == 0
    other = out.with_name("other")
    assert main(list(map(str, (bids, other, *MSMT, "--participant-label", 2)))) == 0
    np.testing.assert_array_equal(density(other, 2), density(out, 2))


def test_a_rerun_keeps_the_responses_and_outlives_its_original(study, tmp_path):
    old, new = shutil.copytree(study[1], tmp_path / "old"), tmp_path / "new"
    assert main(["rerun", str(old), str(new), "--participant-label", "2"]) == 0
    shutil.rmtree(old)
    assert main(["verify", str(new)]) == 0
    assert (new / FOLDER / "members.tsv").is_file()


def test_a_study_grows_with_its_responses_and_never_mixes_two(study, rng, tmp_path, capsys):
    bids, out = (shutil.copytree(folder, tmp_path / folder.name) for folder in study[:2])
    (bids / "participants.tsv").write_text(
        "participant_id\tage\n" + "".join(f"sub-{n}\t{n * n}\n" for n in range(1, 5))
    )

    def run(*words, status=0):
        assert main(list(map(str, (bids, out, *words)))) == status
        return "".join(capsys.readouterr())

    write_person(bids, 4, rng)
    assert "1 processed, 3 up to date" in run(*MSMT)
    shutil.rmtree(out / FOLDER)
    run(*MSMT, "--participant-label", 4)
    said = run("group", "--formula", "age", "--contrast", "age", "--measure", "density", status=2)
    assert "not processed alike" in said
    assert "Response: file" in said
