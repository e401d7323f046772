"""Notice a diffusion model whose tested variable goes with how the heads lay."""

import re
from pathlib import Path

import numpy as np

from morphosphere.io.files import read_json
from morphosphere.io.tables import read_table
from morphosphere.stats.people import bare_id

_CLEAR_CORRELATION, _LARGE_DEGREES = 0.7, 5.0


def pose_warning(stem: Path) -> str | None:
    """From the published files of a model, whose names begin with ``stem``."""
    listings = (stem.with_name("fields") / name for name in ("scores.tsv", "scans.tsv"))
    if not (listing := next(filter(Path.is_file, listings), None)):
        return None
    scores, design = read_table(listing, "path"), read_table(f"{stem}_design.tsv", "person")
    angles = np.array([scores[f"pose_{axis}"] for axis in "xyz"], float).T
    owners = np.array([bare_id(cell or "") for cell in scores["participant_id"]])
    owners[np.isnan(angles).any(axis=1)] = ""
    poses = np.array([angles[owners == person].mean(axis=0) for person in design["person"]])
    poses -= poses.mean(axis=0)
    summary = read_json(Path(f"{stem}_summary.json"))
    for column in summary["Columns"]:
        values = np.array(design[column], float)
        if np.ptp(values) and _is_of(column, summary["TestedVariables"]):
            values -= values.mean()
            slope = np.linalg.norm(values @ poses) / (values @ values)
            is_clear = slope * np.linalg.norm(values) > _CLEAR_CORRELATION * np.linalg.norm(poses)
            if is_clear and (turn := slope * np.ptp(values)) > _LARGE_DEGREES:
                return (
                    f"heads are turned by {turn:.0f} degrees over the range of {column}. With few "
                    "or uneven gradient directions, that can leave small differences."
                )
    return None


def _is_of(column: str, variables: list[str]) -> bool:
    """Whether a design's column, such as group[T.b]:age, is made from one of the variables."""
    terms = re.sub(r"\[.*?\](?=:|$)", "", column)
    return any(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", terms) for name in variables)
