"""The normal-theory distribution of a statistic, which sets thresholds and confidence limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats

_ROOTS = np.r_[0, np.geomspace(0.05, 1e4, 600)]


@dataclass(frozen=True)
class Reference:
    """F with ``numerator`` and ``denominator`` degrees of freedom is ``scale`` times the Wald
    statistic. With one in the numerator, the statistic's signed root is t.
    """

    numerator: int
    denominator: float
    scale: float

    @classmethod
    def of(cls, tests: int, components: int, freedom: float) -> "Reference":
        """Exact for a scalar or a single test; else McKeon's form."""
        size, spare = tests * components, freedom - components - 1
        if min(tests, components) > 1 and spare > 2:
            ratio = (spare + components) * (spare + tests) / ((spare + 1) * (spare - 2))
            denominator = 4 + (size + 2) / (ratio - 1)
            return cls(
                size, denominator, denominator * spare / ((denominator - 2) * freedom * size)
            )
        denominator = max(freedom - components + 1, 1)
        return cls(size, denominator, 1.0 if size == 1 else denominator / (freedom * size))

    def f(self, roots: Floats) -> Floats:
        """The F statistic, from roots of the Wald statistic."""
        return self.scale * roots**2

    def p(self, roots: Floats) -> Floats:
        """Two-sided, for t."""
        return np.asarray(special.fdtrc(self.numerator, self.denominator, self.f(roots)))

    def root_at(self, p: Floats | float) -> Floats:
        """The inverse of ``p``."""
        inverse = special.fdtri(self.denominator, self.numerator, np.maximum(p, 1e-300))
        return np.asarray((inverse * self.scale) ** -0.5)

    def heights(self, roots: Floats) -> Floats:
        """What TFCE and cluster mass add up: t, or the positive part of the z that equals F."""
        return roots if self.numerator == 1 else np.interp(roots, _ROOTS, self._z)

    @cached_property
    def _z(self) -> Floats:
        return np.asarray(-special.ndtri(np.clip(self.p(_ROOTS), 1e-300, 0.5)))
