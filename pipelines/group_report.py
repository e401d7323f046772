"""A model's report, drawn from what has been published."""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.files import read_json
from morphosphere.pipelines.derivatives import Unit
from morphosphere.pipelines.head_pose import pose_warning
from morphosphere.pipelines.models.known import MODELS
from morphosphere.pipelines.pages import encoded, published, render_page, table_rows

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


def write_group_report(unit: Unit) -> Path:
    status, stem = unit.status(), unit.out_dir / "group" / unit.label / unit.label
    summary, shown = read_json(Path(f"{stem}_summary.json")), published(unit, status)
    context: dict[str, Any] = {
        "label": unit.label,
        "status": status,
        "model": summary,
        "threshold": threshold_text(summary).replace("<=", "≤"),
        "measure": MODELS[status["Analysis"]].measures[status["Measure"]],
        "design": table_rows(Path(f"{stem}_design.tsv"), "person"),
        "peaks": table_rows(Path(f"{stem}_peaks.tsv"), "cluster"),
        "ran": {activity["Step"]: activity["Parameters"] for activity in shown["activities"]},
        **shown,
    }
    if summary["Elements"] == "regions":
        context["regions"] = table_rows(Path(f"{stem}_regions.tsv"), "name")
    if status["Analysis"] == "subcortex":
        context |= _shapes(stem, summary["Statistic"].lower())
        context |= _modes(stem) if "modes" in status["Results"] else {}
    if status["Analysis"] == "odf":
        members = table_rows(stem.with_name("fields") / "members.tsv", "name")
        context["members"] = sorted(members, key=lambda row: float(row["correlation"] or 0))
        context["pose_warning"] = pose_warning(stem)
    return render_page(unit.out_dir / f"group_{unit.label}.html", status["Template"], **context)


def _pictures(table: Path) -> list[tuple[str | None, str]]:
    rows = table_rows(table, "path")
    return [(row["structure"], encoded(table.with_name(str(row["path"])))) for row in rows]


def _shapes(stem: Path, statistic: str) -> dict[str, Any]:
    folder = stem.with_name("shapes")
    members = table_rows(folder / "members.tsv", "scan")
    volumes: dict[str | None, list[float]] = {}
    for member in members:
        volumes.setdefault(member["structure"], []).append(float(member["volume_mm3"] or "nan"))
    structures = table_rows(Path(f"{stem}_structures.tsv"), "name")
    found = [
        r for r in structures if any(float(r[f"share_{s}"] or 0) for s in ("positive", "negative"))
    ]
    return {
        "structures": structures,
        "found": sorted(found, key=lambda row: -abs(float(row[statistic] or 0))),
        "volumes": {name: (statistics.mean(v), statistics.stdev(v)) for name, v in volumes.items()},
        "flagged": [member for member in members if member["flags"]],
        "sheets": _pictures(folder / "sheets.tsv"),
    }


def _modes(stem: Path) -> dict[str, Any]:
    folder = stem.with_name("modes")
    modes = table_rows(folder / "modes.tsv", "mode")
    return {
        "shares": {
            (row["structure"], int(row["mode"] or 0)): row["cumulative_share"] for row in modes
        },
        "mode_pictures": _pictures(folder / "pictures.tsv"),
        "global_tests": table_rows(Path(f"{stem}_desc-global_structures.tsv"), "name"),
    }
