"""The group level: for each analysis, one model with one joint correction."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from morphosphere.core.table import Table
from morphosphere.interfaces.caches import spare_caches
from morphosphere.io.tables import read_table, write_table
from morphosphere.pipelines.derivatives import (
    Unit,
    check_destination,
    describe_dataset,
    locked,
)
from morphosphere.pipelines.group_plan import plan_models
from morphosphere.pipelines.group_report import (
    GroupReport,
    report_path,
    threshold_text,
    write_group_report,
)
from morphosphere.pipelines.models.questions import require_same_question
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.publishing import Job
from morphosphere.pipelines.study_report import write_study_report
from morphosphere.pipelines.work_folders import work_folder, working_in


def run_group(options: Options) -> list[Unit]:
    """Returns where each analysis's model is published. All are checked before the first runs."""
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    plans = plan_models(options)
    print("\n".join(plan.description for plan in plans))
    if options.dry_run:
        print("Dry run: nothing was written.")
        return []
    if threads := options.omp_nthreads or options.nprocs:
        os.environ["OMP_NUM_THREADS"] = str(threads)
    describe_dataset(options.out_dir, options.bids_dir, {"raw": options.bids_dir})
    write_study_report(options.out_dir)
    with spare_caches(options.work_dir / "cache"):
        for job, listing, table, _ in plans:
            report = run_model(job, options.work_dir, {listing: table}, guard=not options.overwrite)
            _print_results(job.unit.status(), report)
    return [plan.job.unit for plan in plans]


def is_up_to_date(options: Options) -> bool:
    """Whether ``run_group`` would find every model and report as it would write them."""
    return all(
        listing.is_file()
        and _cells(read_table(listing, "path")) == _cells(table)
        and job.unit.is_current(job.fingerprint())
        and report_path(job.unit).is_file()
        for job, listing, table, _ in plan_models(replace(options, allow_incomplete=True))
    )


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
        if not unit.is_current(job.fingerprint()):
            with Display(len(job.graph.steps)) as display:
                job.run(folder, display.step)
        return write_group_report(unit)


def _cells(table: Table) -> dict[str, list[str]]:
    return {name: [cell or "n/a" for cell in cells] for name, cells in table.columns.items()}


def _print_results(status: Mapping[str, Any], report: GroupReport) -> None:
    summary, results = report.summary, status["Results"]
    print(f"Results of the {status['Analysis']}:")
    if warning := summary["CoverageWarning"]:
        print(f"Check the coverage: {warning}")
    for who, why in report.dropped.items():
        print(f"Left out: {who} {why}")
    for check in report.checks:
        print(f"Check {check}")
    print(
        f"{summary['SignificantVertices']} of {summary['TestedVertices']} {summary['Elements']} "
        f"are significant at {threshold_text(summary)}."
    )
    if "global" in results:
        print(f"Global test of shape: p = {results['global']['least_p_fwe']:.2g}.")
    if found := results.get("predict"):
        print(f"Prediction: {found['measure']} {found['score']:.2f}, p = {found['p']:.2g}.")
    print(f"Report: {report.path}")
