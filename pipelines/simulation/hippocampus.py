"""A study of hippocampal shape: traced scans to learn from, and new ones with a planted dent."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from morphosphere.core.arrays import Floats, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.files import replacing
from morphosphere.io.images import read_image, write_image
from morphosphere.io.tables import write_table
from morphosphere.io.volumes import read_label_map
from morphosphere.pipelines.simulation.beans import bean_scan, voxel_centres
from morphosphere.pipelines.simulation.people import (
    made_up_person,
    start_dataset,
    write_participants,
)

DENT_MM, DENT_DEVIATION_MM = 3.0, 5.0
TRACED = 10
_HEAD, _UP = 1, np.array([0.0, 0.0, 1.0])
_PHANTOM_GRID = (26, 34, 22)

Traced = tuple[Volume, Volume]


def simulate_hippocampus(
    bids_dir: Path, people: int = 24, seed: int = 0, decathlon: Path | None = None
) -> None:
    """The scans are those of the Decathlon's ``Task04_Hippocampus`` folder, or else phantoms.

    Nobody is both learned from and studied. Groups, ages and sexes are made up.
    """
    generator, count = np.random.default_rng(seed), TRACED + people
    if decathlon:
        scans = (_read_traced(path) for path in _one_scan_each(decathlon, count))
        start_dataset(bids_dir, "Real hippocampi, with made-up groups and a planted dent")
    else:
        scans = (bean_scan(generator, _PHANTOM_GRID, varied=True) for _ in range(count))
        start_dataset(bids_dir, "Simulated hippocampi: no real people")
    _write_training(bids_dir / "sourcedata" / "traced", scans)
    cohort = [made_up_person(index, generator) for index in range(people)]
    for person, scan in zip(cohort, scans, strict=True):
        name = person.participant_id
        image, labels = dented(*scan) if person.is_patient else scan
        _write(bids_dir / name / "anat" / f"{name}_T1w.nii.gz", image)
        _write(bids_dir / "sourcedata" / "truth" / f"{name}.nii.gz", labels)
    write_participants(bids_dir, cohort)


def dented(image: Volume, labels: Volume) -> Traced:
    """Press the top of the hippocampal head down, and the tissue around it too."""
    head = Volume(labels.values == _HEAD, labels.affine).places()
    column = head[row_norm(head[:, :2] - head[:, :2].mean(axis=0)) < 2]
    top = np.r_[column[:, :2].mean(axis=0), column[:, 2].max()]
    points = voxel_centres(image.grid, image.affine).reshape(-1, 3)
    depth = DENT_MM * np.exp(-0.5 * (row_norm(points - top) / DENT_DEVIATION_MM) ** 2)
    origins = points + depth[:, None] * _UP
    return _sampled(image, origins, order=3), _sampled(labels, origins, order=0)


def _sampled(volume: Volume, points: Floats, order: int) -> Volume:
    values = map_coordinates(
        volume.values, volume.indices_of(points).T, order=order, mode="nearest"
    )
    return Volume(values.reshape(volume.grid), volume.affine)


def _one_scan_each(folder: Path, count: int) -> list[Path]:
    """Cases 2k - 1 and 2k appear to be the two sides of one person."""
    cases = {
        (int(number[1]) + 1) // 2: path
        for path in sorted(folder.glob("imagesTr/*"))
        if (number := re.fullmatch(r"hippocampus_(\d+)\.nii\.gz", path.name))
    }
    if len(cases) < count:
        raise InputError(
            f"{folder / 'imagesTr'} holds scans of {len(cases)} people, and {count} are needed. "
            "Give the unpacked Task04_Hippocampus folder of the Medical Segmentation Decathlon."
        )
    return list(cases.values())[:count]


def _read_traced(path: Path) -> Traced:
    image, tracing = read_image(path), read_label_map(path.parents[1] / "labelsTr" / path.name)
    return Volume(image.values.astype(float), image.affine), tracing


def _write_training(folder: Path, scans: Iterator[Traced]) -> None:
    rows = [(f"scan{k:02}.nii.gz", f"labels{k:02}.nii.gz", f"traced{k:02}") for k in range(TRACED)]
    for *names, _ in rows:
        for name, volume in zip(names, next(scans), strict=True):
            _write(folder / name, volume)
    write_table(folder / "scans.tsv", ("image", "labels", "person"), rows)


def _write(path: Path, volume: Volume) -> None:
    with replacing(path) as temporary:
        write_image(temporary, volume)
