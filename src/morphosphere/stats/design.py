"""From a formula and a table to a design matrix and what is tested in it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from morphosphere.core.arrays import Floats
from morphosphere.core.data_frames import as_table
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.stats.columns import Factor, interpret, is_number, level_key
from morphosphere.stats.contrasts import AskedContrast, Columns, read_contrast
from morphosphere.stats.formula import AS_FACTOR, Parsed, parse_formula, term_factors
from morphosphere.stats.hypothesis import Contrast, contrast_matrix
from morphosphere.stats.noise import is_head_size, is_noise, person_means
from morphosphere.stats.people import ID_COLUMNS, first_column
from morphosphere.stats.visits import numbered

_MOST_CODES = 8
_LARGEST = 1e120


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix (rows, columns), and ``tested``: a column, a list of them, or rows of weights.

    ``label`` spells out the contrast, ``name`` is the one it was given, and ``meaning`` says what a
    positive effect is. ``involved`` are its variables; the ``unrelated`` columns hold none of them.
    ``variables`` says how each variable was read, and ``values`` what it then was in each row.
    ``slopes`` are what the effect is per unit of, such as ``log(age)``. ``made_of`` has the
    variables of each column. ``negative_meaning`` says what a negative effect is.
    ``rows`` says where in the table each row came from, and ``ids`` whose it is, if the table says.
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
    slopes: list[str]
    made_of: list[list[str]]
    negative_meaning: str
    rows: Sequence[str] = ()
    ids: Sequence[str] = ()

    @property
    def tests(self) -> int:
        """One for t, and more for F."""
        return len(np.atleast_1d(self.tested))

    @property
    def effect_per(self) -> list[str]:
        """The ``slopes``, if one column is tested. A weighted sum may mix slopes with levels."""
        return self.slopes if isinstance(self.tested, int) else []

    def to_frame(self) -> pd.DataFrame:
        """The matrix with the names of its columns, in the order of the table's rows."""
        return pd.DataFrame(self.matrix, columns=self.columns)


def build_design(
    table: Table | pd.DataFrame,
    formula: str,
    contrast: str,
    reference: Mapping[str, str] | None = None,
    *,
    people: Sequence[str] | None = None,
    factors: Collection[str] = (),
    clocks: Collection[str] = (),
    origins: Mapping[str, float] | None = None,
) -> Design:
    """Code factors against a reference level: the first alphabetically, unless one is given.

    A formula is data. It may hold column names, ``C(name)`` to force a factor, the operators
    ``+ - : * ( )`` and listed functions such as ``I(age**2)``; nothing in it is run. The table must
    have no missing cell in those columns. ``factors`` acts as ``C`` does. So does a DataFrame's
    categorical column, whose first category is its reference.

    An effect that depends on a covariate is measured at its mean, or at its value in ``origins``.
    ``people`` says whose each row is. A covariate that differs between a person's rows only by
    noise becomes their mean; ``clocks`` never do.
    """
    parsed = parse_formula(formula)
    firsts = _first_categories(table := as_table(table), parsed.variables)
    reference = {**firsts, **(reference or {})}
    forced = {name.strip("`") for name in AS_FACTOR.findall(formula)} | {*factors, *firsts}
    owners = [str(who) for who in (range(len(table)) if people is None else people)]
    person = numbered(owners)
    coding = _read(table, parsed, forced, reference, 1 / np.bincount(person)[person])
    matrix, columns = coding.matrix()
    check_rank(matrix, columns.names)
    asked = read_contrast(contrast, columns)
    involved = columns.variables(part for term in asked.terms for part in term)
    by_column = {i: columns.variables(term) for term, own in columns.terms.items() for i in own}
    made_of = [by_column[i] for i in range(len(by_column))]
    unrelated = [i for i, own in enumerate(made_of) if not set(own) & set(involved)]
    means = {
        name: person_means(values, person)
        for name, values in coding.numbers.items()
        if name not in clocks
        and (name not in involved or is_head_size(name))
        and is_noise(name, values, person, np.delete(matrix, unrelated, axis=1))
    }
    if means:
        coding = replace(coding, numbers=coding.numbers | means)
        check_rank(matrix := coding.matrix()[0], columns.names)
    matrix, centres = _centred(coding, matrix, asked, involved, origins or {})
    known: dict[str, list[str] | list[float]] = {
        name: coding.coded[name].values if name in coding.coded else coding.numbers[name].tolist()
        for name in parsed.variables
    }
    described = {name: _described(name, own, columns.levels, owners) for name, own in known.items()}
    for name in coding.numbers:
        if [name] in (function.variables for function in parsed.functions.values()):
            own = [part for part, made in columns.parts.items() if made == [name]]
            described[name] = f"as {' + '.join(own)}, over {_span(known[name])}"
    for name in means:
        described[name] += "; each person's mean, since their scans differ in it only by noise"
    for name, (centre, _) in centres.items():
        described[name] += f"; centred at {centre:.4g}"
    parts = dict.fromkeys(part for term in asked.terms for part in term)
    meaning, negative = (text + _where(asked, columns, centres) for text in asked.meanings)
    return Design(
        matrix,
        columns.names,
        asked.tested,
        asked.label,
        asked.name,
        meaning,
        involved,
        unrelated,
        columns.levels,
        described,
        known,
        [part for part in parts if part not in columns.levels],
        made_of,
        negative,
        table.places,
        list(map(str, table[column])) if (column := first_column(table, ID_COLUMNS)) else (),
    )


