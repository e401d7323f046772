"""Check the group level's question, and plan a model for each analysis. Nothing is written."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.cohort import Cohort
from morphosphere.pipelines.analyses.model import Model
from morphosphere.pipelines.bids.covariate_files import find_variables
from morphosphere.pipelines.bids.exclusions import read_exclusions
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.group.comparability import require_current, shared_processing
from morphosphere.pipelines.group.gathering import gather_cohort
from morphosphere.pipelines.group.global_variables import GlobalVariables, global_variables
from morphosphere.pipelines.group.questions import model_name, question_of, require_same_question
from morphosphere.pipelines.group.surveys.jobs import check_survey, survey_job
from morphosphere.pipelines.group.surveys.requests import requests_of, with_a_question
from morphosphere.pipelines.group.unprocessed import Roll, call_roll
from morphosphere.pipelines.options.catalogue import MEASURES_OF, option_names
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.reports.scan_table import scan_ids
from morphosphere.pipelines.store.derivatives import Unit, scan_units
from morphosphere.pipelines.store.locations import linked_folders
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.pipelines.store.publishing import Job
from morphosphere.pipelines.store.status import Facts
from morphosphere.stats.people import Visit
from morphosphere.studies.design.enrolment import NO_MAP
from morphosphere.studies.design.exclusion_files import Exclusion
from morphosphere.studies.design.exclusions import excluded_scans
from morphosphere.studies.design.listing import listing_of, read_source
from morphosphere.studies.design.study import Question, Study, assemble_study
from morphosphere.workflows.group import Outcome

_SETTINGS = ("permutations", "seed", "correction", "cluster_p", "variance", "shuffle")
_MOST_NAMED = 20


class PlannedModel(NamedTuple):
    """The job reads ``table`` from ``listing``. ``description`` tells the user what is tested.

    ``others`` are any further listings that it reads.
    """

    job: Job
    listing: Path
    table: Table
    description: str
    others: Mapping[Path, Table] = MappingProxyType({})

    @property
    def listings(self) -> dict[Path, Table]:
        """All that are to be written before the job runs."""
        return {self.listing: self.table, **self.others}


class Asked(NamedTuple):
    """One model of a run. ``ending`` follows --model-name, to tell it from the run's others."""

    analysis: str
    measure: str
    ending: str


def plan_models(options: Options) -> list[PlannedModel]:
    """A model for each measure of each analysis. All that can be refused is refused here."""
    return [plan for request in requests_of(options) for plan in _plan_request(request)]


def _plan_request(options: Options) -> list[PlannedModel]:
    scans: dict[str, list[Visit]] = {}
    for unit in scan_units(options.out_dir):
        scans.setdefault(unit.analysis, []).append(unit.scan)
    models = _models(options, scans)
    rolls = {name: call_roll(options, name) for name in dict.fromkeys(m.analysis for m in models)}
    for name, roll in rolls.items():
        scans[name] = [*roll.scans, *chain.from_iterable(roll.sessions.values())]
    exclusions = read_exclusions(options, scans)
    return [_prepare(asked, options, rolls[asked.analysis], exclusions) for asked in models]


def check_model(options: Options, scans: Mapping[str, Sequence[Visit]]) -> None:
    """Refuse what can be refused before the planned ``scans`` of each analysis are processed."""
    for request in requests_of(options):
        _check_request(request, scans)


def _check_request(options: Options, scans: Mapping[str, Sequence[Visit]]) -> None:
    models, exclusions = _models(options, scans), read_exclusions(options, scans)
    for asked in models:
        planned = scans.get(asked.analysis, ())
        excluded = excluded_scans(exclusions, planned, asked.analysis)
        model, _ = _model(
            asked, Cohort(asked.analysis, asked.measure, [], {}, {}, [], excluded), options
        )
        _study(model, {scan: True for scan in planned if scan.label not in excluded})
        check_survey((scan for scan in planned if scan.label not in excluded), options)


def chosen_measures(options: Options, analysis: str) -> list[str]:
    """Those of --measure that this analysis has or, without that option, its default."""
    known = list(MEASURES_OF[analysis])
    return [name for name in dict.fromkeys(options.measure or known[:1]) if name in known]


def _models(options: Options, present: Collection[str]) -> list[Asked]:
    models = []
    for rank, analysis in enumerate(_analyses(options, present)):
        measures = chosen_measures(options, analysis)
        for measure in measures:
            words = [analysis] if rank else []
            words += [measure] if measures[1:] else []
            ending = "".join(as_label(word.title()) for word in words)
            models.append(Asked(analysis, measure, ending))
    return models


