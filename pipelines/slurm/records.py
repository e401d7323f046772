"""What was submitted, and what became of it: from logs/slurm and squeue, never from sacct."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.errors import MorphosphereError
from morphosphere.io.digests import digest_of
from morphosphere.io.files import read_json
from morphosphere.pipelines.run.claims import read_claims
from morphosphere.pipelines.run.stopping import cause_in

RECORD_VERSION = 1
BEGAN, ENDED = "morphosphere job began", "morphosphere job ended with status"
_LOG_TAIL_BYTES = 20_000
_ENDINGS = {
    "out of memory": "ran out of memory, with {Megabytes} MB",
    "timed out": "reached its time limit of {Minutes} min",
    "disk full": "ended because the disk is full",
    "killed": "was killed",
    "cancelled": "was cancelled",
    "interrupted": "was interrupted",
}


def slurm_folder(out_dir: Path) -> Path:
    """It holds a folder for each array."""
    return out_dir / "logs" / "slurm"


def job_name(out_dir: Path) -> str:
    """One for all of a study's jobs, so that one scancel ends them."""
    return f"morphosphere-{digest_of(str(out_dir.resolve()))[:6]}"


@dataclass(frozen=True)
class JobArray:
    """A folder with an array's script, record, job number and logs."""

    folder: Path

    @property
    def record_file(self) -> Path:
        """Written before the array is submitted."""
        return self.folder / "job.json"

    @property
    def id_file(self) -> Path:
        """It receives what sbatch prints."""
        return self.folder / "job-id"

    @cached_property
    def record(self) -> dict[str, Any]:
        """Its name, words and limits."""
        return read_json(self.record_file, RECORD_VERSION)

    @cached_property
    def id(self) -> str | None:
        """None until sbatch has taken it."""
        found = self.id_file.exists() and re.match(r"\d+", self.id_file.read_text())
        return found[0] if found else None


class Task(NamedTuple):
    """One job of an array."""

    array: JobArray
    number: int

    @property
    def id(self) -> str:
        """As squeue names it."""
        return f"{self.array.id}_{self.number}"

    @property
    def log(self) -> Path:
        """It exists once the job has begun."""
        return self.array.folder / f"{self.number}.log"

    def last_words(self) -> str | None:
        """What the log says of errors and the end since its last start; None if it never began."""
        if not self.log.exists():
            return None
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - _LOG_TAIL_BYTES))
            text = file.read().decode(errors="replace").rpartition(BEGAN)[2]
        return "\n".join(re.findall(rf"^(?:FAILED |{ENDED}|.*error: ).*", text, re.MULTILINE))

    def ending(self) -> str:
        """Of a job that has left the queue with work undone."""
        if not self.array.id:
            return "its job was prepared, but never submitted."
        if (words := self.last_words()) is None:
            return "its job was cancelled before it began, or its node could not write the log."
        if cause := cause_in(words):
            return f"its job {_ENDINGS[cause].format(**self.array.record)}."
        if errors := re.findall(r"^morphosphere: error: (.*)", words, re.MULTILINE):
            return str(errors[-1])
        if status := re.search(rf"{ENDED} (\d+)", words):
            verb = "was killed" if int(status[1]) > 128 else "ended"
            return f"its job {verb} with status {status[1]}."
        return "its job was killed, or its node went down."


def claimed_tasks(out_dir: Path) -> dict[str, Task]:
    """The job of each scan or model that was submitted and has no outcome yet."""
    claims = read_claims(out_dir, "job")
    names = {str(claim.get("Array")) for claim in claims.values()}
    arrays = {name: JobArray(slurm_folder(out_dir) / name) for name in names}
    known = {name: array for name, array in arrays.items() if array.record_file.exists()}
    return {
        label: Task(known[claim["Array"]], claim["Task"])
        for label, claim in claims.items()
        if claim.get("Array") in known
    }


class Queued(NamedTuple):
    """``reason`` is Slurm's, for a job that waits."""

    is_running: bool
    reason: str


def read_queue(tasks: Iterable[Task]) -> dict[str, Queued]:
    """The study's jobs that wait or run, by ``Task.id``. One that is being ended does not count."""
    if not (names := {task.array.record["Name"] for task in tasks if task.array.id}):
        return {}
    # With the name, a job number that Slurm has since given to somebody else is not ours.
    options = ["--noheader", "--all", "--array", f"--name={','.join(names)}"]
    rows = (
        line.split(" ", 2) for line in ask("squeue", *options, "--format=%F_%K %T %r").splitlines()
    )
    return {
        row[0]: Queued(row[1] == "RUNNING", row[2])
        for row in rows
        if len(row) == 3 and row[1] != "COMPLETING"
    }


def ask(program: str, *words: str) -> str:
    """Run one of Slurm's commands. A user's SQUEUE_ variables would hide jobs from us."""
    if not shutil.which(program):
        raise MorphosphereError(f"Slurm's {program} is not available here.")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    done = subprocess.run(
        [program, *words], capture_output=True, text=True, errors="replace", env=environment
    )
    if done.returncode:
        raise MorphosphereError(f"{program} failed: {' '.join(done.stderr.split())}")
    return done.stdout
