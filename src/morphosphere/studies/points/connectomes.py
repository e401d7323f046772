"""Correlation matrices from a table that holds the upper triangle of one in each row."""

import math
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.table import plain_name
from morphosphere.io.tables import read_table
from morphosphere.manifolds.spd import SPD
from morphosphere.stats.columns import numbers
from morphosphere.stats.covariates import Covariates, Source
from morphosphere.stats.people import SESSION_COLUMNS, Visit, visits_of
from morphosphere.studies.design.listing import without_totals
from morphosphere.studies.points.sets import points_named


def read_connectomes(
    table: Path, columns: list[str], labels: Path | None, id_column: str
) -> tuple[Floats, list[Visit], dict[str, list[str | None]]]:
    """Positive definite matrices, whose they are, and the other columns of both tables."""
    tables = [
        without_totals(read_table(path, id_column), id_column) for path in (table, labels) if path
    ]
    own, *others = sources = [Source("", each, visits_of(each, each[id_column])) for each in tables]
    keys = {plain_name(id_column), "participant_id", *SESSION_COLUMNS}
    names = _by_number([n for n in own.table.matching(columns) if plain_name(n) not in keys])
    size = (1 + math.isqrt(1 + 8 * len(names))) // 2
    if not names or size * (size - 1) != 2 * len(names):
        raise InputError(f"{len(names)} columns match, which is no triangle n (n - 1) / 2.")
    values = np.column_stack([numbers(name, own.table[name], own.table.places) for name in names])
    if len(wrong := np.argwhere(~(np.abs(values) <= 1))):
        row, column = wrong[0]
        raise InputError(
            f"{own.table.places[row]}, column {names[column]}: {values[row, column]:g} is no "
            "correlation. Turn Fisher's z back with tanh."
        )
    matrices, (above, below) = np.tile(np.eye(size), (len(values), 1, 1)), np.triu_indices(size, 1)
    matrices[:, above, below] = matrices[:, below, above] = values
    with points_named([f"the matrix of {place}" for place in own.table.places]):
        SPD(size).checked(matrices)
    used = keys | set(map(plain_name, names))
    cells = {name: own.table[name] for name in own.table.columns if plain_name(name) not in used}
    joined = [
        name for source in others for name in source.table.columns if plain_name(name) not in keys
    ]
    known = Covariates(sources[1:], joined)
    cells |= {name: [known.cell(name, visit).text for visit in own.visits] for name in joined}
    return matrices, own.visits, cells


def _by_number(names: list[str]) -> list[str]:
    """FNC1, FNC2, FNC3 and so on are in that order, even if the table sorts FNC10 second."""
    stem = names[0].rstrip("0123456789") if names else ""
    suffixes = [name.removeprefix(stem) for name in names]
    if not all(suffix.isdecimal() for suffix in suffixes):
        return names
    numbered = dict(zip(map(int, suffixes), names, strict=True))
    is_a_run = any(sorted(numbered) == list(range(first, first + len(names))) for first in (0, 1))
    return [numbered[number] for number in sorted(numbered)] if is_a_run else names
