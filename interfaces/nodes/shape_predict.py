from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.model_arguments import CovariateFile, Permutations, Phenotypes, Seed
from morphosphere.interfaces.signature import ListsFiles


class ShapePrediction(NamedTuple):
    predictions: Path
    people: int
    left_out: str
    measure: str
    score: float
    chance: float
    p: float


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
    permutations: Permutations = 1000,
    seed: Seed = 0,
    covariates: CovariateFile = None,
    phenotypes: Phenotypes = None,
) -> ShapePrediction:
    """Predict a column from shapes, cross-validated by person, with a p-value by permutation."""
    from morphosphere.interfaces.shape_prediction import FoldFeatures, read_shape_study
    from morphosphere.io.tables import write_table
    from morphosphere.stats.prediction import predict

    study, shapes = read_shape_study(table, [target, *(confounds or [])], covariates, phenotypes)
    design = study.design
    found = predict(
        FoldFeatures(shapes, size, registered),
        design.values[design.involved[0]],
        study.owners,
        confounds=design.matrix[:, design.unrelated] if confounds else None,
        folds=folds,
        permutations=permutations,
        seed=seed,
    )
    rows = zip(
        *(a.tolist() for a in (found.people, found.folds + 1, found.observed, found.predicted)),
        strict=True,
    )
    return ShapePrediction(
        write_table(
            out_dir / "predictions.tsv", ["participant_id", "fold", "observed", "predicted"], rows
        ),
        len(found.people),
        study.who_was_left_out,
        "balanced accuracy" if design.involved[0] in design.levels else "R²",
        found.score,
        found.null_scores.mean(),
        found.p,
    )
