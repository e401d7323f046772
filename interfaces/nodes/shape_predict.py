from pathlib import Path
from typing import Annotated, Literal

from morphosphere.interfaces.arguments import glm
from morphosphere.interfaces.engine.signature import ListsFiles
from morphosphere.studies.glm.predictions import Predicted, predicted, prediction_question


def shape_predict(
    table: Annotated[Path, "The table that shape-align takes.", ListsFiles(("path",))],
    *,
    out_dir: Path,
    target: Annotated[str, "Column to predict: classes or numbers, read as in a formula."],
    confounds: Annotated[list[str] | None, "Columns whose effect on shape is removed."] = None,
    size: Annotated[Literal["keep", "remove"], "Whether size counts as shape."] = "keep",
    registered: Annotated[
        bool, "The spheres correspond already, as registered cortices do."
    ] = False,
    folds: Annotated[int, "Folds of the cross-validation."] = 5,
    permutations: glm.Permutations = 1000,
    seed: glm.Seed = 0,
    covariates: glm.CovariateFile = None,
    phenotypes: glm.Phenotypes = None,
    ignore_columns: glm.IgnoredColumns = None,
    faulty: Annotated[Path | None, "faulty.tsv of shape-align; its scans are left out."] = None,
) -> Predicted:
    """Predict a column from shapes, cross-validated by person or family, with a p-value."""
    from morphosphere.studies.shapes.prediction import FoldFeatures, read_shape_study

    question = prediction_question(target, confounds or [], ignore_columns or [])
    study, shapes = read_shape_study(table, question, covariates, phenotypes, faulty)
    features = FoldFeatures(shapes, size, registered)
    return predicted(out_dir, study, features, folds, permutations, seed)
