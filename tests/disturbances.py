"""A small study, ways to disturb its runs, and what must hold afterwards."""

import hashlib
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from datasets import COMMAND, bean, write_dataset, write_label_image, write_subject
from morphosphere.io.files import read_json

SETTINGS = ("--density", "10k", "--structures", "17", "--shape-degree", "6")
MODEL = ("--formula", "age", "--contrast", "age", "--permutations", "20", "--model-name", "age")
# Only a deadline against hanging; nothing relies on time passing.
PATIENCE_SECONDS = 900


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


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def started(*words, **options):
    """The command, in a session of its own. No process of that session may outlive it."""
    run = subprocess.Popen(
        [COMMAND, *map(str, words)],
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
