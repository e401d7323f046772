"""Share the work out among jobs, and the jobs among arrays."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.group.waiting import group_label, modelled
from morphosphere.pipelines.options.catalogue import option_names, option_words
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.run.stopping import cause_in
from morphosphere.pipelines.slurm.arguments import SlurmOptions
from morphosphere.pipelines.slurm.estimates import Request, group_use, request_for, subject_use
from morphosphere.pipelines.slurm.records import Task

_SHARED = ("work_dir", "clear_work")


class Share(NamedTuple):
    """One job's subjects, and the scans or the model that it claims."""

    subjects: list[str]
    labels: list[str]


class Batch(NamedTuple):
    """Jobs that ask for the same and run the same words, each with its own subjects."""

    level: str
    words: list[str]
    shares: list[Share]
    request: Request
    cpus: int


def subject_batches(
    scans: Sequence[Candidate],
    options: Options,
    slurm: SlurmOptions,
    earlier: Mapping[str, Task],
    *,
    most_jobs: int,
    array_size: int,
) -> list[Batch]:
    """Arrays of at most ``array_size`` jobs. Subjects share jobs if there would be too many."""
    by_subject: dict[str, list[Candidate]] = {}
    for scan in scans:
        by_subject.setdefault(scan.scan.person, []).append(scan)
    uses = {subject: subject_use(own, options) for subject, own in by_subject.items()}
    # Those that need the same memory share a job.
    subjects = sorted(uses, key=lambda subject: (request_for([uses[subject]]).megabytes, subject))
    alike: dict[Request, list[Share]] = {}
    size = max(1, math.ceil(len(subjects) / max(1, most_jobs)))
    for some in (subjects[start : start + size] for start in range(0, len(subjects), size)):
        share = Share(some, [scan.label for subject in some for scan in by_subject[subject]])
        needs = _after(earlier, share, request_for(uses[subject] for subject in some))
        request = Request(slurm.job_time or needs.minutes, slurm.job_memory or needs.megabytes)
        alike.setdefault(request, []).append(share)
    names = [*option_names("inputs", "participant level"), *_SHARED, "omp_nthreads"]
    names.remove("participant_label")
    words = [*option_words(options, names), f"--nprocs={options.nprocs}"]
    return [
        Batch("participant", words, shares[start : start + array_size], request, _cpus(options))
        for request, shares in alike.items()
        for start in range(0, len(shares), array_size)
    ]


def group_batch(
    scans: Sequence[Candidate], options: Options, slurm: SlurmOptions, earlier: Mapping[str, Task]
) -> Batch:
    """The one job that fits every model."""
    by_analysis: dict[str, list[Candidate]] = {}
    for scan in scans:
        if scan.analysis in modelled(options) and not scan.problems:
            by_analysis.setdefault(scan.analysis, []).append(scan)
    share, cpus = Share([], [group_label(options)]), slurm.group_cpus or _cpus(options)
    needs = _after(earlier, share, request_for([group_use(by_analysis, options, cpus)]))
    request = Request(slurm.group_time or needs.minutes, slurm.group_memory or needs.megabytes)
    names = [*option_names("inputs", "participant level", "group"), *_SHARED]
    names = [name for name in names if name not in ("require_complete", "allow_incomplete")]
    words = [*option_words(options, names), f"--omp-nthreads={cpus}"]
    words.append("--allow-incomplete" if slurm.allow_incomplete else "--require-complete")
    words += ["--overwrite"] if options.overwrite else []
    return Batch("group", words, [share], request, cpus)


def _cpus(options: Options) -> int:
    return (options.nprocs or 1) * (options.omp_nthreads or 1)


def _after(earlier: Mapping[str, Task], share: Share, request: Request) -> Request:
    """Twice what an earlier job ran out of."""
    minutes, megabytes = request
    for task in {earlier[label] for label in share.labels if label in earlier}:
        cause = cause_in(task.ending())
        if cause == "timed out":
            minutes = max(minutes, 2 * task.array.record["Minutes"])
        elif cause == "out of memory":
            megabytes = max(megabytes, 2 * task.array.record["Megabytes"])
    return Request(minutes, megabytes)
