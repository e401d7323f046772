"""From a formula and a table to a design matrix and what is tested in it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.stats.columns import Factor, interpret, level_key
from morphosphere.stats.contrasts import Columns, read_contrast
from morphosphere.stats.formula import AS_FACTOR, formula_variables, parse_formula, term_variables
from morphosphere.stats.hypothesis import Contrast

_MOST_CODES = 8


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix (rows, columns), and ``tested``: a column, a list of them, or rows of weights.

    ``label`` spells out the contrast, ``name`` is the one it was given, and ``meaning`` says what a
    positive effect is. ``involved`` are its variables; the ``unrelated`` columns hold none of them.
    ``variables`` says how each variable was read, and ``values`` what it then was in each row.
    """

    matrix: Floats
    columns: list[str]
    tested: Contrast
    label: str
    name: str | None
    meaning: str
    involved: list[str]
    unrelated: list[int]
    levels: dict[str, list[str]]
    variables: dict[str, str]
    values: dict[str, list[str] | list[float]]

    @property
    def tests(self) -> int:
        """One for t, and more for F."""
        return len(np.atleast_1d(self.tested))


def build_design(
    table: Table,
    formula: str,
    contrast: str,
    reference: Mapping[str, str] | None = None,
    *,
    people: Sequence[str] | None = None,
    factors: Collection[str] = (),
) -> Design:
    """Code factors against a reference level: the first alphabetically, unless one is given.

    A formula is data. It may hold column names, ``C(name)`` to force a factor, and the operators
    ``+ - : * ( )``; nothing in it is run. The table must have no missing cell in those columns.
    ``people`` says whose each row is, for the counts; ``factors`` acts as ``C`` does.
    """
    forced = {name.strip("`") for name in AS_FACTOR.findall(formula)} | set(factors)
    variables = {
        name: read_variable(table, name, name in forced) for name in formula_variables(formula)
    }
    coded = {name: value for name, value in variables.items() if isinstance(value, Factor)}
    levels = _with_references({name: f.levels for name, f in coded.items()}, reference or {})
    frame = pd.DataFrame(
        variables | {name: pd.Categorical(f.values, levels[name]) for name, f in coded.items()},
        index=range(len(table)),
    )
    model = parse_formula(formula).get_model_matrix(frame, context={})
    terms = {tuple(term_variables(t)): own for t, own in model.model_spec.term_indices.items()}
    columns = Columns([name.replace("[T.", "[") for name in model.columns], terms, levels)
    matrix = model.to_numpy(float)
    check_rank(matrix, columns.names)
    asked = read_contrast(contrast, columns)
    unrelated = [
        i for term, own in terms.items() if not set(term) & set(asked.involved) for i in own
    ]
    values = {name: frame[name].tolist() for name in variables}
    owners = people or [str(row) for row in range(len(table))]
    described = {name: _described(name, values[name], levels, owners) for name in variables}
    return Design(matrix, columns.names, *asked, unrelated, levels, described, values)


def _described(
    name: str, values: list[str] | list[float], levels: dict[str, list[str]], people: Sequence[str]
) -> str:
    pairs = set(zip(people, values, strict=True))
    changing = sum(count > 1 for count in Counter(person for person, _ in pairs).values())
    within = f"; it changes within {changing} of the people" if changing else ""
    if name in levels:
        counts = Counter(value for _, value in pairs)
        reference, *others = (f"{level} (n = {counts[level]})" for level in levels[name])
        return f"{reference} as the reference; {some_of(others, 20)}{within}"
    distinct = np.unique(values)
    looks_coded = len(distinct) <= _MOST_CODES and (distinct == distinct.round()).all()
    hint = f"; write C({name}) if they stand for groups" if looks_coded else ""
    span = f"{len(distinct)} values from {distinct[0]:g} to {distinct[-1]:g}"
    return f"a slope over {span}{hint}{within}"


def check_rank(matrix: Floats, columns: list[str]) -> None:
    rows, width = matrix.shape
    if rows <= width:
        raise InputError(
            f"the model has {width} columns ({some_of(columns)}) but only {rows} people. "
            "Drop terms, or add people."
        )
    lengths = np.linalg.norm(matrix, axis=0)
    _, sizes, directions = np.linalg.svd(matrix / np.where(lengths > 0, lengths, 1), False)
    if len(null := directions[sizes < 1e-8 * sizes[0]]):
        involved = [columns[i] for i in np.flatnonzero(np.abs(null).max(axis=0) > 1e-6)]
        raise InputError(
            f"these columns are collinear, so their effects cannot be told apart: "
            f"{some_of(involved)}. Drop one from the formula."
        )


def read_variable(table: Table, name: str, as_factor: bool) -> Floats | Factor:
    cells, places = table[name], table.places_of(name)
    if None in cells:
        raise InputError(f"{places[cells.index(None)]}, column {name}: the value is missing.")
    variable = interpret(name, [cell or "" for cell in cells], places, as_factor=as_factor)
    if len(set(variable.values if isinstance(variable, Factor) else variable)) == 1:
        raise InputError(f"column {name} is constant ({cells[0]}). Drop it from the formula.")
    return variable


def _with_references(
    levels: dict[str, list[str]], reference: Mapping[str, str]
) -> dict[str, list[str]]:
    for asked, level in reference.items():
        name = next((name for name in levels if name.casefold() == asked.casefold()), None)
        if name is None:
            raise InputError(f"{asked} is not a factor of the model; those are: {some_of(levels)}.")
        known = [*levels[name], level]
        chosen = [one for one in levels[name] if level_key(one, known) == level_key(level, known)]
        if not chosen:
            raise InputError(f"{name} has no level {level!r}; it has {some_of(levels[name])}.")
        levels[name] = chosen + [one for one in levels[name] if one not in chosen]
    return levels