def _first_categories(table: Table, variables: Sequence[str]) -> dict[str, str]:
    """For each variable that is categorical, the first of its categories that occurs."""
    ordered = {name: table.categories.get(table.find(name) or "", []) for name in variables}
    used = {name: [c for c in own if c in table[name]] for name, own in ordered.items()}
    return {name: levels[0] for name, levels in used.items() if levels}


@dataclass(frozen=True)
class _Coding:
    """A formula with its variables. The rows' ``weights`` make each person count once."""

    parsed: Parsed
    numbers: dict[str, Floats]
    coded: dict[str, Factor]
    weights: Floats
    table: Table

    def matrix(self, centres: Mapping[str, float] | None = None) -> tuple[Floats, Columns]:
        """Whatever is made of variables with ``centres`` is zero there."""
        centres, parts = centres or {}, self.parsed.factors
        frame = pd.DataFrame(
            {name: pd.Categorical(*factor) for name, factor in self.coded.items()},
            index=range(len(self.weights)),
        )
        extended = {n: np.r_[x, centres.get(n, x[0])] for n, x in self.numbers.items()}
        computed = {}
        for part in (part for part in parts if part not in self.coded):
            function = self.parsed.functions.get(part)
            values = function(extended, self.weights) if function else extended[part][:, None]
            self._require_finite(part, values[:-1])
            values = values[:-1] - (values[-1] if set(parts[part]) <= set(centres) else 0)
            several = {str(k): column for k, column in enumerate(values.T, 1)}
            computed[part] = several if len(several) > 1 else values[:, 0]
        model = self.parsed.terms.get_model_matrix(frame, context=computed, na_action="ignore")
        terms = {tuple(term_factors(t)): own for t, own in model.model_spec.term_indices.items()}
        names = [name.replace("[T.", "[") for name in model.columns]
        levels = {name: factor.levels for name, factor in self.coded.items()}
        return model.to_numpy(float), Columns(names, terms, levels, parts)

    def _require_finite(self, part: str, values: Floats) -> None:
        if len(rows := np.flatnonzero(~(np.abs(values) < _LARGEST).all(axis=1))):
            names = self.parsed.factors[part]
            # Centring spreads one bad value to all rows; the least is the likely cause.
            row = rows[self.numbers[names[0]][rows].argmin()]
            given = " and ".join(f"{name} is {self.numbers[name][row]:g}" for name in names)
            raise InputError(
                f"{self.table.places_of(names[0])[row]}: {part} has no finite value where {given}. "
                "Correct the value, write n/a to leave the person out, or change the formula."
            )


def _read(
    table: Table, parsed: Parsed, forced: set[str], reference: Mapping[str, str], weights: Floats
) -> _Coding:
    variables = {name: read_variable(table, name, name in forced) for name in parsed.variables}
    for function in parsed.functions.values():
        for name in function.variables:
            if isinstance(factor := variables[name], Factor):
                if name in forced or not all(map(is_number, factor.levels)):
                    raise InputError(
                        f"{function.name} needs numbers, but {name} holds groups: "
                        f"{some_of(factor.levels)}."
                    )
                variables[name] = np.array(factor.values, float)
    coded = {name: value for name, value in variables.items() if isinstance(value, Factor)}
    levels = _with_references({name: f.levels for name, f in coded.items()}, reference)
    numbers = {name: value for name, value in variables.items() if not isinstance(value, Factor)}
    coded = {name: Factor(factor.values, levels[name]) for name, factor in coded.items()}
    return _Coding(parsed, numbers, coded, weights, table)


