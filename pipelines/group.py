"""The group level: for each analysis, one model with one joint correction."""

import os
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.interfaces.fingerprint import digest_of
from morphosphere.interfaces.listing import listing_of
from morphosphere.interfaces.study import Question, Study, read_study
from morphosphere.io.files import read_json
from morphosphere.io.tables import write_table
from morphosphere.pipelines.bep028 import SourceNames
from morphosphere.pipelines.cohort import Cohort, gather_cohort
from morphosphere.pipelines.comparability import require_current, shared_processing
from morphosphere.pipelines.covariate_files import further_tables
from morphosphere.pipelines.derivatives import (
    Unit,
    check_destination,
    describe_dataset,
    locked,
    scan_units,
)
from morphosphere.pipelines.group_report import threshold_text, write_group_report
from morphosphere.pipelines.head_pose import pose_warning
from morphosphere.pipelines.models.known import MODELS, model_of
from morphosphere.pipelines.models.model import Model
from morphosphere.pipelines.names import as_label
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.parser import app_parser
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.publishing import Job
from morphosphere.stats.contrasts import split_name
from morphosphere.workflows.group import Outcome

_SETTINGS = ("permutations", "seed", "correction", "cluster_p", "variance", "shuffle")
_NAMING = (*_SETTINGS[2:], "blocks", "whole_blocks", "time", "change")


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
    asked = options.analyses or sorted(present)
    candidates = [name for name in MODELS if name in asked]
    chosen = [name for name in candidates if options.measure in (None, *MODELS[name].measures)]
    if not chosen or (options.analyses and chosen != candidates):
        lacking = next(name for name in candidates if name not in chosen)
        raise InputError(
            f"the {lacking} analysis has no measure {options.measure}. It has "
            f"{', '.join(MODELS[lacking].measures)}."
        )
    for name, model in MODELS.items():
        if name not in chosen and (unused := options.stated & set(model.own_options)):
            flag = min(unused).replace("_", "-")
            raise InputError(f"--{flag} is for the {name} analysis, which this run lacks.")
    return chosen


def _prepare(analysis: str, options: Options, *, is_first: bool) -> tuple[Job, Path, Table]:
    measure = options.measure or next(iter(MODELS[analysis].measures))
    cohort = gather_cohort(options, analysis, measure)
    unit = Unit(options.out_dir, f"model-{_model_name(analysis, measure, options, is_first)}")
    model = model_of(analysis, options)(unit, cohort, measure, options)
    study, glm = _study(model, options)
    enrolled = {scan.data[0] for scan in study.scans}
    scans = [scan for scan in cohort.scans if scan.label in enrolled]
    processing = shared_processing(cohort, scans, options)
    require_current(cohort, {scan: model.files(scan) for scan in scans}, options)
    facts = {
        key.title(): glm[key]
        for key in ("formula", "contrast", "permutations", "seed", "correction")
    }
    facts |= {"Measure": measure, "Change": model.change}
    outcome, meaning = model.outcome(study), study.design.meaning
    sign = f"Positive where {meaning}." if outcome.is_signed else "F has no sign."
    subject = model.build(study, processing, glm, facts | {"Sign": sign})
    left_out, warnings = _left_out(cohort, study, options), cohort.warnings()
    facts |= {
        "Analysis": analysis,
        "Size": options.size,
        "Scans": len(scans),
        "Units": outcome.units,
    }
    facts |= {"LeftOut": left_out, "Warnings": warnings, "Processing": processing}
    facts |= {"Atlas": options.regions, "Template": model.template}
    print(
        f"Model of the {analysis}: {measure} ~ {options.formula}, for {len(study.people)} people."
    )
    lines = [*_design_lines(study, outcome), subject, *(f"Check {text}" for text in warnings)]
    for line in [*lines, *(f"Left out: {who} {why}" for who, why in left_out.items())]:
        print(f"  {line}")
    sources = SourceNames({"": unit.out_dir, "raw": options.bids_dir})
    return Job(unit, model.graph, model.products, sources, facts), model.listing, model.table(scans)


