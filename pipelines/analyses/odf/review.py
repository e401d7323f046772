"""Review a published model of diffusion scans: how well they aligned, and how the heads lay."""

from pathlib import Path

from morphosphere.pipelines.analyses.model import Review
from morphosphere.pipelines.analyses.odf.head_pose import pose_warning
from morphosphere.pipelines.analyses.quality import Column, Reading
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.views.content import table_rows
from morphosphere.stats.people import Visit

_CORRELATION = Column("template_correlation", "FA's correlation with the template", 3, "low")
_COVERED = Column("template_covered_percent", "Template covered (%)", 1, "low")


def review_fields(stem: Path) -> Review:
    """From the files whose names begin with ``stem``."""
    readings: dict[str, list[Reading]] = {}
    flags, reasons, kept = {}, {}, set()
    for member in table_rows(stem.with_name("fields") / "members.tsv", "name"):
        entities = parse_name(str(member["image"]))[0]
        label = Visit(entities["sub"], entities.get("ses", "")).label
        readings.setdefault(label, []).extend(
            [
                (_CORRELATION, float(member["correlation"] or 0)),
                (_COVERED, 100 * float(member["coverage"] or 0)),
            ]
        )
        # Earlier releases left no scan out, and wrote no such column.
        if why := member.get("left_out"):
            reasons[label] = why
        else:
            kept.add(label)
            if member["flagged"] == "yes":
                flags[label] = ["fits the template badly."]
    checks = []
    if flags:
        checks.append(
            f"the {len(flags)} scan(s) that fit the template badly. They are in the model."
        )
    for label in sorted(kept & set(reasons)):
        checks.append(f"{label}: a series {reasons.pop(label)}, and is left out.")
    if pose := pose_warning(stem):
        checks.append(f"the head pose: {pose}")
    return Review({}, checks, readings, flags, left_out=reasons)
