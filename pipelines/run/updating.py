"""Bring one scan or model up to date, with as little work as that takes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from morphosphere.pipelines.run.stopping import why_stopped
from morphosphere.pipelines.store.freshness import keeps_its_numbers
from morphosphere.pipelines.store.publishing import Job


def update(job: Job, work_dir: Path, on_step: Callable[[str], None]) -> int:
    """Returns how many files of earlier settings were removed. A stop is noted in the status."""
    if keeps_its_numbers(job):
        job.describe_again()
        return 0
    try:
        return job.run(work_dir, on_step)
    except BaseException as stop:
        with suppress(OSError):
            if job.unit.status().get("Status") == "unfinished":
                job.unit.update_status(Error=why_stopped(stop))
        raise
