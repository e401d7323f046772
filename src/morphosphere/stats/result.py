"""What a test found at each element."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.corrections import Corrected
from morphosphere.stats.effects import Interval, coefficient_interval, cohens_d, partial_eta_squared
from morphosphere.stats.fit import Fit
from morphosphere.stats.null import NullDistribution
from morphosphere.stats.reference import Reference
from morphosphere.stats.shuffles import Shuffler


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """Results per element. Where ``tested`` is false, effects and statistics are 0 and p is 1.

    ``effect`` is (n,), with a further axis for several tests and one for a vector's components.
    ``corrected`` has the family-wise corrections by name; "max" is always among them.
    ``correlation`` is that between a person's visits, if the model varies within people.
    """

    tested: Booleans
    effect: Floats
    standard_error: Floats
    deviation: Floats
    p_uncorrected: Floats
    p_fdr: Floats
    corrected: dict[str, Corrected]
    reference: Reference
    components: int
    sign_flips: bool
    rescaled: bool
    robust: bool
    correlation: float | None
    _spare_people: float

    @classmethod
    def of(cls, fit: Fit, null: NullDistribution, shuffler: Shuffler) -> Self:
        def spread(values: Floats, elsewhere: float = 0) -> Floats:
            shape = [size for size in values.shape[1:] if size > 1]
            whole = np.full((len(fit.tested), *shape), float(elsewhere))
            whole[fit.tested] = values.reshape(-1, *shape)
            return whole

        effect, error, deviation = map(spread, fit.estimates)
        corrected = null.corrected().items()
        people = len(fit.sandwich.overlaps) if fit.sandwich else 0
        return cls(
            fit.tested,
            effect,
            error,
            deviation,
            spread(null.uncorrected(), 1),
            spread(null.false_discovery_rates(), 1),
            {n: Corrected(spread(c.score), spread(c.p, 1), c.null_maxima) for n, c in corrected},
            fit.reference,
            fit.components,
            shuffler.flip,
            shuffler.rescales,
            fit.sandwich is not None,
            shuffler.visits.correlation,
            max(
                fit.reference.denominator,
                people - fit.hypothesis.basis.shape[1] - fit.components + 1,
            ),
        )

    @property
    def is_signed(self) -> bool:
        """Whether one test of a scalar was made, so that there is a t."""
        return self.effect.ndim == 1

    @property
    def t(self) -> Floats:
        if not self.is_signed:
            raise InputError("a test of several columns, or of vectors, has f and wald but no t.")
        return self.corrected["max"].score

    @property
    def wald(self) -> Floats:
        """t squared, or F times its columns; for vectors, Hotelling's (generalised) T squared."""
        return self.corrected["max"].score ** 2

    @property
    def f(self) -> Floats:
        return self.reference.f(self.corrected["max"].score)

    @property
    def degrees_of_freedom(self) -> float:
        """Of t, or of F's denominator."""
        return self.reference.denominator

    @property
    def p_fwe(self) -> Floats:
        """By the largest statistic."""
        return self.corrected["max"].p

    @property
    def null_maxima(self) -> Floats:
        """The largest |t|, or root of ``wald``, in each shuffle."""
        return self.corrected["max"].null_maxima

    @property
    def p_parametric(self) -> Floats:
        """Uncorrected, from normal theory."""
        return self.reference.p(self.corrected["max"].score)

    def interval(self, level: float = 0.95) -> Interval:
        """The effect with its pointwise confidence limits."""
        return coefficient_interval(self.effect, self.standard_error, self.reference.freedom, level)

    def effect_size(self, level: float = 0.95) -> Interval:
        """With t, the effect in residual deviations (Cohen's d); else partial eta squared."""
        if self.is_signed:
            errors = self.standard_error / np.where(self.deviation > 0, self.deviation, 1)
            return cohens_d(self.t, errors, self.degrees_of_freedom, level)
        return partial_eta_squared(self.f, self.reference, self._spare_people, level)