def _analyses(options: Options, present: Collection[str]) -> list[str]:
    if not (options.formula and options.contrast):
        raise InputError(
            'the group level needs a model, such as --formula "group + age" --contrast group.'
        )
    if not present:
        raise InputError(f"{options.out_dir} holds no results. Run the participant level first.")
    asked = options.analyses or sorted(present)
    candidates = [name for name in ANALYSES if name in asked]
    chosen = [name for name in candidates if chosen_measures(options, name)]
    covered = {measure for name in chosen for measure in chosen_measures(options, name)}
    if unknown := [measure for measure in options.measure if measure not in covered]:
        _refuse_measures(candidates[0], unknown)
    if options.analyses and chosen != candidates:
        _refuse_measures(next(name for name in candidates if name not in chosen), options.measure)
    for name in ANALYSES:
        if name not in chosen and (
            unused := options.stated & set(option_names(f"group level, {name}"))
        ):
            flag = min(unused).replace("_", "-")
            raise InputError(f"--{flag} is for the {name} analysis, which this run lacks.")
    atlases = (analysis_named(name).model.own_facts(options).get("Atlas") for name in chosen)
    if options.regions and not any(atlases):
        raise InputError(
            "--regions is for the cortex analysis, with an atlas's name, or for the odf analysis, "
            "with a label map's file. This run has neither."
        )
    return chosen


def _refuse_measures(analysis: str, measures: list[str]) -> NoReturn:
    raise InputError(
        f"the {analysis} analysis has no measure {' or '.join(measures)}. It has "
        f"{', '.join(MEASURES_OF[analysis])}."
    )


def _model(asked: Asked, cohort: Cohort, options: Options) -> tuple[Model[Any], dict[str, Any]]:
    """With its question, under a name that holds no other question's results."""
    analysis, measure, ending = asked
    name = model_name(analysis, measure, options, cohort.excluded, ending)
    unit = Unit(options.out_dir, f"model-{name}")
    question = question_of(analysis, measure, options, cohort.excluded)
    if not options.overwrite:
        require_same_question(unit, question)
    kind = analysis_named(analysis).model
    return kind.variant(kind.own_facts(options))(unit, cohort, measure, options), question


def _missing(model: Model[Any]) -> dict[str, str]:
    """The scans that the model would use, had the participant level finished them."""
    cohort, awaited = model.cohort, model.cohort.awaited
    if awaited:
        with suppress(InputError):
            study, *_ = _study(model, dict.fromkeys([*cohort.scans, *awaited], True))
            enrolled = {scan.data[0] for scan in study.scans}
            awaited = [scan for scan in awaited if scan.label in enrolled]
    return {scan.label: cohort.left_out[scan.label] for scan in awaited}


