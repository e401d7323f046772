"""Both levels through a real Slurm."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from datasets import COMMAND, morphosphere
from disturbances import (
    MODEL,
    SETTINGS,
    assert_as_undisturbed,
    derivatives,
    states,
    wait_until,
    write_study,
)
from local_slurm import DAEMONS, local_slurm
from morphosphere.pipelines.store.locks import locked

pytestmark = pytest.mark.long

SECRET = "token-that-must-not-be-stored"


@pytest.fixture(scope="module")
def cluster():
    if not all(
        shutil.which(name, path=DAEMONS) for name in ("munged", "slurmctld", "slurmd", "sbatch")
    ):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("slurm-wlm and munge are needed")
    with local_slurm() as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cluster.environment["SLURM_CONF"])
    yield cluster
    cluster.clear()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A dataset under an awkward path, and what both levels make of it without Slurm."""
    folder = tmp_path_factory.mktemp("slurm")
    bids, out = write_study(folder / "it's $(touch x); étude"), folder / "out"
    morphosphere(bids, out, "participant", *SETTINGS)
    morphosphere(bids, out, "group", *MODEL)
    return bids, out


def report(out):
    done = subprocess.run([COMMAND, "status", out, "--json"], capture_output=True)
    return {item["Subject"] or "group": item for item in json.loads(done.stdout)["Items"]}


def test_a_study_with_a_job_cancelled_and_submitted_again(slurm, local, tmp_path):
    bids, out = local[0], tmp_path / '100%j `sure` "out"'
    submit = "submit", bids, out, *SETTINGS, *MODEL, "--clear-work", "--partition", "main"
    with locked(out / "prov/sub-02", "subcortex"):  # Its job starts, and then waits for us.
        with slurm.paused():
            printed = morphosphere(*submit, "--sbatch", "comment=a b", SOME_PASSWORD=SECRET)
            assert ("3 job(s)" in printed, "1 job(s)" in printed) == (True, True)  # MaxArraySize
            assert list(states(out).values()) == ["waiting"] * 5
            assert slurm.run("squeue", "-h", "-o", "%k|%l|%m").startswith("a b|15:00|1000M")
            assert "4 already queued" in morphosphere(*submit, SQUEUE_STATES="RUNNING")
            assert "other options" in morphosphere(*submit, "--shape-bandwidth", 0.1, status=2)
            assert len(slurm.jobs()) == 5

            jobs = report(out)
            slurm.run("scancel", jobs["04"]["Job"])
            assert states(out)["sub-04"] == "cancelled"
            printed = morphosphere(*submit)
            assert ("1 scan(s) to submit" in printed, "level is already queued" in printed) == (
                True,
                True,
            )
            waits_for = slurm.run("squeue", "-h", "-o", "%E", "-j", jobs["group"]["Job"])
            assert f":{report(out)['04']['Job'].partition('_')[0]}" in waits_for
        wait_until((out / "logs/pending/sub-02_desc-subcortex.run").exists)
        assert states(out)["sub-02"] == "running"
        slurm.run("scancel", jobs["02"]["Job"])
        slurm.wait()
        # Slurm is done with a job when its shell ends, which the run may outlive for a moment.
        wait_until(lambda: states(out)["sub-02"] != "running")

    found = report(out)
    assert [found[who]["State"] for who in ("01", "02", "03", "04")] == [
        "done",
        "failed",
        "done",
        "done",
    ]
    assert (found["02"]["Cause"], "CANCELLED" in Path(found["02"]["Log"]).read_text()) == (
        "cancelled",
        True,
    )
    assert "would lack 1 scan(s) that are not done: sub-02" in found["group"]["Detail"]
    assert not (out / "group").exists()

    assert "1 scan(s) to submit, 0 already queued, 3 up to date" in morphosphere(*submit)
    slurm.wait()
    assert states(out) == dict.fromkeys(
        ["model-age", "sub-01", "sub-02", "sub-03", "sub-04"], "done"
    )
    assert_as_undisturbed(out, derivatives(local[1]))
    assert "The group level is up to date" in morphosphere(*submit)
    assert not slurm.jobs()
    assert not any(SECRET.encode() in p.read_bytes() for p in out.rglob("*") if p.is_file())


