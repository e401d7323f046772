"""Read a contrast: a term, a column, or weighted sums of columns; and say what it means."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.stats.formula import AS_FACTOR, quote_functions
from morphosphere.stats.hypothesis import Contrast, contrast_matrix

_NAMED = re.compile(r"\s*([A-Za-z]\w*)\s*=(.*)", re.DOTALL)
_PART = r"(?:\[[^\]]*\]|`[^`]*`|[^{}\[`])+"
_ROW = re.compile(_PART.format(";,"))
_ADDEND = re.compile(r"\s*([+-]?)\s*(?:(\d*\.?\d+)\s*\*)?(" + _PART.format(r"+\-") + ")")

Term = tuple[str, ...]


class Columns(NamedTuple):
    """A design's column names, the columns of each term, and each factor's levels.

    A term's parts are variables or functions of them; ``parts`` has the variables of each.
    """

    names: list[str]
    terms: dict[Term, list[int]]
    levels: dict[str, list[str]]
    parts: dict[str, list[str]]

    def variables(self, parts: Iterable[str]) -> list[str]:
        """Those that the parts are made of, each once."""
        return list(dict.fromkeys(name for part in parts for name in self.parts[part]))


class _Words(NamedTuple):
    """What is said of an effect of one sign."""

    higher: str
    above: str
    rise: str
    positive: str


_BY_SIGN = (
    _Words("higher", "above", "rise", "positive"),
    _Words("lower", "below", "fall", "negative"),
)


class AskedContrast(NamedTuple):
    """``terms`` are those that are tested, and ``modifiers`` interact with them but are not.

    ``meanings`` says what a positive effect is, and what a negative one is.
    """

    tested: Contrast
    label: str
    name: str | None
    meanings: list[str]
    terms: list[Term]
    modifiers: list[str]


def split_name(contrast: str) -> tuple[str | None, str]:
    """``NAME = contrast`` as its two parts."""
    named = _NAMED.fullmatch(contrast)
    return (named[1], named[2].strip()) if named else (None, contrast.strip())


def read_contrast(contrast: str, columns: Columns) -> AskedContrast:
    """Several rows, split by commas or semicolons, are tested together by F."""
    name, text = split_name(contrast.replace("\N{MINUS SIGN}", "-"))
    if name and name.casefold() in map(str.casefold, columns.variables(columns.parts)):
        raise InputError(f"to test one level write {name}[{text}]; `=` gives a contrast a name.")
    weights = _rows(text, columns)
    used = np.flatnonzero(contrast_matrix(weights, len(columns.names)).any(axis=0)).tolist()
    terms = [term for term, own in columns.terms.items() if set(own) & set(used)]
    plain = len(used) == len(weights) and set(weights.ravel()) <= {0, 1}
    rest = terms, _modifiers(terms, columns)
    if len(weights) > 1:
        meaning = f"any of {some_of(_tests(weights, columns))} differs from zero"
        tested = weights.argmax(axis=1).tolist() if plain else weights
        return AskedContrast(tested, text, name, [meaning, meaning], *rest)
    if not plain:
        meanings = [f"{text} is {words.above} zero" for words in _BY_SIGN]
        return AskedContrast(weights, text, name, meanings, *rest)
    label = columns.names[used[0]]
    meanings = [_meaning(terms[0], label, columns, words) for words in _BY_SIGN]
    return AskedContrast(used[0], label, name, meanings, *rest)


def _rows(text: str, columns: Columns) -> Floats:
    """A variable stands for its whole curve: ``age`` also tests ``I(age**2)``."""
    if not _matching(text, columns):
        text = quote_functions(text)[0]
    rows = [text] if _matching(text, columns) else _ROW.findall(text) or [text]
    named = {column for row in rows for column in _matching(row, columns)}
    identity, weights = np.eye(len(columns.names)), list[Floats]()
    for row in rows:
        own, curve = _matching(row, columns), _curve(row, columns)
        if set(curve) - set(own):
            weights.append(identity[[i for i in curve if i in own or i not in named]])
        else:
            weights.append(_weights(row, columns))
    return np.vstack(weights)


def _curve(text: str, columns: Columns) -> list[int]:
    """The columns of all terms that are made of just the variables that a text names."""
    return [
        column
        for term, own in columns.terms.items()
        if all(len(columns.parts[part]) == 1 for part in term)
        and _spelling(text) == _spelling(":".join(columns.variables(term)) or "1")
        for column in own
    ]


def _spelling(text: str) -> list[str]:
    text = AS_FACTOR.sub(r"\1", text).replace("[T.", "[").replace("`", "").casefold()
    return sorted(part.strip() for part in text.split(":"))


def _matching(text: str, columns: Columns) -> list[int]:
    """The columns of the term, or the one column, that a text names."""
    wanted = _spelling(text)
    for term, own in columns.terms.items():
        if own and wanted == _spelling(":".join(term) or "1"):
            return own
    return [index for index, name in enumerate(columns.names) if wanted == _spelling(name)]


def _weights(row: str, columns: Columns) -> Floats:
    identity = np.eye(len(columns.names))
    if found := _matching(row, columns):
        _refuse_all_means(found, columns)
        return identity[found]
    unknown = InputError(
        f"the contrast {row.strip()!r} is not in the model: {some_of(columns.names, 30)}."
    )
    addends = list(_ADDEND.finditer(row))
    if not addends or "".join(addend[0] for addend in addends) != row:
        raise unknown
    weights, on_references = np.zeros(len(identity)), []
    for sign, factor, text in (addend.groups("") for addend in addends):
        weight = float(sign + (factor or "1"))
        if len(found := _matching(text, columns)) == 1:
            weights[found] += weight
        elif not found and _is_reference(text, columns):
            on_references.append(weight)
        else:
            raise unknown
    # A reference level has no column, since the others are measured from it.
    if on_references and abs(weights.sum() + sum(on_references)) > 1e-9:
        raise InputError(
            f"{row.strip()!r} names a reference level, so its weights must sum to zero, as in "
            "group[b] - group[a]."
        )
    return weights[None]


def _refuse_all_means(found: list[int], columns: Columns) -> None:
    """With no intercept, a factor's columns are its means, and F would test them against zero."""
    for name, levels in columns.levels.items():
        if found == columns.terms.get((name,)) and len(found) == len(levels):
            first, second = (f"{name}[{level}]" for level in levels[:2])
            raise InputError(
                f"with no intercept, {name} stands for its levels' means. To compare them, keep "
                f"the intercept or write '{second} - {first}'; to test them against zero, list "
                f"them as in '{first}, {second}'."
            )


