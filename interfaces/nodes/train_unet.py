from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments.common import Density
from morphosphere.interfaces.arguments.unet import FILE_COLUMNS, Device, MapNames, require_torch
from morphosphere.interfaces.engine.signature import MODEL_FOLDER, ListsFiles
from morphosphere.parcellation.architectures import Network, Pooling
from morphosphere.parcellation.settings import HELD_OUT, Settings


class TrainedUnet(NamedTuple):
    """The scores are means over the people in ``scored_on``: test, or else validation."""

    model: Annotated[Path, MODEL_FOLDER]
    lookup: Path | None
    validation: Path
    history: Path
    split: Path
    hemispheres: int
    people: int
    epochs: int
    best_epoch: int
    scored_on: str
    dice: float | None
    mae: float | None
    mre: float | None
    poorly_registered: str


def train_unet(
    table: Annotated[
        Path,
        "TSV with the columns surface, hemi, person, and labels or values. Optional: sphere, "
        "split, and your own features in map1, map2, ...",
        ListsFiles(FILE_COLUMNS),
    ],
    *,
    out_dir: Path,
    target: Annotated[
        Literal["labels", "values"] | None, "The column to learn, if the table has both."
    ] = None,
    features: Annotated[
        list[str] | None,
        "Some of depth curvature area position shift normal surroundings side, or none; else all.",
    ] = None,
    names: MapNames = None,
    network: Annotated[Network, "The U-Net's size, or a network to compare."] = Settings.network,
    pooling: Annotated[Pooling, "How a ring is pooled."] = Settings.pooling,
    members: Annotated[int, "Networks to train and average."] = Settings.members,
    density: Density = "10k",
    template: Annotated[Path | None, "A left template from build-template; else fsaverage."] = None,
    held_out: Annotated[float, "Share of the people kept for validation."] = HELD_OUT,
    epochs: Annotated[int | None, "Most epochs; by the cohort's size if omitted."] = None,
    patience: Annotated[
        int | None, "Stop after so many epochs with no gain; else half of all."
    ] = None,
    batch: Annotated[int, "Hemispheres in each network's step."] = Settings.batch,
    learning_rate: Annotated[float, "The highest learning rate."] = Settings.learning_rate,
    rotation: Annotated[float, "Typical random rotation, in degrees."] = Settings.rotation,
    warp: Annotated[float, "Typical random warp, in degrees."] = Settings.warp,
    bend: Annotated[float, "Typical random bend, as a share of the radius."] = Settings.bend,
    mixing: Annotated[float, "Share of the hemispheres patched with another."] = Settings.mixing,
    seed: Annotated[int, "Seed of the split, the weights and the augmentation."] = 0,
    device: Device = "cpu",
    work_dir: Annotated[
        str | None, "Folder that keeps registrations and checkpoints for later runs."
    ] = None,
) -> TrainedUnet:
    """Train a spherical U-Net to parcellate or to predict a map, and score it on held-out people.

    After an interruption, the same command goes on from its last checkpoint.
    """
    require_torch()

    from morphosphere.io import write_table
    from morphosphere.io.fsaverage import LEVELS
    from morphosphere.parcellation.model import usable_device
    from morphosphere.studies.parcellation import held_out_scores as scoring
    from morphosphere.studies.parcellation.examples import TrainingCohort
    from morphosphere.studies.parcellation.resuming import forget_work, lasting_folder
    from morphosphere.studies.parcellation.stored_models import save_surface_model
    from morphosphere.studies.parcellation.tables import read_training_table
    from morphosphere.studies.parcellation.training import train_model

    schedule = (members, epochs, patience, batch, learning_rate, rotation, warp, bend, mixing, seed)
    settings = Settings(network, pooling, *schedule, usable_device(device))
    rows, parts, classifies = listed = read_training_table(table, target, held_out, seed)
    work = Path(work_dir).expanduser() if work_dir else lasting_folder(out_dir)
    cohort = TrainingCohort(listed, LEVELS[density], features, names, template, work)
    model, training = train_model(cohort, settings, work)
    scores = scoring.held_out_scores(model, cohort, device)
    means = scoring.mean_scores(scores)
    scored_on = "test" if "test" in means else "validation"
    fits = list(zip(rows, cohort.scores, strict=True))
    parcels = [(p.key, p.name, s) for s, some in model.definition.parcels.items() for p in some]
    trained = TrainedUnet(
        model=save_surface_model(out_dir, model, {"People": len(parts), "HeldOut": means}),
        lookup=write_table(out_dir / "labels.tsv", ("index", "name", "hemi"), parcels)
        if classifies
        else None,
        validation=scoring.write_scores(out_dir / "validation.tsv", scores),
        history=write_table(
            out_dir / "history.tsv",
            ("epoch", "loss", "validation_dice" if classifies else "validation_mae"),
            [(number, *epoch) for number, epoch in enumerate(training.history, 1)],
        ),
        split=write_table(
            out_dir / "split.tsv",
            ("surface", "person", "hemi", "split", "registration_score"),
            [(row.name, row.person, row.hemi, parts[row.person], fit) for row, fit in fits],
        ),
        hemispheres=len(rows),
        people=len(parts),
        epochs=len(training.history),
        best_epoch=training.best_epoch,
        scored_on=scored_on,
        **{name: means.get(scored_on, {}).get(name) for name in ("dice", "mae", "mre")},
        poorly_registered=", ".join(cohort.poorly_registered) or "none",
    )
    if not work_dir:
        forget_work(work)
    return trained
