"""How an analysis offers its tables of all scans to `morphosphere tables`."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

from morphosphere.core.errors import InputError
from morphosphere.io.packs import read_bytes
from morphosphere.io.tables import cell_text
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit


class TableFile(NamedTuple):
    """``name`` is its path in tables/. A ``.csv`` has ENIGMA's conventions.

    The user is told of each column of a ``uniform`` one in which the scans differ.
    """

    name: str
    description: str
    units: str | None = None
    uniform: bool = False


class TableRow(NamedTuple):
    """A scan's row, without its IDs. ``cells`` are written as they are, with n/a for a gap.

    A scan may have many rows in one table, and the rows of a table may differ in their columns.
    """

    table: TableFile
    scan: Visit
    columns: tuple[str, ...]
    cells: Sequence[str]

    @classmethod
    def of(cls, table: TableFile, scan: Visit, values: Mapping[str, object]) -> Self:
        """From numbers or text by column; None and NaN are gaps."""
        return cls(table, scan, tuple(values), [cell_text(value) for value in values.values()])


# Takes the output folder, and the complete scans in order, whose statuses are read one at a time.
Tabulator = Callable[[Path, Iterator[tuple[Visit, Status]]], Iterable[TableRow]]


def published_cells(out_dir: Path, status: Status, name: str) -> dict[str, tuple[str, ...]]:
    """The columns of a scan's own table, as text. It must be as it was written."""
    try:
        content = read_bytes(out_dir / name)
    except OSError:
        content = b""
    if sha256(content).hexdigest() != status["Files"][name]:
        raise InputError(
            f"{out_dir / name} is missing or was altered. Run the participant level again to "
            "restore it."
        )
    rows = csv.reader(io.StringIO(content.decode()), delimiter="\t")
    return {column[0]: column[1:] for column in zip(*rows, strict=True)}