def _study(model: Model, options: Options) -> tuple[Study, dict[str, Any]]:
    """The study, in which a scan's label stands for its files; and the same as glm's arguments."""
    scans, participants = model.cohort.scans, options.bids_dir / "participants.tsv"
    asked: dict[str, Any] = {name: getattr(options, name) for name in Question._fields} | {
        "change": model.change
    }
    question = Question(**asked)
    further = further_tables(options.bids_dir, {scan.subject for scan in scans}, question.variables)
    columns: dict[str, list[str | None]] = {
        "participant_id": [f"sub-{scan.subject}" for scan in scans],
        "session_id": [scan.session and f"ses-{scan.session}" for scan in scans],
        "path": [scan.label if model.files(scan) else None for scan in scans],
    }
    listing = listing_of(Table(columns, [scan.label for scan in scans]), ["path"])
    glm = asked | {name: getattr(options, name) for name in _SETTINGS}
    glm |= {"covariates": participants, "phenotypes": further or None}
    return read_study(listing, participants, further, question), glm | {
        "reference": options.reference or None
    }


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
        print(f"Check the {flagged} flagged scan(s) or shape(s) in the report.")
    if warning := pose_warning(listing.with_name(unit.label)):
        print(f"Check the head pose: {warning}")
    results = unit.status()["Results"]
    print(
        f"{summary['SignificantVertices']} of {summary['TestedVertices']} {summary['Elements']} "
        f"are significant at {threshold_text(summary)}."
    )
    if "global" in results:
        print(f"Global test of shape: p = {results['global']['least_p_fwe']:.2g}.")
    if found := results.get("predict"):
        print(f"Prediction: {found['measure']} {found['score']:.2f}, p = {found['p']:.2g}.")
    print(f"Report: {report}")


def _model_name(analysis: str, measure: str, options: Options, is_first: bool) -> str:
    """Different models get different names, so that one never replaces another."""
    if (name := options.model_name) is not None:
        if not name or as_label(name) != name:
            raise InputError(f"--model-name takes letters and digits only, not {name!r}.")
        return name if is_first else name + analysis.title()
    lists = [options.reference, options.participant_label, options.session_label]
    extras = [options.size, options.structures] if analysis == "subcortex" else []
    model = ["".join((text or "").split()) for text in (options.formula, options.contrast)]
    # Options at their defaults stay out, so that adding one to the app renames no stored model.
    names, defaults = (*_NAMING, *MODELS[analysis].own_options), app_parser().defaults
    others = {n: getattr(options, n) for n in names if getattr(options, n) != defaults[n]}
    digest = digest_of([model, list(map(sorted, lists)), extras, *filter(None, [others])])
    name, contrast = split_name(options.contrast or "")
    return as_label(f"{measure} {name or contrast}")[:48] + digest[:6]


def _left_out(cohort: Cohort, study: Study, options: Options) -> dict[str, str]:
    explained = {label.split("_")[0] for label in cohort.left_out}
    asked = set(options.participant_label)
    by_model = {
        f"sub-{person}": why
        for person, why in study.left_out.items()
        if (not asked or person.split("_")[0] in asked)
        and not (f"sub-{person}" in explained and why == "has no map")
    }
    return dict(sorted((cohort.left_out | by_model).items()))


def _design_lines(study: Study, outcome: Outcome) -> list[str]:
    design, counts = study.design, (len(study.scans), len(study.people))
    others = {
        n: f" (from {some_of(t)})"
        for n, t in study.sources.items()
        if t and t != ["participants.tsv"]
    }
    lines = [f"{name}{others.get(name, '')}: {text}" for name, text in design.variables.items()]
    sign = f"t is positive where {design.meaning}" if outcome.is_signed else "F has no sign"
    lines.append(f"Testing {design.label}: {sign}.")
    if study.question.change:
        lines.append(f"Each person counts once, with their {outcome.legend}.")
    elif study.varies_within:
        lines.append("The {} scans are repeated measures of {} people.".format(*counts))
    elif counts[0] > counts[1]:
        lines.append(
            "Each person's sessions are averaged, so {} scans count as {} people. "
            "--session-label chooses among them.".format(*counts)
        )
    return lines
