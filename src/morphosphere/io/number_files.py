"""Small text files of numbers, as programs and people write them."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_GRADIENT_BYTES, require_size

# A spreadsheet's errors start as comments do.
_COMMENT = re.compile(r"#(?!DIV/0!|N/A|NAME\?|NUM!|REF!|VALUE!)[^\r\n]*")
_TYPED = str.maketrans({"\N{MINUS SIGN}": "-", '"': " ", ";": " "})
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?(e[+-]?\d+)?|nan", re.IGNORECASE)
_INNER_COMMA = re.compile(r"(?<=\d),(?=\d)")
_QUOTED_DECIMAL = re.compile(r'"([+-]?\d+),(\d+(?:e[+-]?\d+)?)"', re.IGNORECASE)
_EMPTY_CELL = re.compile(r'(?:^|[,;])[ "]*[,;] *"?[^\s,;"]')
_SPLIT_OTHERWISE = re.compile(r"[\d.][^\S\n]+[-+.\d]")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_MISTYPED_NUMBER = re.compile(r"[+-]?\.?\d|n/?a$|#", re.IGNORECASE)
_NUMBERS_ALONE = "Save every number of the matrix, without a header or names for the rows."


def number_rows(
    path: Path, *, most_bytes: int = MAX_GRADIENT_BYTES, is_matrix: bool = False
) -> list[list[float]]:
    """Rows split by spaces, tabs, semicolons or commas, without comments and leading titles.

    A comma between digits is a decimal mark if there is another separator, or if every line is
    one number such as ``1,5``. ``is_matrix`` is for rows whose count nothing else checks: there
    ``1,5`` is two numbers, and a line that holds a number is never taken for a title.
    """
    require_size(most_bytes, path.stat().st_size)
    text = _COMMENT.sub("", path.read_bytes().decode("utf-8-sig"))
    if is_matrix:
        _refuse_empty_cells(text)
        text = _QUOTED_DECIMAL.sub(r"\1.\2", text)
    text = text.translate(_TYPED)
    lines = list(
        dropwhile(lambda line: _is_title(line[1], is_matrix), enumerate(text.splitlines(), 1))
    )
    if "," in text:
        body = "\n".join(line for _, line in lines)
        is_one_column = not is_matrix and all(map(_DECIMAL_COMMA.fullmatch, body.split()))
        mark = "." if is_one_column or _SPLIT_OTHERWISE.search(body) else " "
        lines = [(number, _INNER_COMMA.sub(mark, line).replace(",", " ")) for number, line in lines]
    rows = []
    for number, line in lines:
        try:
            if "_" in line:
                raise ValueError  # Python would read 1_0 as 10.
            rows.append(list(map(float, line.split())))
        except ValueError:
            wrong = next(cell for cell in line.split() if not _NUMBER.fullmatch(cell))
            raise InputError(f"line {number} has {wrong[:30]!r}, which is no number.") from None
    if not (rows := list(filter(None, rows))):
        raise InputError("holds no numbers.")
    if is_matrix and "".join(text.splitlines()[: lines[0][0] - 1]).strip():
        _refuse_row_numbers(rows)
    return rows


def as_matrix(rows: list[list[float]]) -> Floats:
    """Refuses rows of different lengths. The message follows a file's name."""
    if len(lengths := sorted(set(map(len, rows)))) > 1:
        raise InputError(f"has rows of {lengths[0]} and of {lengths[-1]} numbers.")
    return np.array(rows)


def _refuse_empty_cells(text: str) -> None:
    """The numbers after one would move to the left."""
    for number, line in enumerate(text.splitlines(), 1):
        if _EMPTY_CELL.search(line):
            raise InputError(f"line {number} has an empty cell. {_NUMBERS_ALONE}")


def _refuse_row_numbers(rows: list[list[float]]) -> None:
    """Under a header, pandas and R count the rows in a first column."""
    firsts, count = [row[0] for row in rows if row[1:]], len(rows)
    if count > 1 and firsts in (list(range(count)), list(range(1, count + 1))):
        raise InputError(f"has a first column that counts its rows. {_NUMBERS_ALONE}")


def _is_title(line: str, strictly: bool) -> bool:
    cells = line.replace(",", " ").split()[: None if strictly else 1]
    return not any(_NUMBER.fullmatch(cell) or _MISTYPED_NUMBER.match(cell) for cell in cells)
