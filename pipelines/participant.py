"""The participant level: plan, check, then one process for each subject."""

import importlib
import os
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError, MorphosphereError, some_of
from morphosphere.core.threads import available_cpus, threaded_map
from morphosphere.io.files import write_text
from morphosphere.pipelines.cortex import cortex_job, dataset_links, template_files
from morphosphere.pipelines.derivatives import Unit, check_destination, describe_dataset, locked
from morphosphere.pipelines.discovery.candidates import Candidate
from morphosphere.pipelines.discovery.checks import deep_problems
from morphosphere.pipelines.discovery.plan import Plan, make_plan
from morphosphere.pipelines.names import parse_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.quality import registration_warnings
from morphosphere.pipelines.reports import write_subject_report
from morphosphere.pipelines.staleness import withdraw_vanished
from morphosphere.pipelines.workers import Ended, run_tasks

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


def run_participants(options: Options) -> int:
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    template_files(options)
    plan = make_plan(options)
    asked_for = bool(options.participant_label or options.analyses)
    failures = dict(plan.absent) if asked_for else {}
    current = threaded_map(partial(_is_current, options=options), plan.scans)
    pending = [c for c, done in zip(plan.scans, current, strict=True) if not done]
    _print_plan(plan, pending, options)
    if options.dry_run:
        failures |= {c.scan.label: " ".join(c.problems) for c in plan.scans if c.problems}
        print(f"Dry run: {len(failures)} with problems. Nothing was written.")
        return int(bool(failures))
    used_roots = list(dict.fromkeys(candidate.root for candidate in plan.scans))
    describe_dataset(options.out_dir, options.bids_dir, dataset_links(options, used_roots))
    withdrawn = withdraw_vanished(plan, options)
    if withdrawn:
        print(f"  {some_of(withdrawn)}: no longer among the inputs, so withdrawn from groups.")
    failures |= _process(pending, options)
    subjects = list(dict.fromkeys(candidate.scan.subject for candidate in plan.scans))
    unreported = {*subjects, *(parse_name(label)[0]["sub"] for label in withdrawn)}
    for subject in unreported - {candidate.scan.subject for candidate in pending}:
        write_subject_report(options.out_dir, subject)
    for candidate in plan.scans:
        for warning in registration_warnings(Unit(options.out_dir, candidate.scan.label).status()):
            print(f"Check {candidate.scan.label}: {warning}")
    computed = sum(candidate.scan.label not in failures for candidate in pending)
    print(f"{computed} processed, {sum(current)} up to date, {len(failures)} failed.")
    reports = options.out_dir / f"sub-{'*' if subjects[1:] else subjects[0]}.html"
    print(f"Reports: {reports}", flush=True)
    for label, error in sorted(failures.items()):
        print(f"FAILED {label}: {error}", file=sys.stderr)
    return int(bool(failures))


def _is_current(candidate: Candidate, options: Options) -> bool:
    if candidate.problems or not Unit(options.out_dir, candidate.scan.label).status():
        return False
    try:
        job = cortex_job(candidate, options)
        return job.unit.is_current(job.fingerprint())
    except InputError:
        return False


def _print_plan(plan: Plan, pending: list[Candidate], options: Options) -> None:
    subjects = {candidate.scan.subject for candidate in plan.scans}
    print(f"Analysis: cortex, for {len(plan.scans)} scan(s) of {len(subjects)} subject(s).")
    for (root, stream), count in Counter((c.root, c.stream) for c in plan.scans).items():
        print(f"  {count} {stream} from {root}")
    noted: dict[str, list[str]] = {}
    for candidate in plan.scans:
        for note in candidate.notes:
            noted.setdefault(note, []).append(candidate.scan.label)
    for label, why in (plan.skipped | plan.absent).items():
        noted.setdefault(f"Not processed: {why}", []).append(label)
    for note, labels in noted.items():
        print(f"  {some_of(labels)}: {note}")
    waiting = {candidate.scan for candidate in pending}
    for candidate in plan.scans:
        for problem in candidate.problems:
            print(f"  {candidate.scan.label} cannot be processed: {problem}")
        if options.dry_run and not candidate.problems:
            state = "to process" if candidate.scan in waiting else "up to date"
            sides = " and ".join(inputs.hemi for inputs in candidate.hemispheres)
            print(f"  {candidate.scan.label}: {state}, {sides}, from {candidate.origin}")
    sys.stdout.flush()


