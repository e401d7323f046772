"""A subject's report, drawn from what has been published."""

from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.reports.pages import has_stamp, published, render_page, stamp_of
from morphosphere.pipelines.store.derivatives import Unit, scan_units
from morphosphere.pipelines.store.status import Status, is_complete
from morphosphere.pipelines.views.content import linked, table_rows


def write_subject_report(out_dir: Path, subject: str) -> Path:
    """One page for all of a subject's sessions, failed ones included, unless it is up to date."""
    path = out_dir / f"sub-{subject}.html"
    units = sorted(scan_units(out_dir, subject), key=lambda unit: ANALYSES.index(unit.analysis))
    statuses = {unit: unit.status() for unit in units}
    drawn = [(status, analysis_named(unit.analysis).code) for unit, status in statuses.items()]
    stamp = stamp_of(path, __name__, drawn)
    if has_stamp(path, stamp):
        return path
    scans = [_scan(unit, status) for unit, status in statuses.items()]
    # A page that tells of damaged files must be written again once they are restored.
    stamp = "" if any(scan.get("damage") for scan in scans) else stamp
    return render_page(path, "subject.html", subject=subject, scans=scans, stamp=stamp)


def _scan(unit: Unit, status: Status) -> dict[str, Any]:
    scan: dict[str, Any] = {
        "id": unit.label,
        "label": unit.scan.label,
        "analysis": unit.analysis,
        "status": status,
        "warnings": analysis_named(unit.analysis).quality.warnings_of(status),
    }
    try:
        return scan | _results(unit, status) if is_complete(status) else scan
    except (InputError, OSError) as error:
        return scan | {"damage": str(error)}


def _results(unit: Unit, status: Status) -> dict[str, Any]:
    tables = [linked(unit.out_dir, n) for n in status["Files"] if n.endswith("_morph.tsv")]
    scene = None if status.get("Level") == "minimal" else analysis_named(unit.analysis).scene
    return published(unit, status) | {
        "tables": [
            (n, parse_name(Path(n).name)[0], table_rows(unit.out_dir / n, "name")) for n in tables
        ],
        "scene": scene and scene(unit.out_dir, status),
    }
