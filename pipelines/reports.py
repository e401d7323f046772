"""Self-contained HTML reports, drawn from what has been published."""

import base64
import re
import statistics
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from morphosphere import __version__
from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.files import read_json, write_text
from morphosphere.io.tables import read_table
from morphosphere.pipelines.derivatives import Unit, scan_units
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.measures import CHOICES, MEASURES, SHAPE_MEASURES
from morphosphere.pipelines.names import parse_name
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
            scan |= _published(unit, status)
            scan["tables"] = [
                (parse_name(Path(n).name)[0], _rows(out_dir / n, "name")) for n in tables
            ]
        scans.append(scan)
    return _render(out_dir / f"sub-{subject}.html", "subject.html", subject=subject, scans=scans)


def write_group_report(unit: Unit) -> Path:
    status, stem = unit.status(), unit.out_dir / "group" / unit.label / unit.label
    context: dict[str, Any] = {
        "label": unit.label,
        "status": status,
        "model": read_json(Path(f"{stem}_summary.json")),
        "design": _rows(Path(f"{stem}_design.tsv"), "person"),
        **_published(unit, status),
    }
    if status["Analysis"] == "cortex":
        context |= {
            "measure": MEASURES[status["Measure"]],
            "peaks": _rows(Path(f"{stem}_peaks.tsv"), "hemi"),
        }
    else:
        context |= _shapes(stem) | {"measure": SHAPE_MEASURES[status["Measure"]]}
    return _render(
        unit.out_dir / f"group_{unit.label}.html", f"group_{status['Analysis']}.html", **context
    )


def _shapes(stem: Path) -> dict[str, Any]:
    folder = stem.with_name("shapes")
    members = _rows(folder / "members.tsv", "scan")
    volumes: dict[str | None, list[float]] = {}
    for member in members:
        volumes.setdefault(member["structure"], []).append(float(member["volume_mm3"] or "nan"))
    sheets = _rows(folder / "sheets.tsv", "path")
    structures = _rows(Path(f"{stem}_structures.tsv"), "name")
    found = [row for row in structures if float(row["p_fwe"] or 1) <= ALPHA]
    return {
        "structures": structures,
        "found": sorted(found, key=lambda row: -abs(float(row["t"] or 0))),
        "volumes": {name: (statistics.mean(v), statistics.stdev(v)) for name, v in volumes.items()},
        "flagged": [member for member in members if member["flags"]],
        "sheets": [(row["structure"], _encoded(folder / str(row["path"]))) for row in sheets],
    }


def _encoded(picture: Path) -> str:
    return base64.b64encode(picture.read_bytes()).decode()


def _published(unit: Unit, status: Mapping[str, Any]) -> dict[str, Any]:
    figures: dict[str, list[str]] = {}
    for name in status["Files"]:
        if name.endswith("_figure.png"):
            encoded = _encoded(unit.out_dir / name)
            figures.setdefault(parse_name(Path(name).name)[0]["desc"], []).append(encoded)
    return {"figures": figures, "activities": read_json(unit.prov_file("act"))["Activities"]}


def _rows(path: Path, key: str) -> list[dict[str, str | None]]:
    columns = read_table(path, key).columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _number(value: Any, style: str = ".3g") -> str:
    try:
        return format(float(value), style)
    except (TypeError, ValueError):
        return "n/a"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    environment.filters["words"] = lambda name: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    environment.globals |= {
        "version": __version__,
        "sides": SIDES,
        "choices": CHOICES,
        "alpha": ALPHA,
    }
    return environment


def _render(path: Path, template: str, **context: Any) -> Path:
    description = path.with_name("dataset_description.json")
    page = _environment().get_template(template)
    return write_text(path, page.render(dataset=read_json(description).get("Name"), **context))
