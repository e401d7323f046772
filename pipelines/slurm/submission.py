"""The command ``submit``: a Slurm job for each subject with work to do, then the group level."""

import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import write_text
from morphosphere.pipelines.group.level import is_up_to_date
from morphosphere.pipelines.group.plan import check_model
from morphosphere.pipelines.group.waiting import group_label, needed_by_model
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.run.agenda import Agenda, make_agenda
from morphosphere.pipelines.run.participant import prepare_output, print_agenda
from morphosphere.pipelines.run.scan_runs import Running, process_scans
from morphosphere.pipelines.slurm import records, sbatch
from morphosphere.pipelines.slurm.arguments import SlurmOptions, parse_submission
from morphosphere.pipelines.slurm.batches import Batch, group_batch, subject_batches
from morphosphere.pipelines.slurm.footprint import footprint_lines
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.locks import locked

_USUAL_ARRAY_SIZE = 1000


class Earlier(NamedTuple):
    """Jobs of earlier submissions, by the scan or model that each claims."""

    queued: dict[str, records.Task]
    ended: dict[str, records.Task]
    running: set[str]


def command(parser: Parser, words: list[str]) -> int:
    """Submit, show or write out the jobs. The exit status is 1 if a scan cannot be processed."""
    options, slurm = parse_submission(parser, words)
    sees_slurm = bool(shutil.which("sbatch")) and not slurm.script
    if not (sees_slurm or slurm.script or options.dry_run):
        raise InputError(
            "sbatch is not available here. Run this on the cluster's login node or, from a "
            "container, add `--script submit.sh` and then run `sh submit.sh` outside it."
        )
    # A job that finishes while we plan must not pass for one that never did its work.
    before = _earlier(options, sees_slurm)
    agenda = make_agenda(options)
    if options.has_model:
        _check_model(agenda, slurm)
    print_agenda(agenda)
    print("".join(f"{line}\n" for line in footprint_lines(agenda.scans, options)), end="")
    _require_same_settings(before.queued, agenda)
    if not options.dry_run:
        prepare_output(agenda)
        # Their statuses need no job to say why.
        hopeless = [agenda.work(scan) for scan in agenda.pending if scan.problems]
        process_scans(hopeless, Running.of(options))
    with nullcontext() if options.dry_run else locked(records.slurm_folder(options.out_dir)):
        now = _earlier(options, sees_slurm)
        either = now._replace(queued=before.queued | now.queued)
        batches = _subjects(agenda, slurm, either, sees_slurm)
        batches += _group(agenda, slurm, now) if options.has_model else []
        if options.dry_run:
            print("".join(f"Would submit {_described(batch)}.\n" for batch in batches), end="")
            print("Dry run: nothing was written or submitted.")
        elif slurm.script:
            submissions = [sbatch.Submission(batch, options, slurm) for batch in batches]
            write_text(slurm.script, sbatch.host_script(submissions, options, slurm.launcher))
            print("".join(f"Prepared {_described(batch)}.\n" for batch in batches), end="")
            print(f"Where Slurm is, run: sh {shlex.quote(str(slurm.script))}")
        else:
            _send(batches, options, slurm, now)
    sys.stdout.flush()
    for label, problem in sorted(agenda.problems.items()):
        print(f"FAILED {label}: {problem}", file=sys.stderr)
    return int(bool(agenda.problems))


def _check_model(agenda: Agenda, slurm: SlurmOptions) -> None:
    try:
        check_model(agenda.options, agenda.scans_by_analysis)
    except InputError as error:
        if slurm.script and "--overwrite" in str(error):
            raise InputError(f"{error} With --script, that option is --replace-model.") from None
        raise


def _earlier(options: Options, sees_slurm: bool) -> Earlier:
    tasks, earlier = records.claimed_tasks(options.out_dir), Earlier({}, {}, set())
    queue = records.read_queue(tasks.values()) if sees_slurm else {}
    for label, task in tasks.items():
        (earlier.queued if task.id in queue else earlier.ended)[label] = task
        if task.id in queue and queue[task.id].is_running:
            earlier.running.add(label)
    return earlier


