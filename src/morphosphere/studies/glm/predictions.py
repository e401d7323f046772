"""Predict one column of a study from features of its scans.

Nodes name ``Predicted`` in their signatures, so the methods are imported only when called.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from morphosphere.core.arrays import Booleans, Floats
    from morphosphere.studies.design.study import Question, Study


class Predicted(NamedTuple):
    """``score`` is in ``measure``, and ``chance`` is its mean when the target is shuffled."""

    predictions: Path
    people: int
    left_out: str
    measure: str
    score: float
    chance: float
    p: float
    notes: str | None = None


def prediction_question(
    target: str, confounds: Sequence[str], ignore_columns: Sequence[str] = ()
) -> "Question":
    """A model whose tested variable is the target."""
    from morphosphere.studies.design.study import Question

    terms = [n if n.startswith(("C(", "`")) else f"`{n}`" for n in (target, *confounds)]
    return Question(" + ".join(terms), terms[0], ignore_columns=ignore_columns, checks_sites=False)


def predicted(
    out_dir: Path,
    study: "Study",
    features: "Callable[[Booleans], Floats]",
    folds: int,
    permutations: int,
    seed: int,
) -> Predicted:
    """``features`` makes every row's features from a mask of the training rows."""
    from morphosphere.io.tables import write_table
    from morphosphere.stats.prediction import predict

    design, target = study.design, study.design.involved[0]
    found = predict(
        features,
        design.values[target],
        study.owners,
        families=study.units,
        confounds=design.matrix[:, design.unrelated] if len(design.variables) > 1 else None,
        folds=folds,
        permutations=permutations,
        seed=seed,
    )
    columns = (found.people, found.folds + 1, found.observed, found.predicted)
    header = ["participant_id", "fold", "observed", "predicted"]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return Predicted(
        write_table(out_dir / "predictions.tsv", header, rows),
        len(found.people),
        study.who_was_left_out,
        "balanced accuracy" if target in design.levels else "R²",
        found.score,
        found.null_scores.mean(),
        found.p,
        " ".join(study.notes) or None,
    )
