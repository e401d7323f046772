"""Turn people's variables into a norm's columns, by a rule that holds nobody's own values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.stats.formula import Parsed, parse_formula

# Each variable in all rows: numbers, or the names of levels.
Variables = Mapping[str, Any]

_BENDS, _SPREAD_BENDS = 12, 3
# A root departs from the line by up to a quarter, which this makes as large as the first bend.
_ROOT_WEIGHT = 4
_LEAST_STEPS, _STAND_INS = 20, 200
# How far a variable without a curve may lie outside its range, as a share of that.
_REACH = 0.5


class NormRows(NamedTuple):
    """People's columns: the formula's, those that bend the mean, and those of the log spread."""

    formula: Floats
    bends: Floats
    spread: Floats

    @property
    def mean(self) -> Floats:
        """All columns of the mean."""
        return np.hstack([self.formula, self.bends])

    def take(self, rows: Integers | Booleans) -> "NormRows":
        """Those of some people."""
        return NormRows(*(columns[rows] for columns in self))


@dataclass(frozen=True)
class NormBasis:
    """A formula, with the levels of its factors and the rounded range of each number.

    The bends are sin(k pi t) / k^2, where t runs from 0 to 1 over the range of ``age``. With
    independent weights, and beside a line, they make a cubic smoothing spline without knots.
    If it ``is_rooted``, t follows the square root of the age, since a year of childhood changes
    more than a later one, and t's departure from the line is a further bend.
    """

    formula: str
    levels: dict[str, list[str]]
    ranges: dict[str, list[float]]
    age: str | None
    is_smooth: bool = True
    spread_varies: bool = True
    is_rooted: bool = False
    spread_bends: int = _SPREAD_BENDS

    @classmethod
    def of(cls, formula: str, variables: Variables, age: str | None, **settings: Any) -> Self:
        """From the reference people's variables. Those that are text are factors."""
        used = {name: np.asarray(variables[name]) for name in parse_formula(formula).variables}
        numbers = {name: own for name, own in used.items() if own.dtype.kind in "fiu"}
        if age is not None and age not in numbers:
            raise InputError(
                f"the age, {age}, must be a number of the formula; its numbers are "
                f"{some_of(numbers) or 'none'}."
            )
        levels = {name: sorted(set(map(str, used[name]))) for name in used if name not in numbers}
        ranges = {name: rounded_range(own) for name, own in numbers.items()}
        is_rooted = age is not None and ranges[age][0] >= 0
        return cls(formula, levels, ranges, age, is_rooted=is_rooted, **settings)

    @property
    def variables(self) -> list[str]:
        """The names that the formula reads."""
        return self._parsed.variables

    def limits(self, name: str, ends: Any = None) -> tuple[Any, Any]:
        """What the norm covers of a number: its range or, if it has no curve, somewhat more.

        ``ends`` are those of a narrower range, or of one for each place.
        """
        low, high = self.ranges[name] if ends is None else ends
        curved = [f.variables for f in self._parsed.functions.values() if f.basis]
        reach = 0 if name == self.age or any(name in own for own in curved) else _REACH
        return low - reach * (high - low), high + reach * (high - low)

    def formula_columns(self, variables: Variables, count: int) -> tuple[Floats, list[str]]:
        """The formula's columns for ``count`` rows but the intercept, and their names.

        Knots, means and scales come from evenly spaced stand-ins over each range.
        """
        shares = (np.arange(_STAND_INS) + 0.5) / _STAND_INS
        numbers = {
            name: np.r_[low + (high - low) * shares, np.asarray(variables[name], float)]
            for name, (low, high) in self.ranges.items()
        }
        computed: dict[str, Any] = {}
        for part in (part for part in self._parsed.factors if part not in self.levels):
            function = self._parsed.functions.get(part)
            own = function(numbers, np.ones(_STAND_INS)) if function else numbers[part][:, None]
            if not np.isfinite(own[_STAND_INS:]).all():
                raise InputError(f"{part} is not finite for everyone. Change the formula.")
            several = {str(k): column for k, column in enumerate(own[_STAND_INS:].T, 1)}
            computed[part] = several if len(several) > 1 else several["1"]
        factors = {name: self._factor(name, variables[name]) for name in self.levels}
        frame = pd.DataFrame(factors, index=range(count))
        model = self._parsed.terms.get_model_matrix(frame, context=computed, na_action="ignore")
        model = model.drop(columns="Intercept", errors="ignore")
        return model.to_numpy(float), [name.replace("[T.", "[") for name in model.columns]

    def rows(self, variables: Variables, count: int) -> NormRows:
        """The columns of ``count`` people. Refuses to extrapolate."""
        for name in self.ranges:
            (low, high), own = self.limits(name), np.asarray(variables[name], float)
            if len(beyond := own[~((own >= low) & (own <= high))]):
                raise InputError(
                    f"{name} is {beyond[0]:g}, but the norm covers {low:g} to {high:g}."
                )
        formula = self.formula_columns(variables, count)[0]
        if self.age is None:
            return NormRows(formula, np.empty((count, 0)), np.empty((count, 0)))
        (low, high), orders = self.ranges[self.age], np.arange(1, _BENDS + 1)
        ages = np.asarray(variables[self.age], float)[:, None]
        share = line = (ages - low) / (high - low)
        if self.is_rooted:
            share = (np.sqrt(ages) - math.sqrt(low)) / (math.sqrt(high) - math.sqrt(low))
        bends = np.sin(np.pi * orders * share) / orders**2
        spread = np.hstack([share, bends[:, : self.spread_bends]])
        if self.is_rooted:
            bends = np.hstack([bends, _ROOT_WEIGHT * (share - line)])
        return NormRows(
            formula,
            bends if self.is_smooth else bends[:, :0],
            spread if self.spread_varies else spread[:, :0],
        )

    @cached_property
    def _parsed(self) -> Parsed:
        return parse_formula(self.formula)

    def _factor(self, name: str, values: Any) -> Any:
        texts, levels = [str(value) for value in values], self.levels[name]
        if unknown := sorted(set(texts) - set(levels)):
            raise InputError(f"{name} is {unknown[0]}, but the norm knows {some_of(levels)}.")
        return pd.Categorical(texts, levels)


def rounded_range(values: Floats, some: Floats | None = None) -> list[float]:
    """Round numbers just outside the values, or ``some``, by at most a twentieth of their span."""
    least, most = float(np.min(values)), float(np.max(values))
    if not 0 < most - least < np.inf:
        raise InputError("each number of a norm's formula must be finite, and must vary.")
    widest = (most - least) / _LEAST_STEPS
    power = 10.0 ** math.floor(math.log10(widest))
    step = max(size * power for size in (1, 2, 5) if size * power <= widest * (1 + 1e-9))
    if some is not None:
        least, most = float(some.min()), float(some.max())
    low, high = math.ceil(least / step - 1e-9) - 1, math.floor(most / step + 1e-9) + 1
    return [float(f"{end * step:.12g}") for end in (max(low, 0) if least >= 0 else low, high)]
