from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments import geometry
from morphosphere.interfaces.arguments import glm as model
from morphosphere.studies.glm.predictions import Predicted


def manifold_predict(
    table: geometry.PointTable,
    *,
    out_dir: Path,
    manifold: geometry.ManifoldName,
    target: Annotated[str, "Column to predict: classes or numbers, read as in a formula."],
    confounds: Annotated[list[str] | None, "Columns whose effect on the points is removed."] = None,
    folds: Annotated[int, "Folds of the cross-validation."] = 5,
    permutations: model.Permutations = 1000,
    seed: model.Seed = 0,
    covariates: model.CovariateFile = None,
    ignore_columns: model.IgnoredColumns = None,
    length: geometry.Length = geometry.LENGTH_MM,
) -> Predicted:
    """Predict a column from points on a manifold, cross-validated by person, with a p-value.

    Each fold takes log maps at the mean of its own training people. Relatives share a fold.
    """
    from morphosphere.studies.glm.predictions import predicted, prediction_question
    from morphosphere.studies.points.study import read_point_study

    question = prediction_question(target, confounds or [], ignore_columns or [])
    found = read_point_study(table, manifold, length, question, covariates)
    return predicted(out_dir, found.study, found.log_maps, folds, permutations, seed)
