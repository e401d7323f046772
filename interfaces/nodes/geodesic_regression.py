from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import geometry
from morphosphere.interfaces.arguments import glm as model


class Regression(NamedTuple):
    """``slopes`` are tangent vectors at ``base``, one for each of ``terms``."""

    base: Path
    slopes: Path
    terms: Path
    fitted: Path
    residuals: Path
    people: int
    left_out: str
    r_squared: float
    residual: float
    converged: bool


def geodesic_regression(
    table: geometry.PointTable,
    *,
    out_dir: Path,
    manifold: geometry.ManifoldName,
    formula: model.Formula,
    reference: model.References = None,
    covariates: model.CovariateFile = None,
    length: geometry.Length = geometry.LENGTH_MM,
) -> Regression:
    """Fit a geodesic to points on a manifold, by least squares.

    The model is exp(base, sum of (column - centre) * slope), with the columns of terms.tsv.
    For p-values, use manifold-test.
    """
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.io import write_array, write_table
    from morphosphere.manifolds import geodesic_regression
    from morphosphere.stats.formula import formula_variables
    from morphosphere.studies import Question
    from morphosphere.studies.points.study import read_point_study

    if not (variables := formula_variables(formula)):
        raise InputError("the formula names no column. For the mean alone, use frechet-mean.")
    question = Question(formula, variables[0], reference or [], ignore_columns=["*"])
    study, sample = found = read_point_study(table, manifold, length, question, covariates)
    varying = np.ptp(study.design.matrix, axis=0) > 0
    values = study.design.matrix[:, varying]
    fit = geodesic_regression(sample.manifold, sample.points, values, found.weights)
    speeds = np.sqrt(sample.manifold.inner(fit.base, fit.slopes, fit.slopes))
    terms = zip(np.array(study.design.columns)[varying].tolist(), fit.centre, speeds, strict=True)
    scans = enumerate(zip(study.scans, fit.distances, strict=True))
    return Regression(
        base=write_array(out_dir / "base.npy", sample.as_stored(fit.base)),
        slopes=write_array(out_dir / "slopes.npy", sample.as_stored(fit.slopes)),
        terms=write_table(out_dir / "terms.tsv", ["column", "centre", "distance_per_unit"], terms),
        fitted=write_array(out_dir / "fitted.npy", sample.as_stored(fit.predict(values))),
        residuals=write_table(
            out_dir / "residuals.tsv",
            ["index", "participant_id", "point", "distance"],
            ([index, scan.visit.person, scan.data[0], gap] for index, (scan, gap) in scans),
        ),
        people=len(study.people),
        left_out=study.who_was_left_out,
        r_squared=fit.r_squared,
        residual=fit.residual,
        converged=fit.converged,
    )
