"""pandas DataFrames as our tables, and back."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table, tidy_column


def as_table(table: Table | pd.DataFrame) -> Table:
    """Takes anything that ``pandas.DataFrame`` takes. A named index becomes a column."""
    if isinstance(table, Table):
        return table
    frame = pd.DataFrame(table)
    places = _places(frame)
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"the table has more than one column named {repeated[0]!r}.")
    columns = {str(name): tidy_column(list(map(_cell, own))) for name, own in frame.items()}
    categories = {
        str(name): [_cell(level) for level in own.cat.categories]
        for name, own in frame.select_dtypes("category").items()
    }
    return Table(columns, places, categories=categories)


def require_row_order(data: object, places: Sequence[str], ids: Sequence[str]) -> None:
    """Refuse a DataFrame that has a table's rows in another order, by their labels or IDs."""
    if not isinstance(data, pd.DataFrame):
        return
    own = [str(label).removeprefix("sub-") for label in data.index]
    orders = [[one.removeprefix("row ").removeprefix("sub-") for one in o] for o in (places, ids)]
    if own not in orders and sorted(own) in map(sorted, orders):
        raise InputError(
            "the data have the rows of the design's table in another order. Order them alike "
            "with data.loc or, if their labels mean nothing, give data.to_numpy()."
        )


def as_frame(table: Table) -> pd.DataFrame:
    """Columns of numbers become numeric, unless a leading zero shows that they are labels."""
    frame = pd.DataFrame(table.columns)
    for name, cells in frame.items():
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.count() == cells.count() and not cells.dropna().str.match(r"0\d").any():
            frame[name] = numbers
    return frame


def _places(frame: pd.DataFrame) -> list[str]:
    return [f"row {label}" for label in frame.index]


def _cell(value: Any) -> str:
    """pandas turns whole numbers into floats once their column has had a gap."""
    if pd.isna(value):
        return ""
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text.strip()
