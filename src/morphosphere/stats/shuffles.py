"""Draw rearrangements of the residuals that leave their null distribution as it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.visits import Visits, numbered, varies_within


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

    @property
    def rescales(self) -> bool:
        return bool(np.ptp(self.spreads) > 0)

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
