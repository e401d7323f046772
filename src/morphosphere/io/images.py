"""Images in NIfTI and MGH files."""

import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer import mghformat
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.files import reading

MAX_VOXELS = 200_000_000
MAX_VALUES = 8_000_000_000
_MGH_SUFFIXES = (".mgh", ".mgz")
_SUFFIXES = (".nii", ".nii.gz", *_MGH_SUFFIXES)
_NOTES_MARK = b"morphosphere 1 "
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


class Header(NamedTuple):
    """A checked image whose values are still on disk. ``stored`` is nibabel's proxy of them.

    ``notes`` are what ``write_image`` was given.
    """

    grid: tuple[int, ...]
    channels: int
    affine: Floats
    stored: Any
    notes: dict[str, Any]


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def read_header(path: Path, kind: str = "an image", *, channels: bool = False) -> Header:
    """Refuse what the header alone shows to be unusable. ``kind`` is what messages call it."""
    with reading(path, kind):
        if not is_volume(path):
            raise InputError(f"is not {kind}, whose name ends in {', '.join(_SUFFIXES)}.")
        try:
            image = _unread_image(path)
        except (ImageFileError, HeaderDataError, WrapStructError, mghformat.MGHError) as error:
            raise ValueError(error) from error
        shape = tuple(map(int, image.shape))
        grid, count, size = (*shape, 1, 1)[:3], math.prod(shape[3:]), " x ".join(map(str, shape))
        if len(shape) < 2 or min(shape) < 1 or (count > 1 and not channels):
            raise InputError(f"has shape {size}, where one 3D volume is needed.")
        if math.prod(grid) > MAX_VOXELS or math.prod(shape) > MAX_VALUES:
            raise InputError(
                f"has {size} voxels; the limit is {MAX_VOXELS:,} in a volume, and "
                f"{MAX_VALUES:,} in all. Crop it."
            )
        if image.get_data_dtype().kind not in "iuf":
            raise InputError(f"holds {image.get_data_dtype()} values, where numbers are needed.")
        return Header(grid, count, _affine_in_mm(image), image.dataobj, _notes(image))


def read_image(path: Path | str, *, channels: bool = False) -> Volume:
    """float32 values (i, j, k); with ``channels``, (i, j, k, channels)."""
    header = read_header(path := Path(path), channels=channels)
    shape = (*header.grid, header.channels) if channels else header.grid
    with reading(path, "an image"):
        values = np.asarray(header.stored, np.float32).reshape(shape, order="F")
    return Volume(values, header.affine)


def each_channel(path: Path, header: Header, channels: Iterable[int]) -> Iterator[Floats]:
    """Volumes of a 4D image, one at a time. Rising order reads a compressed file only once."""
    for channel in channels:
        with reading(path, "an image"):
            place = np.unravel_index(channel, header.stored.shape[3:], order="F")
            values = np.asarray(header.stored[(..., *map(int, place))], np.float32)
        yield values.reshape(header.grid)


def on_grid(volume: Volume, grid: tuple[int, ...], affine: Floats, other: str) -> Volume:
    """A volume in the axis order of ``other``, whose voxels it must share."""
    if (same := volume.stored_as(grid, affine)) is None:
        own, wanted = (" x ".join(map(str, shape)) for shape in (volume.grid, grid))
        detail = "lie elsewhere" if own == wanted else f"are {own}, not {wanted}"
        raise InputError(f"is not on the grid of {other}: its voxels {detail}. Resample it.")
    return same


def write_image(path: Path, volume: Volume, notes: Mapping[str, Any] | None = None) -> Path:
    """Write a NIfTI image in scanner coordinates. Floats are stored in 32 bits, masks in 8.

    ``notes`` go into a comment in the header, and so stay with the values.
    """
    values = volume.values
    stored = {"f": np.float32, "b": np.uint8}.get(values.dtype.kind, values.dtype)
    image = nibabel.Nifti1Image(np.asarray(values, stored), volume.affine, dtype=stored)
    image.set_sform(volume.affine, "scanner")
    image.set_qform(volume.affine, "scanner")
    image.header.set_xyzt_units("mm")
    if notes:
        comment = _NOTES_MARK + json.dumps(notes).encode()
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", comment))
    image.to_filename(path)
    return path


def _notes(image: Any) -> dict[str, Any]:
    contents = (extension.content for extension in getattr(image.header, "extensions", ()))
    own = (text.removeprefix(_NOTES_MARK) for text in contents if text.startswith(_NOTES_MARK))
    return dict(json.loads(next(own, b"{}").rstrip(b"\0")))


def _unread_image(path: Path) -> Any:
    if not path.name.lower().endswith(_MGH_SUFFIXES):
        return nibabel.load(path, mmap=False, keep_file_open=True)
    # nibabel would decompress the whole file to reach a footer, which is not needed.
    with ImageOpener(str(path)) as file:
        header = mghformat.MGHHeader.from_fileobj(io.BytesIO(file.read(mghformat.DATA_OFFSET)))
    stored = ArrayProxy(str(path), header, mmap=False, keep_file_open=True)
    return nibabel.MGHImage(stored, header.get_affine())


def _affine_in_mm(image: Any) -> Floats:
    affine, header = np.array(image.affine, float), image.header
    if isinstance(header, nibabel.Nifti1Header):
        if not (header["sform_code"] or header["qform_code"]):
            raise InputError(
                "has neither an sform nor a qform, so left cannot be told from right. "
                "Copy the orientation from the image that it was made from."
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
