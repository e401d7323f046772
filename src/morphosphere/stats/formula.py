"""Read a formula as data: names, operators and listed functions, with nothing to run."""

import math
import re
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from morphosphere.core.errors import InputError
from morphosphere.stats.functions import Function, read_function

AS_FACTOR = re.compile(r"\bC\(\s*([\w.]+|`[^`]+`)\s*\)")
_MOST_TERMS, _MOST_PRODUCTS = 200, 10_000
_POWER = re.compile(r"\*\*|\^|(?<![\w.])([\w.]+)\s*[*:]\s*\1(?![\w.])")
_TOKEN = re.compile(r"`[^`]*`|\[[^\]]*\]|(?P<call>(?<![\w.])[^\W\d][\w.]*\s*)?\(|\)")


class Parsed(NamedTuple):
    """Formulaic's terms, whose factors name a column or one of the ``functions``."""

    terms: Any
    functions: dict[str, Function]

    @property
    def factors(self) -> dict[str, list[str]]:
        """The columns that each factor is made of."""
        names = (name for term in self.terms for name in term_factors(term))
        return {n: self.functions[n].variables if n in self.functions else [n] for n in names}

    @property
    def variables(self) -> list[str]:
        """The columns that the formula reads, each once, in order of first use."""
        return list(dict.fromkeys(name for own in self.factors.values() for name in own))


def quote_functions(text: str) -> tuple[str, dict[str, Function]]:
    """The text with each call as a name in backticks, spelled in one way; and the calls."""
    text, functions = AS_FACTOR.sub(r"\1", text), {}
    quoted, start, depth = "", 0, 0
    for token in _TOKEN.finditer(text):
        if not depth and token["call"]:
            quoted, start, depth = quoted + text[start : token.start()], token.start(), 1
        elif depth and not (depth := depth + {"(": 1, ")": -1}.get(token[0][-1], 0)):
            function = read_function(text[start : token.end()])
            functions[function.name] = function
            quoted, start = f"{quoted}`{function.name}`", token.end()
    return quoted + text[start:], functions


def parse_formula(formula: str) -> Parsed:
    """Refuses whatever is not a name, an operator or a listed function."""
    text, functions = quote_functions(formula.strip().removeprefix("~"))
    bare = re.sub("`[^`]*`", "``", text)
    if _POWER.search(bare) or bare.count("*") > 7:
        raise InputError(
            "a formula may hold at most seven `*`, and no powers outside I(): for a square, write "
            "age + I(age**2)."
        )
    if re.search(r"(?<![\w.])\.(?![\w.])", bare):
        raise InputError("a formula must name its columns; `.` does not stand for all of them.")
    # Products of sums are multiplied out before their terms can be counted.
    factors = re.findall(r"(?<=[*:/%])\s*\([^()]*\)|\([^()]*\)(?=\s*[*:/%])", bare)
    if math.prod(1 + factor.count("+") for factor in factors) > _MOST_PRODUCTS:
        raise InputError(f"the formula multiplies too many sums; it may have {_MOST_TERMS} terms.")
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
        if factor.expr == "Intercept":
            raise InputError(
                "the formula cannot name Intercept: every model has one, unless `0 +`."
            )
        if factor.eval_method.value != "lookup" and factor.expr != "1":
            raise InputError(
                f"the formula cannot compute {factor.expr!r}. Write arithmetic as in I(age**2); "
                "put names with spaces in `backticks`."
            )
    return Parsed(parsed, functions)


def term_factors(term: Any) -> list[str]:
    """The names that a term multiplies; none for the intercept."""
    return [factor.expr for factor in term.factors if factor.eval_method.value == "lookup"]


def formula_variables(formula: str) -> list[str]:
    """The columns that a formula names."""
    return parse_formula(formula).variables
