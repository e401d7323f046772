"""The scans that a training table lists, and the tables of their held-out scores."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.files import naming
from morphosphere.io.images import on_grid, read_header, read_image
from morphosphere.io.tables import write_table
from morphosphere.io.volumes import read_label_map, segment_names
from morphosphere.segmentation.cohort import LabelledScan
from morphosphere.segmentation.training import TrainedSegmentation
from morphosphere.segmentation.validation import HeldOut
from morphosphere.stats.people import visit_of
from morphosphere.studies.listed_files import read_listed

_COLUMNS = ("image", "labels", "person")
_SCORES = (
    "dice",
    "dice_without_prior",
    "surface_distance_mm",
    "hausdorff95_mm",
    "volume_mm3",
    "true_volume_mm3",
)


def labelled_scans(table: Path) -> tuple[list[LabelledScan], list[Path]]:
    """The scans and their label maps' paths, in an order that the table's does not change."""
    found: set[tuple[str, str, str]] = set()
    names: dict[int, tuple[str, str]] = {}
    for row in read_listed(table, *_COLUMNS)[1]:
        image, labels, person = (row[column] for column in _COLUMNS)
        read_header(table.parent / image)
        for number, name in segment_names(table.parent / labels).items():
            if (first := names.setdefault(number, (name, labels)))[0].casefold() != name.casefold():
                raise InputError(
                    f"label {number} is {first[0]!r} in {first[1]}, but {name!r} in {labels}. "
                    "Number the segments alike in all files."
                )
        found.add((image, labels, visit_of(person).person))
    listed = sorted(found)
    scans = [
        LabelledScan(image, person, partial(_read, table.parent / image, table.parent / labels))
        for image, labels, person in listed
    ]
    return scans, [table.parent / labels for _, labels, _ in listed]


def _read(image: Path, labels: Path) -> tuple[Volume, Volume]:
    scan, traced = read_image(image), read_label_map(labels)
    with naming(labels):
        return scan, on_grid(traced, scan.grid, scan.affine, str(image))


def mean_scores(held_out: Sequence[HeldOut]) -> dict[str, Floats]:
    """Each score's mean over scans, for each region, and last over the regions."""
    by_region = _mean(np.array([_scores(scan) for scan in held_out]))
    return dict(zip(_SCORES, np.vstack([by_region, _mean(by_region)]).T, strict=True))


def write_summary(path: Path, trained: TrainedSegmentation) -> Path:
    """Each region's mean scores, and their mean in the last row."""
    model, means = trained.model, mean_scores(trained.held_out)
    regions = [*model.labels[1:].tolist(), None], [*model.names[1:], "mean"]
    rows = zip(*regions, *(column.tolist() for column in means.values()), strict=True)
    return write_table(path, ("index", "name", *_SCORES), rows)


def write_validation(
    path: Path, scans: Sequence[LabelledScan], trained: TrainedSegmentation
) -> Path:
    """The scores and flags of each region in each scan."""

    def rows() -> Iterator[list[object]]:
        model = trained.model
        for scan, held_out in zip(scans, trained.held_out, strict=True):
            flags = model.norms.flags(held_out.measures, held_out.volumes, model.names[1:])
            flags += ["left out of training"] if scan.name in trained.unlike else []
            about = [scan.name, scan.person, held_out.fold + 1]
            for index, scores in enumerate(_scores(held_out).tolist(), 1):
                region = [model.labels[index], model.names[index]]
                yield [*about, *region, *scores, "; ".join(flags) or None]

    return write_table(
        path, ("image", "person", "fold", "index", "name", *_SCORES, "flags"), rows()
    )


def _scores(scan: HeldOut) -> Floats:
    columns = [scan.dice, scan.dice_without_prior, scan.distances, scan.volumes, scan.true_volumes]
    return np.column_stack(columns)


def _mean(values: Floats) -> Floats:
    """Over the first axis, without NaN; NaN where there is nothing else."""
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
