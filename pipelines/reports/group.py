"""A model's report and the page of its people, drawn from what has been published."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.io.files import read_json
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.model import Review
from morphosphere.pipelines.reports.joint import (
    families_of,
    family_text,
    joint_finding,
    joint_lines,
    tested_text,
    write_joint_report,
)
from morphosphere.pipelines.reports.kept_tables import study_id, write_unless_edited
from morphosphere.pipelines.reports.pages import published, render_page
from morphosphere.pipelines.reports.scan_table import ScanTable, read_rows
from morphosphere.pipelines.reports.surveys import survey_lines, write_survey_report
from morphosphere.pipelines.store.derivatives import Unit, scan_units
from morphosphere.pipelines.store.status import Status
from morphosphere.pipelines.views.content import table_rows
from morphosphere.studies.glm.results import SUMMARY_VERSION
from morphosphere.studies.glm.summaries import finding_lines, threshold_text


class GroupReport(NamedTuple):
    """The page, and its results in lines for the terminal."""

    path: Path
    lines: Sequence[str]


def write_group_report(unit: Unit) -> GroupReport:
    """Of a model, or of the joint correction of several."""
    status, folder = unit.status(), f"group/{unit.label}"
    if "Members" in status:
        return GroupReport(write_joint_report(unit, report_path(unit)), joint_lines(unit))
    if "Survey" in status:
        path = write_survey_report(unit, report_path(unit), people_path(unit))
        return GroupReport(path, list(survey_lines(status)))
    analysis = analysis_named(status["Analysis"])
    kind, stem = analysis.model.variant(status), unit.out_dir / folder / unit.label
    summary, review = model_summary(unit), kind.review(stem, status)
    joint = [
        (label, family_text(own), joint_finding(own, unit.label, summary["Elements"]))
        for label, own in families_of(unit).items()
    ]
    added: Status = {
        "LeftOut": dict(sorted({**status["LeftOut"], **review.left_out}.items())),
        "ReportFiles": [f"{folder}/{unit.label}_qc.tsv"],
    }
    if status | added != status:
        unit.update_status(**added)
        status |= added
    shown, scans = published(unit, status), _scan_table(unit.out_dir, status, review)
    write_unless_edited(unit.out_dir, Path(f"{stem}_qc.tsv"), scans.write)
    context: dict[str, Any] = dict(
        label=unit.label,
        stem=f"{folder}/{unit.label}",
        prefix=f"{folder}/{unit.label}_",
        report_page=report_path(unit).name,
        people_page=people_path(unit).name,
        status=status,
        model=summary,
        threshold=threshold_text(summary).replace("<=", "≤"),
        measure=analysis.measures[status["Measure"]],
        design=table_rows(Path(f"{stem}_design.tsv"), "person"),
        peaks=table_rows(Path(f"{stem}_peaks.tsv"), "cluster"),
        ran={activity["Step"]: activity["Parameters"] for activity in shown["activities"]},
        checks=[*review.checks, *status["Warnings"]],
        scans=scans,
        joint=joint,
        findings=kind.further_findings(stem, status),
        dropped=review.left_out,
        unshown=review.unshown,
        choices=analysis.choices,
        **shown,
        **review.context,
    )
    render_page(people_path(unit), "group_people.html", study=study_id(unit.out_dir), **context)
    path = render_page(report_path(unit), kind.template, **context)
    return GroupReport(path, [*_lines(status, summary, review), *context["findings"]])


def model_summary(unit: Unit) -> dict[str, Any]:
    """Its published summary. One of version 1 gets what it lacks."""
    path = unit.out_dir / "group" / unit.label / f"{unit.label}_summary.json"
    summary = read_json(path, SUMMARY_VERSION)
    tested = f"{summary['TestedVertices']:,} {summary['Elements']}"
    return {
        "Finding": f"{summary['SignificantVertices']:,} of {tested} show an effect of "
        f"{summary['TestedColumn']}.",
        "Family": f"the {tested} of this model",
        "EffectSize": "in residual SD (d)" if summary["Statistic"] == "t" else "partial η²",
        "PoorFit": [],
        "Notes": [],
    } | summary


def _lines(status: Status, summary: Mapping[str, Any], review: Review) -> Iterator[str]:
    units = f", with effects in {status['Units']}" if summary["Statistic"] == "t" else ""
    yield f"Results for {tested_text(status)}{units}:"
    if warning := summary["CoverageWarning"]:
        yield f"Check the coverage: {warning}"
    yield from (f"Left out: {who} {why}" for who, why in review.left_out.items())
    yield from (f"Check {check}" for check in review.checks)
    yield from finding_lines(summary)


def report_path(unit: Unit) -> Path:
    """A model's page lies at the top of the output folder."""
    return unit.out_dir / f"group_{unit.label}.html"


def people_path(unit: Unit) -> Path:
    """Its name does not begin with group_, so that mailing all the reports leaves it behind."""
    return unit.out_dir / f"people_{unit.label}.html"


def _scan_table(out_dir: Path, status: Status, review: Review) -> ScanTable:
    """The scans that the model was offered, whether or not they entered it."""
    offered, left_out, excluded = set(status["Offered"]), status["LeftOut"], status["Excluded"]
    units = (unit for unit in scan_units(out_dir) if unit.analysis == status["Analysis"])
    rows = read_rows(status["Analysis"], (unit for unit in units if unit.scan.label in offered))
    for row in rows:
        label, person = row.scan.label, f"sub-{row.scan.person}"
        row.measure(review.readings.get(label, ()))
        row.flag(review.flags.get(label, ()))
        # A reason is given for a scan or, if it holds for all of theirs, for a person.
        why = left_out.get(label) or ("" if person in offered else left_out.get(person, ""))
        if row.verdict == "unusable" and label not in left_out:
            row.verdict = "check"
        if label in excluded or (why and row.verdict in ("ok", "check")):
            row.verdict = "excluded" if label in excluded else "left out"
            row.findings.insert(0, f"{why.rstrip('.')}.")
    return ScanTable(status["Analysis"], rows)
