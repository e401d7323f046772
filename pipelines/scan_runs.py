"""Run the scans that need it: one process for each analysis of each subject."""

import importlib
import os
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError, MorphosphereError
from morphosphere.core.threads import available_cpus
from morphosphere.io.files import write_text
from morphosphere.pipelines.cortex import cortex_job
from morphosphere.pipelines.derivatives import Unit, locked
from morphosphere.pipelines.diffusion import diffusion_job
from morphosphere.pipelines.discovery.candidates import Candidate
from morphosphere.pipelines.discovery.checks import deep_problems
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.subcortex import subcortex_job
from morphosphere.pipelines.subject_report import write_subject_report
from morphosphere.pipelines.workers import Ended, run_tasks

JOBS = {"cortex": cortex_job, "subcortex": subcortex_job, "odf": diffusion_job}
_SHARED_BY_WORKERS = (
    "morphosphere.workflows.nipype_form",
    "morphosphere.interfaces.pictures",
    "morphosphere.interfaces.fitting",
    "networkx",
)


class Started(NamedTuple):
    """A step of a scan has begun; it is this share of the scan's steps."""

    label: str
    step: str
    share: float


class Finished(NamedTuple):
    label: str
    error: str | None
    seconds: float
    removed: int


def process_scans(pending: list[Candidate], options: Options) -> dict[str, str]:
    """Returns why each failed scan failed."""
    batches: dict[str, list[Candidate]] = {}
    for candidate in pending:
        batches.setdefault(f"{candidate.scan.subject} {candidate.analysis}", []).append(candidate)
    if not batches:
        return {}
    cpus = available_cpus()
    wanted = options.nprocs or max(1, cpus // (options.omp_nthreads or 1))
    processes = min(wanted, cpus, len(batches))
    threads = min(options.omp_nthreads or cpus, max(1, cpus // processes))
    for module in _SHARED_BY_WORKERS:
        importlib.import_module(module)
    tasks = {name: partial(_run_batch, scans, options, threads) for name, scans in batches.items()}
    outcomes: dict[str, str | None] = {}
    begun: set[str] = set()
    with Display(len(pending)) as display:

        def finish(label: str, error: str | None, after: str = "") -> None:
            outcomes[label] = error
            display.say(
                f"[{len(outcomes)}/{len(pending)}] {label} {'FAILED' if error else 'done'}{after}"
            )

        for name, message in run_tasks(tasks, processes):
            if isinstance(message, Started):
                if message.label not in begun:
                    begun.add(message.label)
                    display.log(f"{message.label} started")
                display.step(f"{message.label} {message.step}", message.share)
            elif isinstance(message, Finished):
                removed = f"; {message.removed} files of earlier settings were removed"
                finish(
                    message.label,
                    message.error,
                    f" in {message.seconds:.0f} s" + (removed if message.removed else ""),
                )
            elif isinstance(message, Ended):
                for label in (c.label for c in batches[name] if c.label not in outcomes):
                    finish(label, cause := message.cause or "its process ended early.")
                    Unit(options.out_dir, label).update_status(Status="failed", Error=cause)
                write_subject_report(options.out_dir, batches[name][0].scan.subject)
    return {label: error for label, error in outcomes.items() if error}


def _run_batch(
    scans: list[Candidate], options: Options, threads: int, send: Callable[[Any], None]
) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    subject, analysis = f"sub-{scans[0].scan.subject}", scans[0].analysis
    with (
        locked(Unit(options.out_dir, subject).prov_dir, analysis),
        locked(options.work_dir / subject, analysis),
    ):
        for candidate in scans:
            started, error, removed = time.monotonic(), None, 0
            unit = Unit(options.out_dir, candidate.label)
            try:
                removed = _run_scan(candidate, options, send)
            except Exception as failure:
                error = _explained(failure, unit)
                unit.update_status(Status="failed", Error=error)
            send(Finished(unit.label, error, time.monotonic() - started, removed))


def _run_scan(candidate: Candidate, options: Options, send: Callable[[Any], None]) -> int:
    problems = candidate.problems or [p for h in candidate.hemispheres for p in deep_problems(h)]
    if problems:
        raise InputError(" ".join(problems))
    job, scan = JOBS[candidate.analysis](candidate, options), candidate.scan
    name = f"{candidate.analysis}_{(scan.session or '').replace('+', '-')}".rstrip("_")
    folder = options.work_dir / f"sub-{scan.subject}" / name
    return job.run(
        folder, lambda step: send(Started(candidate.label, step, 1 / len(job.graph.steps)))
    )


def _explained(failure: Exception, unit: Unit) -> str:
    if isinstance(failure, MorphosphereError | OSError):
        return str(failure)
    details = "".join(traceback.format_exception(failure))
    log = write_text(unit.out_dir / "logs" / f"{unit.label}_error.txt", details)
    return f"unexpected {type(failure).__name__}; please report it with {log}."
