"""A model's report, drawn from what has been published."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.files import read_json
from morphosphere.pipelines.derivatives import Unit, scan_units
from morphosphere.pipelines.models.known import model_of
from morphosphere.pipelines.models.model import Status
from morphosphere.pipelines.models.review import Review
from morphosphere.pipelines.reports.pages import published, render_page, table_rows
from morphosphere.pipelines.reports.scan_table import ScanTable, read_rows

_CORRECTED_BY = {
    "max": "the largest statistic",
    "tfce": "TFCE",
    "cluster-extent": "cluster extent",
    "cluster-mass": "cluster mass",
    "rft": "random field theory",
}


class GroupReport(NamedTuple):
    """The page, the model's summary, what the page asks its reader to check, and the scans that
    the model's own steps dropped.
    """

    path: Path
    summary: dict[str, Any]
    checks: Sequence[str]
    dropped: Mapping[str, str]


def threshold_text(summary: Mapping[str, Any]) -> str:
    if (correction := summary["Correction"]) == "fdr":
        return f"a false discovery rate of {ALPHA}"
    if correction != "max":
        return f"p(FWE) <= {ALPHA}, by {_CORRECTED_BY[correction]}"
    statistic, limit = ("|t|", "CriticalT") if summary["Statistic"] == "t" else ("F", "CriticalF")
    return f"p(FWE) <= {ALPHA}, where {statistic} exceeds {summary[limit]:.2f}"


def write_group_report(unit: Unit) -> GroupReport:
    status, folder = unit.status(), f"group/{unit.label}"
    kind, stem = model_of(status["Analysis"], status["Atlas"]), unit.out_dir / folder / unit.label
    summary, review = read_json(Path(f"{stem}_summary.json")), kind.review(stem, status)
    status["LeftOut"] = dict(sorted({**status["LeftOut"], **review.left_out}.items()))
    shown, scans = published(unit, status), _scan_table(unit.out_dir, status, review)
    written = [scans.write(Path(f"{stem}_qc.tsv")).relative_to(unit.out_dir).as_posix()]
    if status.get("ReportFiles") != written:
        unit.update_status(ReportFiles=written)
    path = render_page(
        report_path(unit),
        kind.template,
        label=unit.label,
        stem=f"{folder}/{unit.label}",
        status=status,
        model=summary,
        threshold=threshold_text(summary).replace("<=", "≤"),
        measure=kind.measures[status["Measure"]],
        design=table_rows(Path(f"{stem}_design.tsv"), "person"),
        peaks=table_rows(Path(f"{stem}_peaks.tsv"), "cluster"),
        ran={activity["Step"]: activity["Parameters"] for activity in shown["activities"]},
        checks=[*review.checks, *status["Warnings"]],
        scans=scans,
        **shown,
        **review.context,
    )
    return GroupReport(path, summary, review.checks, review.left_out)


def report_path(unit: Unit) -> Path:
    return unit.out_dir / f"group_{unit.label}.html"


def _scan_table(out_dir: Path, status: Status, review: Review) -> ScanTable:
    """The scans that the model was offered, whether or not they entered it."""
    offered, left_out, excluded = set(status["Offered"]), status["LeftOut"], status["Excluded"]
    units = (unit for unit in scan_units(out_dir) if unit.analysis == status["Analysis"])
    rows = read_rows(unit for unit in units if unit.scan.label in offered)
    for row in rows:
        label, person = row.scan.label, f"sub-{row.scan.subject}"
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
