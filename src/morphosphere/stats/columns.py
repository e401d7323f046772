"""Decide whether a column of text is a number or a factor, without guessing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.stats.impossible import refuse_codes

# MATLAB on Windows writes exponents with three digits. Those above 99 could overflow.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e(\+?0?\d{1,2}|-\d{1,3}))?", re.IGNORECASE | re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d{1,2})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)
_LOOKS_NUMERIC = re.compile(r"[<>~=≤≥$€£('\s+\-\N{MINUS SIGN}]*[.,]?\d")
_ANY_DATE = re.compile(r"\d+([-/. ])\w+\1\d+")
_POINTED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_ALLELES = re.compile(r"([a-z])[/|]?\1", re.IGNORECASE)
_FAR_LARGER = 20
_DAYS_A_YEAR = 365.25
_SPELLINGS = (
    {"f": "female", "m": "male"},
    {"l": "left", "r": "right"},
    {"n": "no", "y": "yes"},
)


class Factor(NamedTuple):
    """Each row's level, and the levels with the reference first."""

    values: list[str]
    levels: list[str]


def interpret(
    name: str, cells: Sequence[str], places: Sequence[str], *, as_factor: bool
) -> Floats | Factor:
    """Numbers if every cell is one; a factor if the cells are words or the codes 0/1 or 1/2."""
    plain = _with_decimal_points(cells)
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in plain]
    if all(numeric):
        values = np.array(plain, float)
        if as_factor or set(values) in ({0, 1}, {1, 2}):
            return factor_of(cells)
        _refuse_thousands(name, plain, places)
        refuse_codes(name, plain, places)
        return values
    if not as_factor and any(_LOOKS_NUMERIC.match(cell) for cell in cells):
        mostly_numeric = 2 * sum(bool(_LOOKS_NUMERIC.match(cell)) for cell in cells) >= len(cells)
        row = numeric.index(False) if mostly_numeric else _first_numeric(cells)
        raise InputError(
            f"{places[row]}, column {name}: {cells[row]!r} is "
            f"{'not a plain number' if mostly_numeric else 'a number among words'}. Correct it, "
            f"write n/a to leave the person out, or write C({name}) to treat the values as groups."
        )
    _refuse_alleles(name, cells)
    return factor_of(cells)


def is_number(cell: str) -> bool:
    """With a decimal point or a decimal comma."""
    return bool(_NUMBER.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _refuse_thousands(name: str, cells: Sequence[str], places: Sequence[str]) -> None:
    """1.234 beside 987 was written where points group the thousands."""
    pointed = [cell for cell in cells if "." in cell]
    whole = [abs(float(cell)) for cell in cells if cell and "." not in cell and float(cell)]
    if not (pointed and whole and all(map(_POINTED_THOUSANDS.fullmatch, pointed))):
        return
    typical = np.median(np.abs(np.array(pointed, float)))
    if max(whole) < 1000 and np.median(whole) > _FAR_LARGER * typical:
        raise InputError(
            f"{places[cells.index(pointed[0])]}, column {name}: the mark in {pointed[0]} may "
            f"separate thousands, since the column also holds {max(whole):g}. Save the table "
            f"without such separators, or write {pointed[0]}0 if it is a decimal mark."
        )


def _refuse_alleles(name: str, cells: Sequence[str]) -> None:
    """Letter case never tells levels apart, though in AA, Aa and aa it is meant to."""
    spellings = sorted({cell for cell in cells if _ALLELES.fullmatch(cell)})
    if len({spelling.casefold() for spelling in spellings}) < len(spellings):
        raise InputError(
            f"column {name} has {some_of(spellings)}, which differ only in letter case and would "
            "count as one level. Give them other names, or write the number of alleles."
        )


def _first_numeric(cells: Sequence[str]) -> int:
    return next(row for row, cell in enumerate(cells) if _LOOKS_NUMERIC.match(cell))


def _with_decimal_points(cells: Sequence[str]) -> list[str]:
    """Read commas as decimal marks, if at least one of them cannot be marking thousands."""
    certain = any(_DECIMAL_COMMA.fullmatch(c) and not _THOUSANDS.fullmatch(c) for c in cells)
    if certain and not any("." in cell for cell in cells):
        return [cell.replace(",", ".") for cell in cells]
    return list(cells)


def level_key(text: str, levels: Sequence[str]) -> str:
    """What stays the same across spellings of one level."""
    present = {level.casefold() for level in levels}
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
    for words in _SPELLINGS:
        if present & set(words.values()):
            key = words.get(key, key)
    return key


def same_value(first: str, second: str) -> bool:
    """Whether two cells are one number, or spellings of one level."""
    if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second):
        return float(first) == float(second)
    return level_key(first, [first, second]) == level_key(second, [first, second])


def numbers(name: str, cells: Sequence[str | None], places: Sequence[str]) -> Floats:
    """A column that must hold numbers; NaN where it holds nothing."""
    plain = _with_decimal_points([cell or "" for cell in cells])
    for cell, text, place in zip(cells, plain, places, strict=True):
        if text and not _NUMBER.fullmatch(text):
            raise InputError(f"{place}, column {name}: {cell!r} is not a plain number.")
    _refuse_thousands(name, plain, places)
    return np.array([text or "nan" for text in plain], float)


def is_date(cell: str) -> bool:
    """Whether the cell begins as a date does."""
    return bool(_ANY_DATE.match(cell))


def times(name: str, cells: Sequence[str], places: Sequence[str]) -> Floats:
    """Numbers as they are, or dates such as 2021-03-15T10:30 in years."""
    # BIDS gives acq_time as a date; a number there is a spreadsheet's count of days.
    if name.casefold() != "acq_time" and not any(_ANY_DATE.match(cell) for cell in cells):
        values = numbers(name, cells, places)
        refuse_codes(name, _with_decimal_points(cells), places)
        return values
    years = []
    for cell, place in zip(cells, places, strict=True):
        try:
            days = (
                datetime.fromisoformat(cell.replace("/", "-")).toordinal()
                - datetime(2000, 1, 1).toordinal()
            )
            years.append(2000 + days / _DAYS_A_YEAR)
        except ValueError as error:
            raise InputError(
                f"{place}, column {name}: {cell!r} is no date like 2021-03-15."
            ) from error
    return np.array(years)


def factor_of(cells: Sequence[str]) -> Factor:
    """Spellings of one level merge under the commonest. Numbers are ordered by their value."""
    if all(map(_NUMBER.fullmatch, plain := _with_decimal_points(cells))):
        values = np.array(plain, float)
        return Factor([f"{v:.15g}" for v in values], [f"{v:.15g}" for v in np.unique(values)])
    counts = Counter(cells)
    spellings = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    keys = {spelling: level_key(spelling, spellings) for spelling in spellings}
    names = {keys[spelling]: spelling for spelling in reversed(spellings)}
    return Factor([names[keys[cell]] for cell in cells], [names[key] for key in sorted(names)])
