"""Turn a table of maps and a table of covariates into the people and design of one model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.io.tables import read_table
from morphosphere.stats.design import Design, build_design, formula_variables
from morphosphere.stats.people import bare_id, near_match, rows_by_person

_ID_COLUMNS = ("participant_id", "person", "participant", "subject_id", "subject", "subjid", "sub")
_MOST_SUGGESTIONS = 50


@dataclass(frozen=True)
class Study:
    """People in order of ID, each with its scans' files (one per path column) and a design row."""

    people: list[str]
    scans: list[list[tuple[Path, ...]]]
    design: Design
    left_out: dict[str, str]


def read_study(
    table: Path,
    path_columns: Sequence[str],
    covariates: Path | None,
    formula: str,
    contrast: str,
    reference: Sequence[str],
) -> Study:
    maps = read_table(table, path_columns[0])
    if maps.find("path_right") and "path_right" not in path_columns:
        raise InputError(f"{table} has a column path_right, which needs --mesh-right.")
    if not any(maps.find(name) for name in _ID_COLUMNS):
        maps = _with_ids_from_paths(maps, path_columns[0])
    return assemble_study(
        maps, table.parent, path_columns, covariates, formula, contrast, reference
    )


def assemble_study(
    maps: Table,
    folder: Path,
    path_columns: Sequence[str],
    covariates: Path | None,
    formula: str,
    contrast: str,
    reference: Sequence[str],
) -> Study:
    """Join by ID, and leave out whoever lacks a value. With no ID column, each file is a person."""
    variables = formula_variables(formula)
    id_column = next((name for name in _ID_COLUMNS if maps.find(name)), path_columns[0])
    if covariates and id_column not in _ID_COLUMNS:
        raise InputError("the table of maps needs a participant_id column, to join the covariates.")
    known = read_table(covariates, _ID_COLUMNS[0]) if covariates else maps
    known_rows = rows_by_person(known, _ID_COLUMNS[0] if covariates else id_column, variables)
    map_rows = rows_by_person(maps, id_column, [])
    unmatched = [person for person in known_rows if person not in map_rows]
    left_out = dict.fromkeys(unmatched, "has no map")
    scans = {}
    for person, rows in sorted(map_rows.items()):
        names = {tuple(maps[column][row] or "" for column in path_columns) for row in rows}
        if person not in known_rows:
            near = near_match(person, unmatched) if len(left_out) < _MOST_SUGGESTIONS else None
            hint = f"; is it the one listed as {near}?" if near else ""
            left_out[person] = f"is not in {covariates.name if covariates else 'the table'}{hint}"
        elif missing := [name for name in variables if known[name][known_rows[person][0]] is None]:
            left_out[person] = f"has no value for {', '.join(missing)}"
        elif not (complete := sorted(scan for scan in names if all(scan))):
            left_out[person] = "lacks the map of a hemisphere" if path_columns[1:] else "has no map"
        else:
            scans[person] = [tuple(folder / name for name in scan) for scan in complete]
    if not scans:
        reasons = some_of((f"{person} {why}" for person, why in reversed(left_out.items())), 4)
        raise InputError(f"nobody is left to analyse: {reasons or 'the table has no rows'}.")
    _require_distinct_files(scans)
    rows_used = known.rows([known_rows[person][0] for person in scans])
    design = build_design(rows_used, formula, contrast, _references(reference))
    return Study(list(scans), list(scans.values()), design, left_out)


def _with_ids_from_paths(maps: Table, column: str) -> Table:
    """Add participant_id if every path holds a BIDS label, so that sessions are seen as such."""
    labels = [
        re.findall(r"(?<![A-Za-z0-9])sub-([A-Za-z0-9+]+)", cell or "") for cell in maps[column]
    ]
    people = [found[-1] if found else None for found in labels]
    unnamed = any(cell and not person for cell, person in zip(maps[column], people, strict=True))
    if unnamed or len(set(people) - {None}) < 2:
        return maps
    return Table(maps.columns | {_ID_COLUMNS[0]: people}, maps.places)


def _require_distinct_files(scans: dict[str, list[tuple[Path, ...]]]) -> None:
    owners: dict[Path, str] = {}
    for person, files in scans.items():
        for file in (file for scan in files for file in scan):
            if (owner := owners.setdefault(file, person)) != person:
                raise InputError(f"{file} is listed for both {bare_id(owner)} and {person}.")


def _references(pairs: Sequence[str]) -> dict[str, str]:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"write a reference as COLUMN=LEVEL, not {malformed[0]!r}.")
    return {name.strip(): level.strip() for name, _, level in (p.partition("=") for p in pairs)}
