"""Centile curves over age: of one person at their own site, and of the norm as a whole."""

from collections.abc import Iterable, Mapping
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats
from morphosphere.io.tables import write_table
from morphosphere.stats.norms.basis import NormBasis, NormRows
from morphosphere.stats.norms.coverage import Coverage
from morphosphere.stats.norms.norm import Norm
from morphosphere.studies.norms.stored import StoredNorm

CENTILES = (2.5, 10, 25, 50, 75, 90, 97.5)
_AGES, _MOST_KINDS, _MOST_TABULATED = 25, 8, 1000


class AgeCourse:
    """One kind of person, with the ``variables`` of one row, at the ages that a place covers."""

    def __init__(self, coverage: Coverage, place: int, variables: Mapping[str, Any]) -> None:
        self._basis, self._age, self._variables = coverage.basis, str(coverage.basis.age), variables
        low, high = coverage.at(place)[self._age]
        # A formula with log(age) has no value at 0.
        self.ages = np.linspace(low or high / 1000, high, _AGES)
        self._rows = self.rows_at(self.ages)

    def rows_at(self, ages: Floats) -> NormRows:
        """Their columns at these ages."""
        others = {name: np.repeat(value, len(ages)) for name, value in self._variables.items()}
        return self._basis.rows(others | {self._age: ages}, len(ages))

    def values(self, norm: Norm, site: int, places: slice, scores: Floats) -> Floats:
        """(scores, ages, places)."""
        return norm.values_at(scores[:, None, None], self._rows, np.full(_AGES, site), places)

    def chart(self, norm: Norm, site: int, place: int, threshold: float) -> dict[str, Any]:
        """The ``CENTILES``, and the values at minus and plus the threshold."""
        scores = np.r_[special.ndtri(np.array(CENTILES) / 100), -threshold, threshold]
        curves = rounded(self.values(norm, site, slice(place, place + 1), scores)[..., 0])
        return {"ages": rounded(self.ages), "centiles": curves[:-2], "limits": curves[-2:]}


def age_courses(
    coverage: Coverage, places: Iterable[int], variables: Mapping[str, Any]
) -> dict[int, AgeCourse]:
    """Each place's. Those that cover the same ages share one."""
    ends = {place: tuple(coverage.at(place)[str(coverage.basis.age)]) for place in places}
    one_each = {own: place for place, own in ends.items()}
    courses = {own: AgeCourse(coverage, place, variables) for own, place in one_each.items()}
    return {place: courses[own] for place, own in ends.items()}


def has_curves(stored: StoredNorm) -> bool:
    """A vector has no centiles of its own, and a norm without an age has no curves."""
    return stored.norm.components == 1 and stored.coding.basis.age is not None


def kinds_of_people(basis: NormBasis) -> list[dict[str, Any]]:
    """Combinations of the factors' levels, with each number but the age in its range's middle."""
    middles = {name: sum(ends) / 2 for name, ends in basis.ranges.items() if name != basis.age}
    kinds = islice(product(*basis.levels.values()), _MOST_KINDS)
    return [dict(zip(basis.levels, kind, strict=True)) | middles for kind in kinds]


def write_curves(path: Path, stored: StoredNorm) -> Path | None:
    """The centiles of a norm of regions at the average site; None for other norms."""
    basis, names = stored.coding.basis, stored.places.names
    if not (has_curves(stored) and 0 < len(names) <= _MOST_TABULATED):
        return None
    norm, scores, rows = stored.norm.at_average_site(), special.ndtri(np.array(CENTILES) / 100), []
    for kind in (kinds := kinds_of_people(basis)):
        for place, course in age_courses(stored.coverage, range(len(names)), kind).items():
            curves = course.values(norm, 0, slice(place, place + 1), scores)[..., 0]
            own = np.c_[course.ages, curves.T].tolist()
            rows += [[names[place], *kind.values(), *cells] for cells in own]
    header = ["name", *kinds[0], str(basis.age), *(f"centile_{c:g}" for c in CENTILES)]
    return write_table(path, header, rows)


def rounded(values: Floats) -> Any:
    """As lists, to a ten-thousandth of the values' span, which is all that a picture shows."""
    span = float(np.ptp(values)) or 1.0
    return np.round(values.astype(float), 4 - int(np.floor(np.log10(span)))).tolist()
