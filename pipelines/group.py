"""The group level: one model over participants.tsv, corrected over both hemispheres."""

import os
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.interfaces.fingerprint import digest_of
from morphosphere.interfaces.study import Study, assemble_study
from morphosphere.io.files import read_json
from morphosphere.io.tables import write_table
from morphosphere.pipelines.bep028 import SourceNames
from morphosphere.pipelines.cohort import Cohort, gather_cohort
from morphosphere.pipelines.comparability import require_current, shared_processing
from morphosphere.pipelines.cortex import template_files, template_name
from morphosphere.pipelines.derivatives import Unit, check_destination, describe_dataset, locked
from morphosphere.pipelines.measures import MEASURES
from morphosphere.pipelines.names import Scan, as_label, file_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.progress import Display
from morphosphere.pipelines.publishing import Job, Product
from morphosphere.pipelines.reports import write_group_report
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.group import GroupSteps

_PATH_COLUMNS = ("path", "path_right")
_STATISTICS = {
    "t": ({"stat": "t"}, "t statistic; 0 where not tested."),
    "effect": ({"stat": "effect"}, "Coefficient of the tested column; 0 where not tested."),
    "p_fwe": (
        {"stat": "p", "desc": "fwe"},
        "Two-sided p, corrected over all hemispheres; 1 where not tested.",
    ),
}


def run_group(options: Options) -> Unit:
    """Returns where the model is published."""
    if not (options.formula and options.contrast):
        raise InputError(
            'the group level needs a model, such as --formula "group + age" --contrast group.'
        )
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    cohort = gather_cohort(options)
    unit = Unit(options.out_dir, f"model-{_model_name(options)}")
    listing = options.out_dir / "group" / unit.label / f"{unit.label}_maps.tsv"
    maps = _maps_table(cohort)
    columns = _PATH_COLUMNS[: len(cohort.hemispheres)]
    participants = options.bids_dir / "participants.tsv"
    study = assemble_study(
        maps,
        listing.parent,
        columns,
        participants,
        options.formula,
        options.contrast,
        options.reference,
    )
    people = set(study.people)
    scans = [scan for scan in cohort.scans if scan.subject in people]
    processing = shared_processing(cohort, scans, options)
    require_current(cohort, scans, options)
    left_out = _left_out(cohort, study, options)
    job = _job(unit, listing, study, processing, options)
    job.facts |= {"LeftOut": left_out, "Warnings": cohort.warnings(), "Processing": processing}
    _print_model(study, scans, left_out, options)
    made = next(iter(processing.values()))
    print(f"  Maps: {made['Density']} vertices, smoothed by {made['SmoothingFWHM']:g} mm FWHM.")
    for warning in cohort.warnings():
        print(f"  Check {warning}")
    if options.dry_run:
        print("Dry run: nothing was written.")
        return unit
    if threads := options.omp_nthreads or options.nprocs:
        os.environ["OMP_NUM_THREADS"] = str(threads)
    describe_dataset(options.out_dir, options.bids_dir, {"raw": options.bids_dir})
    with locked(unit.prov_dir), locked(options.work_dir / unit.label):
        write_table(listing, list(maps.columns), zip(*maps.columns.values(), strict=True))
        if not unit.is_current(job.fingerprint()):
            with Display(len(job.graph.steps)) as display:
                job.run(options.work_dir / unit.label / "group", display.step)
        report = write_group_report(unit)
    model = read_json(listing.with_name(f"{unit.label}_summary.json"))
    if warning := model["CoverageWarning"]:
        print(f"Check the coverage: {warning}")
    print(
        f"{model['SignificantVertices']} of {model['TestedVertices']} vertices are significant at "
        f"p(FWE) <= 0.05, where |t| exceeds {model['CriticalT']:.2f}.\nReport: {report}"
    )
    return unit


