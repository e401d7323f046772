"""Label maps in NIfTI, MGH and NRRD files."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.volume import Volume
from morphosphere.io.files import reading
from morphosphere.io.images import Header, read_header
from morphosphere.io.voxel_files import stored_values

_ROUNDING = 1e-3
_SAMPLE_VOXELS = 200_000
_FEW_VALUES = 50
_MOST_CHANGING = 0.6


def check_label_header(path: Path) -> Header:
    """Refuse what the header alone shows to be no usable label map."""
    return read_header(path, "a label map")


def read_label_map(path: Path | str) -> Volume:
    """Labels stored as floats become integers, and axes of length 1 after the third are dropped.

    The layers of a segmentation from Slicer are joined, if no two share a number or a voxel.
    """
    header = check_label_header(path := Path(path))
    first, *others = read_layers(path)
    labels = first.labels
    for other in others:
        numbers = {segment.value for segment in header.segments}
        if len(numbers) < len(header.segments) or ((labels != 0) & (other.labels != 0)).any():
            raise InputError(
                f"{path} has segments that overlap or share a number "
                f"({some_of(segment.name for segment in header.segments)}), where one label for "
                "each voxel is needed. Export them from Slicer as a label map."
            )
        labels = labels + other.labels
    return Volume(labels, header.affine)


def read_layers(path: Path) -> list[Volume]:
    """One for an ordinary label map. Slicer adds layers where segments overlap."""
    header = check_label_header(path)
    with reading(path, "a label map"):
        with stored_values(header.layout) as stored, np.errstate(all="ignore"):
            values = np.asarray(stored).reshape((*header.grid, -1), order="F")
        layers = [_whole_numbers(values[..., layer]) for layer in range(header.channels)]
        _refuse_intensities(layers[0])
        return [Volume(labels, header.affine) for labels in layers]


def segment_names(path: Path) -> dict[int, str]:
    """The names that a label map gives to its own numbers, as only Slicer's do."""
    return {segment.value: segment.name for segment in check_label_header(path).segments}


def _whole_numbers(values: Any) -> Integers:
    if values.dtype.kind != "f":
        return np.asarray(values, values.dtype.newbyteorder("="))
    with np.errstate(invalid="ignore"):
        labels: Integers = values.astype(np.int32)
    inexact = labels != values
    if inexact.any():
        # SPM marks the background with NaN, and a scale factor leaves rounding errors.
        rest = np.nan_to_num(values[inexact].astype(float))
        whole = np.rint(rest)
        if (wrong := (np.abs(rest - whole) > _ROUNDING) | (np.abs(whole) >= 2**31)).any():
            raise InputError(
                f"is not a label map: {wrong.sum():,} voxels hold values such as "
                f"{rest[wrong][0]:.6g}, where whole numbers are needed. Threshold a probability "
                "map first, and resample labels with nearest-neighbour interpolation."
            )
        labels[inexact] = whole
    return labels


def _refuse_intensities(labels: Integers) -> None:
    """Scans are often stored as integers too; unlike labels, they change from voxel to voxel."""
    flat = labels.ravel(order="K")
    step = max(1, flat.size // _SAMPLE_VOXELS) | 1
    here, beside = flat[:-1:step], flat[1::step]
    count, labelled = len(np.unique(here)), here != 0
    if count > _FEW_VALUES and (here != beside)[labelled].mean() > _MOST_CHANGING:
        raise InputError(
            f"looks like a scan, not a label map: it has {count:,} or more different values, "
            "which change from voxel to voxel. Give its segmentation."
        )
