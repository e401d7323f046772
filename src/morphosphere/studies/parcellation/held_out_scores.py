"""Score a surface model on the native vertices of the people that it was not trained on."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.labels import dice
from morphosphere.io.surfaces import read_labels, read_surface
from morphosphere.io.tables import write_table
from morphosphere.parcellation.classes import as_classes
from morphosphere.parcellation.prediction import regress
from morphosphere.parcellation.scores import errors
from morphosphere.studies.parcellation.examples import TrainingCohort, true_values
from morphosphere.studies.parcellation.stored_models import SurfaceModel
from morphosphere.studies.parcellation.tables import SurfaceRow
from morphosphere.surface.masks import is_cortex


class Score(NamedTuple):
    """``index`` and ``region`` are None for regression."""

    surface: str
    person: str
    hemi: str
    split: str
    index_: int | None
    region: str | None
    measure: str
    value: float


def held_out_scores(model: SurfaceModel, cohort: TrainingCohort, device: str) -> list[Score]:
    """Dice for each region, or the errors of a map, for each held-out hemisphere."""
    return [
        Score(row.name, row.person, row.hemi, part, *score)
        for row, example in zip(cohort.table.rows, cohort.examples, strict=True)
        if (part := cohort.table.parts[row.person]) != "train"
        for score in _scores(model, cohort, row, example.features, device)
    ]


def mean_scores(scores: list[Score]) -> dict[str, dict[str, float]]:
    """By split and measure."""
    values: dict[str, dict[str, list[float]]] = {}
    for score in scores:
        values.setdefault(score.split, {}).setdefault(score.measure, []).append(score.value)
    return {
        part: {measure: float(np.mean(some)) for measure, some in measures.items()}
        for part, measures in sorted(values.items())
    }


def write_scores(path: Path, scores: list[Score]) -> Path:
    """A row for each score."""
    return write_table(path, [name.rstrip("_") for name in Score._fields], scores)


def _scores(
    model: SurfaceModel, cohort: TrainingCohort, row: SurfaceRow, features: Floats, device: str
) -> Iterator[tuple[int | None, str | None, str, float]]:
    points = cohort.placed(row).points
    if not model.network.classifies:
        found = regress(model.network, features, points, device)
        absolute, relative = errors(found, true_values(row, read_surface(row.surface)))
        yield from [(None, None, "mae", absolute), (None, None, "mre", relative)]
        return
    labels, _ = model.labels(features, points, row.hemi, device)
    pair = (labels.keys, read_labels(row.target, hemi=row.hemi).keys)
    ours, theirs = (as_classes(keys, cohort.classes[row.hemi]) for keys in pair)
    overlaps = dice(ours, theirs, model.network.prior.shape[1])
    for key, name, _, number in model.definition.parcels[row.hemi]:
        if is_cortex(name) and np.isfinite(overlaps[number]):
            yield key, name, "dice", float(overlaps[number])
