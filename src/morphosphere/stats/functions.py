"""The functions that a formula may hold. They are read as a tree and computed here, never run."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError

_LONGEST, _MOST_COLUMNS = 200, 20
_WORD = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*[(=])")
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_ELEMENTWISE: dict[str, Any] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
_STANDARDISING = ("center", "centre", "scale")
_BASES = {"poly": {"degree": 1}, "bs": {"df": 3, "degree": 3}}
_ALLOWED = (
    "It may name columns, and hold C(x), I(x**2), log(x), sqrt(x), center(x), scale(x), poly(x, 2) "
    "and bs(x, df=3). Add anything else to the table as a column; put names with spaces in "
    "`backticks`."
)


@dataclass(frozen=True, eq=False)
class Function:
    """Such as ``log(age)``. In the tree, ``_0`` stands for the first of ``variables``."""

    name: str
    variables: list[str]
    argument: ast.expr
    basis: Callable[[Floats, int], Floats] | None

    def __call__(self, values: Mapping[str, Floats], weights: Floats) -> Floats:
        """(rows, columns). Means, knots and scales come from the first rows, which have the
        ``weights``. The rest of the ``values`` are further points to compute it at.
        """
        with np.errstate(all="ignore"):
            x = _computed(self.argument, [values[name] for name in self.variables], weights)
        if not self.basis or not np.isfinite(x).all():
            return x[:, None]
        try:
            return self.basis(x, len(weights))
        except InputError as error:
            raise InputError(f"{self.name} {error}") from error

    @property
    def origin(self) -> float | None:
        """40 for ``I(age - 40)``, and 0 for ``I(age)``."""
        match self.argument:
            case ast.Call(ast.Name("I"), [ast.Name()]):
                return 0.0
            case ast.Call(
                ast.Name("I"), [ast.BinOp(ast.Name(), sign, ast.Constant(int(n) | float(n)))]
            ):
                return {ast.Sub: float(n), ast.Add: -float(n)}.get(type(sign))
        return None


def read_function(text: str) -> Function:
    """One call of a listed function on columns, numbers and arithmetic."""
    variables: list[str] = []

    def numbered(word: re.Match[str]) -> str:
        if (name := word[1] or word[2]) not in variables:
            variables.append(name)
        return f"_{variables.index(name)}"

    try:
        if len(text) > _LONGEST:
            raise ValueError(text)
        plain = re.sub(r"\b(np|numpy)\.(?=\w+\s*\()", "", _WORD.sub(numbered, text))
        tree = ast.parse(plain.replace("^", "**"), mode="eval").body
        argument, basis = _split(tree)
        with np.errstate(all="ignore"):
            _computed(argument, [np.ones(3)] * len(variables), np.ones(2))
        if not variables:
            raise ValueError(text)
    except (SyntaxError, ValueError, OverflowError) as error:
        raise InputError(f"the formula cannot compute {text[:80]!r}. {_ALLOWED}") from error
    name = re.sub(r"\b_(\d+)\b", lambda n: variables[int(n[1])], ast.unparse(tree))
    return Function(name.replace(" ** ", "**"), variables, argument, basis)


def polynomials(x: Floats, degree: int, known: int = -1) -> Floats:
    """Orthonormal over the first ``known`` rows, and to a constant, as R's ``poly``."""
    _require_values(x[:known], degree)
    powers = np.vander((x - x[:known].mean()) / x[:known].std(), degree + 1, increasing=True)
    triangle = np.linalg.qr(powers[:known], mode="r")
    return np.asarray(powers @ np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]


def splines(x: Floats, df: int, degree: int = 3, known: int = -1) -> Floats:
    """B-splines but the first, with knots at quantiles of the ``known`` rows, as R's ``bs``."""
    if df < degree:
        raise InputError(f"needs a df of at least its degree, {degree}.")
    _require_values(x[:known], df)
    knots = np.quantile(x[:known], np.linspace(0, 1, df - degree + 2))
    if not np.diff(knots).all():
        raise InputError("has knots that coincide, since many values are equal. Lower its df.")
    spline = BSpline(np.pad(knots, degree, mode="edge"), np.eye(df + 1), degree)
    return np.asarray(spline(x))[:, 1:]


def _require_values(x: Floats, columns: int) -> None:
    if (distinct := len(np.unique(x))) <= columns:
        raise InputError(f"needs over {columns} different values, and has {distinct}.")


def _split(tree: ast.expr) -> tuple[ast.expr, Callable[[Floats, int], Floats] | None]:
    """What is computed first, and what then makes several columns of it."""
    match tree:
        case ast.Call(ast.Name(name), [argument, *rest], keywords) if name in _BASES:
            given = dict(zip(_BASES[name], rest, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in keywords}
            counts = _BASES[name] | {key: _count(value) for key, value in given.items()}
            if len(given) < len(rest) + len(keywords) or len(counts) > len(_BASES[name]):
                raise ValueError(name)
            basis: Any = polynomials if name == "poly" else splines
            return argument, lambda x, known: basis(x, known=known, **counts)
    return tree, None


def _count(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(count)) if 1 <= count <= _MOST_COLUMNS:
            return count
    raise ValueError(node)


def _computed(node: ast.expr, columns: list[Floats], weights: Floats) -> Floats:
    def of(part: ast.expr) -> Floats:
        return _computed(part, columns, weights)

    match node:
        case ast.Name(name) if name[1:].isdecimal() and int(name[1:]) < len(columns):
            return columns[int(name[1:])]
        case ast.Constant(int(number) | float(number)):
            return np.full(max(map(len, columns), default=len(weights)), float(number))
        case ast.UnaryOp(ast.USub(), operand):
            return -of(operand)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return np.asarray(_OPERATORS[type(operator)](of(left), of(right)))
        case ast.Call(ast.Name(name), [argument], []) if name in _ELEMENTWISE:
            return np.asarray(_ELEMENTWISE[name](of(argument)))
        case ast.Call(ast.Name(name), [argument], []) if name in _STANDARDISING:
            x, known = of(argument), len(weights)
            x = x - np.average(x[:known], weights=weights)
            spread = np.sqrt(weights @ x[:known] ** 2 / (weights.sum() - 1))
            return np.asarray(x / spread if name == "scale" else x)
    raise ValueError(node)
