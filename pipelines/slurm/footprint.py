"""The inodes and bytes that a study's scans will need, from the jobs of a few of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.names import sidecar_of
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.run.work_folders import leaves_no_work
from morphosphere.pipelines.store.packing import packs_for
from morphosphere.pipelines.store.provenance.bep028 import SECTIONS
from morphosphere.pipelines.store.provenance.recipes import recipe_file
from morphosphere.pipelines.store.publishing import Job

_SAMPLED = 3
# A figure is kept as a file, and again in the report. A step has provenance, status and sidecars.
_FIGURE_BYTES = {"full": 6e5, "minimal": 4e5}
_STEP_BYTES, _VIEW_BYTES = 6e3, 3e5
_PACKED_SHARE = 0.75
# A finished scan's work folder holds one archive. Not all that is in it is published.
_WORK_INODES, _WORK_SHARE = 2, 1.35


class Footprint(NamedTuple):
    """Folders count as inodes too."""

    inodes: float = 0
    size: float = 0

    def __str__(self) -> str:
        amount, unit = (self.size / 1e9, "GB") if self.size >= 1e9 else (self.size / 1e6, "MB")
        return f"{self.inodes:,.0f} inodes and {amount:,.{int(amount < 10)}f} {unit}"


def footprint_lines(scans: Sequence[Candidate], options: Options) -> list[str]:
    """What ``submit`` says of the whole study, the scans that are done included."""
    if not (scans := [scan for scan in scans if not scan.problems]):
        return []
    kept, work = study_footprint(scans, options)
    lines = [f"At --level {options.output_level}, the {len(scans):,} scan(s) need about {kept}."]
    if not leaves_no_work(options):
        lines.append(f"Their work folder needs {work} more, unless you add --clear-work.")
    if options.output_level == "full":
        least = study_footprint(scans, replace(options, output_level="minimal"))[0]
        lines += [f"--level minimal would need {least} in all."] if least != kept else []
    return lines


def study_footprint(scans: Sequence[Candidate], options: Options) -> tuple[Footprint, Footprint]:
    """That of the outputs, with a log for each subject; and that of a work folder that is kept."""
    subjects = len({scan.scan.person for scan in scans})
    # Each subject has two folders, a report and a log.
    kept, work = [Footprint(4 * subjects)], [Footprint(subjects)]
    places: set[tuple[str, str, str]] = set()
    for analysis in dict.fromkeys(scan.analysis for scan in scans):
        own = [scan for scan in scans if scan.analysis == analysis]
        jobs = _sampled_jobs(own, options)
        for scan, job in jobs:
            outputs, steps, kinds = _of_job(job, scan, options)
            kept.append(Footprint(*(part * len(own) / len(jobs) for part in outputs)))
            work.append(Footprint(*(part * len(own) / len(jobs) for part in steps)))
            # All of a subject's sessions share one folder of figures.
            places |= {
                (s.scan.person, "" if kind == "figures" else s.scan.session, kind)
                for s in own
                for kind in kinds
            }
    sessions = {(person, session) for person, session, _ in places if session}
    kept.append(Footprint(len(places) + len(sessions)))
    return _total(kept), _total(work)


def _sampled_jobs(scans: list[Candidate], options: Options) -> list[tuple[Candidate, Job]]:
    jobs = []
    for scan in scans[:: -(-len(scans) // _SAMPLED)]:
        with suppress(InputError):  # Its job will say so.
            jobs.append((scan, analysis_named(scan.analysis).job(scan, options)))
    return jobs


def _of_job(job: Job, scan: Candidate, options: Options) -> tuple[Footprint, Footprint, set[str]]:
    """Its files, its work folder, and the names of the folders that its data files lie in."""
    unit, steps, is_full = job.unit, job.graph.steps.values(), job.level == "full"
    paths = [unit.out_dir / product.path for product in job.products]
    paths += [sidecar_of(unit.out_dir / p.path) for p in job.products if p.sidecar is not None]
    documents = [recipe_file(unit), *map(unit.prov_file, SECTIONS)]
    size_of = analysis_named(scan.analysis).product_bytes
    data = sum(
        size_of(scan, options, name) * (1 if is_full or name.endswith(".gz") else _PACKED_SHARE)
        for name in (product.path.name for product in job.products)
    )
    figures = _FIGURE_BYTES[job.level] * sum(path.suffix == ".png" for path in paths)
    size = data + figures + _STEP_BYTES * len(steps) + _VIEW_BYTES * is_full
    # Beside these lie its status and its latest check.
    files = len(paths + documents if is_full else packs_for(unit, paths + documents)) + 2
    work = Footprint(_WORK_INODES, _WORK_SHARE * size)
    return Footprint(files, size), work, {path.parent.name for path in paths if is_full}


def _total(parts: list[Footprint]) -> Footprint:
    return Footprint(*map(sum, zip(*parts, strict=True)))