def _prepare(
    asked: Asked, options: Options, roll: Roll, exclusions: list[Exclusion]
) -> PlannedModel:
    analysis, measure, _ = asked
    cohort = gather_cohort(options, analysis, measure, roll, exclusions)
    model, question = _model(asked, cohort, options)
    unit, missing = model.unit, _missing(model)
    if missing and not options.allow_incomplete:
        raise InputError(
            f"the participant level has yet to finish {len(missing)} {analysis} scan(s): "
            f"{some_of(missing, _MOST_NAMED)}. Run it, or wait for it. To go "
            "on without them, add --allow-incomplete, or choose the scans with "
            "--participant-label, --session-label, --bids-filter-file or --exclude."
        )
    study, glm, known = _study(model, {scan: bool(model.files(scan)) for scan in cohort.scans})
    others: dict[Path, Table] = {}
    if known:
        gathered, others = known.add_to(model)
        glm["phenotypes"] = [*(glm["phenotypes"] or []), gathered]
    enrolled = {scan.data[0] for scan in study.scans}
    scans = [scan for scan in cohort.scans if scan.label in enrolled]
    processing = shared_processing(cohort, scans, options)
    if known:
        known.require_alike(scans, options)
    require_current(cohort, {scan: model.files(scan) for scan in scans}, options)
    facts = Facts(
        Formula=glm["formula"],
        Contrast=glm["contrast"],
        Permutations=options.permutations,
        Seed=options.seed,
    )
    facts |= {"Correction": options.correction, "Measure": measure, "Change": model.change}
    outcome, meaning = model.outcome(study), study.design.meaning
    sign = f"Positive where {meaning}." if outcome.is_signed else "F has no sign."
    subject = model.build(with_a_question(study, options), processing, glm, {**facts, "Sign": sign})
    left_out, warnings = (
        _left_out(cohort, study, options),
        cohort.warnings(analysis_named(analysis).quality),
    )
    facts |= {
        "Analysis": analysis,
        "Scans": len(scans),
        "Units": outcome.units,
    }
    facts |= {"LeftOut": left_out, "Warnings": warnings, "Processing": processing}
    facts["Excluded"] = cohort.excluded
    facts.update(model.own_facts(options))
    # A list that is saved from the report keeps every line, also those for other analyses.
    facts["ExclusionList"] = [[*scan_ids(e.scan), e.analysis, e.reason] for e in exclusions]
    facts["Offered"] = sorted([*(scan.label for scan in cohort.scans), *cohort.left_out])
    title = (
        f"Model of the {analysis}: {measure} ~ {options.formula}, for {len(study.people)} people."
    )
    lines = [subject, *(f"Check {text}" for text in warnings)]
    if options.exclude:
        lines.append(f"{options.exclude.name} excludes {len(cohort.excluded)} of these scans.")
    lines += [f"Left out: {who} {why}" for who, why in left_out.items()]
    if cohort.faults.keys() & left_out.keys() and not options.keep_faulty:
        lines.append("--keep-faulty would keep the scans that are left out as wrong.")
    if missing:
        lines.append(
            f"Incomplete: {len(missing)} scan(s) are yet to be processed, and the model lacks them."
        )
    folders = linked_folders(unit.out_dir) | {"raw": options.bids_dir}
    sources = SourceNames({"": unit.out_dir, **folders})
    unmapped = [who for who, why in left_out.items() if why == NO_MAP]
    facts |= {
        "Question": question,
        "Missing": missing,
        "Faults": cohort.faults,
        "Unfit": cohort.unfit,
        "Lacking": sorted({*cohort.lacking, *unmapped}),
        "Considered": sorted({scan.person for scan in cohort.scans}),
        "Variables": study.question.variables,
        "ExclusionFile": sources.uri(options.exclude) if options.exclude else None,
    }
    job = Job(unit, model.graph, model.products, sources, facts)
    table, head = model.table(scans), [title, *_design_lines(study, outcome)]
    if options.norms or options.reliability:
        job, head = survey_job(job, table, options)
    others |= model.further_listings(scans)
    return PlannedModel(job, model.listing, table, "\n  ".join([*head, *lines]), others)


def _study(
    model: Model[Any], has_map: Mapping[Visit, bool]
) -> tuple[Study, dict[str, Any], GlobalVariables | None]:
    """The study, in which a scan's label stands for its files; the same as glm's arguments; and
    the global values that these still lack.
    """
    options, scans = model.options, list(has_map)
    participants = options.bids_dir / "participants.tsv"
    names = (name for name in Question._fields if name != "checks_sites")
    asked: dict[str, Any] = {name: getattr(options, name) for name in names}
    asked["change"] = model.change
    question = Question(**asked)
    people = {scan.person for scan in scans}
    further, left = find_variables(options.bids_dir, people, question.variables)
    unprocessed = dict.fromkeys(scan for scan in scans if scan not in model.cohort.scans)
    analysis = model.cohort.analysis
    known = global_variables(options.out_dir, analysis, left, scans, unprocessed) if left else None
    sources = [read_source(participants, is_main=True), *map(read_source, further)]
    columns: dict[str, list[str | None]] = {
        "participant_id": [f"sub-{scan.person}" for scan in scans],
        "session_id": [f"ses-{scan.session}" if scan.session else None for scan in scans],
        "path": [scan.label if has_map[scan] else None for scan in scans],
    }
    listing = listing_of(Table(columns, [scan.label for scan in scans]), ["path"])
    glm = asked | {name: getattr(options, name) for name in _SETTINGS}
    glm |= {"covariates": participants, "phenotypes": further or None}
    study = assemble_study(listing, [*sources, *([known.source] if known else [])], question)
    return study, glm | {"reference": options.reference or None}, known


def _left_out(cohort: Cohort, study: Study, options: Options) -> dict[str, str]:
    explained = {label.split("_")[0] for label in cohort.left_out}
    asked = set(options.participant_label)
    by_model = {
        f"sub-{person}": why
        for person, why in study.left_out.items()
        if (not asked or person.split("_")[0] in asked)
        and not (f"sub-{person}" in explained and why == NO_MAP)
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
    if counts[0] > counts[1] and not (study.question.change or study.varies_within):
        lines.append("--reliability would show how well this measure repeats in them.")
    return [*lines, *study.notes]
