"""Tables of registrations, and of what their consensus says about them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.itk import read_affine, write_affine
from morphosphere.io.tables import write_table
from morphosphere.manifolds.product import RigidMotions
from morphosphere.registration.consensus import Consensus, components
from morphosphere.studies.listed_files import read_listed
from morphosphere.studies.points.files import read_vectors
from morphosphere.studies.points.sets import points_named

_CENTRE = ("centre_x", "centre_y", "centre_z")


class Registrations(NamedTuple):
    """``pairs`` (n, 2) count the fixed and the moving image of each matrix in ``images``."""

    images: list[str]
    pairs: Integers
    matrices: Floats
    centres: Floats | None
    methods: list[str]


def read_registrations(path: Path) -> Registrations:
    """Images are sorted by name, and a row that is listed twice counts once."""
    table, listed = read_listed(path, "path", "fixed", "moving")
    located = any(map(table.find, _CENTRE))
    needed = ["fixed", "moving", "path", *filter(table.find, ["method"])]
    rows = list({tuple(row[name] for name in needed): row for row in listed}.values())
    if not len(table := table.rows([row.index for row in rows])):
        raise InputError(f"{path} lists no registration.")
    images, pairs = np.unique(
        np.array([table["fixed"], table["moving"]], str).T, return_inverse=True
    )
    if (same := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"{table.places[same.argmax()]}: an image is registered to itself.")
    if len(apart := images[components(pairs, len(images)) > 0]):
        raise InputError(f"no chain of registrations joins {images[0]} to {some_of(apart)}.")
    files = [row.file("path") for row in rows]
    with points_named([f"{file} is not rigid: it" for file in files]):
        matrices = RigidMotions(3).checked([read_affine(file) for file in files])
    centres = read_vectors(table, _CENTRE) if located else None
    methods = [row.get("method") or "all" for row in rows]
    return Registrations(images.tolist(), pairs, matrices, centres, methods)


def write_transforms(out_dir: Path, images: Sequence[str], transforms: Floats) -> Path:
    """An ITK file from the first image to each, and the table that lists them."""
    files = [
        write_affine(out_dir / f"{n + 1}_xfm.txt", own).name for n, own in enumerate(transforms)
    ]
    rows = ([images[0], image, file] for image, file in zip(images, files, strict=True))
    return write_table(out_dir / "transforms.tsv", ["fixed", "moving", "path"], rows)


def write_accuracy(path: Path, found: Consensus) -> Path:
    """A row for each method, in degrees and mm."""
    rows = ([name, math.degrees(turn), *rest] for name, (turn, *rest) in found.accuracy.items())
    return write_table(path, ["method", "rotation_degrees", "translation_mm", "success"], rows)


def summary(found: Consensus) -> str:
    """Each method's accuracy, in one line."""
    return "; ".join(
        f"{name} has too few loops to judge"
        if math.isnan(own.rotation)
        else f"{name} {math.degrees(own.rotation):.2g} degrees, {own.translation:.2g} mm, "
        f"{own.success:.0%} succeeded"
        for name, own in found.accuracy.items()
    )


def write_errors(
    path: Path, images: Sequence[str], pairs: Integers, methods: Sequence[str], found: Consensus
) -> Path:
    """Each registration's distance from the consensus, and the verdict on it."""
    columns = {
        "registration": range(1, len(pairs) + 1),
        "fixed": [images[index] for index in pairs[:, 0]],
        "moving": [images[index] for index in pairs[:, 1]],
        "method": methods,
        "rotation_degrees": np.degrees(found.errors[:, 0]),
        "translation_mm": found.errors[:, 1],
        "mahalanobis_squared": found.mahalanobis,
        "verdict": np.select([found.checked, found.inlier], ["agrees", "unchecked"], "failed"),
    }
    return write_table(path, list(columns), zip(*columns.values(), strict=True))


def write_loops(path: Path, found: Consensus) -> Path:
    """How far each loop of registrations is from closing. They count from 1."""
    rows = (
        [
            *(index + 1 if index >= 0 else None for index in members),
            math.degrees(turn),
            shift,
            sum(index >= 0 and not found.inlier[index] for index in members),
        ]
        for members, (turn, shift) in zip(*(part.tolist() for part in found.loops), strict=True)
    )
    header = ["first", "second", "third", "rotation_degrees", "translation_mm", "failed"]
    return write_table(path, header, rows)
