"""Read a table whose rows name files, by paths relative to it."""

from dataclasses import dataclass
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io.files import naming
from morphosphere.io.tables import read_table


@dataclass(frozen=True)
class ListedRow:
    """``row[column]`` is a cell that must have a value. ``place`` is as in "a.tsv line 4"."""

    table: Table
    index: int
    place: str
    folder: Path

    def __getitem__(self, column: str) -> str:
        if not (cell := self.table[column][self.index]):
            raise InputError(f"{self.place}, column {column}: the value is missing.")
        return cell

    def get(self, column: str) -> str | None:
        """None if the cell is empty, or the table lacks the column."""
        return self.table[column][self.index] if self.table.find(column) else None

    def file(self, column: str) -> Path:
        """The file that the cell must name."""
        return self.folder / self[column]

    def optional_file(self, column: str) -> Path | None:
        """The file that the cell names, if any."""
        return self.file(column) if self.get(column) else None

    def cells_but(self, *own: str) -> dict[str, str | None]:
        """The cells of the other columns, to pass on to a model."""
        columns = self.table.columns.items()
        return {name: cells[self.index] for name, cells in columns if name.casefold() not in own}


def read_listed(path: Path, *needed: str) -> tuple[Table, list[ListedRow]]:
    """The table and its rows. Its header is the line that names the first needed column."""
    table = read_table(path, needed[0])
    with naming(path):
        for column in needed:
            table[column]
    return table, listed_rows(table, path.parent)


def listed_rows(table: Table, folder: Path) -> list[ListedRow]:
    """Their paths are relative to the folder."""
    return [ListedRow(table, *own, folder) for own in enumerate(table.places)]