def _centred(
    coding: _Coding,
    matrix: Floats,
    asked: AskedContrast,
    involved: list[str],
    origins: Mapping[str, float],
) -> tuple[Floats, dict[str, tuple[float, bool]]]:
    """Centre the covariates whose origin matters to the contrast, where that keeps the model.

    It does not in ``time + group:time``, which says that the groups start alike. With each centre
    comes whether it is the mean.
    """
    functions = coding.parsed.functions.values()
    chosen = {**origins, **{f.variables[0]: f.origin for f in functions if f.origin is not None}}
    weights = contrast_matrix(asked.tested, matrix.shape[1])
    centres: dict[str, float] = {}
    for name, values in coding.numbers.items():
        if name in involved and name not in asked.modifiers:
            continue
        trial = centres | {
            name: chosen.get(name, float(np.average(values, weights=coding.weights)))
        }
        moved = coding.matrix(trial)[0]
        if not np.isfinite(moved).all():
            continue
        before, after = _inverse(matrix), _inverse(moved)
        if _same(matrix @ (before @ moved), moved) and (
            name in asked.modifiers or not _same((weights @ before).T, (weights @ after).T)
        ):
            matrix, centres = moved, trial
    return matrix, {name: (centre, name not in chosen) for name, centre in centres.items()}


def _inverse(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=0) + 1e-300
    return np.asarray(np.linalg.pinv(matrix / lengths) / lengths[:, None])


def _same(first: Floats, second: Floats) -> bool:
    gaps = np.linalg.norm(first - second, axis=0)
    return bool((gaps <= 1e-6 * np.linalg.norm(second, axis=0)).all())


def _where(
    asked: AskedContrast, columns: Columns, centres: Mapping[str, tuple[float, bool]]
) -> str:
    """The values of the other variables at which the effect is measured, if they matter."""
    others = columns.variables(columns.parts) if () in asked.terms else asked.modifiers
    tested = {part for term in asked.terms for part in term} - set(asked.modifiers)
    held = []
    for name in sorted({*others, *centres} - set(columns.variables(tested))):
        if name in centres:
            centre, is_mean = centres[name]
            held.append(f"{name} = {centre:.4g}" + (" (its mean)" if is_mean else ""))
        elif name in columns.levels:
            held.append(f"{name} = {columns.levels[name][0]}")
        else:
            held += [f"{part} = 0" for part, own in columns.parts.items() if name in own]
    return f", where {' and '.join(dict.fromkeys(held))}" if held else ""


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
    return f"a slope over {_span(values)}{hint}{within}"


def _span(values: list[str] | list[float]) -> str:
    distinct = np.unique(values)
    low, high = (
        f"{end:,.0f}" if 1e5 <= abs(end) < 1e12 else f"{end:g}" for end in distinct[[0, -1]]
    )
    return f"{len(distinct)} values from {low} to {high}"


def plotted_variables(involved: Sequence[str], factors: Collection[str]) -> list[str | None]:
    """Of the tested variables, the one along a plot's axis and the factor that colours it."""
    slopes = [name for name in involved if name not in factors]
    return [*slopes[:1], *(name for name in involved if name in factors), None, None][:2]


def check_rank(matrix: Floats, columns: list[str]) -> None:
    """Refuse a design with too few rows, or with collinear columns, which it names."""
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
    """A column as numbers or as a factor. Refuses a missing value, and a constant column."""
    cells, places = table[name], table.places_of(name)
    if None in cells:
        raise InputError(f"{places[cells.index(None)]}, column {name}: the value is missing.")
    variable = interpret(name, [cell or "" for cell in cells], places, as_factor=as_factor)
    if len(set(variable.values if isinstance(variable, Factor) else variable)) == 1:
        spellings = sorted(set(map(str, cells)))
        merged = spellings[1:] and isinstance(variable, Factor) and not is_number(spellings[0])
        why = (
            f"{some_of(spellings)} are one level, as letter case is ignored" if merged else cells[0]
        )
        raise InputError(f"column {name} is constant ({why}). Drop it from the formula.")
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
