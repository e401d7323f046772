"""The participant level: plan and check every analysis, run what is not up to date, and sum up."""

import os
import shlex
import sys
from collections import Counter

from morphosphere.core.errors import some_of
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.scan_jobs import dataset_links
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.plan import AnyPlan
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.reports.study import mark_stale_models, write_study_report
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.run.agenda import Agenda, make_agenda
from morphosphere.pipelines.run.leftovers import sweep_shared, sweep_subject
from morphosphere.pipelines.run.scan_runs import Running, process_scans, report_subject
from morphosphere.pipelines.run.withdrawal import withdraw_vanished
from morphosphere.pipelines.run.work_folders import clear_study_work, leaves_no_work, tidy_work
from morphosphere.pipelines.store.derivatives import Unit, describe_dataset
from morphosphere.pipelines.store.source_dataset import remember_dataset
from morphosphere.pipelines.tables.command import has_tables, renew_tables


def run_participants(options: Options) -> int:
    """The exit status is 1 if any scan failed."""
    agenda, out_dir = make_agenda(options), options.out_dir
    print_agenda(agenda)
    if options.dry_run:
        print(f"Dry run: {len(agenda.problems)} with problems. Nothing was written.")
        return int(bool(agenda.problems))
    withdrawn = prepare_output(agenda)
    pending = [agenda.work(candidate) for candidate in agenda.pending]
    failures = process_scans(pending, Running.of(options))
    # The other tasks of a job array still need the shared steps. Its group level clears them.
    if leaves_no_work(options) and "SLURM_ARRAY_TASK_ID" not in os.environ:
        clear_study_work(options.work_dir, out_dir)
    computed = len(agenda.pending) - len(failures)
    failures |= agenda.missing
    for candidate in agenda.scans:
        quality = analysis_named(candidate.analysis).quality
        for warning in quality.warnings_of(Unit(out_dir, candidate.label).status()):
            print(f"Check {candidate.scan.label}: {warning}")
    print(f"{computed} processed, {len(agenda.current)} up to date, {len(failures)} failed.")
    if (agenda.pending or withdrawn) and has_tables(out_dir):
        if options.participant_label:  # The tasks of a job array must not each read every scan.
            print(f"tables/ is now out of date: morphosphere tables {shlex.quote(str(out_dir))}")
        else:
            renew_tables(out_dir)
    subjects = {candidate.scan.person for candidate in agenda.scans}
    reports = out_dir / f"sub-{'*' if len(subjects) > 1 else min(subjects)}.html"
    print(f"Reports: {reports}")
    if options.participant_label:
        if agenda.pending:
            mark_stale_models(out_dir, {candidate.scan.person for candidate in agenda.pending})
        print(
            f"For quality control of the whole study: morphosphere qc {shlex.quote(str(out_dir))}"
        )
    else:
        claims.forget_ended_runs(out_dir, None)
        print(f"Quality control: {write_study_report(out_dir)}")
    sys.stdout.flush()
    for label, error in sorted(failures.items()):
        print(f"FAILED {label}: {error}", file=sys.stderr)
    return int(bool(failures))


def prepare_output(agenda: Agenda) -> list[str]:
    """Do all that needs no computing, with whatever an earlier run was stopped short of.

    Returns the scans that it withdrew.
    """
    options, out_dir = agenda.options, agenda.options.out_dir
    used_roots = list(dict.fromkeys(candidate.root for candidate in agenda.scans))
    describe_dataset(out_dir, options.bids_dir, dataset_links(options, used_roots))
    remember_dataset(options)
    if withdrawn := [label for plan in agenda.plans for label in withdraw_vanished(plan, options)]:
        print(f"  {some_of(withdrawn)}: no longer among the inputs, so withdrawn from groups.")
    _sweep(agenda)
    settled = {candidate.scan.person for candidate in agenda.current}
    for subject in settled | {parse_name(label)[0]["sub"] for label in withdrawn}:
        report_subject(out_dir, subject)
    for candidate in agenda.current:
        tidy_work(options.work_dir, Unit(out_dir, candidate.label), always=options.clear_work)
        claims.release(out_dir, candidate.label)
    return withdrawn


def _sweep(agenda: Agenda) -> None:
    options, out_dir = agenda.options, agenda.options.out_dir
    cut_short = set()
    if options.participant_label:
        claimed = (scan for scan in agenda.scans if claims.is_claimed(out_dir, scan.label, "run"))
        cut_short = {candidate.scan.person for candidate in claimed}
    else:
        sweep_shared(out_dir)
        if not (options.analyses or options.session_label):
            claims.forget_ended_runs(out_dir, {candidate.label for candidate in agenda.scans})
    for subject in {candidate.scan.person for candidate in agenda.scans}:
        sweep_subject(out_dir, subject, with_report=subject in cut_short)


def print_agenda(agenda: Agenda) -> None:
    """Each analysis's sources, notes and problems, if it has any or was asked for."""
    if expanding := [candidate.label for candidate in agenda.expanding()]:
        print(
            f"{len(expanding):,} minimal scan(s) will be computed again and written in full, which "
            f"takes many more files: {some_of(expanding)}. To keep them minimal, stop and add "
            "--level minimal."
        )
    pending = {candidate.label for candidate in agenda.pending}
    for plan in agenda.plans:
        if plan.scans or plan.unusable or agenda.options.analyses:
            _print_plan(plan, pending, agenda.options)


def _print_plan(plan: AnyPlan, pending: set[str], options: Options) -> None:
    subjects = {candidate.scan.person for candidate in plan.scans}
    print(
        f"Analysis: {plan.analysis}, for {len(plan.scans)} scan(s) of {len(subjects)} subject(s)."
    )
    for (root, stream), count in Counter((c.root, c.stream) for c in plan.scans).items():
        print(f"  {count} {stream} from {root}")
    noted: dict[str, list[str]] = {}
    for candidate in plan.scans:
        for note in candidate.plan_notes():
            noted.setdefault(note, []).append(candidate.scan.label)
    for label, why in (plan.skipped | plan.absent | plan.unusable).items():
        noted.setdefault(f"Not processed: {why}", []).append(label)
    for note, labels in noted.items():
        print(f"  {some_of(labels)}: {note}")
    for candidate in plan.scans:
        for problem in candidate.problems:
            print(f"  {candidate.scan.label} cannot be processed: {problem}")
        if options.dry_run and not candidate.problems:
            state = "to process" if candidate.label in pending else "up to date"
            print(f"  {candidate.scan.label}: {state}, {candidate.described()}")
    sys.stdout.flush()
