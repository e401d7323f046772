"""The pages of a norm, of each scan against it, and of a measure's reliability."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from morphosphere.core.names import in_words
from morphosphere.core.sides import SIDES
from morphosphere.io.files import read_json
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.reports.joint import tested_text
from morphosphere.pipelines.reports.pages import published, render_page
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.status import ModelFacts, Status
from morphosphere.pipelines.views.centile_chart import HEIGHT, WIDTH, centile_chart
from morphosphere.pipelines.views.content import Picture, table_rows
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.norms.versions import CHARTS_VERSION

Rows = list[dict[str, Any]]


def survey_title(status: ModelFacts) -> str:
    """Such as "norms of thickness of the cortex"."""
    return f"{status['Survey']} of {tested_text(status)}"


def survey_findings(status: Status) -> list[str]:
    """In sentences that name nobody."""
    results = status["Results"]
    if status["Survey"] == "reliability":
        return [results["reliability"]["finding"]]
    own = results["norms"]
    found = [
        f"{own['with_findings']:,} of {own['scored']:,} scans have a place beyond the corrected "
        f"threshold of z = {own['threshold']:g}, which one reference person in twenty may reach.",
        f"The norm is of {own['reference_people']:,} people, and covers {own['covers']}. Held out, "
        f"{own['share_outside']:.1%} of their values lie outside its usual 95%.",
    ]
    if whole := results.get("whole"):
        found.append(
            f"As wholes, the structures of {whole['unusual']:,} of {whole['tested']:,} scans are "
            f"unusual, at a corrected p of {ALPHA} or less."
        )
    return found


def survey_lines(status: Status) -> Iterator[str]:
    """The results, for the terminal."""
    yield f"{survey_title(status).capitalize()}:"
    yield from (f"Left out: {text}" for text in _dropped(status))
    yield from survey_findings(status)


def scan_pages(unit: Unit) -> list[Path]:
    """Those of a norm's scans that exist."""
    return sorted(unit.out_dir.glob(f"people_{unit.label}_sub-*.html"))


def write_survey_report(unit: Unit, path: Path, people_path: Path) -> Path:
    """The page at ``path`` names nobody."""
    status, stem = unit.status(), f"group/{unit.label}/{unit.label}"
    render = partial(
        render_page,
        label=unit.label,
        stem=stem,
        status=status,
        title=survey_title(status),
        findings=survey_findings(status),
        measure=analysis_named(status["Analysis"]).measures[status["Measure"]],
        dropped=_dropped(status),
        place=_place,
        lay_out=centile_chart,
        chart_size=(WIDTH, HEIGHT),
    )
    if status["Survey"] == "reliability":
        rows = table_rows(unit.out_dir / f"{stem}_reliability.tsv", "name")
        render(people_path, "survey_people.html")
        return render(path, "group_reliability.html", rows=rows, **published(unit, status))
    charts = read_json(unit.out_dir / f"{stem}_charts.json", CHARTS_VERSION)
    render = partial(
        render, charts=charts, norm=read_json(unit.out_dir / f"group/{unit.label}/norm/model.json")
    )
    people = _write_scan_pages(unit, status, render)
    render(people_path, "survey_people.html", people=people)
    calibration = table_rows(unit.out_dir / f"{stem}_calibration.tsv", "subset")
    return render(path, "group_norms.html", calibration=calibration, **published(unit, status))


def _write_scan_pages(unit: Unit, status: Status, render: Callable[..., Path]) -> Rows:
    """Returns the rows of people.tsv with their pages, the most unusual first."""
    folder = f"group/{unit.label}"

    def by_scan(name: str) -> dict[str, Rows]:
        found: dict[str, Rows] = {}
        if f"{folder}/{name}" in status["Files"]:
            for row in table_rows(unit.out_dir / folder / name, "scan"):
                found.setdefault(str(row["scan"]), []).append(row)
        return found

    findings, wholes = (by_scan(f"{unit.label}_{name}.tsv") for name in ("findings", "distances"))
    pictures = by_scan("pictures/pictures.tsv")
    people: Rows = table_rows(unit.out_dir / folder / f"{unit.label}_people.tsv", "left_out")
    for person in (row for row in people if row["largest_z"]):
        scan, shown = person["scan"], dict[str, list[Picture]]()
        for row in pictures.get(scan, ()):
            picture = Picture.read(unit.out_dir, f"{folder}/pictures/{row['path']}")
            shown.setdefault(row["shows"], []).append(picture)
        own = sorted(
            wholes.get(scan, ()), key=lambda row: (float(row["p_corrected"]), float(row["p"]))
        )
        person |= {"page": f"people_{unit.label}_{scan}.html", "wholes": own}
        context = {"person": person, "places": findings.get(scan, []), "pictures": shown}
        render(unit.out_dir / person["page"], "survey_scan.html", **context)
    written = {person.get("page") for person in people}
    for page in (page for page in scan_pages(unit) if page.name not in written):
        page.unlink()
    return sorted(people, key=lambda row: -abs(float(row["largest_z"] or "inf")))


def _dropped(status: Status) -> list[str]:
    """Whom the alignment and the norm left out."""
    told = (own.get("left_out") for step, own in status["Results"].items() if step != "whole")
    return [text for text in told if text and text != "nobody"]


def _place(row: Mapping[str, Any]) -> str:
    """In words, from the cells that a space gives for an element or a region."""
    side, name = SIDES.get(row.get("hemi") or ""), row.get("name") or ""
    words = [side, name if side else in_words(name)]
    if row.get("x") is not None:
        words.append("at ({:z.0f}, {:z.0f}, {:z.0f}) mm".format(*(float(row[a]) for a in "xyz")))
    return " ".join(filter(None, words))
