"""pandas DataFrames as our tables, and back."""

from typing import Any

import pandas as pd

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table


def as_table(table: Table | pd.DataFrame) -> Table:
    """Takes anything that ``pandas.DataFrame`` takes. A named index becomes a column."""
    if isinstance(table, Table):
        return table
    frame = pd.DataFrame(table)
    places = [f"row {label}" for label in frame.index]
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"the table has more than one column named {repeated[0]!r}.")
    return Table({str(name): list(map(_cell, own)) for name, own in frame.items()}, places)


def first_categories(table: Table | pd.DataFrame) -> dict[str, str]:
    """For each categorical column of a DataFrame, the first of its categories that occurs."""
    if not isinstance(table, pd.DataFrame):
        return {}
    columns = table.select_dtypes("category").items()
    used = {name: own.cat.remove_unused_categories().cat.categories for name, own in columns}
    return {str(name): str(_cell(levels[0])) for name, levels in used.items() if len(levels)}


def as_frame(table: Table) -> pd.DataFrame:
    """Columns of numbers become numeric, unless a leading zero shows that they are labels."""
    frame = pd.DataFrame(table.columns)
    for name, cells in frame.items():
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.count() == cells.count() and not cells.dropna().str.match(r"0\d").any():
            frame[name] = numbers
    return frame


def _cell(value: Any) -> str | None:
    """pandas turns whole numbers into floats once their column has had a gap."""
    if pd.isna(value):
        return None
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text.strip() or None