def _is_reference(text: str, columns: Columns) -> bool:
    """Whether it would name a column, had a factor another reference level."""
    for name, (reference, other, *_) in columns.levels.items():
        own = _spelling(f"{name}[{reference}]")[0]
        swapped = [f"{name}[{other}]" if part == own else part for part in _spelling(text)]
        if _matching(":".join(swapped), columns):
            return True
    return False


def _tests(weights: Floats, columns: Columns) -> list[str]:
    def spelled(row: Floats) -> str:
        addends = (f"{row[i]:+g}*{columns.names[i]}" for i in np.flatnonzero(row))
        return re.sub(r"(?<=[+-])1\*", "", " ".join(addends)).removeprefix("+")

    return [spelled(row) for row in weights]


def _modifiers(tested: list[Term], columns: Columns) -> list[str]:
    """The variables on which the effect depends, by interactions that are not tested."""
    own = [set(columns.variables(term)) for term in tested]
    others = (set(columns.variables(t)) for t in columns.terms if t not in tested and t[1:])
    return sorted({name for other in others for one in own if one < other for name in other - one})


def _meaning(term: Term, column: str, columns: Columns, words: _Words) -> str:
    """A sentence that fixes the sign of one column's effect."""
    if not term:
        return f"the mean is {words.above} zero"
    factors = [name for name in term if name in columns.levels]
    slopes = set(term) - set(factors)
    curved = any(
        other not in slopes and set(own) & set(columns.variables(slopes))
        for other, own in columns.parts.items()
    )
    if curved or any(f":{slope}[" in f":{column}" for slope in slopes):
        return f"the coefficient of {column} is {words.positive}"
    if len(term) == 2 and factors and {(), term[:1], term[1:]} <= set(columns.terms):
        return _interaction(term, factors[0], column, columns.levels, words)
    if len(term) > 1:
        return f"the coefficient of {column} is {words.positive}"
    (name,) = term
    if name not in columns.levels:
        return f"values {words.rise} with {name}"
    level = column[len(name) + 1 : -1]
    if len(columns.terms[term]) == len(columns.levels[name]):
        return f"the mean of {name} {level} is {words.above} zero"
    return f"{name} {level} is {words.higher} than {columns.levels[name][0]}"


def _interaction(
    term: Term, factor: str, column: str, levels: dict[str, list[str]], words: _Words
) -> str:
    """Of two variables whose main effects are both in the model."""

    def level(name: str) -> str:
        return next(one for one in levels[name] if f":{name}[{one}]:" in f":{column}:")

    (other,) = set(term) - {factor}
    what = (
        f"{other} {level(other)} minus {levels[other][0]}"
        if other in levels
        else f"the slope of {other}"
    )
    return f"{what} is {words.higher} in {factor} {level(factor)} than in {levels[factor][0]}"
