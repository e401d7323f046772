"""Tables as people save them, and as BIDS wants them written."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_ROWS, MAX_TEXT_BYTES, require_size
from morphosphere.core.table import Table, plain_name, tidy_column
from morphosphere.io.files import reading, write_text
from morphosphere.io.packs import file_size, read_text

_TYPESET_MINUS = re.compile(r"\N{MINUS SIGN}(?=[\d.,])")
_WITH_COMMA = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_POINTED = re.compile(r"[+-]?\d*\.(\d{1,2}|\d{4,})")
_FORMULA = re.compile(r"(?![+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\Z)[-=+@\t\r]")
_GUARDED = tuple(f"'{start}" for start in "-=+@")
_SEPARATORS = "\t;,"
_TITLE_LINES = 20

_Columns = dict[str, list[str | None]]


def read_table(path: Path | str, key: str | Sequence[str], row_names: str = "") -> Table:
    """Read a UTF-8 table split by tabs, semicolons or commas.

    The header is the first line that names the ``key`` column, or one of several. Empty rows and
    spaces around cells are dropped; ``n/a`` and empty cells become None. Columns without a name
    are dropped too, unless ``row_names`` names a first one, such as R and pandas write.
    """
    path = Path(path)
    with reading(path, "a table in UTF-8", text=True):
        require_size(MAX_TEXT_BYTES, file_size(path))
        text = _TYPESET_MINUS.sub("-", read_text(path, "utf-8-sig"))
        if (count := text.count("\n")) > MAX_ROWS + 1:
            raise InputError(f"has {count:,} lines; the limit is {MAX_ROWS:,} rows.")
        lines = io.StringIO(text).readlines()
        try:
            skipped, separator = _find_header(lines, [key] if isinstance(key, str) else key)
            reader = csv.reader(lines[skipped:], delimiter=separator, strict=True)
            rows = [(skipped + reader.line_num, [_tidy(cell) for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"has a quotation mark that is not closed ({error}).") from error
        header = rows[0][1]
        rows = [(line, row) for line, row in rows[1:] if any(row) and row != header]
        header = [header[0] or row_names, *header[1:]]
        _check_shape(header, rows)
    columns = {
        name: tidy_column([row[index] for _, row in rows])
        for index, name in enumerate(header)
        if name
    }
    return Table(
        _with_decimal_points(columns, separator), [f"{path.name} line {line}" for line, _ in rows]
    )


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write a TSV. Text that a spreadsheet would take for a formula gets a leading apostrophe.

    ``read_table`` takes that off again.
    """
    path = Path(path)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([cell_text(cell) for cell in row] for row in (header, *rows))
    return write_text(path, text.getvalue())


def write_records(path: Path, rows: Sequence[Mapping[str, object]]) -> Path:
    """Write a TSV with a column for every key of the rows."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    return write_table(path, header, ([row.get(name) for name in header] for row in rows))


def _tidy(cell: str) -> str:
    cell = cell.strip()
    cell = cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
    return cell[1:] if cell.startswith(_GUARDED) else cell


def _find_header(lines: list[str], keys: Sequence[str]) -> tuple[int, str]:
    wanted = set(map(plain_name, keys))
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=separator), [])
            if any(plain_name(_tidy(cell)) in wanted for cell in cells):
                return index, separator
    first = next((line.strip() for line in lines if line.strip()), "")
    raise InputError(f"has no column named {keys[0]}. Its first line is {first[:80]!r}.")


def _check_shape(header: list[str], rows: list[tuple[int, list[str]]]) -> None:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"has more than one column named {repeated[0]!r}.")
    named = max(index for index, name in enumerate(header) if name) + 1
    for line, row in rows:
        if any(row[named:]):
            raise InputError(f"line {line} has more cells than the header's {named}.")
        # A cell may be lost anywhere in the row, which would shift the ones after it.
        if len(row) < named:
            raise InputError(
                f"line {line} has fewer cells ({len(row)}) than the header's {named}. "
                "Write n/a for each missing value."
            )


def _with_decimal_points(columns: _Columns, separator: str) -> _Columns:
    """Settle that 2,512 is 2.512 where the table shows it: no number has a decimal point, and
    another has a decimal comma or, as spreadsheets then do, semicolons split the cells.
    """
    numeric = [
        n for n, own in columns.items() if all(map(_WITH_COMMA.fullmatch, filter(None, own)))
    ]
    commas = [(n, cell) for n in numeric for cell in columns[n] if cell and "," in cell]
    doubtful = {name for name, cell in commas if _OR_THOUSANDS.fullmatch(cell)}
    shown = separator == ";" or not all(_OR_THOUSANDS.fullmatch(cell) for _, cell in commas)
    cells = (cell for own in columns.values() for cell in own if cell)
    if not (doubtful and shown) or any(map(_POINTED.fullmatch, cells)):
        return columns
    return columns | {n: [c and c.replace(",", ".") for c in columns[n]] for n in doubtful}


def cell_text(cell: object) -> str:
    """A value as ``write_table`` writes it."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "n/a"
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) else cell
    return f"{cell:.8g}" if isinstance(cell, float) else str(cell)
