"""The quality control page of a whole study, and its tables."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from jinja2 import UndefinedError

from morphosphere.core.errors import InputError
from morphosphere.pipelines.derivatives import Unit, locked, model_units, scan_units
from morphosphere.pipelines.kept_tables import write_unless_edited
from morphosphere.pipelines.locks import is_held
from morphosphere.pipelines.parser import ANALYSES, Parser
from morphosphere.pipelines.reports.pages import render_page
from morphosphere.pipelines.reports.scan_table import ScanTable, read_rows
from morphosphere.pipelines.verification import stale_models


def command(parser: Parser, words: list[str]) -> int:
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
            if rows := read_rows(unit for unit in units if unit.analysis == analysis):
                tables.append(ScanTable(analysis, rows))
                write_unless_edited(out_dir, out_dir / "qc" / f"{analysis}.tsv", tables[-1].write)
        return render_page(out_dir / "qc.html", "study.html", tables=tables, stale=stale)


def mark_stale_models(out_dir: Path, subjects: Collection[str] | None = None) -> dict[str, str]:
    """Say at the top of each model's report whether it is stale. Returns why, for those that are.

    With ``subjects``, nothing is done unless one of them could have made a model stale.
    """
    statuses = {unit: unit.status() for unit in model_units(out_dir)}
    concerned = {
        Unit(out_dir, label).scan.subject
        for status in statuses.values()
        if not status.get("Stale")
        for label in (*status.get("Offered", ()), *status.get("LeftOut", ()))
    }
    if subjects is not None and concerned.isdisjoint(subjects):
        return {}
    stale = {label: why.text for label, why in stale_models(out_dir).items()}
    for unit, status in statuses.items():
        why = stale.get(unit.label)
        if status.get("Status") == "complete" and status.get("Stale") != why:
            _mark(unit, status["Fingerprint"], why)
    return stale


def _mark(model: Unit, fingerprint: str, why: str | None) -> None:
    from morphosphere.pipelines.group_report import write_group_report

    if is_held(model.lock):
        return
    with locked(model.prov_dir):
        if model.is_complete and model.status()["Fingerprint"] == fingerprint:
            model.update_status(Stale=why)
            # A damaged model, or an earlier release's, may lack what today's page shows.
            with suppress(InputError, FileNotFoundError, LookupError, TypeError, UndefinedError):
                write_group_report(model)
