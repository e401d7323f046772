"""What is asked of Slurm, and how its logs are read. No Slurm runs here."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from datasets import write_dataset, write_subject
from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.analysis import Use
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.options.catalogue import option_names, option_words
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.run.agenda import make_agenda
from morphosphere.pipelines.run.stopping import cause_in
from morphosphere.pipelines.slurm.arguments import parse_submission
from morphosphere.pipelines.slurm.batches import subject_batches
from morphosphere.pipelines.slurm.estimates import request_for, subject_use
from morphosphere.pipelines.slurm.records import BEGAN, ENDED, JobArray, Task
from morphosphere.pipelines.store.derivatives import Unit, describe_dataset
from morphosphere.stats.people import Visit

CANCELLED = "slurmstepd-n1: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-02T10:52:11"


def parsed(*words, folders=("bids", "out")):
    return parse_submission(Parser(prog="submit"), list(map(str, [*folders, *words])))


def ended_task(folder, log):
    folder.mkdir()
    (folder / "job.json").write_text('{"FormatVersion": 1, "Minutes": 45, "Megabytes": 5000}')
    (folder / "job-id").write_text("7\n")
    if log is not None:
        (folder / "0.log").write_text(f"{BEGAN}\n{log}\n")
    return Task(JobArray(folder), 0)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    bids = write_dataset(tmp_path_factory.mktemp("jobs") / "bids")
    write_subject(bids / "derivatives/freesurfer/sub-01", "L")
    return make_agenda(parsed(folders=(bids, bids.parent / "out"))[0]).pending[0]


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("1.5h", 90), ("01:30:00", 90), ("0:00:30", 1), ("2-3", 3060), ("1-0:05", 1445)],
)
def test_times_are_read_as_sbatch_reads_them(text, minutes):
    assert parsed("--job-time", text)[1].job_time == minutes


@pytest.mark.parametrize(("text", "size"), [("4G", 4096), ("1.5gb", 1536), ("800", 800)])
def test_memory_is_read_as_sbatch_reads_it(text, size):
    assert parsed("--job-memory", text)[1].job_memory == size


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--job-time", "2:00"], "minutes and seconds"),
        (["--job-time", "0"], "must be a time"),
        (["--job-memory", "8"], "100M or more"),
        (["--sbatch", "array=1-3"], "set by submit"),
        (["--sbatch=--mem=4G"], "--job-memory"),
        (["--sbatch", "qos long"], "one long option"),
        (["--time", "2:00:00"], "--job-time"),
        (["--contrast", "age"], "needs a model"),
        (["--launcher", ""], "is empty"),
        (["--queue", "long"], "unrecognized"),
    ],
)
def test_slips_are_refused(words, complaint):
    with pytest.raises(InputError, match=complaint):
        parsed(*words)


def test_a_jobs_words_mean_the_same_anywhere(tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(
        'fwhm = 10.0000000001\nremap = true\nexclude = "x y.tsv"\n'
    )
    monkeypatch.chdir(tmp_path)
    stated = "--formula=-1 + a", "--structures", "a=1+2", "17", "--degree", "auto"
    options = parse_options(["/b", "/o", "group", "--config", "study.toml", *stated])
    words = option_words(options, option_names(""))
    monkeypatch.chdir("/")
    again = parse_options(["/b", "/o", "group", *words])
    assert replace(again, stated=options.stated) == options


def test_every_subject_is_in_one_job_within_the_limits(scan):
    choose, (options, slurm) = random.Random(0).randint, parsed()
    for subjects, most_jobs, size in [
        (2500, 999, 400),
        *((choose(1, 50), choose(1, 60), choose(1, 9)) for _ in range(20)),
    ]:
        scans = [
            replace(scan, scan=Visit(str(n), s)) for n in range(subjects) for s in "ab"[: 1 + n % 2]
        ]
        batches = subject_batches(scans, options, slurm, {}, most_jobs=most_jobs, array_size=size)
        shares = [share for batch in batches for share in batch.shares]
        assert sorted(int(s) for share in shares for s in share.subjects) == list(range(subjects))
        assert sorted(k for share in shares for k in share.labels) == sorted(s.label for s in scans)
        assert max(len(batch.shares) for batch in batches) <= size
        assert len(shares) == subjects if subjects <= most_jobs else len(shares) <= most_jobs


def test_a_real_subject_is_given_more_than_it_was_measured_to_need(data, tmp_path):
    """Its largest process holds 580 MB, and it takes 21 s; see docs/benchmarks.md."""
    bids = write_dataset(tmp_path / "bids", "participant_id\nsub-ecog\n")
    options = parsed(
        "--fs-subjects-dir", data / "freesurfer", "--remap", folders=(bids, tmp_path / "o")
    )[0]
    scans = make_agenda(options).pending
    use = subject_use(scans, options)
    assert (750 < use.megabytes < 1000, 15 < use.seconds < 60) == (True, True)
    assert subject_use(scans, replace(options, nprocs=2)).megabytes > use.megabytes + 300
    assert request_for([Use(3600, 8000)]) == (360, 16000)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (f"{CANCELLED} ***", "cancelled"),
        (None, "cancelled"),
        (f"{CANCELLED} DUE TO TIME LIMIT ***", "timed out"),
        (f"{CANCELLED} DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", "killed"),
        (
            f"{ENDED} 137\nslurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.batch.",
            "out of memory",
        ),
        (f"slurmstepd: error: Exceeded job memory limit\n{CANCELLED} ***", "out of memory"),
        (f"{CANCELLED} DUE TO PREEMPTION ***\n{BEGAN}\n{ENDED} 137", "killed"),
        ("sub-01 started", "killed"),
        ("Left out: sub-01 ran out of memory.\nmorphosphere: error: no such column.", None),
        (f"job.sh: line 20: apptainer: command not found\n{ENDED} 127", None),
    ],
)
def test_a_log_tells_why_a_job_ended(log, cause, tmp_path):
    assert cause_in(ended_task(tmp_path / "0001", log).ending()) == cause


@pytest.mark.parametrize(
    ("log", "words", "expected"),
    [
        (f"{CANCELLED} DUE TO TIME LIMIT ***", [], (90, 1000)),
        ("error: Detected 1 oom_kill event in StepId=7.batch.", [], (15, 10_000)),
        (f"{CANCELLED} DUE TO TIME LIMIT ***", ["--job-time", 20], (20, 1000)),
    ],
)
def test_a_job_gets_twice_what_the_last_ran_out_of(scan, log, words, expected, tmp_path):
    earlier = {scan.label: ended_task(tmp_path / "0001", log)}
    (batch,) = subject_batches([scan], *parsed(*words), earlier, most_jobs=9, array_size=9)
    assert batch.request == expected


def test_status_stays_short_for_a_large_study(tmp_path, capsys):
    out = tmp_path / "out"
    describe_dataset(out, tmp_path / "gone", {"raw": tmp_path / "gone"})
    for number in range(300):
        unit, fields = Unit(out, f"sub-{number}"), {"Status": "failed", "Error": f"file {number}."}
        unit.prov_dir.mkdir()
        unit.status_file.write_text(
            json.dumps(fields if number < 100 else {"Status": "complete", "Files": {}})
        )
    shutil.rmtree(out / "prov/sub-299")
    with claims.running(out, [f"sub-{number}" for number in range(250, 500)]):
        assert main(["status", str(out)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["cortex", "150", "0", "250", "100", "0", "0"]
    assert (len(lines) < 20, "88 more failed" in lines[-1]) == (True, True)
