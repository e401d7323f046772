"""The steps and products of norms and of reliability."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from morphosphere.core.table import Table
from morphosphere.interfaces.nodes.cross_validate_norms import cross_validate_norms
from morphosphere.interfaces.nodes.draw_scores import draw_scores
from morphosphere.interfaces.nodes.mahalanobis_test import mahalanobis_test
from morphosphere.interfaces.nodes.reliability import reliability
from morphosphere.pipelines.bids.covariate_files import further_tables
from morphosphere.pipelines.group.surveys.maps import SurveyedMaps
from morphosphere.pipelines.options.catalogue import MEASURES_OF
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.reports.surveys import survey_title
from morphosphere.pipelines.store.publishing import Job
from morphosphere.pipelines.store.status import Facts
from morphosphere.stats.covariates import Source
from morphosphere.stats.people import Visit
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.measurements import Scans, TableOptions
from morphosphere.studies.norms.reference import NormQuestion, ReferenceGroup, group_columns
from morphosphere.studies.reliability import Rescans

# Each map's entity stat, and its description.
_RELIABILITY = {
    "icc": ("icc", "Intraclass correlation of a person's scans"),
    "icc_low": ("iccLow", "Lower pointwise 95% confidence limit of the ICC"),
    "icc_high": ("iccHigh", "Upper pointwise 95% confidence limit of the ICC"),
    "sem": ("sem", "Standard error of measurement"),
    "sdc": ("sdc", "Smallest detectable change, which error alone exceeds one time in twenty"),
}
_OF_NORMS = {
    "people": "Each scan's most unusual z and its number of findings, or why it has no scores.",
    "findings": "Each place beyond the corrected threshold, with the values at its peak.",
    "calibration": "The share of the reference group's held-out values outside the usual 95%.",
}


def survey_job(test: Job, listed: Table, options: Options) -> tuple[Job, list[str]]:
    """The survey that the options ask for, and lines about it. ``listed`` is the test's listing."""
    maps, scans = SurveyedMaps(test), _one_row_a_file(listed)
    plan = _plan_norms if options.norms else _plan_reliability
    facts, line = plan(maps, scans, options, test.facts)
    units = MEASURES_OF[test.facts["Analysis"]][test.facts["Measure"]].units
    job = maps.job(facts | {"Units": units})
    title = survey_title(job.facts).capitalize() + (
        f" ~ {options.formula}" if options.norms else ""
    )
    return job, [f"{title}, for {len(scans)} scans.", line]


def check_survey(visits: Iterable[Visit], options: Options) -> None:
    """Refuse a reference group that the scans which are yet to be processed cannot make."""
    if options.norms:
        labels: list[str | None] = [visit.label for visit in visits]
        table = Table({"participant_id": labels, "path": labels}, list(map(str, labels)))
        _reference(table, options, [])


def _plan_reliability(
    maps: SurveyedMaps, scans: Table, options: Options, about: Facts
) -> tuple[Facts, str]:
    sources, time = _sources(options, maps.arguments.get("phenotypes", [])), options.time
    rescans = Rescans(Scans(listing_of(scans, ["path"]), sources, [time] if time else [], time))
    step = maps.graph.add("reliability", reliability, **maps.arguments, time=time)
    units = MEASURES_OF[about["Analysis"]][about["Measure"]].units
    text = "The ICC with its 95% limits and the smallest detectable change; of maps, their medians."
    maps.publish(step["reliability"], "reliability.tsv", {"Description": text, "Units": units})
    for end, (extension, entities) in maps.map_names().items():
        for name, (stat, text) in _RELIABILITY.items():
            sidecar = {"Description": f"{text}; NaN where too few people have values."}
            sidecar |= {} if name.startswith("icc") else {"Units": units}
            maps.publish(step[name + end], f"statmap.{extension}", sidecar, **entities, stat=stat)
    scales = {
        "icc": ("ICC", 1.0),
        "sdc": (f"Smallest detectable change ({units})", step["high_sdc"]),
    }
    for name, (legend, limit) in scales.items():
        if maps.drawing:
            own = [step[name + end] for end in maps.map_names()]
            shown = {"values": own if "surfaces" in maps.scenery else own[0], **maps.scenery}
            drawn = maps.graph.add(
                f"picture_{name}", maps.drawing, **shown, legend=legend, limit=limit
            )
            maps.publish_figure(drawn, name)
    return {"Survey": "reliability", "Contrast": ""}, f"Rescans: {rescans.description}."


