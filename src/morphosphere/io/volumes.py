"""Label maps in NIfTI, MGH and NRRD files."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.volume import Volume
from morphosphere.io.files import decoded_once, reading
from morphosphere.io.images import Header, read_header
from morphosphere.io.voxel_files import stored_runs

_ROUNDING = 1e-3
_SAMPLE_VOXELS = 200_000
_FEW_VALUES = 50
_MOST_CHANGING = 0.6
# A run of voxels stays in the CPU's cache while it is unpacked, checked and converted.
_RUN = 1 << 18


def check_label_header(path: Path) -> Header:
    """Refuse what the header alone shows to be no usable label map."""
    return read_header(path, "a label map")


def read_label_map(path: Path | str, *, compact: bool = False) -> Volume:
    """Labels stored as floats become integers, and axes of length 1 after the third are dropped.

    The layers of a segmentation from Slicer are joined, if no two share a number or a voxel.
    A ``compact`` map has integers just wide enough for its labels, so do no arithmetic in them.
    """
    header = check_label_header(path := Path(path))
    first, *others = read_layers(path, compact=compact)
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


def shared_label_map(path: Path) -> Volume:
    """A compact map that is read-only, since the steps of one scan decode it once."""
    check_label_header(path)
    return _shared(path)


def read_layers(path: Path, *, compact: bool = False) -> list[Volume]:
    """One for an ordinary label map. Slicer adds layers where segments overlap."""
    header = check_label_header(path)
    with reading(path, "a label map"):
        labels = _whole_numbers(header, compact).reshape((*header.grid, -1), order="F")
        _refuse_intensities(labels[..., 0])
        return [Volume(labels[..., layer], header.affine) for layer in range(header.channels)]


def segment_names(path: Path) -> dict[int, str]:
    """The names that a label map gives to its own numbers, as only Slicer's do."""
    return {segment.value: segment.name for segment in check_label_header(path).segments}


@partial(decoded_once, lasting=True)
def _shared(path: Path) -> Volume:
    volume = read_label_map(path, compact=True)
    volume.labels.flags.writeable = volume.affine.flags.writeable = False
    return volume


def _whole_numbers(header: Header, compact: bool) -> Integers:
    """All of a file's values, in one row."""
    labels: Integers = np.zeros(math.prod(header.layout.shape), np.uint8)
    wrong, example = 0, 0.0
    for index, values in enumerate(stored_runs(header.layout, _RUN)):
        run, others = _rounded(values)
        if len(others):
            wrong, example = wrong + len(others), example or others[0]
        kind = _narrowest(run) if compact else run.dtype
        if not (index or compact):
            labels = np.zeros(len(labels), kind)
        elif not np.can_cast(kind, labels.dtype):
            labels = labels.astype(kind)
        labels[index * _RUN : (index + 1) * _RUN] = run
    if wrong:
        raise InputError(
            f"is not a label map: {wrong:,} voxels hold values such as "
            f"{example:.6g}, where whole numbers are needed. Threshold a probability "
            "map first, and resample labels with nearest-neighbour interpolation."
        )
    return labels


def _rounded(values: Any) -> tuple[Integers, Any]:
    """As integers, and those of the values that are near to none."""
    if values.dtype.kind != "f":
        return np.asarray(values, values.dtype.newbyteorder("=")), ()
    with np.errstate(invalid="ignore"):
        labels: Integers = values.astype(np.int32)
        if not (inexact := labels != values).any():
            return labels, ()
        # SPM marks the background with NaN, and a scale factor leaves rounding errors.
        rest = np.nan_to_num(values[inexact].astype(float))
        labels[inexact] = whole = np.rint(rest)
    return labels, rest[(np.abs(rest - whole) > _ROUNDING) | (np.abs(whole) >= 2**31)]


def _narrowest(labels: Integers) -> np.dtype[Any]:
    """Each of these types holds all that the ones before it do."""
    least, most = labels.min(), labels.max()
    for kind in ("uint8", "int16", "int32"):
        if np.iinfo(kind).min <= least and most <= np.iinfo(kind).max:
            return np.dtype(kind)
    return np.dtype(np.int64)


def _refuse_intensities(labels: Integers) -> None:
    """Scans are often stored as integers too; unlike labels, they change from voxel to voxel."""
    flat = labels.ravel(order="K")
    step = max(1, flat.size // _SAMPLE_VOXELS) | 1
    here, beside = flat[:-1:step], flat[1::step]
    count, labelled = 1 + np.count_nonzero(np.diff(np.sort(here))), here != 0
    if count > _FEW_VALUES and (here != beside)[labelled].mean() > _MOST_CHANGING:
        raise InputError(
            f"looks like a scan, not a label map: it has {count:,} or more different values, "
            "which change from voxel to voxel. Give its segmentation."
        )
