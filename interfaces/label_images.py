"""Structures chosen from a label map, which consecutive nodes decode only once."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import file_digest, naming
from morphosphere.io.lookup import (
    ASEG,
    is_aseg,
    is_number,
    label_numbers,
    lookup_beside,
    read_lookup,
)
from morphosphere.io.volumes import LabelVolume, check_label_header, read_label_map
from morphosphere.surface.meshing.voxels import Voxels

_TISSUE_CLASSES = {1, 2, 3}
_MOST_LISTED = 60


def label_map(image: Path) -> LabelVolume:
    """The decoded image, which is shared and so read-only."""
    check_label_header(image)
    return _decoded(image, file_digest(image))


def structure(image: Path, labels: list[str], lookup: Path | None) -> Voxels:
    """The union of the labels, on the image's grid. At least one of them must be present."""
    if not labels:
        raise InputError("labels must give at least one number or name.")
    names = _names(image, labels, lookup)
    with naming(lookup or image):
        numbers = label_numbers(labels, names)
    volume = label_map(image)
    mask = np.zeros_like(volume.labels, bool)
    for number in numbers:
        mask |= volume.labels == number
    if not mask.any():
        raise InputError(_absence(image, numbers, volume, names))
    return Voxels(mask, volume.affine)


@lru_cache(maxsize=1)
def _decoded(image: Path, _content: str) -> LabelVolume:
    volume = read_label_map(image)
    volume.labels.flags.writeable = volume.affine.flags.writeable = False
    return volume


def _names(image: Path, labels: list[str], lookup: Path | None) -> dict[int, str]:
    if lookup:
        return read_lookup(lookup)
    if is_aseg(image):
        return ASEG
    if named := [label for label in labels if not is_number(label)]:
        beside = lookup_beside(image)
        raise InputError(
            f"{image} is not named as a FreeSurfer aseg, so the number of {named[0]!r} is unknown. "
            f"Give numbers, or pass --lookup {beside or 'with a table of its labels'}."
        )
    return {}


def _absence(image: Path, numbers: list[int], volume: LabelVolume, names: dict[int, str]) -> str:
    def listed(some: list[int]) -> str:
        return some_of((f"{n} ({names[n]})" if n in names else n for n in some), _MOST_LISTED)

    present = [int(number) for number in np.unique(volume.labels) if number]
    message = (
        f"{image} has no voxel of label {listed(numbers)}. It has: {listed(present) or 'none'}."
    )
    if "_dseg." in image.name and set(present) == _TISSUE_CLASSES:
        message += " Those look like tissue classes; sMRIPrep puts structures in desc-aseg_dseg."
    return message
