"""A study's values, which are read by rows or by elements so that they need not fit in memory."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from io import BufferedRandom

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import MorphosphereError

_BAND_VALUES = 2**21
# A file holds runs of rows. Each run is cut into tiles that are this many elements wide.
_RUN_VALUES, _TILE = 2**24, 32


class Stack:
    """Values (rows, elements, components) in memory."""

    is_stored = False

    def __init__(self, values: Floats) -> None:
        self._values = np.atleast_3d(values)
        self.shape: tuple[int, ...] = self._values.shape

    def __len__(self) -> int:
        return self.shape[0]

    def columns(self, elements: Integers) -> Floats:
        """A copy of all rows at some elements."""
        return self._values.take(elements, axis=1)

    def bands(self) -> Iterator[Floats]:
        """All rows in order, a few at a time."""
        step = self._rows_in(_BAND_VALUES)
        return (self._values[start : start + step] for start in range(0, len(self), step))

    def keep(self, values: Floats) -> Callable[[], Floats]:
        """Put an array where the values are. The result fetches it."""
        return lambda: values

    @cached_property
    def missing(self) -> Integers:
        """How many rows lack a value at each element."""
        present = sum(np.isfinite(band).all(axis=2).sum(axis=0) for band in self.bands())
        return np.asarray(len(self) - present)

    def _rows_in(self, values: int) -> int:
        return max(1, values // math.prod(self.shape[1:]))


class StoredStack(Stack):
    """The same in an empty, open file, in 32 bits. Each of the ``rows`` is (elements, components).

    The file is read and written, and not mapped: a mapped file counts as the job's own memory,
    and a full disk would kill the process without a word.
    """

    is_stored = True

    def __init__(
        self, rows: Iterable[Floats], shape: tuple[int, ...], file: BufferedRandom
    ) -> None:
        self.shape, self._file, self._lock = shape, file, threading.Lock()
        self._runs: list[tuple[int, slice]] = []
        (count, elements, components), step = shape, self._rows_in(_RUN_VALUES)
        self._tiles, waiting = -(-elements // _TILE), iter(rows)
        for start in range(0, count, step):
            run = np.zeros((min(step, count - start), self._tiles * _TILE, components), np.float32)
            for row in run:
                row[:elements] = next(waiting)
            tiles = run.reshape(len(run), self._tiles, -1).swapaxes(0, 1)
            self._runs.append((self._append(tiles), slice(start, start + len(run))))

    def columns(self, elements: Integers) -> Floats:
        """It reads everything between the first and the last of them."""
        found = np.empty((len(self), len(elements), self.shape[2]), np.float32)
        if len(elements):
            first, last = int(elements.min()) // _TILE, int(elements.max()) // _TILE
            for offset, rows in self._runs:
                tiles = self._read_tiles(offset, rows, first, last + 1)
                found[rows] = self._joined(tiles).take(elements - first * _TILE, axis=1)
        return found

    def bands(self) -> Iterator[Floats]:
        """All rows in order, a few at a time."""
        step = self._rows_in(_BAND_VALUES)
        for offset, rows in self._runs:
            tiles = self._read_tiles(offset, rows, 0, self._tiles)
            for start in range(0, tiles.shape[1], step):
                yield self._joined(tiles[:, start : start + step])[:, : self.shape[1]]

    def keep(self, values: Floats) -> Callable[[], Floats]:
        """At the end of the file."""
        offset, shape = self._append(values), values.shape
        return lambda: self._read(offset, shape)

    def _joined(self, tiles: Floats) -> Floats:
        return tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1, self.shape[2])

    def _read_tiles(self, offset: int, rows: slice, first: int, stop: int) -> Floats:
        tile = (rows.stop - rows.start, _TILE * self.shape[2])
        return self._read(offset + 4 * first * math.prod(tile), (stop - first, *tile))

    def _append(self, values: Floats) -> int:
        content = np.ascontiguousarray(values, np.float32)
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(content.data)
        return offset

    def _read(self, offset: int, shape: tuple[int, ...]) -> Floats:
        found = np.empty(shape, np.float32)
        with self._lock:
            self._file.seek(offset)
            if self._file.readinto(found.data) != found.nbytes:
                raise MorphosphereError("the scratch file lost data. Check the disk that holds it.")
        return found


def as_stack(data: Floats | Stack) -> Stack:
    """An array is (rows, elements) or (rows, elements, components)."""
    return data if isinstance(data, Stack) else Stack(np.asarray(data))
