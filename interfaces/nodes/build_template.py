from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi
from morphosphere.interfaces.engine.signature import ListsFiles


class StudyTemplate(NamedTuple):
    """The scores say how well each surface matches the finished template."""

    template: Path
    scores: Path
    subjects: int
    least_score: float
    failed: int


def build_template(
    table: Annotated[
        Path,
        "Table with a white surface in `surface` and, if made already, its map in `sphere`.",
        ListsFiles(("surface", "sphere")),
    ],
    *,
    out_dir: Path,
    hemi: Hemi,
    rounds: Annotated[int, "Times to register everyone to the mean and average again."] = 4,
) -> StudyTemplate:
    """Build an unbiased template, with mean and variance, from a cohort's surfaces."""
    from morphosphere.io import write_table
    from morphosphere.io.templates import write_template
    from morphosphere.studies.surfaces.cohort import SurfaceCohort, cohort_template

    stored, rows = cohort_template(SurfaceCohort(table, hemi, scratch=out_dir), rounds)
    return StudyTemplate(
        write_template(out_dir / "template.npz", stored, hemi),
        write_table(out_dir / "scores.tsv", ["surface", "score", "failed"], rows),
        subjects=len(rows),
        least_score=min(score for _, score, _ in rows),
        failed=sum(failed for _, _, failed in rows),
    )
