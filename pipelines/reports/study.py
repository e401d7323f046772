"""The quality control page of a whole study, and its tables."""

from collections.abc import Collection
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import Manifest
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.reports.index import write_index
from morphosphere.pipelines.reports.kept_tables import study_id, write_unless_edited
from morphosphere.pipelines.reports.notices import set_notices
from morphosphere.pipelines.reports.pages import render_page
from morphosphere.pipelines.reports.scan_table import ScanTable, read_rows
from morphosphere.pipelines.store.audit import stale_models
from morphosphere.pipelines.store.derivatives import Unit, locked, published_models, scan_units
from morphosphere.pipelines.store.locks import is_held
from morphosphere.pipelines.store.status import is_complete


def command(parser: Parser, words: list[str]) -> int:
    """The command ``qc``."""
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR", help="Folder of derivatives.")
    out_dir = parser.parse_args(words).out_dir.absolute()
    if not scan_units(out_dir):
        raise InputError(f"{out_dir} holds no results. Run the participant level first.")
    print(f"Quality control: {write_study_report(out_dir)}")
    return 0


def write_study_report(out_dir: Path) -> Path:
    """It reads statuses, and no untouched scan, so its cost does not depend on the scans' size."""
    stale = mark_stale_models(out_dir)
    with locked(out_dir / "prov", "qc"):
        units, tables = scan_units(out_dir), []
        for analysis in ANALYSES:
            if rows := read_rows(analysis, (unit for unit in units if unit.analysis == analysis)):
                tables.append(ScanTable(analysis, rows))
                write_unless_edited(out_dir, out_dir / "qc" / f"{analysis}.tsv", tables[-1].write)
        _mark_flagged_subjects(out_dir, tables)
        write_index(out_dir, tables, stale)
        context = {"tables": tables, "stale": stale, "study": study_id(out_dir)}
        return render_page(out_dir / "qc.html", "study.html", **context)


def _mark_flagged_subjects(out_dir: Path, tables: list[ScanTable]) -> None:
    """Say on a subject's own page what only the comparison with others shows."""
    notices: dict[str, list[str]] = {}
    for table in tables:
        title = analysis_named(table.analysis).title
        for row in table.rows:
            verdict = "is unusable" if row.verdict == "unusable" else "needs a look"
            notices.setdefault(row.scan.person, []).extend(
                f"{title} of {row.scan.label} {verdict}: {text}" for text in row.beside_others
            )
    for person, texts in notices.items():
        set_notices(out_dir / f"sub-{person}.html", "warning", texts)


def mark_stale_models(out_dir: Path, subjects: Collection[str] = ()) -> dict[str, str]:
    """Say at the top of each model's report whether it is stale. Returns why, for those that are.

    With ``subjects``, only their scans are looked at, which can add a notice but not lift one.
    """
    statuses = {unit: unit.status() for unit in published_models(out_dir)}
    if subjects:
        statuses = {unit: status for unit, status in statuses.items() if not status.get("Stale")}
    found = stale_models(out_dir, subjects) if statuses else {}
    stale = {label: why.text for label, why in found.items()}
    for unit, status in statuses.items():
        if status.get("Stale") != (why := stale.get(unit.label)):
            _mark(unit, status["Files"], why)
    return stale


def _mark(model: Unit, files: Manifest, why: str | None) -> None:
    # These load the statistics, which take a second and which a study without models never needs.
    from morphosphere.pipelines.reports.group import people_path, report_path
    from morphosphere.pipelines.reports.surveys import scan_pages

    if is_held(model.lock):
        return
    with locked(model.prov_dir):
        if not is_complete(model.status()) or model.status()["Files"] != files:
            return
        # The reason may name a subject, which the report itself must not.
        pages = dict.fromkeys([report_path(model), *scan_pages(model)], "the study's page says why")
        for page, reason in {**pages, people_path(model): why}.items():
            notice = f"This model is out of date: {reason}. Run the group level again."
            set_notices(page, "failure", [notice] if why else [])
        model.update_status(Stale=why)
