"""Kill runs at random moments, and fill a real disk. One rerun must then give the same study.

    python benchmarks/faults.py [--kills 50] [--seed 0] [--disks 4]

The full disk is a small tmpfs in a mount namespace of its own, which needs `unshare`.

A kill hits all of a run's processes or the parent alone, at a random time or before a rename.
Afterwards every file with its final name must equal the undisturbed run's, and no process may
remain. The rerun must leave no .partial-* file, and must pass `verify`.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from timing import heading, row

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from datasets import morphosphere
from disturbances import Study, derivatives, inputs, started, tripped, write_study

REDONE = {"participant": ("sub-01", "sub-02"), "group": ("model-age",)}
# Renames that match, and about how many one process makes.
PLACES = {
    "participant": ((r"/\.work/", 20), (r"/out/(?!\.work)", 18)),
    "group": ((r"/\.work/", 30), (r"/out/(?!\.work)", 20)),
}


def fresh(reference, level, folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    study = reference._replace(out=shutil.copytree(reference.out, folder / "out"))
    study.forget(*REDONE[level])
    return study, [*getattr(study, level), *(["--analyses", "subcortex"] * (level == "group"))]


def killed_by_the_clock(words, seconds, whole):
    with started(*words) as run:
        time.sleep(seconds)
        if run.poll() is None:
            (os.killpg if whole else os.kill)(run.pid, signal.SIGKILL)
    return run.returncode == -signal.SIGKILL


def kills(reference, folder, count, moments):
    durations, done, leftovers = {}, Counter(), Counter()
    while done.total() < count:
        level = "group" if done.total() % 3 == 2 else "participant"
        study, words = fresh(reference, level, folder)
        words += ["--clear-work"] * (moments.random() < 0.3)
        whole = moments.random() < 0.5
        if level in durations and moments.random() < 0.5:
            how = "At a random time"
            if not killed_by_the_clock(words, moments.uniform(0.2, 1) * durations[level], whole):
                continue
        else:
            how, (place, most) = "Before a random rename", moments.choice(PLACES[level])
            action = "all:SIGKILL" if whole else "parent:SIGKILL"
            tripped(*words, action=action, at=place, count=moments.randint(1, most))
        done[level, how] += 1
        leftovers[level, how] += any(study.out.rglob(".partial-*"))
        start = time.perf_counter()
        study.is_mended_by(*words)
        durations[level] = max(durations.get(level, 0) / 2, time.perf_counter() - start)
        morphosphere("verify", study.out)
        print(f"{done.total()} of {count}", end="\r", file=sys.stderr)
    heading("kill -9", "Level", "Moment", "Kills", "Left a hidden file", "Mended by one rerun")
    for key in sorted(done):
        row(*key, done[key], leftovers[key], done[key])


def full_disks(reference, folder, count, moments):
    heading("A full disk", "Level", "Room, kB", "Last line", "Mended by one rerun")
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], check=True)
    for trial in range(count):
        level = ("participant", "group")[trial % 2]
        study, words = fresh(reference, level, disk)
        room = moments.randint(0, 600)
        (filler := disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 1024 * room))
        printed = morphosphere(*words, status=1)
        filler.unlink()
        study.is_mended_by(*words)
        row(level, room, printed.splitlines()[-1].partition(" (")[0], "yes")
    subprocess.run(["umount", disk], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--disks", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.disks and not asked.unshared:
        private = ["unshare", "--map-root-user", "--mount"]
        os.execvp("unshare", [*private, sys.executable, *sys.argv, "--unshared"])
    with tempfile.TemporaryDirectory() as name:
        folder, moments = Path(name), random.Random(asked.seed)
        study = Study(write_study(folder / "bids", cortex=1), folder / "undisturbed", {})
        before = inputs(study.bids)
        morphosphere(*study.participant)
        morphosphere(*study.group, "--analyses", "subcortex")
        study = study._replace(expected=derivatives(study.out))
        if asked.disks:
            full_disks(study, folder, asked.disks, moments)
        kills(study, folder, asked.kills, moments)
        assert inputs(study.bids) == before


if __name__ == "__main__":
    main()
