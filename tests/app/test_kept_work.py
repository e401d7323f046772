"""A study's results outlast moves and drops, give way to no other dataset, and admit their age."""

import hashlib
import json
import os
import shutil

import numpy as np
import pytest

from datasets import PIAL, write_dataset, write_subject
from morphosphere.pipelines.cli import main

PEOPLE = ("01", "02", "03", "04", "05")
SCANS = ("participant", "--density", "10k", "--degree", "4", "--nprocs", "1")
MODEL = ("group", "--formula", "age", "--contrast", "age", "--permutations", "20")
SUBJECTS = "derivatives/freesurfer"


def write_table(bids, seed, people=PEOPLE):
    ages = np.random.default_rng(seed).integers(20, 80, len(people))
    rows = "".join(f"sub-{name}\t{age}\n" for name, age in zip(people, ages, strict=True))
    return write_dataset(bids, f"participant_id\tage\n{rows}")


def reconstruct(subjects, seed, people=PEOPLE):
    rng = np.random.default_rng(seed)
    for name in people:
        write_subject(subjects / f"sub-{name}", "L", rng.uniform(2, 3, 642), PIAL)


def rename(bids):
    (bids / "dataset_description.json").write_text('{"Name": "Other", "BIDSVersion": "1.10.1"}')


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    reconstruct(write_table(folder / "bids", 0) / SUBJECTS, 0)
    (folder / "bids/exclude.txt").write_text("sub-05\n")
    for words in (SCANS, (*MODEL, "--exclude", folder / "bids/exclude.txt", "--model-name", "m")):
        assert main([*map(str, (folder / "bids", folder / "out", *words, "--clear-work"))]) == 0
    return folder, shutil.copytree(folder, tmp_path_factory.mktemp("spare") / "copy")


@pytest.fixture
def study(original):
    """As it was made, and where it was made."""
    folder, spare = original
    shutil.rmtree(folder)
    shutil.copytree(spare, folder)
    return folder / "bids", folder / "out"


@pytest.fixture
def run(capsys):
    def call(*words, status=0):
        capsys.readouterr()
        ended, printed = main(list(map(str, words))), "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    return call


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def beside(bids):
    second = write_table(bids.with_name("second"), 0)
    reconstruct(second / SUBJECTS, 1)
    return second


def in_its_place(bids):
    reconstruct(write_table(bids, 1) / SUBJECTS, 1)
    return bids


def in_its_place_with_the_same_table(bids):
    reconstruct(bids / SUBJECTS, 1)
    rename(bids)
    return bids


def with_other_labels(bids):
    second = write_table(bids.with_name("second"), 1, ("a", "b"))
    reconstruct(second / SUBJECTS, 1, ("a", "b"))
    return second


def with_no_scans_inside(bids):
    return write_table(bids.with_name("second"), 1)


@pytest.mark.parametrize("level", [SCANS, MODEL])
@pytest.mark.parametrize(
    "second",
    [
        beside,
        in_its_place,
        in_its_place_with_the_same_table,
        with_other_labels,
        with_no_scans_inside,
    ],
)
def test_a_second_dataset_is_refused(study, run, second, level):
    bids, out = study
    before = contents(out)
    assert "is not the dataset that" in run(second(bids), out, *level, status=2)
    assert contents(out) == before


def test_a_second_dataset_is_refused_by_an_earlier_releases_folder(study, run):
    bids, out = study
    (out / "prov/source_dataset.json").unlink()
    run(bids, out, *SCANS, "--dry-run")
    for second in (beside, in_its_place_with_the_same_table):
        assert "is not the dataset that" in run(second(bids), out, *SCANS, status=2)


def test_a_dataset_may_move_grow_and_be_renamed_and_recoded_at_once(study, run):
    bids, out = study
    moved = write_table(bids.rename(bids.with_name("moved")), 1, (*PEOPLE, "06"))
    reconstruct(moved / SUBJECTS, 1, ("02", "06"))
    rename(moved)
    printed = run(moved, out, *SCANS, "--dry-run")
    assert (printed.count("up to date"), printed.count("to process")) == (4, 2)


def test_everyone_may_be_reconstructed_again(study, run):
    bids, out = study
    reconstruct(bids / SUBJECTS, 1)
    table = bids / "participants.tsv"
    table.write_text(table.read_text().replace("\n", "\tsite\n"))
    assert run(bids, out, *SCANS, "--dry-run").count("to process") == 5
    shutil.rmtree(bids / SUBJECTS)
    reconstruct(elsewhere := bids.with_name("freesurfer8"), 2)
    moved = bids.rename(bids.with_name("moved"))
    assert "to process" in run(moved, out, *SCANS, "--fs-subjects-dir", elsewhere, "--dry-run")


def test_the_group_level_needs_only_the_tables(study, run):
    bids, out = study
    run(write_table(bids.with_name("tables"), 0), out, *MODEL, "--dry-run")


def drop(path, backend, *, locked):
    """Leave what git-annex leaves."""
    content = path.read_bytes()
    digest = hashlib.new(backend.rstrip("E"), content).hexdigest()
    key = f"{backend}-s{len(content)}--{digest}{path.suffix if len(path.suffix) < 6 else ''}"
    path.unlink()
    if locked:
        path.symlink_to(f"../../../../.git/annex/objects/Xv/7j/{key}/{key}")
    else:
        path.write_text(f"/annex/objects/{key}\n")


