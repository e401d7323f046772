"""A subject's report, drawn from what has been published."""

from pathlib import Path
from typing import Any

from morphosphere.pipelines.derivatives import scan_units
from morphosphere.pipelines.names import parse_name
from morphosphere.pipelines.pages import published, render_page, table_rows
from morphosphere.pipelines.quality import scan_warnings


def write_subject_report(out_dir: Path, subject: str) -> Path:
    """One page for all of a subject's sessions, failed ones included."""
    scans = []
    for unit in scan_units(out_dir, subject):
        status = unit.status()
        scan: dict[str, Any] = {
            "label": unit.scan.label,
            "analysis": unit.analysis,
            "status": status,
            "warnings": scan_warnings(status),
        }
        complete = status.get("Status") == "complete"
        if complete and all((out_dir / name).is_file() for name in status["Files"]):
            tables = [name for name in status["Files"] if name.endswith("_morph.tsv")]
            scan |= published(unit, status)
            scan["tables"] = [
                (parse_name(Path(n).name)[0], table_rows(out_dir / n, "name")) for n in tables
            ]
        scans.append(scan)
    return render_page(
        out_dir / f"sub-{subject}.html", "subject.html", subject=subject, scans=scans
    )