def _require_same_settings(queued: Mapping[str, records.Task], agenda: Agenda) -> None:
    """Whichever job came last would decide a subject's settings."""
    ours = sbatch.settings_digest(agenda.options)
    tasks = {scan.label: queued[scan.label] for scan in agenda.scans if scan.label in queued}
    if others := [label for label, task in tasks.items() if task.array.record["Settings"] != ours]:
        raise InputError(
            f"jobs with other options are still queued for {some_of(others)}. Wait for them, or "
            f"run: scancel --name={tasks[others[0]].array.record['Name']}"
        )


def _subjects(
    agenda: Agenda, slurm: SlurmOptions, earlier: Earlier, sees_slurm: bool
) -> list[Batch]:
    sound = [scan for scan in agenda.pending if not scan.problems]
    scans = [scan for scan in sound if scan.label not in earlier.queued]
    print(
        f"{len(scans)} scan(s) to submit, {len(sound) - len(scans)} already queued, "
        f"{len(agenda.current)} up to date."
    )
    taken = len(set(earlier.queued.values())) + bool(agenda.options.has_model)
    return subject_batches(
        scans,
        agenda.options,
        slurm,
        earlier.ended,
        most_jobs=slurm.max_jobs - taken,
        array_size=sbatch.largest_array() if sees_slurm and scans else _USUAL_ARRAY_SIZE,
    )


def _group(agenda: Agenda, slurm: SlurmOptions, earlier: Earlier) -> list[Batch]:
    options = agenda.options
    hopeless = needed_by_model(agenda, [scan.label for scan in agenda.pending if scan.problems])
    if hopeless and not slurm.allow_incomplete:
        print(
            f"The group level is not submitted, since it would lack {some_of(hopeless)}. Mend "
            "their inputs, name them in --exclude, or add --allow-incomplete."
        )
        return []
    batch = group_batch(agenda.scans, options, slurm, earlier.ended)
    is_through = all(scan.problems for scan in agenda.pending)
    queued = earlier.queued.get(label := group_label(options))
    # One that has begun cannot wait for more subjects.
    is_in_time = is_through or label not in earlier.running
    if queued and queued.array.record["Words"] == batch.words and is_in_time:
        print("The group level is already queued.")
    elif is_through and is_up_to_date(options):
        print("The group level is up to date.")
    else:
        return [batch]
    return []


def _send(
    batches: Sequence[Batch], options: Options, slurm: SlurmOptions, earlier: Earlier
) -> None:
    def is_scan(label: str) -> bool:
        return Unit(options.out_dir, label).is_scan

    after = sorted({str(task.array.id) for label, task in earlier.queued.items() if is_scan(label)})
    waiting = [task for label, task in earlier.queued.items() if not is_scan(label)]
    for label in earlier.ended if options.has_model else []:
        if not is_scan(label):
            claims.release(options.out_dir, label)
    for batch in batches:
        is_group = batch.level == "group"
        number = sbatch.Submission(batch, options, slurm).send(after if is_group else [])
        print(f"Submitted {_described(batch)}: job {number}.", flush=True)
        if not is_group:
            after.append(number)
            _delay(waiting, after)
    if batches or earlier.queued:
        print(f"To follow them: morphosphere status {shlex.quote(str(options.out_dir))}")
        print(f"To stop them all: scancel --name={records.job_name(options.out_dir)}")


def _delay(group_jobs: Sequence[records.Task], after: Sequence[str]) -> None:
    """A model that is already queued must also wait for the subjects that are submitted again."""
    queue = records.read_queue(group_jobs)
    for task in group_jobs:
        if task.id in queue and not queue[task.id].is_running:
            dependency = f"Dependency=afterany:{':'.join(after)}"
            records.ask("scontrol", "update", f"JobId={task.id}", dependency)


def _described(batch: Batch) -> str:
    subjects = sum(len(share.subjects) for share in batch.shares)
    what = (
        f"{len(batch.shares)} job(s) for {subjects} subject(s)" if subjects else "the group level"
    )
    minutes, megabytes = batch.request
    return f"{what}, with {minutes} min, {megabytes} MB and {batch.cpus} CPU(s)"
