"""Write the pages. It has a node's form, and so replaces only its own unedited files."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from morphosphere.interfaces.engine.signature import Folder, ListsFiles

_WITHOUT_UNITS = "input units"
_GROUNDS = {"vertices": "mesh", "voxels": "images' grid"}


class GlmReport(NamedTuple):
    """``report`` holds no individual's data, and ``people`` does. ``figures`` lists the files."""

    report: Path
    people: Path
    figures: Annotated[Path, ListsFiles(("path",))]


def glm_report(
    results: Annotated[
        Path, "The --out-dir of glm or glm-regions.", Folder(("model.json", "peaks.tsv"))
    ],
    *,
    out_dir: Path,
    measure: Annotated[str, "What the report calls the values, such as thickness."] = "value",
    units: Annotated[str | None, "Their units, such as mm."] = None,
    background: Annotated[Path | None, "For images, one on their grid to draw over."] = None,
    axes: Annotated[str | None, "Where the meshes' x, y and z point, if not to RAS."] = None,
) -> GlmReport:
    """Write the report of a finished glm or glm-regions, with its figures for a paper."""
    import os

    from morphosphere.io.tables import write_table
    from morphosphere.pipelines.reports.glm.figures import view_of, write_figures
    from morphosphere.pipelines.reports.glm.finished import FinishedTest
    from morphosphere.pipelines.reports.pages import render_page
    from morphosphere.pipelines.views.content import Picture, table_rows
    from morphosphere.studies.glm.summaries import threshold_text

    test = FinishedTest(results.parent)
    model, files, used = test.summary, test.outputs, test.record["Parameters"]
    outcome = test.outcome(measure, units or _WITHOUT_UNITS)
    figures = write_figures(test, outcome, background, axes, out_dir)
    # The files are written in a hidden folder, and end up in its parent.
    prefix = Path(os.path.relpath(results.parent, out_dir.parent)).as_posix() + "/"
    status = {key: model.get(key) for key in ("Change", "LeftOut", "Excluded")}
    status |= {"Measure": measure, "Units": outcome.units, "Formula": used["formula"]}
    status |= {"Permutations": used["permutations"], "Seed": used["seed"], "Processing": {}}
    status["Files"] = [prefix + file["Name"] for file in test.record["Outputs"].values()]
    regions = table_rows(files["regions"], "name") if "regions" in files else []
    context: dict[str, Any] = {
        "dataset": test.inputs["table"].name,
        "label": f"{measure} ~ {used['formula']}",
        "prefix": prefix,
        "report_page": "index.html",
        "people_page": "people.html",
        "status": status | {"Analysis": "glm"},
        "model": model,
        "threshold": threshold_text(model).replace("<=", "≤"),
        "measure": {"description": ""},
        "ground": _GROUNDS.get(model["Elements"]),
        "design": table_rows(files["design"], "person"),
        "peaks": table_rows(files["peaks"], "cluster"),
        "regions": regions if model["Elements"] == "regions" else [],
        "parts": regions if "structures" in files else [],
        "ran": {"glm": used},
        "checks": [],
        "axes": axes.upper() if axes and test.meshes else None,
        "figures": {
            name: [Picture.read(out_dir, shown.name, [path.name for path in finer])]
            for name, (shown, *finer) in figures.items()
        },
        **view_of(test, outcome, axes),
    }
    rows = [(name, path.name) for name, paths in figures.items() for path in paths]
    return GlmReport(
        render_page(out_dir / "index.html", "glm.html", **context),
        render_page(out_dir / "people.html", "glm_people.html", **context),
        write_table(out_dir / "figures.tsv", ["figure", "path"], rows),
    )
