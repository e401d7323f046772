"""The participant level: plan and check every analysis, run what is not up to date, and sum up."""

import sys
from collections import Counter
from functools import partial

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.interfaces.caches import spare_caches
from morphosphere.pipelines.cortex import template_files
from morphosphere.pipelines.derivatives import Unit, check_destination, describe_dataset
from morphosphere.pipelines.discovery.candidates import Candidate
from morphosphere.pipelines.discovery.plan import Plan, make_plans
from morphosphere.pipelines.names import parse_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.quality import scan_warnings
from morphosphere.pipelines.scan_jobs import dataset_links
from morphosphere.pipelines.scan_runs import JOBS, process_scans
from morphosphere.pipelines.staleness import withdraw_vanished
from morphosphere.pipelines.subject_report import write_subject_report


def run_participants(options: Options) -> int:
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    template_files(options)
    plans = make_plans(options)
    scans = [candidate for plan in plans for candidate in plan.scans]
    current = threaded_map(partial(_is_current, options=options), scans)
    pending = [candidate for candidate, done in zip(scans, current, strict=True) if not done]
    failures = _missing(plans, options)
    for plan in plans:
        if plan.scans or plan.unusable or options.analyses:
            _print_plan(plan, {candidate.label for candidate in pending}, options)
    if options.dry_run:
        failures |= {c.label: " ".join(c.problems) for c in scans if c.problems}
        print(f"Dry run: {len(failures)} with problems. Nothing was written.")
        return int(bool(failures))
    used_roots = list(dict.fromkeys(candidate.root for candidate in scans))
    describe_dataset(options.out_dir, options.bids_dir, dataset_links(options, used_roots))
    if withdrawn := [label for plan in plans for label in withdraw_vanished(plan, options)]:
        print(f"  {some_of(withdrawn)}: no longer among the inputs, so withdrawn from groups.")
    with spare_caches(options.work_dir / "cache"):
        failures |= process_scans(pending, options)
    subjects = list(dict.fromkeys(candidate.scan.subject for candidate in scans))
    unreported = {*subjects, *(parse_name(label)[0]["sub"] for label in withdrawn)}
    for subject in unreported - {candidate.scan.subject for candidate in pending}:
        write_subject_report(options.out_dir, subject)
    for candidate in scans:
        for warning in scan_warnings(Unit(options.out_dir, candidate.label).status()):
            print(f"Check {candidate.scan.label}: {warning}")
    computed = sum(candidate.label not in failures for candidate in pending)
    print(f"{computed} processed, {sum(current)} up to date, {len(failures)} failed.")
    reports = options.out_dir / f"sub-{'*' if subjects[1:] else subjects[0]}.html"
    print(f"Reports: {reports}", flush=True)
    for label, error in sorted(failures.items()):
        print(f"FAILED {label}: {error}", file=sys.stderr)
    return int(bool(failures))


def _missing(plans: list[Plan], options: Options) -> dict[str, str]:
    """Absent inputs fail an analysis that was asked for, and a subject that has none at all."""
    if options.analyses:
        return {
            label if plan.analysis == "cortex" else f"{label} ({plan.analysis})": why
            for plan in plans
            for label, why in plan.absent.items()
        }
    asked = (f"sub-{subject}" for subject in options.participant_label)
    return {who: plans[0].absent[who] for who in asked if all(who in plan.absent for plan in plans)}


def _is_current(candidate: Candidate, options: Options) -> bool:
    if candidate.problems or not Unit(options.out_dir, candidate.label).status():
        return False
    try:
        job = JOBS[candidate.analysis](candidate, options)
        return job.unit.is_current(job.fingerprint())
    except InputError:
        return False


def _print_plan(plan: Plan, pending: set[str], options: Options) -> None:
    subjects = {candidate.scan.subject for candidate in plan.scans}
    print(
        f"Analysis: {plan.analysis}, for {len(plan.scans)} scan(s) of {len(subjects)} subject(s)."
    )
    for (root, stream), count in Counter((c.root, c.stream) for c in plan.scans).items():
        print(f"  {count} {stream} from {root}")
    noted: dict[str, list[str]] = {}
    for candidate in plan.scans:
        numbers = (
            f"{name} ({'+'.join(map(str, s.numbers))})" for name, s in candidate.structures.items()
        )
        structures = [f"Structures: {some_of(numbers, 20)}."] if candidate.structures else []
        for note in candidate.notes + structures:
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
            sides = "".join(f", {inputs.hemi}" for inputs in candidate.hemispheres)
            source = some_of(candidate.label_maps or [candidate.origin])
            print(f"  {candidate.scan.label}: {state}{sides}, from {source}")
    sys.stdout.flush()
