"""The ages, and other numbers, at which each place of a norm had values."""

from typing import NamedTuple, Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.stats.norms.basis import NormBasis, Variables, rounded_range
from morphosphere.stats.norms.pooling import by_places


class Coverage(NamedTuple):
    """``ranges`` (numbers, 2, places) are those of the basis, or narrower where values lack."""

    basis: NormBasis
    ranges: Floats

    @classmethod
    def of(cls, basis: NormBasis, variables: Variables, values: Floats) -> Self:
        """From the reference people's values (rows, places, components)."""
        numbers = [np.asarray(variables[name], float) for name in basis.ranges]
        orders = [np.argsort(own) for own in numbers]
        ranges = np.empty((len(numbers), 2, values.shape[1]))

        def find(places: slice) -> None:
            present = np.isfinite(values[:, places, 0])
            for ends, own, order in zip(ranges, numbers, orders, strict=True):
                ends[:, places] = [own[by[present[by].argmax(0)]] for by in (order, order[::-1])]

        by_places(find, *values.shape[:2])
        for ends, own in zip(ranges, numbers, strict=True):
            pairs, which = np.unique(ends, axis=1, return_inverse=True)
            ends[:] = np.array([rounded_range(own, pair) for pair in pairs.T]).T[:, which.ravel()]
        return cls(basis, ranges)

    @property
    def is_narrower(self) -> Booleans:
        """Whether each place covers less than the norm as a whole."""
        whole = np.reshape(list(self.basis.ranges.values()), (-1, 2, 1))
        return np.asarray((self.ranges != whole).any(axis=(0, 1)))

    def at(self, place: int) -> dict[str, list[float]]:
        """Each number's range."""
        return dict(zip(self.basis.ranges, self.ranges[..., place].tolist(), strict=True))

    def limits(self, place: int) -> dict[str, tuple[float, float]]:
        """What a place covers of each number."""
        return {name: self.basis.limits(name, ends) for name, ends in self.at(place).items()}

    def hide_beyond(self, values: Floats, variables: Variables) -> int:
        """Make NaN of the values (rows, places, components) that it does not cover; count them."""
        count = 0
        for name, ends in zip(self.basis.ranges, self.ranges, strict=True):
            (low, high), own = self.basis.limits(name, ends), np.asarray(variables[name])[:, None]
            beyond = ((own < low) | (own > high)) & np.isfinite(values[..., 0])
            values[beyond] = np.nan
            count += int(beyond.sum())
        return count
