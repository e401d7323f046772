from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.arguments.common import Lookup
from morphosphere.interfaces.engine.signature import MODEL_FOLDER, ListsFiles


class TrainedModel(NamedTuple):
    """The scores are means over held-out scans and their regions."""

    model: Annotated[Path, MODEL_FOLDER]
    summary: Path
    validation: Path
    scans: int
    people: int
    regions: int
    dice: float
    dice_without_prior: float
    surface_distance_mm: float
    left_out: str


def train_segmentation(
    table: Annotated[
        Path, "TSV with the columns image, labels and person.", ListsFiles(("image", "labels"))
    ],
    *,
    out_dir: Path,
    labels: Annotated[
        list[str] | None, "Numbers or names of the labels to learn; all if omitted."
    ] = None,
    lookup: Lookup = None,
    intensity: Annotated[
        Literal["classifier", "histogram"], "Intensity term: learned, or each region's histogram."
    ] = "classifier",
    residual: Annotated[
        Literal["free", "none"], "Whether a shape may leave the modes, at a cost."
    ] = "free",
    folds: Annotated[int, "Folds of the cross-validation, split by person."] = 5,
    samples: Annotated[
        int | None, "Voxels that each network learns from; by the cohort's size if omitted."
    ] = None,
    seed: Annotated[int, "Seed of the folds and of the classifier."] = 0,
) -> TrainedModel:
    """Learn to segment from labelled scans, and score the model on held-out people."""
    from morphosphere.io.lookup import ASEG, is_aseg, is_number, label_numbers, read_lookup
    from morphosphere.segmentation import train_model
    from morphosphere.studies import save_segmentation_model
    from morphosphere.studies.segmentation import labelled_scans as tables

    scans, label_maps = tables.labelled_scans(table)
    names = read_lookup(lookup) if lookup else ASEG if all(map(is_aseg, label_maps)) else {}
    if not names and (named := [label for label in labels or [] if not is_number(label)]):
        raise InputError(
            f"the number of {named[0]!r} is unknown. Give numbers, or pass --lookup with a table "
            "of the labels."
        )
    trained = train_model(
        scans,
        labels=label_numbers(labels, names) if labels else None,
        names=names,
        intensity=intensity,
        residual=residual == "free",
        folds=folds,
        samples=samples,
        seed=seed,
    )
    means = {
        name: float(column[-1]) for name, column in tables.mean_scores(trained.held_out).items()
    }
    people = len({scan.person for scan in scans})
    notes = {"Scans": len(scans), "People": people, "HeldOutDice": round(means["dice"], 4)}
    return TrainedModel(
        model=save_segmentation_model(out_dir, trained.model, notes),
        summary=tables.write_summary(out_dir / "summary.tsv", trained),
        validation=tables.write_validation(out_dir / "validation.tsv", scans, trained),
        scans=len(scans),
        people=people,
        regions=len(trained.model.labels) - 1,
        dice=means["dice"],
        dice_without_prior=means["dice_without_prior"],
        surface_distance_mm=means["surface_distance_mm"],
        left_out=", ".join(trained.unlike) or "none",
    )