def _plan_norms(
    maps: SurveyedMaps, scans: Table, options: Options, about: Facts
) -> tuple[Facts, str]:
    read = maps.arguments.get("phenotypes", [])
    group, further = _reference(scans, options, read)
    arguments = maps.arguments | {"phenotypes": list(dict.fromkeys([*read, *further])) or None}
    arguments |= {"formula": options.formula, "site": options.site}
    arguments |= {"reference_group": options.norms, "ignore_columns": _ignored(options) or None}
    step = maps.graph.add("norms", cross_validate_norms, **arguments)
    for name, text in _OF_NORMS.items():
        maps.publish(step[name], f"{name}.tsv", {"Description": text})
    maps.publish(step["charts"], "charts.json")
    maps.publish_folder(step, "model", "norm/model.json")
    wanted = {"z": True, "harmonised": options.site, "centiles": arguments.get("columns")}
    for name in filter(wanted.get, wanted):
        maps.publish_folder(step, name)
    pieces = next(iter(maps.scenery.get("pieces", ())), None)
    if maps.drawing:
        drawing = {name: maps.scenery.get(name) for name in ("surfaces", "shadings", "background")}
        drawing["pieces"] = pieces
        drawing["one_sided"] = MEASURES_OF[about["Analysis"]][about["Measure"]].is_vector
        drawn = maps.graph.add(
            "pictures", draw_scores, table=step["z"], threshold=step["threshold"], **drawing
        )
        maps.publish_folder(drawn, "pictures")
    if pieces:
        text = "The Mahalanobis test of each structure's whole map against the reference group's."
        whole = maps.graph.add("whole", mahalanobis_test, **arguments)
        maps.publish(whole["distances"], "distances.tsv", {"Description": text})
    variables = [*about["Variables"], *filter(None, [options.site]), *group_columns(options.norms)]
    facts = Facts(Survey="norms", Contrast=" ".join(options.norms), Variables=variables)
    sites = f", at {len(group.coding.sites)} sites" if options.site else ""
    return facts, f"Reference group: {len(group.coded.scans)} people ({facts['Contrast']}){sites}."


def _reference(
    scans: Table, options: Options, read: Sequence[Any]
) -> tuple[ReferenceGroup, list[Path]]:
    """With the further tables that it needs. Variables that a step makes are checked later."""
    formula, listing = str(options.formula), listing_of(scans, ["path"])
    question = NormQuestion(formula, options.site, options.norms, ignore_columns=_ignored(options))
    named = [*filter(None, [options.site]), *group_columns(options.norms)]
    further = further_tables(options.bids_dir, {v.person for v in listing.source.visits}, named)
    sources = _sources(options, [*read, *further])
    if not all(any(own.table.find(name) for own in sources) for name in question.variables):
        question = question._replace(formula="1")
    return ReferenceGroup(Scans(listing, sources, question.variables), question), further


def _sources(options: Options, phenotypes: Sequence[Any]) -> list[Source]:
    tables = [path for path in dict.fromkeys(phenotypes) if isinstance(path, Path)]
    main = options.bids_dir / "participants.tsv"
    return TableOptions(covariates=main, phenotypes=tables).sources()


def _ignored(options: Options) -> list[str]:
    """The user's own; the first is that of the test which the survey was planned as."""
    return options.ignore_columns[1:]


def _one_row_a_file(listed: Table) -> Table:
    """A listing of structures has several rows for a scan, of which the first stands for it."""
    parts = [name for name in ("structure", "side") if listed.find(name)]
    rows = range(len(listed))
    return listed.rows([row for row in rows if all(listed[n][row] == listed[n][0] for n in parts)])
