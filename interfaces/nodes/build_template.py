from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Hemi
from morphosphere.interfaces.engine.signature import ListsFiles


class StudyTemplate(NamedTuple):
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
    import numpy as np

    from morphosphere.io.tables import write_table
    from morphosphere.io.templates import StoredTemplate, write_template
    from morphosphere.studies.surfaces.cohort import SurfaceCohort
    from morphosphere.surface.inflation import inflate
    from morphosphere.surface.mean_shape import mean_shape
    from morphosphere.surface.registration import cohort
    from morphosphere.surface.registration.register import register
    from morphosphere.surface.resampling import Resampler

    subjects = SurfaceCohort(table, hemi, scratch=out_dir)
    mean = cohort.build_template(subjects, rounds=rounds).template
    shapes, rows = [], []
    for name, (surface, sphere) in zip(subjects.names, subjects, strict=True):
        found = register(surface, sphere, mean)
        shapes.append(Resampler(found.sphere, mean.sphere).surface(surface).vertices)
        rows.append((name, found.score, int(found.failed)))
    white = mean.sphere.with_vertices(mean_shape(np.array(shapes)))
    maps = (mean.depth, mean.curvature, mean.depth_variance, mean.curvature_variance)
    stored = StoredTemplate(mean.sphere, white, inflate(white).inflated, *maps)
    return StudyTemplate(
        write_template(out_dir / "template.npz", stored, hemi),
        write_table(out_dir / "scores.tsv", ["surface", "score", "failed"], rows),
        subjects=len(rows),
        least_score=min(score for _, score, _ in rows),
        failed=sum(failed for _, _, failed in rows),
    )
