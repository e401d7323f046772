"""Whether a transform's file is whole. ITK takes a lost centre as zero; HDF5 prints pages."""

import struct
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES, require_size

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".hd5", ".he5")
_HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
# Where the superblock gives the file's length, by the superblock's version.
_HDF5_LENGTH_AT = (40, 44, 28, 28)
_MATLAB_HEADER = struct.Struct("<5i")
_MATLAB_WIDTHS = {0: 8, 10: 4}


def require_whole_transform(path: Path) -> None:
    """Raises ValueError for a file of another kind, which ``reading`` then names."""
    if path.suffix in _HDF5_SUFFIXES:
        is_whole = _is_whole_hdf5(path)
    else:
        require_size(MAX_TEXT_BYTES, path.stat().st_size)
        is_whole = (_is_whole_matlab if path.suffix == ".mat" else _is_whole_text)(
            path.read_bytes()
        )
    if not is_whole:
        raise InputError("cannot be read to the end of its transform: it is truncated.")


def _is_whole_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    if not start.startswith(_HDF5_MAGIC):
        raise ValueError("it is not in the format HDF5")
    (length,) = struct.unpack_from("<Q", start, _HDF5_LENGTH_AT[start[len(_HDF5_MAGIC)]])
    return bool(path.stat().st_size >= length)


def _is_whole_matlab(content: bytes) -> bool:
    """Each transform is two columns in MATLAB's format 4: its parameters, then the fixed ones."""
    _refuse_bare_matrix(content)
    place = columns = 0
    while place < len(content):
        kind, rows, width, _, name = _MATLAB_HEADER.unpack_from(content, place)
        if kind not in _MATLAB_WIDTHS or width != 1 or min(rows, name) < 0:
            raise ValueError("it is not in the MATLAB format that ITK writes")
        place += _MATLAB_HEADER.size + name + rows * _MATLAB_WIDTHS[kind]
        columns += 1
    return place == len(content) and columns % 2 == 0


def _is_whole_text(content: bytes) -> bool:
    _refuse_bare_matrix(content)
    if b"Transform:" not in content:
        raise ValueError("it has no line that starts with Transform:")
    transforms = content.count(b"Transform:") - content.count(b"CompositeTransform")
    return content.count(b"FixedParameters:") >= transforms


def _refuse_bare_matrix(content: bytes) -> None:
    words = content[:1000].split()
    if len(words) in (12, 16) and not b"".join(words).strip(b"0123456789+-.eE"):
        raise InputError(
            "is a bare matrix, as FSL writes, whose frame and direction are not known. "
            "Convert it to an ITK transform."
        )
