"""Small text files of numbers, as programs and people write them."""

import re
from pathlib import Path

from morphosphere.core.errors import InputError

_MAX_BYTES = 5_000_000
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?(e[+-]?\d+)?|nan", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan)", re.IGNORECASE | re.ASCII)


def number_rows(path: Path) -> list[list[float]]:
    """Rows split by spaces, tabs, semicolons or commas, without comments and leading titles."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"is larger than the limit of {_MAX_BYTES // 10**6} MB.")
    text = path.read_text("utf-8-sig").replace("\N{MINUS SIGN}", "-").replace('"', " ")
    lines = [(n, line.partition("#")[0]) for n, line in enumerate(text.splitlines(), 1)]
    while lines and not _NUMBER.fullmatch([*_cells(lines[0][1], ","), ""][0]):
        del lines[0]
    words = [word for _, line in lines for word in _cells(line, "")]
    commas_split = "" if all(map(_DECIMAL_COMMA.fullmatch, words)) else ","
    rows = []
    for number, line in lines:
        cells = [cell.replace(",", ".") for cell in _cells(line, commas_split)]
        if wrong := [cell for cell in cells if not _NUMBER.fullmatch(cell)]:
            raise InputError(f"line {number} has {wrong[0][:30]!r}, which is no number.")
        rows.append(list(map(float, cells)))
    if not any(rows):
        raise InputError("holds no numbers.")
    return list(filter(None, rows))


def _cells(line: str, also: str) -> list[str]:
    return re.findall(rf"[^\s;{also}]+", line)
