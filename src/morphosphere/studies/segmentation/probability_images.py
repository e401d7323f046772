"""A structure's probability and its rivals', read from a file. Consecutive nodes decode it once."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.volume import Volume
from morphosphere.io.files import file_digest, naming
from morphosphere.io.images import each_channel, read_header
from morphosphere.io.lookup import label_numbers, read_lookup
from morphosphere.studies.segmentation.label_images import label_map

# As far as the cubic interpolation of a boundary reaches.
_MARGIN_VOXELS = 3
_ROUNDING = 0.02
_LEAST_AGREEMENT = 0.5


class Contest(NamedTuple):
    """In a box of voxels: the probability of a structure, and the largest of anything else."""

    own: Floats
    rival: Floats
    affine: Floats


def contest(
    path: Path, image: Path, mask: Volume, labels: list[str], lookup: Path | None
) -> Contest:
    """Of the union of some labels, which fill ``mask`` in the label map ``image``."""
    if lookup is None:
        raise InputError("--probabilities needs --lookup, whose rows say which volume is which.")
    names, count = read_lookup(lookup), read_header(path, channels=True).channels
    order = [0, *(number for number in names if number)]
    if count != len(order):
        raise InputError(
            f"{path} has {count} volumes, but needs one for the background and one for each of "
            f"the {len(order) - 1} labels of {lookup}."
        )
    with naming(lookup):
        numbers = label_numbers(labels, names)
    if unknown := [number for number in numbers if number not in order[1:]]:
        raise InputError(f"{lookup} has no label {some_of(unknown)}, so {path} has no such volume.")
    found = _decoded(path, image, file_digest(path), file_digest(image))
    places = mask.places()
    found = found.cropped(_box_around(places, found))
    is_own = np.isin(order, numbers)
    own, rival = found.values[..., is_own].sum(axis=-1), found.values[..., ~is_own].max(axis=-1)
    if found.with_values(own > rival).covers(places).mean() < _LEAST_AGREEMENT:
        raise InputError(
            f"{path} does not make {some_of(labels)} likeliest where {image} has it. Give the "
            "labels, probabilities and lookup table of one run of segment."
        )
    return Contest(own, rival, found.affine)


@lru_cache(maxsize=1)
def _decoded(path: Path, image: Path, *_contents: str) -> Volume:
    """Only the part around the labels, since the probabilities of a whole head are large."""
    header, labels = read_header(path, channels=True), label_map(image)
    labelled = labels.cropped(bounding_box(labels.values != 0)).support()
    whole = Volume(np.broadcast_to(0, header.grid), header.affine)
    box = _box_around(labelled.places(), whole)
    part = whole.cropped(box)
    values = np.empty((*part.grid, header.channels), np.float32, order="F")
    for channel, volume in enumerate(each_channel(path, header, range(header.channels))):
        values[..., channel] = volume[box]
    if not (values.min() >= -_ROUNDING and np.abs(values.sum(axis=-1) - 1).max() <= _ROUNDING):
        raise InputError(f"{path} holds no probabilities: in each voxel, they must add up to 1.")
    return part.with_values(values)


def _box_around(points: Floats, volume: Volume) -> tuple[slice, ...]:
    """It is never empty, even if the points lie outside the volume."""
    indices, last = np.rint(volume.indices_of(points)).astype(int), np.array(volume.grid) - 1
    starts = np.clip(indices.min(axis=0) - _MARGIN_VOXELS, 0, last)
    stops = np.clip(indices.max(axis=0) + _MARGIN_VOXELS, 0, last) + 1
    return tuple(map(slice, starts, stops))
