"""The group level: a model for each measure and, if asked for, one correction over them all."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from morphosphere.core.errors import MorphosphereError
from morphosphere.core.table import Table
from morphosphere.interfaces.engine.caches import spare_caches
from morphosphere.io.tables import read_table, write_table
from morphosphere.pipelines.group.joint import joint_job
from morphosphere.pipelines.group.plan import plan_models
from morphosphere.pipelines.group.questions import require_same_question
from morphosphere.pipelines.group.shared_steps import sharing_steps
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.reports.group import (
    GroupReport,
    report_path,
    write_group_report,
)
from morphosphere.pipelines.reports.study import write_study_report
from morphosphere.pipelines.run.progress import Display
from morphosphere.pipelines.run.updating import update
from morphosphere.pipelines.run.work_folders import work_folder, working_in
from morphosphere.pipelines.store.derivatives import (
    Unit,
    check_destination,
    describe_dataset,
    locked,
)
from morphosphere.pipelines.store.freshness import is_current
from morphosphere.pipelines.store.publishing import Job


def run_group(options: Options) -> list[Unit]:
    """Returns where each model is published. All are checked before the first runs."""
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    plans = plan_models(options)
    tests = [plan.job for plan in plans if "Survey" not in plan.job.facts]
    joint = joint_job(tests, options) if options.joint else None
    print("\n".join(plan.description for plan in plans))
    if options.dry_run:
        print("Dry run: nothing was written.")
        return []
    if threads := options.omp_nthreads or options.nprocs:
        os.environ["OMP_NUM_THREADS"] = str(threads)
    describe_dataset(options.out_dir, options.bids_dir, {"raw": options.bids_dir})
    units, guard = [plan.job.unit for plan in plans], not options.overwrite
    try:
        with spare_caches(options.work_dir / "cache"):
            for plan in plans:
                _print(run_model(plan.job, options.work_dir, plan.listings, guard=guard))
            if joint:
                _print(run_model(joint, options.work_dir, {}, guard=guard))
                units.append(joint.unit)
    except MorphosphereError:
        write_study_report(options.out_dir)  # It may show why.
        raise
    write_study_report(options.out_dir)
    if tests[1:] and not joint:
        print(
            f"Each of these {len(tests)} models is corrected alone; --joint would cover them all."
        )
    return units


def is_up_to_date(options: Options) -> bool:
    """Whether ``run_group`` would find every model and report as it would write them."""
    plans = plan_models(replace(options, allow_incomplete=True))
    jobs = [plan.job for plan in plans]
    tests = [job for job in jobs if "Survey" not in job.facts]
    jobs += [joint_job(tests, options)] if options.joint else []
    return all(
        path.is_file() and _cells(read_table(path, "path")) == _cells(table)
        for plan in plans
        for path, table in plan.listings.items()
    ) and all(report_path(job.unit).is_file() and is_current(job) for job in jobs)


def run_model(
    job: Job, work_dir: Path, listings: Mapping[Path, Table], *, guard: bool = False
) -> GroupReport:
    """Bring a model and its report up to date. Its ``listings`` are written under its lock.

    With ``guard``, it is refused if another run has put another question there meanwhile.
    """
    unit, folder = job.unit, work_folder(work_dir, job.unit)
    with locked(unit.prov_dir), working_in(folder, unit):
        if guard:
            require_same_question(unit, job.facts["Question"])
        for path, table in listings.items():
            write_table(path, list(table.columns), zip(*table.columns.values(), strict=True))
        if not is_current(job):
            with Display(len(job.graph.steps)) as display, sharing_steps(job, folder):
                update(job, folder, display.step)
        report = write_group_report(unit)
    for label in job.facts.get("Members", ()):
        with locked((member := Unit(unit.out_dir, label)).prov_dir):
            write_group_report(member)
    return report


def _cells(table: Table) -> dict[str, list[str]]:
    return {name: [cell or "n/a" for cell in cells] for name, cells in table.columns.items()}


def _print(report: GroupReport) -> None:
    print(*report.lines, f"Report: {report.path}", sep="\n")