def _model_name(options: Options) -> str:
    """Different models get different names, so that one never replaces another."""
    if options.model_name is not None:
        if not options.model_name or as_label(options.model_name) != options.model_name:
            raise InputError(
                f"--model-name takes letters and digits only, not {options.model_name!r}."
            )
        return options.model_name
    selection = [
        sorted(x) for x in (options.reference, options.participant_label, options.session_label)
    ]
    model = ["".join((text or "").split()) for text in (options.formula, options.contrast)]
    return (
        as_label(f"{options.measure} {options.contrast}")[:48] + digest_of([model, selection])[:6]
    )


def _maps_table(cohort: Cohort) -> Table:
    columns: dict[str, list[str | None]] = {
        "participant_id": [f"sub-{s.subject}" for s in cohort.scans]
    }
    for column, hemi in zip(_PATH_COLUMNS, cohort.hemispheres, strict=False):
        columns[column] = [f"../../{cohort.entry(scan, hemi)['File']}" for scan in cohort.scans]
    return Table(columns, [scan.label for scan in cohort.scans])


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


def _job(
    unit: Unit, listing: Path, study: Study, processing: dict[str, dict[str, Any]], options: Options
) -> Job:
    given = template_files(options)
    templates = {hemi: given.get(hemi) for hemi in processing}
    for hemi, choices in processing.items():
        if choices["Template"] != template_name(templates[hemi]):
            raise InputError(
                f"the subjects were registered to {choices['Template']}. Give the group level the "
                "same --template as the participant level."
            )
    model = {key: getattr(options, key) for key in ("formula", "contrast", "permutations", "seed")}
    files = {"table": listing, "covariates": options.bids_dir / "participants.tsv"}
    measure, density = MEASURES[options.measure], next(iter(processing.values()))["Density"]
    graph = Graph()
    arguments = model | files | {"reference": options.reference or None}
    steps = GroupSteps(graph, templates, density, arguments, f"Effect ({measure.units})")
    facts = {key.title(): value for key, value in model.items()} | {"Measure": options.measure}
    about = facts | {"Sign": f"Positive where {study.design.meaning}."}
    folder, name = listing.parent.relative_to(unit.out_dir), unit.label.removeprefix("model-")

    def product(output: Any, ending: str, sidecar: Any = None, **entities: str) -> Product:
        return Product(output, folder / file_name(ending, model=name, **entities), sidecar)

    products = [
        product(steps.test["design"], "design.tsv"),
        product(steps.test["peaks"], "peaks.tsv", about),
        product(steps.test["model"], "summary.json"),
    ]
    for hemi, maps in steps.maps.items():
        grid = {"hemi": hemi, "space": "study" if given else "fsaverage", "den": density}
        for key, (entities, text) in _STATISTICS.items():
            sidecar = {
                "Description": text,
                **({"Units": measure.units} if key == "effect" else {}),
                **about,
            }
            products.append(product(maps[key], "statmap.func.gii", sidecar, **grid, **entities))
        coverage = {
            "Description": "Share of the people who have a value here; tested where it is 1."
        }
        products.append(product(maps["coverage"], "coverage.func.gii", coverage, **grid))
        tested = {"Description": "The vertices that are cortex in everyone."}
        products.append(product(maps["tested"], "mask.label.gii", tested, **grid))
        products += [
            product(out, "figure.png", hemi=hemi, desc=key)
            for key, out in steps.pictures[hemi].items()
        ]
    return Job(
        unit, graph, products, SourceNames({"": unit.out_dir, "raw": options.bids_dir}), facts
    )


def _print_model(
    study: Study, scans: list[Scan], left_out: dict[str, str], options: Options
) -> None:
    design = study.design
    print(f"Model: {options.measure} ~ {options.formula}, for {len(study.people)} people.")
    for name, description in design.variables.items():
        print(f"  {name}: {description}")
    print(f"  Testing {design.columns[design.tested]}: t is positive where {design.meaning}.")
    if len(scans) > len(study.people):
        print(
            f"  Each person's sessions are averaged, so {len(scans)} scans count as "
            f"{len(study.people)} people. --session-label chooses among them."
        )
    for label, why in left_out.items():
        print(f"  Left out: {label} {why}")
