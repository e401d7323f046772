"""How NIfTI, MGH, NRRD and MRtrix files lay out their values, from their first bytes alone.

nibabel's loaders take ten times as long, log their repairs, and trust the sizes in a header.
"""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHHeader
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.images import header_affine, placed, unoriented
from morphosphere.io import mif, nrrd
from morphosphere.io.files import require_content
from morphosphere.io.image_pairs import pair_of
from morphosphere.io.packs import file_size, open_file

MGH_SUFFIXES = (".mgh", ".mgz")
_MOST_DEFLATION = 1032
_LONGEST_FOOTER = 1 << 20
_LATEST_START = 1 << 28
_BYTE_ORDERS: dict[str, Literal["little", "big"]] = {"<": "little", ">": "big"}
_NIFTI_HEADERS: dict[bytes, tuple[Any, str]] = {
    kind.sizeof_hdr.to_bytes(4, order): (kind, sign)
    for kind in (Nifti1Header, Nifti2Header)
    for sign, order in _BYTE_ORDERS.items()
}


class Layout(NamedTuple):
    """``header`` is unrepaired. The values start at byte ``offset`` of ``path``, once unpacked."""

    path: Path
    header: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int
    scaling: tuple[float | None, float | None] = (None, None)

    @property
    def n_bytes(self) -> int:
        """Of the values alone, unpacked."""
        if isinstance(self.header, mif.MifHeader):
            return self.header.n_bytes
        return math.prod(self.shape) * self.dtype.itemsize


def read_layout(path: Path) -> Layout:
    """Raises ValueError for a damaged header, which ``reading`` puts into words."""
    try:
        layout = _layout(path)
    except HeaderDataError as error:
        raise ValueError(error) from error
    if min(layout.shape, default=0) < 1 or layout.offset > _LATEST_START:
        raise ValueError(f"its header gives the shape {layout.shape}, from byte {layout.offset}")
    return layout


def first_bytes(path: Path, count: int) -> bytes:
    """Up to ``count`` bytes, after unpacking if the file is compressed."""
    with _opened(path) as file:
        return bytes(file.read(count))


def require_whole(layout: Layout) -> None:
    """Refuse a file too short for its header's claim, before memory is set aside for that."""
    size, needed = file_size(layout.path), layout.offset + layout.n_bytes
    is_packed = _is_packed(layout.path) or isinstance(layout.header, nrrd.NrrdHeader)
    if needed > size * (_MOST_DEFLATION if is_packed else 1):
        raise InputError(f"is truncated: its {size:,} bytes cannot hold the {needed:,} declared.")


@contextmanager
def stored_values(layout: Layout) -> Iterator[Any]:
    """nibabel's proxy of the values, which reads what is sliced from it."""
    if isinstance(layout.header, nrrd.NrrdHeader):
        yield nrrd.read_nrrd_values(layout.path, layout.header)
        return
    if isinstance(layout.header, mif.MifHeader):
        with _opened(layout.path, igzip.IGzipFile) as file:
            file.seek(layout.offset)
            stored = bytearray(file.read(layout.n_bytes + _LONGEST_FOOTER))
        yield mif.arranged_values(stored, layout.header)
        return
    with _opened(layout.path, igzip.IGzipFile) as file:
        slope, intercept = layout.scaling
        spec = (layout.shape, layout.dtype, layout.offset, slope or 1.0, intercept or 0.0)
        yield ArrayProxy(file, spec, mmap=False)
        # gzip compares its checksum only on reaching the end.
        file.read(_LONGEST_FOOTER)


def stored_runs(layout: Layout, length: int) -> Iterator[Any]:
    """The values with the first index running fastest, in runs of at most this length."""
    count = math.prod(layout.shape)
    with stored_values(layout._replace(shape=(count,))) as stored:
        flat = stored if isinstance(stored, ArrayProxy) else stored.ravel(order="F")
        for start in range(0, count, length):
            with np.errstate(all="ignore"):
                run = flat[start : start + length]
            yield run


def affine_in_mm(layout: Layout) -> Floats:
    """From indices to scanner RAS. A file that does not give its orientation is refused."""
    if isinstance(layout.header, nrrd.NrrdHeader | mif.MifHeader):
        return placed(layout.header.affine)
    return placed(header_affine(layout.header))


def _is_packed(path: Path) -> bool:
    return path.name.lower().endswith((".gz", ".mgz"))


@contextmanager
def _opened(path: Path, unpacker: Any = gzip.GzipFile) -> Iterator[Any]:
    """ISA-L unpacks several times as fast, but reads far ahead, so it does not suit a header."""
    with open_file(path) as file:
        yield unpacker(fileobj=file) if _is_packed(path) else file


def _layout(path: Path) -> Layout:
    if path.name.lower().endswith(mif.SUFFIXES):
        with _opened(path) as file:
            own = mif.read_mif_header(file)
        return Layout(path, own, own.shape, own.dtype, own.offset)
    if path.name.lower().endswith(nrrd.SUFFIX):
        header = nrrd.read_nrrd_header(path)
        return Layout(path, header, header.shape, header.dtype, 0)
    if pair := pair_of(path):
        for file in pair:
            require_content(file, text=file == pair[1])
        return _nifti(pair[1], first_bytes(pair[0], Nifti2Header.sizeof_hdr), is_pair=True)
    start = first_bytes(path, Nifti2Header.sizeof_hdr)
    return (_mgh if path.name.lower().endswith(MGH_SUFFIXES) else _nifti)(path, start)


def _mgh(path: Path, start: bytes) -> Layout:
    # FreeSurfer keeps an intent code in the upper bytes of the version: 257 marks labels.
    if len(start) < DATA_OFFSET or start[3] != 1:
        raise ValueError("it has no MGH header")
    header = MGHHeader(start[:DATA_OFFSET], check=False)
    # nibabel raises the flag when it makes up an orientation.
    header["goodRASFlag"] = int.from_bytes(start[28:30], signed=True)
    shape = tuple(map(int, header.get_data_shape()))
    return Layout(path, header, shape, header.get_data_dtype(), DATA_OFFSET)


def _nifti(path: Path, start: bytes, *, is_pair: bool = False) -> Layout:
    kind, byte_order = _NIFTI_HEADERS.get(start[:4], (None, None))
    if kind is None or len(start) < kind.sizeof_hdr:
        raise ValueError("it has no NIfTI header")
    header = kind(start[: kind.sizeof_hdr], byte_order, check=False)
    if header["magic"].item() not in (kind.single_magic, kind.pair_magic):
        if is_pair:
            raise unoriented("an Analyze header, with no orientation that programs agree on")
        raise ValueError("its header is Analyze's or is damaged")
    offset = max(header.get_data_offset(), 0 if is_pair else kind.single_vox_offset)
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    return Layout(path, header, shape, dtype, offset, header.get_slope_inter())
