"""``submit --script``, under the variables that Apptainer sets. Slurm's commands are stand-ins."""

import os
import shlex
import subprocess

import pytest

from datasets import write_dataset, write_subject
from morphosphere.core import InputError
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.slurm import submission
from morphosphere.pipelines.slurm.arguments import parse_submission
from morphosphere.pipelines.slurm.batches import group_batch
from morphosphere.pipelines.slurm.launcher import own_launcher
from slurm_stand_ins import write_stand_ins

MODEL = ("--formula", "age", "--contrast", "age")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """As seen from inside: ``data`` is bound, and so is ``results``."""
    write_subject(write_dataset(tmp_path / "data") / "derivatives/freesurfer/sub-01", "L")
    (tmp_path / "results").mkdir()
    (tmp_path / "app.sif").touch()
    write_stand_ins(tmp_path / "bin")
    monkeypatch.setenv("APPTAINER_CONTAINER", str(tmp_path / "app.sif"))
    monkeypatch.setenv("APPTAINER_BIND", f"{tmp_path}/data,{tmp_path}/results")
    monkeypatch.setenv("APPTAINER_COMMAND", "run")
    return tmp_path


def words_for(study, *words):
    return list(map(str, [study / "data", study / "results/out", *words]))


def submit(study, *words):
    words = words_for(study, "--script", study / "s.sh", *words)
    return submission.command(Parser(prog="submit"), words)


def on_host(study):
    """The script's complaint, and whether it submitted anything."""
    path = {"PATH": f"{study}/bin:{os.environ['PATH']}"}
    done = subprocess.run(["sh", study / "s.sh"], env=path, capture_output=True, text=True)
    assert done.returncode == (2 if done.stderr else 0)
    return done.stderr, (study / "bin/sbatch.calls").exists()


def test_jobs_start_the_same_image_with_the_same_folders(study):
    submit(study)
    assert on_host(study) == ("", True)
    (job,) = study.glob("results/out/**/job.sh")
    binds = f"{study}/data,{study}/results"
    assert shlex.join(["apptainer", "run", "--bind", binds, f"{study}/app.sif"]) in job.read_text()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("data", "is not the same here"), ("results", "OUT_DIR must"), ("app.sif", "The image")],
)
def test_nothing_is_submitted_where_a_name_means_something_else(study, name, complaint):
    submit(study)
    (study / name).rename(study / "its name on the host")
    if name == "data":
        write_dataset(study / "data")
    said, has_submitted = on_host(study)
    assert (complaint in said, has_submitted) == (True, False)


def test_a_users_launcher_may_bind_the_inputs_under_another_name(study):
    submit(study, "--launcher", f"apptainer run --bind /project:{study}/data:ro app.sif")
    (study / "data").rename(study / "project")
    assert on_host(study) == ("", True)


def test_an_image_unpacked_for_one_command_is_refused(study, monkeypatch):
    monkeypatch.setenv("APPTAINER_CONTAINER", "/tmp/rootfs-3141592653/root")
    monkeypatch.setenv("APPTAINER_NAME", "app.sif")
    with pytest.raises(InputError, match=r"will be gone.*--launcher.*app\.sif"):
        submit(study)
    assert submit(study, "--launcher", "apptainer run app.sif") == 0


def test_the_launcher_repeats_exec_and_the_current_folder(study, monkeypatch):
    monkeypatch.setenv("APPTAINER_COMMAND", "exec")
    monkeypatch.setenv("APPTAINER_BIND", "/.singularity.d/libs/fakeroot")
    monkeypatch.chdir(study)
    words = own_launcher([study / "data"]).words
    assert words[:5] == ["apptainer", "exec", "--bind", str(study), str(study / "app.sif")]
    assert words[-1].endswith("morphosphere")


def test_a_file_is_replaced_only_when_asked(study):
    (study / "s.sh").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        submit(study)
    assert ((study / "s.sh").read_text(), list(study.glob("results/*"))) == ("mine", [])
    submit(study, "--overwrite")
    assert on_host(study) == ("", True)


@pytest.mark.parametrize(
    ("words", "replaces"),
    [
        (["--script", "s.sh", "--overwrite"], False),
        (["--script", "s.sh", "--replace-model"], True),
        (["--overwrite"], True),
        ([], False),
    ],
)
def test_replacing_a_script_does_not_allow_replacing_a_model(study, words, replaces):
    options, slurm = parse_submission(Parser(prog="submit"), words_for(study, *MODEL, *words))
    assert ("--overwrite" in group_batch([], options, slurm, {}).words) == replaces
