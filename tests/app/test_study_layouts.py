"""``verify`` and ``rerun`` on studies as people lay them out, move them and leave them."""

import errno
import json
import shutil

import pytest

from datasets import morphosphere
from disturbances import MODEL, SETTINGS, write_study
from morphosphere.interfaces.engine import records
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.run import claims

RAW = "sourcedata/raw"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The dataset lies inside the outputs. The model excludes sub-05, and sub-06 came too late."""
    out = tmp_path_factory.mktemp("layouts") / "out"
    bids = write_study(out / RAW, people=6)
    (exclude := out.with_name("exclude.tsv")).write_text(
        "participant_id\treason\nsub-05\tlooked odd at the participant level\n"
    )
    first = (f"0{n}" for n in range(1, 6))
    morphosphere(bids, out, "participant", *SETTINGS, "--clear-work", "--participant-label", *first)
    morphosphere(
        bids, out, "group", *MODEL, "--clear-work", "--exclude", exclude, "--allow-incomplete"
    )
    exclude.unlink()
    return out


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


@pytest.fixture
def run(capsys):
    def run(*words, status):
        assert main(list(map(str, words))) == status
        return "".join(capsys.readouterr())

    return run


def edit(path, change):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields))


def test_inputs_inside_the_outputs_are_sources_too(out, run):
    run("verify", out, status=0)
    people = out / RAW / "participants.tsv"
    people.write_text(people.read_text().replace("\t27", "\t72"))
    assert f"altered: source {people}\nstale: model-age" in run("verify", out, status=1)


def test_a_model_with_exclusions_is_repeated_without_their_file(out, tmp_path):
    said = morphosphere("rerun", out, tmp_path / "new")
    assert "identical, 0 within tolerance, 0 different, 0 not repeated" in said
    assert "looked odd" in (tmp_path / "new/people_model-age.html").read_text()


def test_a_copy_of_the_outputs_alone_still_finds_the_dataset(original, out, run):
    """The same steps from the copy lead to a folder too, as ../.. always does."""
    shutil.rmtree(out / RAW / "derivatives")
    (out / RAW / "participants.tsv").unlink()
    run("verify", out, status=0)


def test_a_folder_may_have_moved_out_of_the_dataset(out, original, run, tmp_path):
    elsewhere = (out / RAW / "derivatives/freesurfer").rename(tmp_path / "freesurfer")
    assert "5 missing" in run("verify", out, status=1)
    old = original / "prov/.." / RAW / "derivatives/freesurfer"
    run("verify", out, "--moved", old, elsewhere, status=0)


@pytest.mark.parametrize(
    ("links", "status", "said"),
    [
        ({"raw": RAW}, 0, "all are as recorded"),
        ({"raw": "doi:10.18112/openneuro.ds000001"}, 2, "--bids-dir"),
        ([RAW], 2, "DatasetLinks must hold"),
    ],
)
def test_links_that_were_edited_for_sharing(links, status, said, out, run):
    edit(out / "dataset_description.json", lambda fields: fields.update(DatasetLinks=links))
    assert said in run("verify", out, status=status)


def test_a_subject_whose_job_was_cancelled_is_missed_until_the_model_has_it(out, run):
    claims.claim(out, "sub-06_desc-subcortex", "job", Array="0001", Task=5)
    assert run("verify", out, status=1).startswith("unfinished: sub-06_desc-subcortex ")
    morphosphere(out / RAW, out, "participant", *SETTINGS, "--participant-label", "06")
    stale = "stale: model-age: it lacks sub-06_desc-subcortex, processed since.\nChecked"
    assert run("verify", out, status=1).startswith(stale)


def test_damaged_provenance_never_makes_the_rerun_smaller(out, run, tmp_path):
    status = out / "prov/sub-05/sub-05_desc-subcortex_status.json"
    edit(status, lambda fields: fields.pop("Files"))
    assert f"altered: {status} cannot be read" in run("verify", out, status=1)
    assert f"{status} cannot be read" in run("rerun", out, tmp_path / "new", status=2)

    status.unlink()
    entities = out / "prov/model-age/prov-modelage_io.json"
    entities.write_text("{}")
    words = "rerun", out, tmp_path / "new", "--participant-label", "01"
    assert f"{entities} is missing or was altered" in run(*words, status=2)
    assert "is damaged" in run("export-prov", out, tmp_path / "w3c.json", status=2)


def test_a_file_that_the_disk_cannot_read_is_named(out, run, monkeypatch):
    bad, digest = min(out.glob("sub-02/anat/*.npz")), records.file_digest

    def failing(path):
        if path == bad:
            raise OSError(errno.EIO, "Input/output error")
        return digest(path)

    monkeypatch.setattr(records, "file_digest", failing)
    assert run("verify", out, status=1).startswith(f"unreadable: {bad}\nChecked")


def test_a_rerun_stays_out_of_the_inputs(out, run, tmp_path):
    bids = (out / RAW).rename(tmp_path / "bids")
    assert "must differ" in run("rerun", out, bids / "sub-01/new", "--bids-dir", bids, status=2)
    assert not (bids / "sub-01").exists()
