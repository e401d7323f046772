"""Train a surface model on a cohort, saying how far it is and keeping a checkpoint."""

import hashlib
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from morphosphere.io.digests import code_digest
from morphosphere.parcellation.settings import Settings
from morphosphere.parcellation.training import Training, train_network
from morphosphere.studies.parcellation.examples import TrainingCohort, say
from morphosphere.studies.parcellation.folding import coordinate_columns
from morphosphere.studies.parcellation.resuming import Kept
from morphosphere.studies.parcellation.stored_models import SurfaceModel


def train_model(
    cohort: TrainingCohort, settings: Settings, work: Path
) -> tuple[SurfaceModel, Training]:
    """Goes on from a checkpoint in ``work`` only if data, settings and code are the same."""
    examples, validation = cohort.part("train"), cohort.part("validation")
    arrays = [[a for one in part for a in one if a is not None] for part in (examples, validation)]
    data = [[hashlib.sha256(array.tobytes()).hexdigest() for array in part] for part in arrays]
    code = code_digest("morphosphere.parcellation.training")
    coordinates = coordinate_columns(cohort.definition.features)
    kept = Kept(work, "checkpoint", [data, cohort.class_count, coordinates, asdict(settings), code])
    start, first = time.monotonic(), 0
    if resume := kept.read():
        say(f"going on after epoch {(first := len(resume['history']))}")
    measure = "Dice" if cohort.table.classifies else "error"

    def after_epoch(training: Training) -> None:
        kept.write_if_due(training.state)
        done, (loss, score) = len(training.history), training.history[-1]
        left = (time.monotonic() - start) / (done - first) * (training.epochs - done)
        say(
            f"epoch {done} of {training.epochs}: loss {loss:.4f}, validation {measure} "
            f"{score:.4f}, about {left / 60:.1f} min left"
        )

    training = train_network(
        examples, validation, cohort.class_count, settings, after_epoch, resume, coordinates
    )
    kept.write(training.state())
    count = len(training.result.prior)
    coverage = np.mean([np.isfinite(example.target[:count]) for example in examples], axis=0)
    return SurfaceModel(cohort.definition, training.result, cohort.template, coverage), training
