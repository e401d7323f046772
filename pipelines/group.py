"""The group level: for each analysis, one model over participants.tsv with one joint correction."""

import os
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.interfaces.arguments import ALPHA
from morphosphere.interfaces.fingerprint import digest_of
from morphosphere.interfaces.listing import listing_of
from morphosphere.interfaces.study import Question, Study, read_study
from morphosphere.io.files import read_json
from morphosphere.io.tables import write_table
from morphosphere.pipelines.bep028 import SourceNames
from morphosphere.pipelines.cohort import Cohort, gather_cohort
from morphosphere.pipelines.comparability import require_current, shared_processing
from morphosphere.pipelines.derivatives import (
    Unit,
    check_destination,
    describe_dataset,
    locked,
    scan_units,
)
from morphosphere.pipelines.group_report import write_group_report
from morphosphere.pipelines.models import MODELS, Model
from morphosphere.pipelines.names import Scan, as_label
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.publishing import Job


def run_group(options: Options) -> list[Unit]:
    """Returns where each analysis's model is published. All are checked before the first runs."""
    if not (options.formula and options.contrast):
        raise InputError(
            'the group level needs a model, such as --formula "group + age" --contrast group.'
        )
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    analyses = _analyses(options)
    prepared = [_prepare(name, options, is_first=name == analyses[0]) for name in analyses]
    if options.dry_run:
        print("Dry run: nothing was written.")
        return []
    if threads := options.omp_nthreads or options.nprocs:
        os.environ["OMP_NUM_THREADS"] = str(threads)
    describe_dataset(options.out_dir, options.bids_dir, {"raw": options.bids_dir})
    for job, listing, table in prepared:
        _run(job, listing, table, options)
    return [job.unit for job, _, _ in prepared]


def _analyses(options: Options) -> list[str]:
    present = {unit.analysis for unit in scan_units(options.out_dir)}
    if not present:
        raise InputError(f"{options.out_dir} holds no results. Run the participant level first.")
    candidates = [name for name in MODELS if name in (options.analyses or present)]
    chosen = [name for name in candidates if options.measure in (None, *MODELS[name].measures)]
    if not chosen or (options.analyses and chosen != candidates):
        lacking = next(name for name in candidates if name not in chosen)
        raise InputError(
            f"the {lacking} analysis has no measure {options.measure}. It has "
            f"{', '.join(MODELS[lacking].measures)}."
        )
    return chosen


def _prepare(analysis: str, options: Options, *, is_first: bool) -> tuple[Job, Path, Table]:
    measure = options.measure or next(iter(MODELS[analysis].measures))
    cohort = gather_cohort(options, analysis, measure)
    unit = Unit(options.out_dir, f"model-{_model_name(analysis, measure, options, is_first)}")
    model = MODELS[analysis](unit, cohort, measure, options)
    study = _study(model, options)
    people = set(study.people)
    scans = [scan for scan in cohort.scans if scan.subject in people]
    processing = shared_processing(cohort, scans, options)
    require_current(cohort, scans, options)
    asked = {key: getattr(options, key) for key in ("formula", "contrast", "permutations", "seed")}
    facts = {key.title(): value for key, value in asked.items()} | {"Measure": measure}
    glm = asked | {
        "covariates": options.bids_dir / "participants.tsv",
        "reference": options.reference or None,
    }
    subject = model.build(
        processing, glm, facts | {"Sign": f"Positive where {study.design.meaning}."}
    )
    left_out, warnings = _left_out(cohort, study, options), cohort.warnings()
    facts |= {"Analysis": analysis, "Size": options.size, "Scans": len(scans)}
    facts |= {"LeftOut": left_out, "Warnings": warnings, "Processing": processing}
    print(f"Model of the {analysis}: {measure} ~ {options.formula}, for {len(people)} people.")
    lines = [*_design_lines(study, scans), subject, *(f"Check {text}" for text in warnings)]
    print(
        *(
            f"  {line}"
            for line in [*lines, *(f"Left out: {k} {why}" for k, why in left_out.items())]
        ),
        sep="\n",
    )
    sources = SourceNames({"": unit.out_dir, "raw": options.bids_dir})
    return Job(unit, model.graph, model.products, sources, facts), model.listing, model.table(scans)


def _study(model: Model, options: Options) -> Study:
    question = Question(options.formula or "", options.contrast or "", options.reference)
    listing = listing_of(model.table(list(model.cohort.scans)), ["path"])
    return read_study(listing, options.bids_dir / "participants.tsv", [], question)


def _run(job: Job, listing: Path, table: Table, options: Options) -> None:
    unit = job.unit
    with locked(unit.prov_dir), locked(options.work_dir / unit.label):
        write_table(listing, list(table.columns), zip(*table.columns.values(), strict=True))
        if not unit.is_current(job.fingerprint()):
            with Display(len(job.graph.steps)) as display:
                job.run(options.work_dir / unit.label / "group", display.step)
        report = write_group_report(unit)
    summary = read_json(listing.with_name(f"{unit.label}_summary.json"))
    if warning := summary["CoverageWarning"]:
        print(f"Check the coverage: {warning}")
    if flagged := unit.status()["Results"].get("align", {}).get("flagged"):
        print(f"Check the {flagged} flagged shape(s) on the report's contact sheets.")
    print(
        f"{summary['SignificantVertices']} of {summary['TestedVertices']} vertices are significant "
        f"at p(FWE) <= {ALPHA}, where |t| exceeds {summary['CriticalT']:.2f}.\nReport: {report}"
    )


def _model_name(analysis: str, measure: str, options: Options, is_first: bool) -> str:
    """Different models get different names, so that one never replaces another."""
    if (name := options.model_name) is not None:
        if not name or as_label(name) != name:
            raise InputError(f"--model-name takes letters and digits only, not {name!r}.")
        return name if is_first else name + analysis.title()
    lists = [options.reference, options.participant_label, options.session_label]
    extras = [options.size, options.structures] if analysis == "subcortex" else []
    model = ["".join((text or "").split()) for text in (options.formula, options.contrast)]
    digest = digest_of([model, list(map(sorted, lists)), extras])
    return as_label(f"{measure} {options.contrast}")[:48] + digest[:6]


def _left_out(cohort: Cohort, study: Study, options: Options) -> dict[str, str]:
    explained = {label.split("_")[0] for label in cohort.left_out}
    asked = set(options.participant_label)
    by_model = {
        f"sub-{person}": why
        for person, why in study.left_out.items()
        if (not asked or person in asked)
        and not (f"sub-{person}" in explained and why == "has no map")
    }
    return dict(sorted((cohort.left_out | by_model).items()))


def _design_lines(study: Study, scans: list[Scan]) -> list[str]:
    design = study.design
    lines = [f"{name}: {description}" for name, description in design.variables.items()]
    lines.append(f"Testing {design.label}: t is positive where {design.meaning}.")
    if len(scans) > len(study.people):
        lines.append(
            f"Each person's sessions are averaged, so {len(scans)} scans count as "
            f"{len(study.people)} people. --session-label chooses among them."
        )
    return lines
