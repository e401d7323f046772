"""The group level: for each analysis, one model with one joint correction."""

import os

from morphosphere.core.table import Table
from morphosphere.interfaces.caches import spare_caches
from morphosphere.io.files import read_json
from morphosphere.io.tables import read_table, write_table
from morphosphere.pipelines.derivatives import (
    Unit,
    check_destination,
    describe_dataset,
    locked,
)
from morphosphere.pipelines.group_plan import PlannedModel, plan_models
from morphosphere.pipelines.group_report import threshold_text, write_group_report
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.study_report import write_study_report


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
        for plan in plans:
            _run(plan)
    return [plan.job.unit for plan in plans]


def is_up_to_date(options: Options) -> bool:
    """Whether ``run_group`` would find every model and report as it would write them."""
    return all(
        model.listing.is_file()
        and _cells(read_table(model.listing, "path")) == _cells(table)
        and job.unit.is_current(job.fingerprint())
        and model.report.is_file()
        for model, job, table, _, _ in plan_models(options)
    )


def _cells(table: Table) -> dict[str, list[str]]:
    return {name: [cell or "n/a" for cell in cells] for name, cells in table.columns.items()}


def _run(plan: PlannedModel) -> None:
    model, job, table = plan.model, plan.job, plan.table
    unit, work_dir = job.unit, model.options.work_dir / job.unit.label
    with locked(unit.prov_dir), locked(work_dir):
        write_table(model.listing, list(table.columns), zip(*table.columns.values(), strict=True))
        if not unit.is_current(job.fingerprint()):
            with Display(len(job.graph.steps)) as display:
                job.run(work_dir / "group", display.step)
        status = unit.status()
        review = model.review(status)
        report = write_group_report(model, review, plan.exclusions)
    summary, results = read_json(model.path("summary.json")), status["Results"]
    print(f"Results of the {status['Analysis']}:")
    if warning := summary["CoverageWarning"]:
        print(f"Check the coverage: {warning}")
    for check in review.checks:
        print(f"Check {check}")
    print(
        f"{summary['SignificantVertices']} of {summary['TestedVertices']} {summary['Elements']} "
        f"are significant at {threshold_text(summary)}."
    )
    if "global" in results:
        print(f"Global test of shape: p = {results['global']['least_p_fwe']:.2g}.")
    if found := results.get("predict"):
        print(f"Prediction: {found['measure']} {found['score']:.2f}, p = {found['p']:.2g}.")
    print(f"Report: {report}")