@pytest.mark.parametrize(
    ("backend", "locked"), [("MD5E", True), ("SHA256E", True), ("MD5E", False)]
)
def test_results_stand_when_inputs_are_dropped(study, run, backend, locked):
    bids, out = study
    for path in list(bids.glob(f"{SUBJECTS}/sub-0[12]/*/*")):
        drop(path, backend, locked=locked)
    assert "0 processed, 5 up to date, 0 failed" in run(bids, out, *SCANS)
    assert "for 5 people" in run(bids, out, *MODEL, "--dry-run")
    assert "all are as recorded" in run("verify", out)
    assert json.loads(run("status", out, "--json"))["Counts"]["done"] == 6
    words = (*SCANS, "--fwhm", 5, "--participant-label", "01")
    assert "datalad get" in run(bids, out, *words, status=1)
    assert json.loads(run("status", out, "--json"))["Counts"]["done"] == 6


def test_a_key_of_other_content_is_a_changed_input(study, run):
    bids, out = study
    reconstruct(bids / SUBJECTS, 1, ["01"])
    drop(bids / SUBJECTS / "sub-01/surf/lh.thickness", "MD5E", locked=True)
    assert "altered: source" in run("verify", out, status=1)
    assert "have changed since" in run(bids, out, *MODEL, status=2)
    assert "without its content" in run(bids, out, *SCANS, "--dry-run", status=1)


def staleness(run, out):
    items = json.loads(run("status", out, "--json"))["Items"]
    return [item["Cause"] for item in items if item["State"] == "stale"]


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("sub-01/sub-01_sessions.tsv", "session_id\tage\nses-1\t99\n", "tables"),
        ("sub-01/sub-01_sessions.tsv", "session_id\tmood\nses-1\tb\n", None),
        ("phenotype/tests.tsv", "participant_id\tscore\nsub-01\t3\n", None),
        ("phenotype/kin.tsv", "participant_id\tfamily_id\nsub-01\tf\nsub-02\tf\n", "tables"),
        ("exclude.txt", "sub-04\n", "exclusions"),
        ("exclude.txt", "", "exclusions"),
        ("exclude.txt", "sub-05 # moved in the scanner\n", None),
        ("participants.tsv", "participant_id\tage\nsub-01\t3\n", "sources"),
        (f"{SUBJECTS}/sub-01/surf/lh.sulc", "other", "results"),
    ],
)
def test_verify_status_and_reports_agree_on_a_stale_model(study, run, name, text, code):
    bids, out = study
    (bids / name).parent.mkdir(exist_ok=True)
    (bids / name).write_text(text)
    assert ("stale: model-m" in run("verify", out, status=int(bool(code)))) == bool(code)
    assert staleness(run, out) == ([code] if code else [])
    run("qc", out)
    for page in ("qc.html", "group_model-m.html"):
        assert ("is out of date" in (out / page).read_text()) == bool(code)


def test_a_model_is_current_again_once_its_table_is_restored(study, run):
    bids, out = study
    write_table(bids, 1)
    run("qc", out)
    os.utime(write_table(bids, 0) / "participants.tsv")
    run("qc", out)
    assert "is out of date" not in (out / "group_model-m.html").read_text()
    assert "all are as recorded" in run("verify", out)


def test_a_stray_table_is_not_exempt_by_its_name(study, run):
    (study[1] / "group/model-m/model-old_qc.tsv").write_text("participant_id\n")
    assert "unrecorded" in run("verify", study[1], status=1)


def test_an_edited_table_of_quality_control_is_kept(study, run):
    table = study[1] / "qc/cortex.tsv"
    fresh = table.read_text()
    table.write_text(edited := fresh.replace("\n", "\tseen\n"))
    assert "was edited" in run("qc", study[1])
    assert table.read_text() == edited
    table.unlink()
    run("qc", study[1])
    assert table.read_text() == fresh


def test_a_folder_with_other_reports_is_no_output_folder(study, run, tmp_path):
    (tmp_path / "sub-01.html").write_text("another program's")
    assert "Choose a new folder" in run(study[0], tmp_path, *SCANS, status=2)


def test_rerun_does_not_go_on_in_a_folder_whose_results_were_made_otherwise(study, run):
    bids, out = study
    again = shutil.copytree(out, out.with_name("again"))
    (again / "logs/rerun.json").write_text(json.dumps({"Original": out.resolve().as_uri()}))
    run(bids, again, *SCANS, "--fwhm", 5, "--participant-label", "01")
    assert "outdated results of sub-01" in (again / "people_model-m.html").read_text()
    assert "is out of date" in (again / "group_model-m.html").read_text()
    before = contents(again)
    assert "other results for sub-01" in run("rerun", out, again, status=2)
    assert contents(again) == before


def test_fitting_a_stale_model_again_clears_every_notice(study, run):
    bids, out = study
    (bids / "exclude.txt").write_text("sub-04\n")
    run("qc", out)
    assert staleness(run, out) == ["exclusions"]
    run(bids, out, *MODEL, "--exclude", bids / "exclude.txt")
    assert "all are as recorded" in run("verify", out)
    assert not [page for page in out.glob("*.html") if "is out of date" in page.read_text()]


def test_a_copy_of_the_whole_study_may_be_reconstructed_again(study, run, tmp_path):
    copy = shutil.copytree(study[0].parent, tmp_path / "copy")
    reconstruct(copy / "bids" / SUBJECTS, 1)
    assert run(copy / "bids", copy / "out", *SCANS, "--dry-run").count("to process") == 5
