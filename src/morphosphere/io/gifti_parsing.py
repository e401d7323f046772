"""Parse GIFTI's XML without unpacking more than the file declares."""

import gzip
import html
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.parsers.expat import ParserCreate

import numpy as np
from isal import isal_zlib
from nibabel.gifti.parse_gifti_fast import GiftiImageParser
from nibabel.gifti.util import array_index_order_codes, gifti_encoding_codes, gifti_endian_codes
from nibabel.nifti1 import data_type_codes
from pybase64 import b64decode, b64decode_as_bytearray

from morphosphere.core.errors import InputError
from morphosphere.core.limits import (
    MAX_FACES,
    MAX_UNPACKED_BYTES,
    MAX_VERTICES,
    require_at_most,
    require_size,
)
from morphosphere.io.packs import open_file

_Parser: Any = GiftiImageParser  # It has no annotations.
_USUAL_HEAD, _LONGEST_HEAD = 1 << 13, 1 << 16
_FIRST_ARRAY = re.compile(rb'<DataArray[^>]*\sDim0="(\d+)"[^>]*>')
_PLAIN, _PACKED = (gifti_encoding_codes.code[name] for name in ("B64BIN", "B64GZ"))
_DATA = b"<Data>"
_PIECE = 1 << 22
_BYTES_OF_METADATA = 1 << 24
_BYTES_A_VALUE = 64
_MOST_AXES = 6


def head(path: Path) -> bytes:
    """The XML in front of the first array's data."""
    with _opened(path) as file:
        if _DATA not in (start := file.read(_USUAL_HEAD)):
            start += file.read(_LONGEST_HEAD - _USUAL_HEAD)
    text: bytes = start.partition(_DATA)[0]
    if b"<GIFTI" not in text:
        raise ValueError("it has no GIFTI tag")
    return text


def metadata(text: bytes, name: str) -> str | None:
    """The first value that a ``head`` gives for a key."""
    entry = rb"[>[]%s(?:]]>)?</Name>\s*<Value>(?:<!\[CDATA\[(.*?)]]>|([^<]*))" % name.encode()
    if not (found := re.search(entry, text, re.DOTALL)):
        return None
    literal, escaped = (part.decode(errors="replace") for part in found.groups(b""))
    return literal or html.unescape(escaped)


def declared_vertices(text: bytes) -> int | None:
    """The length of the first array, if a ``head`` gives it and it is not the triangles."""
    found = _FIRST_ARRAY.search(text)
    if not found or b"TRIANGLE" in found[0]:
        return None
    require_at_most(MAX_VERTICES, int(found[1]), "vertices")
    return int(found[1])


def load(path: Path) -> Any:
    """nibabel's image. It keeps an array's last transform only, so ``frames`` lists them all."""
    declared_vertices(head(path))
    parser = _BoundedParser(path)
    with _opened(path) as file:
        parser.read(file)
    return parser.img


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with open_file(path) as file:
        yield gzip.GzipFile(fileobj=file) if path.name.lower().endswith(".gz") else file


class _BoundedParser(_Parser):  # type: ignore[misc]
    """It stops where the XML outgrows what was declared, and decodes base64 by itself."""

    def __init__(self, path: Path) -> None:
        super().__init__(mmap=False)
        self.fname = os.fspath(path)  # nibabel looks for external data beside it.
        self._allowance, self._declared = _BYTES_OF_METADATA, 0
        self._coded: list[bytes] | None = None
        self._is_amid_plain = False

    def read(self, file: Any) -> None:
        expat = ParserCreate()
        expat.buffer_text = True
        for name in self.HANDLER_NAMES:
            setattr(expat, name, getattr(self, name))
        while piece := file.read(_PIECE):
            self._allowance -= len(piece)
            self._feed(expat, piece)
            if self._allowance < 0:
                raise InputError("holds far more than its arrays declare, so it is damaged.")
        expat.Parse(b"", True)

    def _feed(self, expat: Any, piece: bytes) -> None:
        """Plain text that has just begun an array's data is kept from expat, which is slow."""
        start = self._take_plain(piece, 0) if self._is_amid_plain else 0
        while (tag := piece.find(_DATA, start)) >= 0:
            expat.Parse(piece[start:tag])
            was_outside, start = self._coded is None, tag + len(_DATA)
            expat.Parse(_DATA)
            if was_outside and self._coded == []:
                start = self._take_plain(piece, start)
        expat.Parse(piece[start:])

    def _take_plain(self, piece: bytes, start: int) -> int:
        """Returns where expat is to go on."""
        end = piece.find(b"<", start)
        text = piece[start : end if end >= 0 else None]
        if self._coded is not None and b"&" not in text:
            self._coded.append(text)
            start += len(text)
        self._is_amid_plain = start == len(piece)
        return start

    def StartElementHandler(self, name: str, attrs: dict[str, str]) -> None:  # noqa: N802
        attrs.pop("NumberOfDataArrays", None)  # nibabel would only warn of a wrong count.
        require_at_most(_MOST_AXES, int(attrs.get("Dimensionality", 0)), "axes in an array")
        super().StartElementHandler(name, attrs)
        if name == "DataArray":
            count = abs(math.prod(self.da.dims))
            require_at_most(MAX_FACES, max(self.da.dims, default=0), "rows in an array")
            self._declared += count * self._dtype().itemsize
            require_size(MAX_UNPACKED_BYTES, self._declared, "Split it.")
            self._allowance += _BYTES_A_VALUE * count
            self.da.frames = []
        elif name == "Data" and self.da.encoding in (_PLAIN, _PACKED):
            self._coded, self.write_to = [], None

    def CharacterDataHandler(self, data: str) -> None:  # noqa: N802
        if self._coded is None:
            super().CharacterDataHandler(data)
        else:
            self._coded.append(data.encode())

    def EndElementHandler(self, name: str) -> None:  # noqa: N802
        if self._coded is not None:
            self.da.data, self._coded = self._decoded(b"".join(self._coded)), None
        super().EndElementHandler(name)
        if name == "CoordinateSystemTransformMatrix":
            self.da.frames.append(self.da.coordsys)

    def _dtype(self) -> Any:
        byte_order = gifti_endian_codes.byteorder[self.da.endian]
        dtype: Any = data_type_codes.dtype[self.da.datatype]
        return dtype.newbyteorder(byte_order)

    def _decoded(self, text: bytes) -> Any:
        size = abs(math.prod(self.da.dims)) * self._dtype().itemsize
        if self.da.encoding == _PLAIN:
            content = b64decode_as_bytearray(text)
        else:
            content = bytearray((_triangles if len(self.da.dims) > 1 else _inflated)(text, size))
        order: Any = array_index_order_codes.npcode[self.da.ind_ord]
        return np.frombuffer(content, self._dtype()).reshape(self.da.dims, order=order)


def _inflated(text: bytes, size: int) -> bytes:
    stream = isal_zlib.decompressobj(wbits=32 + isal_zlib.MAX_WBITS)
    content = stream.decompress(b64decode(text), size + 1)
    if len(content) != size or not stream.eof:
        raise InputError(f"has an array that does not unpack to the {size:,} bytes declared.")
    return content


# A hemisphere's surfaces all share theirs.
_triangles = lru_cache(maxsize=4)(_inflated)
