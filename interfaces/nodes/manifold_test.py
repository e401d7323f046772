from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import geometry
from morphosphere.interfaces.arguments import glm as model


class ManifoldTest(NamedTuple):
    """The statistics and ``p`` are those of whole points."""

    finding: str
    mean: Path
    effect: Path
    coordinates: Path | None
    left_out: Path
    people: int
    left_out_count: int
    positive_means: str
    notes: str | None
    poor_fit: str | None
    components: int
    effect_length: float
    t_squared: float
    f: float
    p: float


def manifold_test(
    table: geometry.PointTable,
    *,
    out_dir: Path,
    manifold: geometry.ManifoldName,
    formula: model.Formula,
    contrast: model.Contrast,
    paired: Annotated[bool, "Compare two levels within the people who have both."] = False,
    components: model.Components = None,
    permutations: model.Permutations = 5000,
    seed: model.Seed = 0,
    reference: model.References = None,
    covariates: model.CovariateFile = None,
    variance: model.Variance = "auto",
    ignore_columns: model.IgnoredColumns = None,
    length: geometry.Length = geometry.LENGTH_MM,
) -> ManifoldTest:
    """Test a linear model of points on a manifold, by resampling their log maps at the mean.

    effect.npy is a tangent vector at the mean. coordinates.tsv tests each coordinate alone,
    corrected over all of them.
    """
    import numpy as np

    from morphosphere.io import write_array
    from morphosphere.studies import Question
    from morphosphere.studies.glm.inference import single_case_note
    from morphosphere.studies.points.inference import infer_points, write_coordinates
    from morphosphere.studies.points.sets import write_left_out
    from morphosphere.studies.points.study import read_point_study

    question = Question(formula, contrast, reference or [], ignore_columns=ignore_columns or [])
    study, sample = points = read_point_study(table, manifold, length, question, covariates)
    found = infer_points(
        points, paired, components, permutations=permutations, seed=seed, variance=variance
    )
    test, names, each_file = found.whole, sample.coordinate_names(), out_dir / "coordinates.tsv"
    left_out = dict.fromkeys(set(study.people) - found.people, "has no pair") | study.left_out
    return ManifoldTest(
        finding=found.finding,
        mean=write_array(out_dir / "mean.npy", sample.as_stored(found.mean)),
        effect=write_array(out_dir / "effect.npy", sample.as_stored(found.effect)),
        coordinates=write_coordinates(each_file, names, found.each) if found.each else None,
        people=len(found.people),
        left_out=write_left_out(out_dir, left_out),
        left_out_count=len(left_out),
        positive_means=study.design.meaning,
        notes=" ".join([*study.notes, *single_case_note(test, variance)]) or None,
        poor_fit=" ".join(found.poor_fit) or None,
        components=test.components,
        effect_length=float(np.linalg.norm(test.effect)),
        t_squared=float(test.wald[0]),
        f=float(test.f[0]),
        p=float(test.p_fwe[0]),
    )
