"""Curvature at points of a surface."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curvature:
    """Mean (1/mm) and Gaussian (1/mm^2) curvature. A ball of radius r has mean +1/r."""

    mean: Floats
    gaussian: Floats

    @property
    def maximum(self) -> Floats:
        """The greater principal curvature."""
        return self.mean + self._half_difference

    @property
    def minimum(self) -> Floats:
        """The lesser principal curvature."""
        return self.mean - self._half_difference

    @property
    def bending(self) -> Floats:
        """Thin-plate bending energy per unit area: the sum of the squared principal curvatures."""
        return 4 * self.mean**2 - 2 * self.gaussian

    def maps(self) -> dict[str, Floats]:
        """Each kind of curvature, by its attribute's name."""
        names = ("mean", "gaussian", "maximum", "minimum", "bending")
        return {name: getattr(self, name) for name in names}

    @property
    def _half_difference(self) -> Floats:
        return np.sqrt(np.maximum(self.mean**2 - self.gaussian, 0))


def from_fundamental_forms(first: tuple[Floats, ...], second: tuple[Floats, ...]) -> Curvature:
    """From the entries (11, 12, 22) of both forms, the second taken along the outward normal."""
    (g11, g12, g22), (b11, b12, b22) = first, second
    determinant = g11 * g22 - g12**2
    determinant = np.where(determinant > 0, determinant, np.nan)
    mean = -(b11 * g22 - 2 * b12 * g12 + b22 * g11) / (2 * determinant)
    return Curvature(mean, (b11 * b22 - b12**2) / determinant)
