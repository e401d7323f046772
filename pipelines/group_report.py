"""A model's report, drawn from what has been published."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.files import read_json
from morphosphere.pipelines.derivatives import scan_units
from morphosphere.pipelines.exclusion_files import Exclusion
from morphosphere.pipelines.models.model import Model, Status
from morphosphere.pipelines.models.review import Review
from morphosphere.pipelines.reports.pages import published, render_page, table_rows
from morphosphere.pipelines.reports.scan_table import ScanTable, read_rows, scan_ids

_CORRECTED_BY = {
    "max": "the largest statistic",
    "tfce": "TFCE",
    "cluster-extent": "cluster extent",
    "cluster-mass": "cluster mass",
    "rft": "random field theory",
}


def threshold_text(summary: Mapping[str, Any]) -> str:
    if (correction := summary["Correction"]) == "fdr":
        return f"a false discovery rate of {ALPHA}"
    if correction != "max":
        return f"p(FWE) <= {ALPHA}, by {_CORRECTED_BY[correction]}"
    statistic, limit = ("|t|", "CriticalT") if summary["Statistic"] == "t" else ("F", "CriticalF")
    return f"p(FWE) <= {ALPHA}, where {statistic} exceeds {summary[limit]:.2f}"


def write_group_report(model: Model, review: Review, exclusions: list[Exclusion]) -> Path:
    """A list that is saved from the page keeps the ``exclusions``, also those of other analyses."""
    unit, summary = model.unit, read_json(model.path("summary.json"))
    status = unit.status()
    shown, scans = published(unit, status), _scan_table(model, status, review)
    scans.write(model.path("qc.tsv"))
    return render_page(
        model.report,
        model.template,
        label=unit.label,
        stem=f"{model.folder.as_posix()}/{unit.label}",
        status=status,
        model=summary,
        threshold=threshold_text(summary).replace("<=", "≤"),
        measure=model.measures[model.measure],
        design=table_rows(model.path("design.tsv"), "person"),
        peaks=table_rows(model.path("peaks.tsv"), "cluster"),
        ran={activity["Step"]: activity["Parameters"] for activity in shown["activities"]},
        checks=[*review.checks, *status["Warnings"]],
        scans=scans,
        exclusions=[[*scan_ids(each.scan), each.analysis, each.reason] for each in exclusions],
        **shown,
        **review.context,
    )


def _scan_table(model: Model, status: Status, review: Review) -> ScanTable:
    """The scans that the model was offered, whether or not they entered it."""
    cohort, left_out = model.cohort, status["LeftOut"]
    rows = read_rows(
        unit
        for unit in scan_units(model.unit.out_dir)
        if unit.analysis == status["Analysis"]
        and (unit.scan in cohort.scans or unit.scan.label in cohort.left_out)
    )
    for row in rows:
        label, person = row.scan.label, f"sub-{row.scan.subject}"
        row.measure(review.readings.get(label, ()))
        row.flag(review.flags.get(label, ()))
        # The gathering names scans, where the design may name a person.
        why = left_out.get(label) or (person not in cohort.left_out and left_out.get(person))
        if label in cohort.excluded or (why and row.verdict in ("ok", "check")):
            row.verdict = "excluded" if label in cohort.excluded else "left out"
            row.findings.insert(0, f"{why.rstrip('.')}.")
    return ScanTable(status["Analysis"], rows)
