"""Write an ordinary gzip file on all threads, with the same bytes on any number of them."""

import itertools
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from morphosphere.core.threads import threaded_map

# Deflate, with no name or time, from an unknown system.
_START = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_EMPTY_LAST_BLOCK = b"\x03\0"
_AT_ONCE = 16
_MOST_REPEATS = 0.1


def write_gzip(path: Path, pieces: Iterable[NDArray[Any]]) -> None:
    """The bytes of contiguous vectors, one after another. Only a few are held at once."""
    checksum, size, waiting = 0, 0, iter(pieces)
    with path.open("wb") as file:
        file.write(_START)
        while batch := list(itertools.islice(waiting, _AT_ONCE)):
            file.writelines(threaded_map(_deflated, batch))
            for piece in batch:
                checksum, size = isal_zlib.crc32(piece.data, checksum), size + piece.nbytes
        file.write(_EMPTY_LAST_BLOCK + struct.pack("<II", checksum, size % (1 << 32)))


def _deflated(piece: NDArray[Any]) -> bytes:
    """Blocks that end on a whole byte, so that others can follow."""
    strategy = zlib.Z_RLE if _has_only_runs_of_zero(piece) else zlib.Z_DEFAULT_STRATEGY
    packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, strategy=strategy)
    return packer.compress(piece.data) + packer.flush(zlib.Z_SYNC_FLUSH)


def _has_only_runs_of_zero(piece: NDArray[Any]) -> bool:
    """So do measured floats, in which a search for other repeats doubles the time for nothing."""
    if piece.dtype != np.float32:
        return False
    bits = piece.view(np.uint32)
    repeats = np.count_nonzero((bits[1:] == bits[:-1]) & (bits[1:] != 0))
    return bool(repeats <= _MOST_REPEATS * np.count_nonzero(bits))
