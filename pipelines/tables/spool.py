"""A table that is gathered on disk, since its columns are known only after its last row."""

import csv
import io
import shutil
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from morphosphere.io.tables import cell_text

_BUFFER_CHARACTERS = 1 << 16


class Spool:
    """It keeps no file open, since a study with many atlases has hundreds of tables."""

    def __init__(self, scratch: Path, *, separator: str = "\t", gap: str = "n/a") -> None:
        self._scratch, self._separator, self._gap = scratch, separator, gap
        self._buffer = io.StringIO()
        self._writer = self._writer_on(self._buffer)
        self._layouts: dict[tuple[str, ...], int] = {}
        # Of each stretch of rows with the same columns: its layout's number, and its length.
        self._stretches: list[list[int]] = []

    def add(self, ids: Sequence[str], columns: tuple[str, ...], cells: Sequence[str]) -> None:
        """Append a row, whose gaps are n/a."""
        layout = self._layouts.setdefault(columns, len(self._layouts))
        if not self._stretches or self._stretches[-1][0] != layout:
            self._stretches.append([layout, 0])
        self._stretches[-1][1] += 1
        if self._gap != "n/a":
            cells = [self._gap if cell == "n/a" else cell for cell in cells]
        self._writer.writerow([*ids, *cells])
        if self._buffer.tell() > _BUFFER_CHARACTERS:
            self._flush()

    def write(self, path: Path, id_columns: Sequence[str]) -> None:
        """Write the whole table, with every column that any row has."""
        self._flush()
        columns = _merged(self._layouts)
        with (
            self._scratch.open(encoding="utf-8", newline="") as source,
            path.open("w", encoding="utf-8", newline="") as target,
        ):
            writer = self._writer_on(target)
            writer.writerow(map(cell_text, [*id_columns, *columns]))
            if len(self._layouts) == 1:
                shutil.copyfileobj(source, target)
                return
            rows, first = csv.reader(source, delimiter=self._separator), len(id_columns)
            places = [
                {name: first + place for place, name in enumerate(layout)}
                for layout in self._layouts
            ]
            picks = [[*range(first), *(own.get(name, -1) for name in columns)] for own in places]
            for layout, length in self._stretches:
                for row in islice(rows, length):
                    row.append(self._gap)
                    writer.writerow([row[place] for place in picks[layout]])

    def _writer_on(self, stream: TextIO) -> Any:
        return csv.writer(stream, delimiter=self._separator, lineterminator="\n")

    def _flush(self) -> None:
        with self._scratch.open("a", encoding="utf-8", newline="") as file:
            file.write(self._buffer.getvalue())
        self._buffer.seek(0)
        self._buffer.truncate()


def _merged(layouts: Iterable[tuple[str, ...]]) -> list[str]:
    """The longest layout, with each column that it lacks after the one that comes before that."""
    merged: list[str] = []
    for layout in sorted(layouts, key=len, reverse=True):
        known = set(merged)
        for place, name in enumerate(layout):
            if name not in known:
                merged.insert(merged.index(layout[place - 1]) + 1 if place else 0, name)
    return merged
