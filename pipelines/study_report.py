"""The quality control page of a whole study, and its tables."""

from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.pipelines.derivatives import locked, scan_units
from morphosphere.pipelines.parser import ANALYSES, Parser
from morphosphere.pipelines.reports.pages import render_page
from morphosphere.pipelines.reports.scan_table import ScanTable, read_rows


def command(parser: Parser, words: list[str]) -> int:
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR", help="Folder of derivatives.")
    out_dir = parser.parse_args(words).out_dir.absolute()
    if not scan_units(out_dir):
        raise InputError(f"{out_dir} holds no results. Run the participant level first.")
    print(f"Quality control: {write_study_report(out_dir)}")
    return 0


def write_study_report(out_dir: Path) -> Path:
    """It reads the statuses alone, so its cost does not depend on the size of the scans."""
    with locked(out_dir / "prov", "qc"):
        units, tables = scan_units(out_dir), []
        for analysis in ANALYSES:
            if rows := read_rows(unit for unit in units if unit.analysis == analysis):
                tables.append(ScanTable(analysis, rows))
                tables[-1].write(out_dir / "qc" / f"{analysis}.tsv")
        return render_page(out_dir / "qc.html", "study.html", tables=tables)
