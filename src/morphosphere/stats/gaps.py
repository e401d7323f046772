"""Elements at which some people have no value are tested among the others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.linear_model import Estimates, LinearModel

MOST_MISSING = 0.2
_MOST_INFLATION = 2.0


class PartialFit(NamedTuple):
    """Elements with a model of their own. ``filled`` is resampled in place of their values."""

    elements: Integers
    freedom: float
    estimates: Estimates
    filled: Floats

    @classmethod
    def of(
        cls,
        whole: LinearModel,
        part: LinearModel,
        elements: Integers,
        values: Floats,
        kept: int,
        donors: Integers | slice = slice(None),
    ) -> "PartialFit":
        """Fit ``part``. Each row of the ``whole`` model takes the residual of its donor."""
        estimates, residuals = part.fit(values, kept)
        effects = np.linalg.solve(whole.hypothesis.to_effect, estimates.effect)
        filled = part.errors(values)[donors] + np.tensordot(
            whole.hypothesis.tested, effects, (1, 1)
        )
        filled[:, ~residuals.any(axis=(0, 1))] = 0
        return cls(elements, part.freedom, estimates, filled)


def has_enough(missing: Integers, people: int) -> Booleans:
    """Whether so few are missing that an element may be tested."""
    return missing <= max(1, MOST_MISSING * people)


def partial_fits(
    model: LinearModel, values: Floats, present: Booleans, kept: int
) -> Iterator[PartialFit]:
    """One for each set of elements that the same people lack, if the others can carry the test.

    ``values`` are (rows, elements, components), and ``present`` (people, elements).
    """
    patterns: dict[bytes, list[int]] = {}
    for element in np.flatnonzero(~present.all(axis=0)).tolist():
        patterns.setdefault(present[:, element].tobytes(), []).append(element)
    for elements in map(np.array, patterns.values()):
        people = present[:, elements[0]]
        if part := _model_of(model, people, kept):
            rows = model.rows_of(people)
            own, donors = values[:, elements][rows], _donors(model, rows)
            yield PartialFit.of(model, part, elements, own, kept, donors)


def _model_of(model: LinearModel, people: Booleans, kept: int) -> LinearModel | None:
    """None if the estimate's variance would more than double, as when a small group is missing."""
    try:
        part = model.among(people)
    except InputError:
        return None
    ratios = np.linalg.solve(model.hypothesis.to_effect, part.hypothesis.to_effect)
    is_precise = np.linalg.norm(ratios, 2) ** 2 <= _MOST_INFLATION + 1e-9
    return part if is_precise and kept <= max(1, part.freedom + 1e-6) else None


def _donors(model: LinearModel, rows: Booleans) -> Integers:
    """Each row's index among those present: its own, or that of the nearest in tested weight."""
    weights = model.hypothesis.tested.sum(axis=1)
    order = np.argsort(weights[rows], kind="stable")
    rising = weights[rows][order]
    donors = order[np.searchsorted((rising[1:] + rising[:-1]) / 2, weights)]
    donors[rows] = np.arange(len(order))
    return np.asarray(donors)
