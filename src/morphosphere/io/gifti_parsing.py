"""Parse GIFTI's XML without unpacking more than the file declares."""

import base64
import html
import math
import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.gifti.parse_gifti_fast import GiftiImageParser
from nibabel.gifti.util import array_index_order_codes, gifti_encoding_codes, gifti_endian_codes
from nibabel.nifti1 import data_type_codes
from nibabel.openers import Opener

from morphosphere.core.errors import InputError
from morphosphere.core.limits import (
    MAX_FACES,
    MAX_UNPACKED_BYTES,
    MAX_VERTICES,
    require_at_most,
    require_size,
)
from morphosphere.io.voxel_files import first_bytes

_Parser: Any = GiftiImageParser  # It has no annotations.
_USUAL_HEAD, _LONGEST_HEAD = 1 << 13, 1 << 16
_FIRST_ARRAY = re.compile(rb'<DataArray[^>]*\sDim0="(\d+)"[^>]*>')
_PACKED = gifti_encoding_codes.code["B64GZ"]
_BYTES_OF_METADATA = 1 << 24
_BYTES_A_VALUE = 64
_MOST_AXES = 6


def head(path: Path) -> bytes:
    """The XML in front of the first array's data."""
    text, data, _ = first_bytes(path, _USUAL_HEAD).partition(b"<Data>")
    if not data:
        text = first_bytes(path, _LONGEST_HEAD).partition(b"<Data>")[0]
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
    with Opener(str(path)) as file:
        parser = _BoundedParser(file, path)
        parser.parse(fptr=parser)
    return parser.img


class _BoundedParser(_Parser):  # type: ignore[misc]
    """It is its own stream too, so that it can stop where the XML outgrows what was declared."""

    def __init__(self, file: Any, path: Path) -> None:
        super().__init__(mmap=False)
        self.name = os.fspath(path)  # nibabel looks for external data beside it.
        self._file, self._allowance, self._declared = file, _BYTES_OF_METADATA, 0
        self._packed: list[str] | None = None

    def read(self, count: int) -> bytes:
        self._allowance -= count
        if self._allowance < 0:
            raise InputError("holds far more than its arrays declare, so it is damaged.")
        return bytes(self._file.read(count))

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
        elif name == "Data" and self.da.encoding == _PACKED:
            self._packed, self.write_to = [], None

    def CharacterDataHandler(self, data: str) -> None:  # noqa: N802
        if self._packed is None:
            super().CharacterDataHandler(data)
        else:
            self._packed.append(data)

    def EndElementHandler(self, name: str) -> None:  # noqa: N802
        if self._packed is not None:
            self.da.data, self._packed = self._unpacked("".join(self._packed)), None
        super().EndElementHandler(name)
        if name == "CoordinateSystemTransformMatrix":
            self.da.frames.append(self.da.coordsys)

    def _dtype(self) -> Any:
        byte_order = gifti_endian_codes.byteorder[self.da.endian]
        dtype: Any = data_type_codes.dtype[self.da.datatype]
        return dtype.newbyteorder(byte_order)

    def _unpacked(self, text: str) -> Any:
        size = abs(math.prod(self.da.dims)) * self._dtype().itemsize
        stream = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
        content = stream.decompress(base64.b64decode(text), size + 1)
        if len(content) != size or not stream.eof:
            raise InputError(f"has an array that does not unpack to the {size:,} bytes declared.")
        order: Any = array_index_order_codes.npcode[self.da.ind_ord]
        return np.frombuffer(bytearray(content), self._dtype()).reshape(self.da.dims, order=order)
