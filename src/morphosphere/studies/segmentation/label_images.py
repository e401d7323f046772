"""Structures and their boundaries, read from files. Consecutive nodes decode an image once."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.volume import Volume
from morphosphere.io.files import file_digest, naming
from morphosphere.io.images import is_volume
from morphosphere.io.lookup import (
    ASEG,
    is_aseg,
    is_number,
    label_numbers,
    lookup_beside,
    read_lookup,
)
from morphosphere.io.nrrd import Segment
from morphosphere.io.volumes import check_label_header, read_label_map, read_layers
from morphosphere.surface.meshing.tracings import traced_boundary

_TISSUE_CLASSES = {1, 2, 3}
_MOST_LISTED = 60


class ChosenLabels(NamedTuple):
    """The union of some labels on the image's grid, and those of them that have no voxel."""

    voxels: Volume
    absent: list[int]


def label_map(image: Path) -> Volume:
    """The decoded image, which is shared and so read-only."""
    check_label_header(image)
    return _decoded(image, file_digest(image))


def structure(image: Path, labels: list[str], lookup: Path | None) -> ChosenLabels:
    """Labels chosen by number or name. At least one of them must be present."""
    if not labels:
        raise InputError(f"say which labels of {image} to use, by number or name, with --labels.")
    if segments := check_label_header(image).segments:
        return _of_segments(image, segments, labels, lookup)
    names = _names(image, labels, lookup)
    with naming(lookup or image):
        numbers = label_numbers(labels, names)
    volume = label_map(image)
    mask, absent = None, []
    for number in numbers:
        if not (found := volume.labels == number).any():
            absent.append(number)
        else:
            mask = found if mask is None else np.logical_or(mask, found, out=mask)
    if mask is None:
        raise InputError(_absence(image, numbers, volume, names))
    return ChosenLabels(volume.with_values(mask), absent)


def boundary_points(
    path: Path, labels: list[str] | None, lookup: Path | None
) -> tuple[Floats, Floats | None]:
    """Points and normals, from the tracings in a label map."""
    if not is_volume(path):
        raise InputError("labels and lookup apply to a label map, not to a table of points.")
    return traced_boundary(structure(path, labels or [], lookup).voxels)


def _of_segments(
    image: Path, segments: list[Segment], labels: list[str], lookup: Path | None
) -> ChosenLabels:
    """Slicer numbers segments as they are drawn, so their own names come before a table's."""
    table, layers = read_lookup(lookup) if lookup else {}, read_layers(image)
    with naming(image):
        chosen = [one for label in labels for one in _segments_called(label, segments, table)]
    mask, absent = np.zeros_like(layers[0].labels, bool), []
    for segment in chosen:
        mask |= (found := layers[segment.layer].labels == segment.value)
        if not found.any():
            absent.append(segment.value)
    if not mask.any():
        own = some_of((f"{one.value} ({one.name})" for one in segments), _MOST_LISTED)
        raise InputError(f"{image} has no voxel of {some_of(labels)}. Its segments are: {own}.")
    return ChosenLabels(layers[0].with_values(mask), absent)


def _segments_called(label: str, segments: list[Segment], table: dict[int, str]) -> list[Segment]:
    if not is_number(label):
        try:
            places = label_numbers([label], dict(enumerate(one.name for one in segments)))
            return [segments[place] for place in places]
        except InputError:
            if not table:
                raise
    found = []
    for number in label_numbers([label], table):
        if len(own := [one for one in segments if one.value == number]) > 1:
            raise InputError(
                f"{some_of(one.name for one in own)} each have the number {number}, in different "
                "layers. Choose by name."
            )
        found += own or [Segment(label, 0, number)]
    return found


@lru_cache(maxsize=1)
def _decoded(image: Path, _content: str) -> Volume:
    volume = read_label_map(image, compact=True)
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


def _absence(image: Path, numbers: list[int], volume: Volume, names: dict[int, str]) -> str:
    def listed(some: list[int]) -> str:
        return some_of((f"{n} ({names[n]})" if n in names else n for n in some), _MOST_LISTED)

    present = [int(number) for number in np.unique(volume.labels) if number]
    message = (
        f"{image} has no voxel of label {listed(numbers)}. It has: {listed(present) or 'none'}."
    )
    if "_dseg." in image.name and set(present) == _TISSUE_CLASSES:
        message += " Those look like tissue classes; sMRIPrep puts structures in desc-aseg_dseg."
    return message
