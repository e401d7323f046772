"""The study's front page: its state, who needs a look, and what each model found."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.reports.pages import has_stamp, render_page
from morphosphere.pipelines.reports.scan_table import ScanTable
from morphosphere.pipelines.store.derivatives import Unit, model_units
from morphosphere.pipelines.store.status import is_complete

_STAMP = "front page of morphosphere"


def write_index(out_dir: Path, tables: Sequence[ScanTable], stale: Mapping[str, str]) -> Path:
    """``stale`` says why, by a model's label. A user's own index.html is left as it is."""
    if (path := out_dir / "index.html").exists() and not has_stamp(path, _STAMP):
        print(f"{path} is not ours, so it is left as it is. Move it away to get the study's page.")
        return path
    models = [_model(unit) | {"stale": stale.get(unit.label)} for unit in model_units(out_dir)]
    return render_page(path, "index.html", stamp=_STAMP, tables=tables, models=models)


def _model(unit: Unit) -> dict[str, Any]:
    # These load the statistics, which take a second and which a study without models never needs.
    from morphosphere.pipelines.reports.group import model_summary
    from morphosphere.pipelines.reports.joint import family_text, joint_findings, tested_text
    from morphosphere.pipelines.reports.surveys import survey_findings, survey_title

    status = unit.status()
    about = {"label": unit.label, "status": status}
    if not is_complete(status):
        return about | {"error": status.get("Error") or "It has not finished."}
    try:
        if "Members" in status:
            title = f"Joint correction over {family_text(status)}"
            return about | {"title": title, "findings": joint_findings(unit)}
        if "Survey" in status:
            return about | {"title": survey_title(status), "findings": survey_findings(status)}
        summary, kind = model_summary(unit), analysis_named(status["Analysis"]).model
        findings = kind.further_findings(unit.out_dir / "group" / unit.label / unit.label, status)
    except InputError as error:
        return about | {"error": f"Its results were deleted or damaged: {error}"}
    return about | {"title": tested_text(status), "summary": summary, "findings": findings}
