"""A small study, ways to disturb its runs, and what must hold afterwards."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from datasets import COMMAND, bean, morphosphere, write_dataset, write_label_image, write_subject
from morphosphere.io.files import read_json
from morphosphere.pipelines.run.stowed_steps import unstow_steps

SETTINGS = ("--density", "10k", "--structures", "17", "--shape-degree", "6")
MODEL = ("--formula", "age", "--contrast", "age", "--permutations", "20", "--model-name", "age")
# Only a deadline against hanging; nothing relies on time passing.
PATIENCE_SECONDS = 900


class Study(NamedTuple):
    bids: Path
    out: Path
    expected: dict

    @property
    def participant(self):
        return self.bids, self.out, "participant", *SETTINGS

    @property
    def group(self):
        return self.bids, self.out, "group", *MODEL

    def forget(self, *names, work=True):
        """As if these subjects, or the model, had never been run, or never been published."""
        for name in names:
            for parent in ("", "prov", "group", *[".work"] * work):
                shutil.rmtree(self.out / parent / name, ignore_errors=True)
            (self.out / f"{name}.html").unlink(missing_ok=True)
            self.unstow(name)

    def unstow(self, name):
        for folder in list(self.out.glob(f".work/{name}/*/")):
            unstow_steps(folder)

    def is_mended_by(self, *words, **environment):
        assert_nothing_corrupt(self.out, self.expected)
        printed = morphosphere(*words, **environment)
        assert_as_undisturbed(self.out, self.expected)
        return printed


def write_study(bids, people=4, cortex=0):
    """Everyone has a hippocampus, which is quickest to process; the first few have a cortex too."""
    rows = "".join(f"sub-{n:02}\t{20 + 7 * n % 31}\n" for n in range(1, people + 1))
    write_dataset(bids, "participant_id\tage\n" + rows)
    for n in range(1, people + 1):
        folder = bids / f"derivatives/freesurfer/sub-{n:02}"
        write_label_image(folder / "mri/aseg.mgz", {17: bean(0.85 + 0.04 * (n % 7), n % 4)})
        if n <= cortex:
            write_subject(folder, "L", thickness=2 + n / 10)
    return bids


def wait_until(condition, every=0.02):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return result


@contextmanager
def started(*words, command=(COMMAND,), **options):
    """The command, in a session of its own. No process of that session may outlive it."""
    run = subprocess.Popen(
        list(map(str, [*command, *words])),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A shell's background job would inherit SIGINT as ignored.
        **{"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)} | options,
    )
    try:
        yield run
        run.wait(PATIENCE_SECONDS)
        wait_until(lambda: not processes_of(run))
    finally:
        for process in processes_of(run):
            process.kill()
        run.stdout.close()


def tripped(*words, action, at, count=1):
    """Exit status and output of a run in which ``action`` comes before a rename; see tripwire."""
    with tempfile.TemporaryDirectory() as folder:
        sign = Path(folder, "tripped")
        wire = [sys.executable, Path(__file__).with_name("tripwire.py"), sign, action, at, count]
        with started(*words, command=wire) as run:
            printed = run.communicate(timeout=PATIENCE_SECONDS)[0]
        assert sign.exists(), printed
    assert "Traceback" not in printed, printed
    return run.returncode, printed


def states(out, *words):
    """What ``status`` says of each scan and model."""
    done = subprocess.run([COMMAND, "status", out, "--json", *words], capture_output=True)
    assert not done.stderr, done.stderr
    items = {
        item["Label"].removesuffix("_desc-subcortex"): item
        for item in json.loads(done.stdout)["Items"]
    }
    assert done.returncode == any(item["State"] == "failed" for item in items.values())
    return {label: item["Cause"] or item["State"] for label, item in items.items()}


def processes_of(run):
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == run.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(psutil.Process(pid))
    return found


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs(bids):
    """Every name, content and time of change."""
    return {p: (p.is_file() and digest(p), p.stat().st_ctime_ns) for p in [bids, *bids.rglob("*")]}


def derivatives(out):
    """Checksums of all data files and sidecars."""
    files = [*out.glob("sub-*/**/*"), *out.glob("group/**/*")]
    return {p.relative_to(out).as_posix(): digest(p) for p in files if p.is_file()}


def assert_nothing_corrupt(out, expected):
    """Whatever has its final name is right, and whatever is called complete is all there."""
    for name, found in derivatives(out).items():
        assert "/.partial-" in name or found == expected[name], name
    for path in out.glob("prov/*/[!.]*.json"):
        content = read_json(path)
        if content.get("Status") == "complete":
            assert all(digest(out / name) == sha for name, sha in content["Files"].items()), path


def assert_as_undisturbed(out, expected):
    assert derivatives(out) == expected
    assert not list(out.rglob(".partial-*"))
    assert not [*out.glob("logs/pending/[!.]*"), *out.glob("logs/*_error.txt")]
