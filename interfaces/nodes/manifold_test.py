from pathlib import Path
from typing import Annotated, Any, NamedTuple

from morphosphere.interfaces.arguments import geometry
from morphosphere.interfaces.arguments import glm as model


class ManifoldTest(NamedTuple):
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

    from morphosphere.core.errors import InputError
    from morphosphere.io.arrays import write_array
    from morphosphere.stats.permutation import permutation_test
    from morphosphere.studies.design.study import Question
    from morphosphere.studies.glm.inference import single_case_note
    from morphosphere.studies.glm.poor_fit import poor_fits
    from morphosphere.studies.points.sets import write_left_out
    from morphosphere.studies.points.study import (
        coordinate_finding,
        paired_changes,
        point_finding,
        read_point_study,
        write_coordinates,
    )

    question = Question(formula, contrast, reference or [], ignore_columns=ignore_columns or [])
    study, sample = found = read_point_study(table, manifold, length, question, covariates)
    design, tested, owners = study.design.matrix, study.design.tested, study.owners
    if not study.design.involved:
        raise InputError(
            "log maps at the mean average to zero, so test a column, not the intercept."
        )
    left_out = study.left_out
    if paired:
        mean, vectors, owners, tested = paired_changes(study, sample)
        design, unpaired = np.ones((len(vectors), 1)), sorted(set(study.people) - set(owners))
        left_out = dict.fromkeys(unpaired, "has no pair") | left_out
    else:
        mean = sample.mean(found.weights).point
        vectors = sample.manifold.chart(mean, sample.points)
    unit_of = dict(zip(study.owners, study.units, strict=True))
    units = [unit_of[person] for person in owners]
    draws: dict[str, Any] = {"people": units, "permutations": permutations, "seed": seed}
    draws["variance"] = variance
    test = permutation_test(vectors[:, None], design, tested, components=components, **draws)
    coordinates, finding = None, point_finding(study.design, test)
    if names := sample.coordinate_names():
        each = permutation_test(vectors, design, tested, **draws)
        coordinates = write_coordinates(out_dir / "coordinates.tsv", names, each)
        finding += f" {coordinate_finding(study.design, names, each)}"
    steps = test.effect.reshape(-1, vectors.shape[1])
    effect = sample.manifold.tangent(mean, steps if len(steps) > 1 else steps[0])
    poor = [] if paired else poor_fits(study, vectors[..., None])
    return ManifoldTest(
        finding=finding,
        mean=write_array(out_dir / "mean.npy", sample.as_stored(mean)),
        effect=write_array(out_dir / "effect.npy", sample.as_stored(effect)),
        coordinates=coordinates,
        people=len(set(owners)),
        left_out=write_left_out(out_dir, left_out),
        left_out_count=len(left_out),
        positive_means=study.design.meaning,
        notes=" ".join([*study.notes, *single_case_note(test, variance)]) or None,
        poor_fit=" ".join(poor) or None,
        components=test.components,
        effect_length=float(np.linalg.norm(test.effect)),
        t_squared=float(test.wald[0]),
        f=float(test.f[0]),
        p=float(test.p_fwe[0]),
    )
