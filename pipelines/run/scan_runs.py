"""Run the scans that need it: one process for each analysis of each subject."""

import importlib
import os
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from morphosphere.core.errors import MorphosphereError
from morphosphere.core.remembering import forget_idle, remembering
from morphosphere.core.threads import available_cpus
from morphosphere.interfaces.engine.caches import spare_caches
from morphosphere.io.files import write_text
from morphosphere.io.stamps import TICK_SECONDS
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.reports.pages import compile_ahead
from morphosphere.pipelines.reports.subject import write_subject_report
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.run.leftovers import sweep_subject
from morphosphere.pipelines.run.progress import Display
from morphosphere.pipelines.run.stopping import explained, is_out_of_room, stops_deferred
from morphosphere.pipelines.run.stowed_steps import stow_steps, unstow_steps
from morphosphere.pipelines.run.template_steps import TemplateSteps
from morphosphere.pipelines.run.updating import update
from morphosphere.pipelines.run.work_folders import (
    tidy_work,
    work_folder,
    working_in,
)
from morphosphere.pipelines.run.workers import Ended, run_tasks
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.freshness import is_current
from morphosphere.pipelines.store.locks import is_held, locked
from morphosphere.pipelines.store.publishing import Job
from morphosphere.pipelines.store.status import is_complete

_SHARED_BY_WORKERS = (
    "morphosphere.workflows.nipype_form",
    "morphosphere.core.compiled.linker",
    "morphosphere.plotting.bars",
    "morphosphere.plotting.surfaces",
    "morphosphere.studies.surfaces.fitting",
    "morphosphere.studies.surfaces.spheres",
    *(f"scipy.{part}" for part in ("ndimage", "sparse.csgraph", "sparse.linalg", "spatial")),
)


class Work(NamedTuple):
    """One scan. ``inspect`` raises if it cannot be processed; ``request`` is for ``is_current``."""

    unit: Unit
    make_job: Callable[[], Job]
    inspect: Callable[[], None] | None = None
    request: str | None = None


class Running(NamedTuple):
    """Where and with how many CPUs scans are run."""

    out_dir: Path
    work_dir: Path
    nprocs: int | None
    omp_nthreads: int | None = None
    clear_work: bool = True

    @classmethod
    def of(cls, options: Options) -> Self:
        """That part of the app's options."""
        return cls(*(getattr(options, name) for name in cls._fields))


class Started(NamedTuple):
    """A step of a scan has begun; it is this share of the scan's steps."""

    label: str
    step: str
    share: float


class Finished(NamedTuple):
    """A scan has ended; ``removed`` counts the files of earlier settings."""

    unit: Unit
    error: str | None
    seconds: float
    removed: int


