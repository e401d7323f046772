"""Label maps in NIfTI and MGH files."""

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer import mghformat
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.io.files import reading

MAX_VOXELS = 200_000_000
_MGH_SUFFIXES = (".mgh", ".mgz")
_SUFFIXES = (".nii", ".nii.gz", *_MGH_SUFFIXES)
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_ROUNDING = 1e-3
_SAMPLE_VOXELS = 200_000
_FEW_VALUES = 50
_MOST_CHANGING = 0.6


@dataclass(frozen=True, eq=False)
class LabelVolume:
    """Whole numbers (i, j, k), and the affine (4, 4) from their indices to scanner RAS in mm."""

    labels: Integers
    affine: Floats


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def check_label_header(path: Path) -> None:
    """Refuse what the header alone shows to be no usable label map."""
    with reading(path, "a label map"):
        _opened(path)


def read_label_map(path: Path | str) -> LabelVolume:
    """Labels stored as floats become integers, and axes of length 1 after the third are dropped."""
    path = Path(path)
    with reading(path, "a label map"):
        image, affine = _opened(path)
        labels = _whole_numbers(np.asarray(image.dataobj).reshape(image.shape[:3], order="F"))
        _refuse_intensities(labels)
        return LabelVolume(labels, affine)


def write_label_map(path: Path, volume: LabelVolume) -> Path:
    """Write a NIfTI image in scanner coordinates."""
    image = nibabel.Nifti1Image(volume.labels, volume.affine, dtype=volume.labels.dtype)
    image.set_sform(volume.affine, "scanner")
    image.set_qform(volume.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)
    return path


def _opened(path: Path) -> tuple[Any, Floats]:
    if not is_volume(path):
        raise InputError(f"is not a label map, whose name ends in {', '.join(_SUFFIXES)}.")
    try:
        image = _unread_image(path)
    except (ImageFileError, HeaderDataError, WrapStructError, mghformat.MGHError) as error:
        raise ValueError(error) from error
    shape = tuple(map(int, image.shape))
    size = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape) < 1 or math.prod(shape[3:]) != 1:
        raise InputError(f"has shape {size}, where one 3D volume of labels is needed.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"has {size} voxels; the limit is {MAX_VOXELS:,} in all. Crop it.")
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"holds {image.get_data_dtype()} values, where labels are needed.")
    return image, _affine_in_mm(image)


def _unread_image(path: Path) -> Any:
    if not path.name.lower().endswith(_MGH_SUFFIXES):
        return nibabel.load(path, mmap=False)
    # nibabel would decompress the whole file to reach a footer, which labels do not need.
    with ImageOpener(str(path)) as file:
        header = mghformat.MGHHeader.from_fileobj(io.BytesIO(file.read(mghformat.DATA_OFFSET)))
    return nibabel.MGHImage(ArrayProxy(str(path), header, mmap=False), header.get_affine())


def _affine_in_mm(image: Any) -> Floats:
    affine, header = np.array(image.affine, float), image.header
    if isinstance(header, nibabel.Nifti1Header):
        if not (header["sform_code"] or header["qform_code"]):
            raise InputError(
                "has neither an sform nor a qform, so left cannot be told from right. "
                "Copy the orientation from the image that was labelled."
            )
        both = header["sform_code"] and header["qform_code"]
        if both and np.linalg.det(header.get_sform()) * np.linalg.det(header.get_qform()) < 0:
            raise InputError(
                "has an sform and a qform that are mirror images, so left and right are in doubt. "
                "Set both to the right one."
            )
        affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError("has a singular or undefined affine, so its voxels have no place in mm.")
    return affine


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
