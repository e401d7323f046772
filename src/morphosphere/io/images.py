"""Images in NIfTI, MGH, NRRD and MRtrix files."""

import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.limits import MAX_VALUES, MAX_VOXELS
from morphosphere.core.volume import Volume
from morphosphere.io import image_pairs, mif, nrrd, voxel_files
from morphosphere.io.files import reading
from morphosphere.io.gzip_writing import write_gzip
from morphosphere.io.voxel_files import Layout, stored_values

_SUFFIXES: tuple[str, ...] = (
    ".nii",
    ".nii.gz",
    *voxel_files.MGH_SUFFIXES,
    nrrd.SUFFIX,
    *image_pairs.SUFFIXES,
)
_SUFFIXES += mif.SUFFIXES
_PIECE_VALUES = 1 << 18
_NOTES_MARK = b"morphosphere 1 "


class Header(NamedTuple):
    """A checked image whose values are still on disk."""

    grid: tuple[int, ...]
    channels: int
    affine: Floats
    layout: Layout

    @property
    def notes(self) -> dict[str, Any]:
        """What ``write_image`` was given."""
        with reading(self.layout.path, "an image"):
            start = voxel_files.first_bytes(self.layout.path, self.layout.offset)
            text = start.partition(_NOTES_MARK)[2].decode(errors="replace")
            return dict(json.JSONDecoder().raw_decode(text or "{}")[0])

    @property
    def segments(self) -> list[nrrd.Segment]:
        """Those of a segmentation from 3D Slicer; other images have none."""
        own = self.layout.header
        return own.segments if isinstance(own, nrrd.NrrdHeader) else []

    @property
    def gradient_table(self) -> Floats | None:
        """Rows of x, y, z and b in world axes, if it is an MRtrix image that has them."""
        own = self.layout.header
        return own.scheme if isinstance(own, mif.MifHeader) else None


def is_volume(path: Path) -> bool:
    """By the end of its name alone."""
    return path.name.lower().endswith(_SUFFIXES)


def read_header(path: Path, kind: str = "an image", *, channels: bool = False) -> Header:
    """Refuse what the header alone shows to be unusable. ``kind`` is what messages call it."""
    with reading(path, kind):
        if not is_volume(path):
            raise InputError(f"is not {kind}, whose name ends in {', '.join(_SUFFIXES)}.")
        shape = (layout := voxel_files.read_layout(path)).shape
        grid, count, size = (*shape, 1, 1)[:3], math.prod(shape[3:]), " x ".join(map(str, shape))
        if math.prod(grid) > MAX_VOXELS or math.prod(shape) > MAX_VALUES:
            raise InputError(
                f"has {size} voxels; the limit is {MAX_VOXELS:,} in a volume, and "
                f"{MAX_VALUES:,} in all. Crop it."
            )
        if layout.dtype.kind not in "iuf":
            raise InputError(f"holds {layout.dtype} values, where numbers are needed.")
        affine = voxel_files.affine_in_mm(layout)
        header = Header(grid, count, affine, layout)
        if len(shape) < 2 or (count > 1 and not (channels or header.segments)):
            raise InputError(f"has shape {size}, where one 3D volume is needed.")
        voxel_files.require_whole(layout)
        return header


def read_image(path: Path | str, *, channels: bool = False) -> Volume:
    """float32 values (i, j, k); with ``channels``, (i, j, k, channels)."""
    header = read_header(path := Path(path), channels=channels)
    shape = (*header.grid, header.channels) if channels else header.grid
    with (
        reading(path, "an image"),
        stored_values(header.layout) as stored,
        np.errstate(all="ignore"),
    ):
        if header.segments and header.channels > 1:
            raise InputError("is a segmentation in several layers, where an image is needed.")
        values = np.asarray(stored, np.float32).reshape(shape, order="F")
        if not np.isfinite(values.flat[0]) and not np.isfinite(values).any():
            raise InputError("holds nothing but NaN or infinity. Check the step that made it.")
    return Volume(values, header.affine)


def each_channel(path: Path, header: Header, channels: Iterable[int]) -> Iterator[Floats]:
    """Volumes of a 4D image, one at a time. ``channels`` must rise: isal 1.8 cannot rewind."""
    with reading(path, "an image"), stored_values(header.layout) as stored:
        for channel in channels:
            place = np.unravel_index(channel, stored.shape[3:], order="F")
            yield np.asarray(stored[(..., *map(int, place))], np.float32).reshape(header.grid)


def on_grid(volume: Volume, grid: tuple[int, ...], affine: Floats, other: str) -> Volume:
    """A volume in the axis order of ``other``, whose voxels it must share."""
    if (same := volume.stored_as(grid, affine)) is None:
        own, wanted = (" x ".join(map(str, shape)) for shape in (volume.grid, grid))
        detail = "lie elsewhere" if own == wanted else f"are {own}, not {wanted}"
        raise InputError(f"is not on the grid of {other}: its voxels {detail}. Resample it.")
    return same


def as_nifti(volume: Volume) -> nibabel.Nifti1Image:
    """A nibabel image in scanner coordinates. Floats are stored in 32 bits, and masks in 8."""
    values = volume.values
    stored = {"f": np.float32, "b": np.uint8}.get(values.dtype.kind, values.dtype)
    image = nibabel.Nifti1Image(np.asarray(values, stored), volume.affine, dtype=stored)
    image.set_sform(volume.affine, "scanner")
    image.set_qform(volume.affine, "scanner")
    image.header.set_xyzt_units("mm")
    return image


def write_image(
    path: Path | str, volume: Volume | NibabelImage, notes: Mapping[str, Any] | None = None
) -> Path:
    """Write a NIfTI file, as ``as_nifti`` makes it.

    ``notes`` go into a comment in the header, and so stay with the values.
    """
    path, image = Path(path), as_nifti(as_volume(volume))
    if notes:
        comment = _NOTES_MARK + json.dumps(notes).encode()
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", comment))
    if path.name.lower().endswith(".nii.gz"):
        write_gzip(path, _pieces(image))
    else:
        image.to_filename(path)
    return path


def _pieces(image: Any) -> Iterator[Any]:
    """A NIfTI file's header and then its values, as arrays in the order of the file."""
    image.update_header()
    image.header.set_slope_inter(1, 0)
    image.header.write_to(start := io.BytesIO())
    yield np.frombuffer(start.getvalue().ljust(image.header.get_data_offset(), b"\0"), np.uint8)
    values = np.asarray(image.dataobj, image.get_data_dtype())
    flags: Any = ["external_loop", "buffered"]
    for piece in np.nditer(values, flags, order="F", buffersize=_PIECE_VALUES):
        yield np.array(piece)
