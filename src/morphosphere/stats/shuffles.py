"""Rearrangements of the residuals, for the classical test."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers


class Shuffles(NamedTuple):
    """In shuffle s, row j is multiplied by ``signs[s, j]`` and moves to ``places[s, j]``."""

    places: Integers
    signs: Floats

    @classmethod
    def none(cls, rows: int) -> "Shuffles":
        """One shuffle, which leaves the data as they are."""
        return cls(np.arange(rows)[None], np.ones((1, rows)))

    @classmethod
    def drawn(
        cls, generator: np.random.Generator, count: int, rows: int, blocks: list[Integers]
    ) -> "Shuffles":
        """Rows change places within ``blocks`` or, if there are none, change sign."""
        places = np.tile(np.arange(rows), (count, 1))
        if not blocks:
            return cls(places, generator.choice([-1.0, 1.0], (count, rows)))
        for block in blocks:
            places[:, block] = generator.permuted(places[:, block], axis=1)
        return cls(places, np.ones((count, rows)))
