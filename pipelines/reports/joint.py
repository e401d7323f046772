"""What a joint correction found, as sentences and as a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.io.files import has_digest, read_json
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.reports.pages import published, render_page
from morphosphere.pipelines.store.derivatives import Unit, model_units
from morphosphere.pipelines.store.provenance.recipes import OWN_DATASET
from morphosphere.pipelines.store.status import Status, is_complete
from morphosphere.pipelines.views.content import table_rows
from morphosphere.studies.glm.results import ALPHA


def step_of(member: str) -> str:
    """The step, and so the entry of Results, that corrects a member."""
    return member.replace("-", "_")


def families_of(member: Unit) -> dict[str, Status]:
    """The statuses of the joint corrections that hold for a model as it is now, by label."""
    statuses = {unit.label: unit.status() for unit in model_units(member.out_dir)}
    return {
        label: status
        for label, status in statuses.items()
        if member.label in status.get("Members", ())
        and is_complete(status)
        and all(
            has_digest(member.out_dir / uri.removeprefix(OWN_DATASET), seen["SHA-256"])
            for uri, seen in status["SourceFiles"].items()
        )
    }


def tested_text(about: Mapping[str, Any]) -> str:
    """What a model tests, from its Measure and Analysis."""
    return f"{about['Measure']} of the {analysis_named(about['Analysis']).place}"


def family_text(status: Status) -> str:
    """The models that a joint p covers."""
    names = [tested_text(own) for own in status["Models"].values()]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def joint_finding(status: Status, member: str, elements: str) -> str:
    """What becomes of a member's result."""
    found = status["Results"][step_of(member)]
    left, alone = found["significant_jointly"], found["significant_alone"]
    least = f"the least joint p is {found['least_p_joint']:.2g}"
    if not alone:
        return f"Nothing is significant; {least}."
    if not left:
        return f"Nothing stays significant, of {alone:,} {elements} that were so alone; {least}."
    return f"{left:,} of its {alone:,} significant {elements} stay significant; {least}."


def joint_lines(unit: Unit) -> list[str]:
    """The results, for the terminal."""
    status = unit.status()
    limit = "a false discovery rate of" if status["Correction"] == "fdr" else "p(FWE) <="
    title = f"Corrected jointly over {family_text(status)}, at {limit} {ALPHA}:"
    return [title, *(f"  {finding}" for finding in joint_findings(unit))]


def joint_findings(unit: Unit) -> list[str]:
    """A line for each member."""
    return [f"{tested_text(own)}: {own['finding']}" for own in _members(unit, unit.status())]


def write_joint_report(unit: Unit, path: Path) -> Path:
    """From what the unit and its members have published."""
    status = unit.status()
    return render_page(
        path,
        "group_joint.html",
        label=unit.label,
        status=status,
        family=family_text(status),
        members=_members(unit, status),
        **published(unit, status),
    )


def _members(unit: Unit, status: Status) -> list[dict[str, Any]]:
    members = []
    for label, about in status["Models"].items():
        summary = read_json(unit.out_dir / "group" / label / f"{label}_summary.json")
        files = [
            name
            for name in status["Files"]
            if parse_name(Path(name).name)[0].get("desc") == label.removeprefix("model-")
            and not name.endswith(".json")
        ]
        peaks = next(name for name in files if name.endswith("_peaks.tsv"))
        own = {
            "label": label,
            "summary": summary,
            "units": Unit(unit.out_dir, label).status().get("Units", ""),
            "result": status["Results"][step_of(label)],
            "finding": joint_finding(status, label, summary["Elements"]),
            "peaks": table_rows(unit.out_dir / peaks, "cluster"),
            "files": files,
        }
        members.append({**about, **own})
    return members