def _process(pending: list[Candidate], options: Options) -> dict[str, str]:
    """Returns why each failed scan failed."""
    by_subject: dict[str, list[Candidate]] = {}
    for candidate in pending:
        by_subject.setdefault(candidate.scan.subject, []).append(candidate)
    if not by_subject:
        return {}
    cpus = available_cpus()
    processes = min(
        options.nprocs or max(1, cpus // (options.omp_nthreads or 1)), cpus, len(by_subject)
    )
    threads = min(options.omp_nthreads or cpus, max(1, cpus // processes))
    for module in _SHARED_BY_WORKERS:
        importlib.import_module(module)
    tasks = {s: partial(_run_subject, scans, options, threads) for s, scans in by_subject.items()}
    outcomes: dict[str, str | None] = {}
    begun: set[str] = set()
    with Display(len(pending)) as display:

        def finish(label: str, error: str | None, after: str = "") -> None:
            outcomes[label] = error
            display.say(
                f"[{len(outcomes)}/{len(pending)}] {label} {'FAILED' if error else 'done'}{after}"
            )

        for subject, message in run_tasks(tasks, processes):
            if isinstance(message, Started):
                if message.label not in begun:
                    begun.add(message.label)
                    display.log(f"{message.label} started")
                display.step(f"{message.label} {message.step}", message.share)
            elif isinstance(message, Finished):
                finish(message.label, message.error, f" in {message.seconds:.0f} s")
            elif isinstance(message, Ended) and message.cause:
                labels = [candidate.scan.label for candidate in by_subject[subject]]
                for label in [label for label in labels if label not in outcomes] or labels:
                    finish(label, message.cause)
                    Unit(options.out_dir, label).update_status(Status="failed", Error=message.cause)
                write_subject_report(options.out_dir, subject)
    return {label: error for label, error in outcomes.items() if error}


def _run_subject(
    scans: list[Candidate], options: Options, threads: int, send: Callable[[Any], None]
) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    subject = scans[0].scan.subject
    work_dir = options.work_dir / f"sub-{subject}"
    with locked(Unit(options.out_dir, f"sub-{subject}").prov_dir), locked(work_dir):
        for candidate in scans:
            started, error = time.monotonic(), None
            unit = Unit(options.out_dir, candidate.scan.label)
            try:
                _run_scan(candidate, options, send)
            except Exception as failure:
                error = _explained(failure, unit)
                unit.update_status(Status="failed", Error=error)
            send(Finished(unit.label, error, time.monotonic() - started))
        write_subject_report(options.out_dir, subject)


def _run_scan(candidate: Candidate, options: Options, send: Callable[[Any], None]) -> None:
    problems = candidate.problems or [p for h in candidate.hemispheres for p in deep_problems(h)]
    if problems:
        raise InputError(" ".join(problems))
    job, scan = cortex_job(candidate, options), candidate.scan
    name = f"cortex_{(scan.session or '').replace('+', '-')}".rstrip("_")
    folder = options.work_dir / f"sub-{scan.subject}" / name
    job.run(folder, lambda step: send(Started(scan.label, step, 1 / len(job.graph.steps))))


def _explained(failure: Exception, unit: Unit) -> str:
    if isinstance(failure, MorphosphereError | OSError):
        return str(failure)
    details = "".join(traceback.format_exception(failure))
    log = write_text(unit.out_dir / "logs" / f"{unit.label}_error.txt", details)
    return f"unexpected {type(failure).__name__}; please report it with {log}."
