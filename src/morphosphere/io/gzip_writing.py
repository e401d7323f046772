"""Write an ordinary gzip file on all threads, with the same bytes on any number of them."""

import itertools
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from isal import isal_zlib
from numpy.typing import NDArray

from morphosphere.core.threads import threaded_map

# Deflate, with no name or time, from an unknown system.
_START = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_ZLIB_START = b"\x78\x01"
_ONE_STORED_BYTE, _EMPTY_LAST_BLOCK = b"\0\x01\0\xfe\xff", b"\x03\0"
_AT_ONCE = 16


def write_gzip(path: Path, pieces: Iterable[NDArray[Any]]) -> None:
    """The bytes of contiguous vectors, none empty, in turn. Only a few are held at once."""
    checksum, size, waiting = 0, 0, iter(pieces)
    with path.open("wb") as file:
        file.write(_START)
        while batch := list(itertools.islice(waiting, _AT_ONCE)):
            file.writelines(threaded_map(_deflated, batch))
            for piece in batch:
                checksum, size = isal_zlib.crc32(piece.data, checksum), size + piece.nbytes
        file.write(_EMPTY_LAST_BLOCK + struct.pack("<II", checksum, size % (1 << 32)))


def zlib_stream(values: NDArray[Any]) -> bytes:
    """The bytes of a contiguous array, as ``zlib.decompress`` takes them."""
    checksum = struct.pack(">I", isal_zlib.adler32(values.data))
    return _ZLIB_START + _deflated(values) + _EMPTY_LAST_BLOCK + checksum


def _deflated(piece: NDArray[Any]) -> bytes:
    """Blocks that end on a whole byte, so that others can follow.

    With no history, ISA-L hashes an address in memory, and now and then gives other bytes.
    So the first byte is stored as it is, and serves as history.
    """
    first, rest = bytes((data := piece.data.cast("B"))[:1]), data[1:]
    packer = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS, zdict=first)
    return _ONE_STORED_BYTE + first + packer.compress(rest) + packer.flush(isal_zlib.Z_SYNC_FLUSH)
