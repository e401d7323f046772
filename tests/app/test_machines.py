"""Both levels of all three analyses, from a DataLad dataset on a confined machine."""

import hashlib
import json
import os
import shutil
from itertools import pairwise

import numpy as np
import pytest

from confined import run_confined
from datasets import bean, morphosphere, write_dataset, write_label_image, write_subject
from scans import crossings, write_scan

COMMAND = "from morphosphere.pipelines.cli import main; sys.exit(main())"
PEOPLE = ("01", "02", "03", "04")
SETTINGS = ("--density", "10k", "--degree", 8, "--structures", 17, "--shape-degree", 6)


def annex(bids):
    """As git-annex does: each file becomes a link to a read-only object named by its content."""
    for path in [path for path in bids.rglob("*") if path.is_file()]:
        key = "MD5E--" + hashlib.md5(path.read_bytes()).hexdigest()
        stored = bids / ".git/annex/objects" / key / key
        stored.parent.mkdir(parents=True, exist_ok=True)
        path.replace(stored).chmod(0o444)
        path.symlink_to(os.path.relpath(stored, path.parent))


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("machine") / "jeu de données 脑"
    rows = [f"sub-{person}\t{'aé'[int(person) % 2]}" for person in PEOPLE]
    write_dataset(folder, "\n".join(["participant_id\tgroup", *rows]))
    for number, person in enumerate(PEOPLE):
        subject = folder / f"derivatives/freesurfer/sub-{person}"
        write_subject(subject, "L", thickness=rng.uniform(2, 3))
        write_label_image(subject / "mri/aseg.mgz", {17: bean(1 + 0.03 * number)})
    write_scan(
        folder / "derivatives/qsiprep/sub-01/dwi/sub-01_space-ACPC_desc-preproc_dwi",
        *crossings(rng)[:3],
    )
    annex(folder)
    return folder


@pytest.fixture(scope="module")
def study(bids):
    """The writable folder, all that was printed and refused, and the dataset as it was before."""
    folder, before = bids.with_name("résultats 1"), listing(bids)
    folders, greedy = (bids, folder / "out"), ("--nprocs", 8, "--omp-nthreads", 8)
    model = ("--formula", "group", "--contrast", "group", "--analyses", "cortex", "subcortex")
    runs = [
        run_confined(folder, COMMAND, *folders, *words, *greedy, "--work-dir", folder / "wörk 1")
        for words in (("participant", *SETTINGS), ("group", *model))
    ]
    return folder, "".join(run[0] for run in runs), [r for run in runs for r in run[1]], before


def test_only_the_output_and_work_folders_are_written(bids, study):
    folder, printed, refused, before = study
    assert "9 processed, 0 up to date, 0 failed" in printed
    assert "Matplotlib" not in printed
    assert refused == []
    assert {path.name for path in folder.iterdir()} == {"out", "wörk 1", "refused.txt"}
    assert listing(bids) == before


def test_paths_are_printed_as_they_are_in_the_c_locale(bids, study):
    assert str(bids / "derivatives/freesurfer") in study[1]


def test_one_cpu_means_one_step_at_a_time_on_one_thread(study):
    for archive in list(study[0].rglob("finished-steps.zip")):
        shutil.unpack_archive(archive, archive.parent)
    records = [json.loads(path.read_text()) for path in study[0].rglob("provenance.json")]
    assert len(records) > 50
    assert {record["Threads"] for record in records} == {1}
    # The template's steps run once, and each scan has a copy.
    runs = {record["Id"]: record for record in records}.values()
    spans = sorted((record["StartedAtTime"], record["EndedAtTime"]) for record in runs)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))


@pytest.mark.parametrize(
    ("analysis", "pattern"),
    [
        ("cortex", "lh.white"),
        ("cortex", "lh.aparc.annot"),
        ("subcortex", "aseg.mgz"),
        ("odf", "*_dwi.nii.gz"),
        ("odf", "*.bvec"),
    ],
)
def test_content_that_was_not_fetched_is_named(analysis, pattern, bids, tmp_path):
    copy = shutil.copytree(bids, tmp_path / "clone é", symlinks=True)
    link = min(copy.rglob(pattern))
    link.resolve().unlink()
    words = ("--analyses", analysis, "--participant-label", "01", "--structures", 17, "--dry-run")
    printed = morphosphere(copy, tmp_path / "out", "participant", *words, status=1)
    assert f"{link.name} is a git-annex link without its content" in printed
