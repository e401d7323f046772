"""A model's report, drawn from what has been published."""

import statistics
from pathlib import Path
from typing import Any

from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.files import read_json
from morphosphere.pipelines.derivatives import Unit
from morphosphere.pipelines.measures import MEASURES, SHAPE_MEASURES
from morphosphere.pipelines.pages import encoded, published, render_page, table_rows


def write_group_report(unit: Unit) -> Path:
    status, stem = unit.status(), unit.out_dir / "group" / unit.label / unit.label
    context: dict[str, Any] = {
        "label": unit.label,
        "status": status,
        "model": read_json(Path(f"{stem}_summary.json")),
        "design": table_rows(Path(f"{stem}_design.tsv"), "person"),
        **published(unit, status),
    }
    if status["Analysis"] == "cortex":
        context |= {
            "measure": MEASURES[status["Measure"]],
            "peaks": table_rows(Path(f"{stem}_peaks.tsv"), "hemi"),
        }
    else:
        context |= _shapes(stem) | {"measure": SHAPE_MEASURES[status["Measure"]]}
    return render_page(
        unit.out_dir / f"group_{unit.label}.html", f"group_{status['Analysis']}.html", **context
    )


def _shapes(stem: Path) -> dict[str, Any]:
    folder = stem.with_name("shapes")
    members = table_rows(folder / "members.tsv", "scan")
    volumes: dict[str | None, list[float]] = {}
    for member in members:
        volumes.setdefault(member["structure"], []).append(float(member["volume_mm3"] or "nan"))
    sheets = table_rows(folder / "sheets.tsv", "path")
    structures = table_rows(Path(f"{stem}_structures.tsv"), "name")
    found = [row for row in structures if float(row["p_fwe"] or 1) <= ALPHA]
    return {
        "structures": structures,
        "found": sorted(found, key=lambda row: -abs(float(row["t"] or 0))),
        "volumes": {name: (statistics.mean(v), statistics.stdev(v)) for name, v in volumes.items()},
        "flagged": [member for member in members if member["flags"]],
        "sheets": [(row["structure"], encoded(folder / str(row["path"]))) for row in sheets],
    }