def test_a_users_own_job_array(slurm, local, tmp_path):
    bids, out = local[0], tmp_path / "out"
    task = shlex.join(map(str, [COMMAND, bids, out, "participant", *SETTINGS]))
    task = f"exec {task} --participant-label 0$SLURM_ARRAY_TASK_ID"
    with locked(out / "prov/sub-02", "subcortex"):
        array = slurm.run(
            "sbatch", "--parsable", "--array=1-2", "--chdir", tmp_path, "--wrap", task
        )
        wait_until((out / "logs/pending/sub-02_desc-subcortex.run").exists)
        slurm.run("scancel", f"{array.strip()}_2")
        slurm.wait()
    assert states(out) == {"sub-01": "done", "sub-02": "cancelled"}
    assert "Not begun, or without inputs (2): sub-03, sub-04" in morphosphere(
        "status", out, status=1
    )
    assert derivatives(out) == {k: v for k, v in derivatives(local[1]).items() if "sub-01/" in k}


def test_from_a_container_a_script_submits_on_the_host(slurm, local, tmp_path):
    """The engine is a stand-in that notes its words. Two subjects share the one job allowed."""
    bids, out = local[0], shutil.copytree(local[1], tmp_path / "out")
    for subject in ("sub-01", "sub-03"):
        shutil.rmtree(out / subject)
    shutil.rmtree(out / "group")
    (engine := tmp_path / "bin/apptainer").parent.mkdir()
    engine.write_text(f'#!/bin/sh\necho "$1 $2" >> "$0.calls"; shift 2; exec "{COMMAND}" "$@"\n')
    engine.chmod(0o755)
    (image := tmp_path / "my app.sif").touch()
    inside = {"PATH": str(COMMAND.parent), "APPTAINER_CONTAINER": str(image)}
    submit = "submit", bids, out, *SETTINGS, *MODEL, "--max-jobs", 2
    assert "--script" in morphosphere(*submit, status=2, **inside)
    assert "1 job(s) for 2 subject(s)" in morphosphere(
        *submit, "--script", tmp_path / "s.sh", **inside
    )
    with slurm.paused():
        slurm.run("sh", tmp_path / "s.sh", PATH=f"{engine.parent}:{os.environ['PATH']}")
        with pytest.raises(AssertionError, match="still has jobs"):
            slurm.run("sh", tmp_path / "s.sh")
        assert "sub-03_desc-subcortex: waiting" in morphosphere("status", out, **inside)
    slurm.wait()
    assert engine.with_suffix(".calls").read_text() == f"run {image}\n" * 2
    assert_as_undisturbed(out, derivatives(local[1]))


def test_what_cannot_succeed_is_not_queued(slurm, local, tmp_path):
    bids, out = shutil.copytree(local[0], tmp_path / "bids"), tmp_path / "out"
    submit = "submit", bids, out, *SETTINGS
    typo = "--formula", "aeg", "--contrast", "aeg"
    assert "aeg" in morphosphere(*submit, *typo, status=2)
    assert "Would submit the group level" in morphosphere(*submit, *MODEL, "--dry-run")
    assert not out.exists()
    assert "Slurm refused" in morphosphere(*submit, "--partition", "none", status=1)
    assert (states(out), slurm.jobs()) == ({}, [])

    shutil.copytree(bids / "derivatives/freesurfer/sub-04", bids / "derivatives/freesurfer/sub-05")
    (bids / "derivatives/freesurfer/sub-05/mri/aseg.mgz").write_bytes(b"")
    with slurm.paused():
        assert "group level is not submitted" in morphosphere(*submit, *MODEL, status=1)
        assert (states(out)["sub-05"], len(slurm.jobs())) == ("error", 4)
        (exclude := tmp_path / "exclude.txt").write_text("sub-05\n")
        assert "Submitted the group" in morphosphere(
            *submit, *MODEL, "--exclude", exclude, status=1
        )
        slurm.clear()