def process_scans(pending: Sequence[Work], running: Running) -> dict[str, str]:
    """Returns why each failed scan failed. A full disk ends the run, since all would fail."""
    batches: dict[str, list[Work]] = {}
    for work in sorted(pending, key=lambda work: work.unit.owner):
        batches.setdefault(f"{work.unit.owner} {work.unit.analysis}", []).append(work)
    if not batches:
        return {}
    cpus = available_cpus()
    wanted = running.nprocs or max(1, cpus // (running.omp_nthreads or 1))
    processes = min(wanted, cpus, len(batches))
    threads = min(running.omp_nthreads or cpus, max(1, cpus // processes))
    tasks = {name: partial(_run_batch, scans, running, threads) for name, scans in batches.items()}
    outcomes: dict[str, str | None] = {}
    begun: set[str] = set()
    with (
        claims.running(running.out_dir, (work.unit.label for work in pending)),
        spare_caches(running.work_dir / "cache"),
        Display(len(pending)) as display,
        closing(run_tasks(tasks, processes)) as messages,
    ):

        def finish(unit: Unit, error: str | None, after: str = "") -> None:
            outcomes[unit.label] = error
            outcome = "FAILED" if error else "done"
            display.say(f"[{len(outcomes)}/{len(pending)}] {unit.label} {outcome}{after}")

        with stops_deferred():  # An import may swallow one, or turn it into an ImportError.
            for module in _SHARED_BY_WORKERS:
                importlib.import_module(module)
        compile_ahead("subject.html")
        for name, message in messages:
            if isinstance(message, Started):
                if message.label not in begun:
                    begun.add(message.label)
                    display.log(f"{message.label} started")
                display.step(f"{message.label} {message.step}", message.share)
            elif isinstance(message, Finished):
                removed = f"; {message.removed} files of earlier settings were removed"
                took = f" in {message.seconds:.0f} s"
                finish(message.unit, message.error, took + (removed if message.removed else ""))
            elif isinstance(message, OSError):
                raise message
            elif isinstance(message, Ended):
                cause = message.cause or "its process ended early."
                for work in (work for work in batches[name] if work.unit.label not in outcomes):
                    finish(work.unit, _record_death(work, cause))
    return {label: error for label, error in outcomes.items() if error}


def report_subject(out_dir: Path, subject: str) -> None:
    """Under a lock, so that of two runs the later page is drawn from the later statuses."""
    with locked(out_dir / "prov" / f"sub-{subject}", "report"):
        write_subject_report(out_dir, subject)


def _record_death(work: Work, cause: str) -> str | None:
    """Returns the scan's error. It has none if it was finished after all, here or elsewhere."""
    unit, is_done = work.unit, False
    if is_held(unit.lock):  # Another run has taken it over.
        return cause
    with locked(unit.prov_dir, unit.purpose):
        with suppress(MorphosphereError):
            is_done = is_complete(unit.status()) and is_current(work.make_job())
        if not is_done:
            unit.update_status(Status="failed", Error=cause)
    report_subject(unit.out_dir, unit.scan.person)
    sweep_subject(unit.out_dir, unit.scan.person, with_report=True)
    # After a failure a job's claim stays, since its log may know better why.
    claims.release(unit.out_dir, unit.label, ["run", "job"] if is_done else ["run"])
    return None if is_done else cause


def _run_batch(
    scans: list[Work], running: Running, threads: int, send: Callable[[Any], None]
) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    try:
        for work in scans:
            with locked(work.unit.prov_dir, work.unit.purpose), remembering():
                finished = _attempt(work, running, send)
            if not finished.error:
                tidy_work(running.work_dir, work.unit, always=running.clear_work)
            report_subject(running.out_dir, work.unit.scan.person)
            claims.release(running.out_dir, work.unit.label)
            send(finished)
    except OSError as failure:
        send(failure)


def _attempt(work: Work, running: Running, send: Callable[[Any], None]) -> Finished:
    started, error, removed = time.monotonic(), None, 0
    try:
        removed = _run_scan(work, running, send)
    except Exception as failure:
        if is_out_of_room(failure):
            raise
        error = _told(failure, work.unit)
        work.unit.update_status(Status="failed", Error=error)
    return Finished(work.unit, error, time.monotonic() - started, removed)


def _run_scan(work: Work, running: Running, send: Callable[[Any], None]) -> int:
    if work.inspect:
        work.inspect()
    job, label = work.make_job(), work.unit.label
    if is_current(job, work.request):  # Another run did it while this one waited.
        return 0

    def begin(step: str) -> None:
        forget_idle()
        send(Started(label, step, 1 / len(job.graph.steps)))

    folder = work_folder(running.work_dir, work.unit)
    with working_in(folder, work.unit):
        unstow_steps(folder)
        (shared := TemplateSteps(job.graph, folder, running.work_dir)).borrow()
        removed = update(job, folder, begin)
        shared.lend()
        if job.level == "full" and not running.clear_work:
            stow_steps(folder)
    time.sleep(TICK_SECONDS)  # A file that is newer than that has no stamp.
    if not is_current(job, work.request):
        raise MorphosphereError("its files changed while it was processed. Run it again.")
    _error_log(work.unit).unlink(missing_ok=True)
    return removed


def _told(failure: Exception, unit: Unit) -> str:
    if isinstance(failure, MorphosphereError | OSError | MemoryError):
        return explained(failure)
    log = write_text(_error_log(unit), "".join(traceback.format_exception(failure)))
    return f"unexpected {type(failure).__name__}; please report it with {log}."


def _error_log(unit: Unit) -> Path:
    return unit.out_dir / "logs" / f"{unit.label}_error.txt"
