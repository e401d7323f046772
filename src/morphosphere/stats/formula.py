"""Read a formula as data: names and operators, with nothing to run."""

import re
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from morphosphere.core.errors import InputError

AS_FACTOR = re.compile(r"\bC\(\s*([\w.]+|`[^`]+`)\s*\)")
_MOST_TERMS = 200
_POWER = re.compile(r"\*\*|\^|(?<![\w.])([\w.]+)\s*[*:]\s*\1(?![\w.])")


def parse_formula(formula: str) -> Any:
    text = AS_FACTOR.sub(r"\1", formula).strip().removeprefix("~")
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
        if factor.expr == "Intercept":
            raise InputError(
                "the formula cannot name Intercept: every model has one, unless `0 +`."
            )
        if factor.eval_method.value != "lookup" and factor.expr != "1":
            raise InputError(
                f"the formula may name columns and C(column), but cannot compute {factor.expr!r}. "
                "Add it to the table as a column; put names with spaces in `backticks`."
            )
    return parsed


def term_variables(term: Any) -> list[str]:
    return [factor.expr for factor in term.factors if factor.eval_method.value == "lookup"]


def formula_variables(formula: str) -> list[str]:
    """The columns that a formula names."""
    terms = parse_formula(formula)
    return list(dict.fromkeys(name for term in terms for name in term_variables(term)))
