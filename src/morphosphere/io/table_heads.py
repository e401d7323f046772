"""Look at the top of a table, to choose how to read the whole of it."""

import re
from itertools import islice
from pathlib import Path

from morphosphere.core.limits import MAX_TEXT_BYTES
from morphosphere.core.table import plain_name
from morphosphere.io.files import reading

_LINES = 20


def first_cells(path: Path) -> list[str]:
    """Those of the lines where a header may stand, split at every kind of separator."""
    with reading(path, "a table in UTF-8", text=True), path.open(encoding="utf-8-sig") as file:
        lines = islice(iter(lambda: file.readline(MAX_TEXT_BYTES // _LINES), ""), _LINES)
        return [cell.strip(' "\r\n') for line in lines for cell in re.split("[\t;,]", line)]


def has_column(path: Path, name: str) -> bool:
    """Whether one of the first cells has this name."""
    return plain_name(name) in map(plain_name, first_cells(path))
