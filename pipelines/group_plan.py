"""Check the group level's question, and plan a model for each analysis. Nothing is written."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.interfaces.listing import listing_of
from morphosphere.interfaces.study import Question, Study, read_study
from morphosphere.pipelines.bep028 import SourceNames
from morphosphere.pipelines.cohort import Cohort
from morphosphere.pipelines.comparability import require_current, shared_processing
from morphosphere.pipelines.covariate_files import further_tables
from morphosphere.pipelines.derivatives import Unit, scan_units
from morphosphere.pipelines.exclusion_files import Exclusion
from morphosphere.pipelines.exclusions import (
    excluded_scans,
    read_exclusions,
    require_same_exclusions,
)
from morphosphere.pipelines.locations import linked_folders
from morphosphere.pipelines.models.gathering import gather_cohort
from morphosphere.pipelines.models.known import MODELS, model_of
from morphosphere.pipelines.models.model import Model
from morphosphere.pipelines.models.naming import model_name
from morphosphere.pipelines.names import Scan
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.publishing import Job
from morphosphere.pipelines.reports.scan_table import scan_ids
from morphosphere.workflows.group import Outcome

_SETTINGS = ("permutations", "seed", "correction", "cluster_p", "variance", "shuffle")


class PlannedModel(NamedTuple):
    """The job reads ``table`` from ``listing``. ``description`` tells the user what is tested."""

    job: Job
    listing: Path
    table: Table
    description: str


def plan_models(options: Options) -> list[PlannedModel]:
    scans: dict[str, list[Scan]] = {}
    for unit in scan_units(options.out_dir):
        scans.setdefault(unit.analysis, []).append(unit.scan)
    analyses, exclusions = _analyses(options, scans), read_exclusions(options, scans)
    return [_prepare(name, options, exclusions, is_first=name == analyses[0]) for name in analyses]


def check_model(options: Options, scans: Mapping[str, Sequence[Scan]]) -> None:
    """Refuse what can be refused before the planned ``scans`` of each analysis are processed."""
    analyses, exclusions = _analyses(options, scans), read_exclusions(options, scans)
    for analysis in analyses:
        measure, planned = _measure(analysis, options), scans.get(analysis, ())
        excluded = excluded_scans(exclusions, planned, analysis)
        name = model_name(analysis, measure, options, excluded, is_first=analysis == analyses[0])
        unit, cohort = Unit(options.out_dir, f"model-{name}"), Cohort(measure, [], {}, {}, [], {})
        require_same_exclusions(unit, excluded)
        model = model_of(analysis, options.regions)(unit, cohort, measure, options)
        _study(model, {scan: True for scan in planned if scan.label not in excluded})


def _analyses(options: Options, present: Collection[str]) -> list[str]:
    if not (options.formula and options.contrast):
        raise InputError(
            'the group level needs a model, such as --formula "group + age" --contrast group.'
        )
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


def _measure(analysis: str, options: Options) -> str:
    return options.measure or next(iter(MODELS[analysis].measures))


def _prepare(
    analysis: str, options: Options, exclusions: list[Exclusion], *, is_first: bool
) -> PlannedModel:
    measure = _measure(analysis, options)
    cohort = gather_cohort(options, analysis, measure, exclusions)
    name = model_name(analysis, measure, options, cohort.excluded, is_first=is_first)
    unit = Unit(options.out_dir, f"model-{name}")
    require_same_exclusions(unit, cohort.excluded)
    model = model_of(analysis, options.regions)(unit, cohort, measure, options)
    study, glm = _study(model, {scan: bool(model.files(scan)) for scan in cohort.scans})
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
    facts |= {"Atlas": options.regions, "Excluded": cohort.excluded}
    # A list that is saved from the report keeps every line, also those for other analyses.
    facts["ExclusionList"] = [[*scan_ids(e.scan), e.analysis, e.reason] for e in exclusions]
    facts["Offered"] = sorted([*(scan.label for scan in cohort.scans), *cohort.left_out])
    title = (
        f"Model of the {analysis}: {measure} ~ {options.formula}, for {len(study.people)} people."
    )
    lines = [*_design_lines(study, outcome), subject, *(f"Check {text}" for text in warnings)]
    if options.exclude:
        lines.append(f"{options.exclude.name} excludes {len(cohort.excluded)} of these scans.")
    lines += [f"Left out: {who} {why}" for who, why in left_out.items()]
    folders = linked_folders(unit.out_dir) | {"raw": options.bids_dir}
    sources = SourceNames({"": unit.out_dir, **folders})
    job = Job(unit, model.graph, model.products, sources, facts)
    return PlannedModel(job, model.listing, model.table(scans), "\n  ".join([title, *lines]))


def _study(model: Model, has_map: Mapping[Scan, bool]) -> tuple[Study, dict[str, Any]]:
    """The study, in which a scan's label stands for its files; and the same as glm's arguments."""
    options, scans = model.options, list(has_map)
    participants = options.bids_dir / "participants.tsv"
    asked: dict[str, Any] = {name: getattr(options, name) for name in Question._fields} | {
        "change": model.change
    }
    question = Question(**asked)
    further = further_tables(options.bids_dir, {scan.subject for scan in scans}, question.variables)
    columns: dict[str, list[str | None]] = {
        "participant_id": [f"sub-{scan.subject}" for scan in scans],
        "session_id": [scan.session and f"ses-{scan.session}" for scan in scans],
        "path": [scan.label if has_map[scan] else None for scan in scans],
    }
    listing = listing_of(Table(columns, [scan.label for scan in scans]), ["path"])
    glm = asked | {name: getattr(options, name) for name in _SETTINGS}
    glm |= {"covariates": participants, "phenotypes": further or None}
    return read_study(listing, participants, further, question), glm | {
        "reference": options.reference or None
    }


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
