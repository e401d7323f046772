"""Draw rearrangements of the residuals that leave their null distribution as it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.visits import Visits, numbered, varies_within

_LEAST_SQUARE = 1e-3
_SCORING_STEPS = 20


class Shuffles(NamedTuple):
    """In shuffle s, row j is multiplied by ``factors[s, j]`` and moves to ``places[s, j]``."""

    places: Integers
    factors: Floats

    @classmethod
    def none(cls, rows: int) -> "Shuffles":
        return cls(np.arange(rows)[None], np.ones((1, rows)))


@dataclass(frozen=True, eq=False)
class Shuffler:
    """People's means change places within ``blocks`` or, with ``flip``, change sign.

    A person's changes between visits stay in place, and change sign together. A mean that moves
    is scaled by the ratio of ``spreads`` to fit its new place.
    """

    visits: Visits
    blocks: list[Integers]
    flip: bool
    spreads: Floats
    seed: int

    def draw(self, start: int, stop: int) -> Shuffles:
        generator, count = np.random.default_rng([self.seed, start]), stop - start
        owners, means = self.visits.owners, self.visits.starts[:-1]
        places = np.tile(np.arange(len(owners)), (count, 1))
        if not self.flip:
            for block in self.blocks:
                places[:, means[block]] = generator.permuted(places[:, means[block]], axis=1)
        factors = generator.choice([-1.0, 1.0], (count, len(means)))[:, owners]
        if not self.flip:
            factors[:, means] = self.spreads[owners[places[:, means]]] / self.spreads
        return Shuffles(places, factors)


def blocks_of(blocks: ArrayLike | None, person: Integers, tested: Floats) -> list[Integers]:
    """The people in each block, from labels of rows. ``tested`` must vary inside some block."""
    if blocks is None:
        return [np.arange(person.max() + 1)]
    block = numbered(blocks)
    if varies_within(person, block):
        raise InputError(
            "a person lies in more than one block. Put that column in the model instead."
        )
    if not varies_within(block, tested).any():
        raise InputError(
            "the tested term is constant within every block, so shuffling within blocks cannot "
            "test it. Shuffle whole blocks instead."
        )
    own = block[np.unique(person, return_index=True)[1]]
    return np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own))[:-1])


def expected_spreads(residuals: list[Floats], visits: Visits, basis: Floats) -> Floats:
    """How widely each person's mean scatters, given their design and number of visits.

    A gamma regression of the squared residuals, summed over all elements. People's own spreads
    would not do: those who stand out by chance would then never change places.
    """
    means = visits.starts[:-1]
    squares = np.sum([np.einsum("rce,rce->r", block, block) for block in residuals], 0, float)
    squares = squares[means] / (squares[means].mean() + 1e-300) + _LEAST_SQUARE
    predictors = np.column_stack([np.ones(len(means)), 1 / visits.counts, basis[means]])
    span, logs = linalg.orth(predictors, 1e-9), np.zeros(len(means))
    for _ in range(_SCORING_STEPS):
        step = span @ (span.T @ (squares * np.exp(-logs) - 1))
        logs += step / max(1, np.abs(step).max())
    return np.exp(logs / 2)
