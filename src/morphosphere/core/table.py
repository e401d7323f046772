"""A table of text, whose rows remember where they came from."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from morphosphere.core.errors import InputError, some_of

_MISSING = {"", "n/a", "na", "nan", "#n/a", "null", "-", ".", "?"}
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")


def plain_name(column: str) -> str:
    """What ``Participant ID`` and ``participant_id`` have in common."""
    return "_".join(column.casefold().split())


def tidy_column(cells: list[str]) -> list[str | None]:
    """With None for n/a and the like. pandas writes 12 as 12.0 once its column has had a gap."""
    # Beside +, a dash is the other level.
    missing = _MISSING - {"-"} if "+" in cells else _MISSING
    column = [None if cell.casefold() in missing else cell for cell in cells]
    if all(map(_WHOLE_WITH_POINT.fullmatch, filter(None, column))):
        return [cell and cell.removesuffix(".0") for cell in column]
    return column


@dataclass(frozen=True)
class Table:
    """Cells are text, or None where missing. ``places`` name each row, as in "a.tsv line 4".

    A column that was joined from another table has its own places in ``origins``.
    ``categories`` has the levels, in order, of what were a DataFrame's categorical columns.
    """

    columns: dict[str, list[str | None]]
    places: list[str]
    origins: dict[str, list[str]] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def find(self, name: str) -> str | None:
        """A column's name as the table spells it. The exact spelling only breaks a tie."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if plain_name(column) == plain_name(name)]
        return matches[0] if len(matches) == 1 else None

    def __getitem__(self, name: str) -> list[str | None]:
        if (found := self.find(name)) is None:
            raise InputError(
                f"there is no column {name!r}. There are: {some_of(self.columns, 30)}."
            )
        return self.columns[found]

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """The columns of these names or shell patterns, each once."""
        chosen = []
        for pattern in patterns:
            exact, wanted = self.find(pattern), pattern.casefold()
            similar = (n for n in self.columns if fnmatch.fnmatchcase(n.casefold(), wanted))
            if not (found := [exact] if exact else list(similar)):
                raise InputError(
                    f"no column matches {pattern!r}. There are: {some_of(self.columns, 30)}."
                )
            chosen += found
        return list(dict.fromkeys(chosen))

    def places_of(self, name: str) -> list[str]:
        """Where each cell of a column came from, for messages."""
        return self.origins.get(name, self.places)

    def rows(self, indices: Sequence[int]) -> "Table":
        """A table of these rows, in this order, which keep their places."""
        columns = {name: [cells[i] for i in indices] for name, cells in self.columns.items()}
        origins = {name: [places[i] for i in indices] for name, places in self.origins.items()}
        return Table(columns, [self.places[i] for i in indices], origins, self.categories)
