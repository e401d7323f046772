"""MRtrix's ``.mif`` images: lines of text, and then the values in any order of axes."""

import math
import re
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES

SUFFIXES = (".mif", ".mif.gz")
_TYPE = re.compile(r"(int|uint|float|cfloat)(8|16|32|64)(le|be)?")
_KINDS = {"int": "i", "uint": "u", "float": "f", "cfloat": "c"}


class MifHeader(NamedTuple):
    """``strides`` rank the axes from 1, the fastest; a negative one is stored backwards.

    ``scheme`` has the rows x, y, z and b of its gradient table, in world axes, if it has one.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_bits: bool
    strides: list[int]
    offset: int
    scaling: tuple[float, float]
    affine: Floats
    scheme: Floats | None

    @property
    def n_bytes(self) -> int:
        """Of the values alone, unpacked."""
        count = math.prod(self.shape)
        return -(-count // 8) if self.is_bits else count * self.dtype.itemsize

    @property
    def stored_axes(self) -> Floats:
        """The affine's first three columns, in the order and sense of the values in the file."""
        strides = np.array(self.strides[:3])
        return np.asarray((self.affine[:, :3] * np.sign(strides))[:, np.argsort(np.abs(strides))])


def read_mif_header(file: IO[bytes]) -> MifHeader:
    """Refuses an image that does not say how it lies, or that keeps its values elsewhere."""
    entries = _entries(file)
    if missing := [k for k in ("dim", "vox", "layout", "datatype", "file") if k not in entries]:
        raise ValueError(f"its header has no {missing[0]}")
    if len(entries.get("transform", [])) < 3:
        raise InputError("has no transform, so left cannot be told from right.")
    place, _, offset = entries["file"][0].partition(" ")
    if place != "." or entries["file"][1:]:
        raise InputError("keeps its values in another file. Save it as a single .mif file.")
    shape = tuple(int(size) for size in entries["dim"][0].split(","))
    ranks = [word.strip() for word in entries["layout"][0].split(",")]
    strides = [(abs(int(rank)) + 1) * (-1 if rank.startswith("-") else 1) for rank in ranks]
    if len(set(map(abs, strides))) != len(shape) or len(strides) != len(shape):
        raise ValueError(f"its layout {entries['layout'][0]} does not fit {len(shape)} axes")
    affine, sizes = np.eye(4), [*_numbers(entries["vox"])[0], 1.0, 1.0][:3]
    affine[:3] = _numbers(entries["transform"][:3]) * [*sizes, 1.0]
    intercept, slope = _numbers(entries.get("scaling", ["0,1"]))[0]
    scheme = _numbers(entries["dw_scheme"])[:, :4] if "dw_scheme" in entries else None
    is_bits = (name := entries["datatype"][0].lower()) == "bit"
    dtype = _dtype("uint8" if is_bits else name)
    scaling = (float(slope), float(intercept))
    return MifHeader(shape, dtype, is_bits, strides, int(offset), scaling, affine, scheme)


def arranged_values(stored: Any, header: MifHeader) -> Any:
    """The file's bytes after its header, as an array in the header's shape."""
    flat = np.frombuffer(stored, np.uint8)[: header.n_bytes]
    if len(flat) < header.n_bytes:
        raise EOFError(f"it has {len(flat):,} of the {header.n_bytes:,} bytes declared")
    count, order = math.prod(header.shape), np.argsort(np.abs(header.strides))
    flat = np.unpackbits(flat, count=count) if header.is_bits else flat.view(header.dtype)
    values = flat.reshape([header.shape[axis] for axis in order], order="F")
    backwards = [axis for axis, stride in enumerate(header.strides) if stride < 0]
    values = np.flip(values.transpose(np.argsort(order)), tuple(backwards))
    slope, intercept = header.scaling
    if (slope, intercept) == (1, 0):
        return values
    return values * np.float32(slope) + np.float32(intercept)


def _entries(file: IO[bytes]) -> dict[str, list[str]]:
    if file.readline(20).strip() != b"mrtrix image":
        raise ValueError("it has no MRtrix header")
    entries: dict[str, list[str]] = {}
    while (line := file.readline(MAX_TEXT_BYTES)).strip() != b"END":
        if not line or file.tell() > MAX_TEXT_BYTES:
            raise ValueError("its header has no END")
        key, _, value = line.decode(errors="replace").partition("#")[0].partition(":")
        entries.setdefault(key.strip().lower(), []).append(value.strip())
    return entries


def _numbers(lines: Iterable[str]) -> Floats:
    return np.array([[float(word) for word in line.split(",")] for line in lines])


def _dtype(name: str) -> np.dtype[Any]:
    if not (found := _TYPE.fullmatch(name)):
        raise ValueError(f"its datatype is {name}")
    size = int(found[2]) // (4 if found[1] == "cfloat" else 8)
    return np.dtype(f"{'>' if found[3] == 'be' else '<'}{_KINDS[found[1]]}{size}")
