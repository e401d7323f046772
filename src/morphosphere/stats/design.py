"""From a formula and a table to a design matrix with one tested column."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.stats.columns import Factor, interpret, level_key

_AS_FACTOR = re.compile(r"\bC\(\s*([\w.]+|`[^`]+`)\s*\)")
_MOST_TERMS = 200
_MOST_CODES = 8
_POWER = re.compile(r"\*\*|\^|(?<![\w.])([\w.]+)\s*[*:]\s*\1(?![\w.])")


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix (rows, columns), the tested column, what a positive effect means, and how
    each variable was read.
    """

    matrix: Floats
    columns: list[str]
    tested: int
    meaning: str
    levels: dict[str, list[str]]
    variables: dict[str, str]


def formula_variables(formula: str) -> list[str]:
    """The columns that a formula names."""
    return _variables(_parse(formula))


def build_design(
    table: Table, formula: str, contrast: str, reference: Mapping[str, str] | None = None
) -> Design:
    """Code factors against a reference level: the first alphabetically, unless one is given.

    A formula is data. It may hold column names, ``C(name)`` to force a factor, and the operators
    ``+ - : * ( )``; nothing in it is run. The table must have no missing cell in those columns.
    """
    parsed = _parse(formula)
    forced = {name.strip("`") for name in _AS_FACTOR.findall(formula)}
    variables = {name: _variable(table, name, name in forced) for name in _variables(parsed)}
    factors = {name: value for name, value in variables.items() if isinstance(value, Factor)}
    levels = _with_references({name: f.levels for name, f in factors.items()}, reference or {})
    frame = pd.DataFrame(
        variables | {name: pd.Categorical(f.values, levels[name]) for name, f in factors.items()},
        index=range(len(table)),
    )
    coded = parsed.get_model_matrix(frame, context={})
    columns = [name.replace("[T.", "[") for name in coded.columns]
    matrix = coded.to_numpy(float)
    check_rank(matrix, columns)
    term, tested = _tested(coded.model_spec.term_indices, columns, contrast)
    meaning = _meaning(parsed, term, columns[tested], levels)
    described = {name: _described(name, value, levels) for name, value in variables.items()}
    return Design(matrix, columns, tested, meaning, levels, described)


def _described(name: str, variable: Floats | Factor, levels: dict[str, list[str]]) -> str:
    if isinstance(variable, Factor):
        reference, *others = (
            f"{level} (n = {variable.values.count(level)})" for level in levels[name]
        )
        return f"{reference} as the reference; {some_of(others, 20)}"
    distinct = np.unique(variable)
    looks_coded = len(distinct) <= _MOST_CODES and (distinct == distinct.round()).all()
    hint = f"; write C({name}) if they stand for groups" if looks_coded else ""
    return f"a slope over {len(distinct)} values from {distinct[0]:g} to {distinct[-1]:g}{hint}"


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


def _parse(formula: str) -> Any:
    text = _AS_FACTOR.sub(r"\1", formula).strip().removeprefix("~")
    if _POWER.search(text) or text.count("*") > 7:
        raise InputError(
            "a formula may hold no powers and at most seven `*`. Add a column instead."
        )
    if re.search(r"(?<![\w.])\.(?![\w.])", re.sub("`[^`]*`", "", text)):
        raise InputError("a formula must name its columns; `.` does not stand for all of them.")
    try:
        parsed = Formula(text)
    except (FormulaicError, SyntaxError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"the formula {formula!r} cannot be read: {cause}") from error
    if not isinstance(parsed, SimpleFormula) or not 0 < len(parsed) <= _MOST_TERMS:
        raise InputError(
            f"the formula {formula!r} must be only a right-hand side of 1 to {_MOST_TERMS} terms, "
            "such as 'group + age'."
        )
    for factor in (factor for term in parsed for factor in term.factors):
        if factor.eval_method.value != "lookup" and factor.expr != "1":
            raise InputError(
                f"the formula may name columns and C(column), but cannot compute {factor.expr!r}. "
                "Add it to the table as a column; put names with spaces in `backticks`."
            )
    return parsed


def _names(term: Any) -> list[str]:
    return [factor.expr for factor in term.factors if factor.eval_method.value == "lookup"]


def _variables(parsed: Any) -> list[str]:
    return list(dict.fromkeys(name for term in parsed for name in _names(term)))


def _variable(table: Table, name: str, as_factor: bool) -> Floats | Factor:
    cells = table[name]
    if None in cells:
        raise InputError(f"{table.places[cells.index(None)]}, column {name}: the value is missing.")
    variable = interpret(name, [cell or "" for cell in cells], table.places, as_factor=as_factor)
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


def _tested(terms: Mapping[Any, list[int]], columns: list[str], contrast: str) -> tuple[Any, int]:
    def spelling(text: str) -> list[str]:
        text = _AS_FACTOR.sub(r"\1", text).replace("[T.", "[").replace("`", "").casefold()
        return sorted(part.strip() for part in text.split(":"))

    wanted = spelling(contrast)
    for term, indices in terms.items():
        if wanted == spelling(":".join(_names(term)) or "1") and indices:
            if len(indices) == 1:
                return term, indices[0]
            raise InputError(
                f"{contrast} has {len(indices)} columns, and a t test takes one. Choose from: "
                f"{some_of((columns[index] for index in indices), 30)}."
            )
        for index in indices:
            if wanted == spelling(columns[index]):
                return term, index
    raise InputError(f"the contrast {contrast!r} is not in the model: {some_of(columns, 30)}.")


def _meaning(parsed: Any, term: Any, column: str, levels: dict[str, list[str]]) -> str:
    """A sentence that fixes the sign of the effect."""
    names = _names(term)
    modifiers = {n for other in parsed if set(names) < set(_names(other)) for n in _names(other)}
    held = [f"{n} = {levels[n][0] if n in levels else 0}" for n in sorted(modifiers - set(names))]
    where = f", where {' and '.join(held)}" if held else ""
    if not names:
        return f"the mean is above zero{where}"
    if len(names) > 1:
        return f"the coefficient of {column} is positive{where}"
    if names[0] not in levels:
        return f"values rise with {names[0]}{where}"
    level = column[len(names[0]) + 1 : -1]
    if all(_names(other) for other in parsed) and names[0] == next(
        n[0] for n in map(_names, parsed) if len(n) == 1 and n[0] in levels
    ):
        return f"the mean of {names[0]} {level} is above zero{where}"
    return f"{names[0]} {level} is higher than {levels[names[0]][0]}{where}"
