"""What a test found at each element."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats import effects
from morphosphere.stats.corrections import Corrected
from morphosphere.stats.effects import Interval
from morphosphere.stats.fit import Fit
from morphosphere.stats.linear_model import Estimates
from morphosphere.stats.null import Method, NullDistribution
from morphosphere.stats.reference import Reference

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """Results per element. Where ``tested`` is false, effects and statistics are 0 and p is 1.

    ``effect`` is (n,), with a further axis for several tests and one for a vector's components.
    ``counts`` says how many people were tested at each element.
    ``corrected`` has the family-wise corrections by name; "max" is always among them.
    ``correlation`` is that between a person's visits, if the model varies within people.
    """

    tested: Booleans
    counts: Integers
    p_uncorrected: Floats
    p_fdr: Floats
    corrected: dict[str, Corrected]
    reference: Reference
    components: int
    method: Method
    correlation: float | None
    _estimates: Estimates
    _averaged_out: Floats
    _is_slope: bool
    _spare_people: float

    @classmethod
    def of(
        cls,
        fit: Fit,
        null: NullDistribution,
        method: Method,
        correlation: float | None,
        *,
        is_slope: bool,
    ) -> Self:
        """Put the results of the tested elements in their places among all."""

        def placed(values: Floats | Integers, elsewhere: float = 0) -> Floats:
            shape = [size for size in values.shape[1:] if size > 1]
            whole = np.full((len(fit.tested), *shape), float(elsewhere))
            whole[fit.tested] = values.reshape(-1, *shape)
            return whole

        corrected, estimates = null.corrected(), Estimates(*map(placed, fit.estimates))
        spare = len(fit.model.starts) - fit.model.hypothesis.basis.shape[1] - fit.components
        return cls(
            fit.tested,
            placed(fit.counts).astype(int),
            placed(np.minimum(null.uncorrected(), corrected["max"].p), 1),
            placed(null.false_discovery_rates(), 1),
            {n: c._replace(score=placed(c.score), p=placed(c.p, 1)) for n, c in corrected.items()},
            fit.reference,
            fit.components,
            method,
            correlation,
            estimates._replace(freedom=np.maximum(estimates.freedom, 1)),
            placed(fit.averaged_out),
            is_slope,
            max(fit.reference.denominator, spare),
        )

    @property
    def effect(self) -> Floats:
        """The contrast's estimate, in the data's units."""
        return self._estimates.effect

    @property
    def standard_error(self) -> Floats:
        """Of the effect. Unless the test is classical, the larger of the pooled and robust ones."""
        return self._estimates.standard_error

    @property
    def deviation(self) -> Floats:
        """Of the residuals of single rows, even where their means were fitted."""
        return np.sqrt(self._estimates.deviation**2 + self._averaged_out)

    @property
    def robust(self) -> bool:
        """Whether people may differ in spread and skew."""
        return self.method == "bootstrap"

    @property
    def is_signed(self) -> bool:
        """Whether one test of a scalar was made, so that there is a t."""
        return self.effect.ndim == 1

    @property
    def t(self) -> Floats:
        """The effect over its standard error."""
        if not self.is_signed:
            raise InputError("a test of several columns, or of vectors, has f and wald but no t.")
        return self._estimates.roots

    @property
    def wald(self) -> Floats:
        """t squared, or F times its columns; for vectors, Hotelling's (generalised) T squared."""
        return self._estimates.roots**2

    @property
    def f(self) -> Floats:
        """The statistic on the scale of the F distribution."""
        return self.reference.f(self._estimates.roots)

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
        """The largest |t|, or root of ``wald``, in each resample."""
        return self.corrected["max"].null_maxima

    @property
    def p_parametric(self) -> Floats:
        """Uncorrected, from normal theory."""
        return self.reference.p(self.corrected["max"].score)

    def critical(self, alpha: float = 0.05) -> tuple[float, float]:
        """The roots beyond which ``p_fwe`` is ``alpha`` or less: for negative and positive t."""
        largest = self.corrected["max"]
        above = np.quantile(largest.null_maxima, 1 - alpha, method="higher")
        theory = Reference.of(1, 1, self._estimates.freedom.max()) if self.is_signed else None
        least = (theory or self.reference).root_at(alpha) if self.robust else 0
        return -float(max(above / largest.negative_weight, least)), float(max(above, least))

    def interval(self, level: float = 0.95) -> Interval:
        """The effect with its pointwise confidence limits."""
        freedom = self._estimates.freedom
        return effects.coefficient_interval(self.effect, self.standard_error, freedom, level)

    @property
    def effect_size_name(self) -> str:
        """What ``effect_size`` gives."""
        if not self.is_signed:
            return "adjusted partial eta squared"
        return "partial r" if self._is_slope else "Cohen's d"

    def effect_size(self, level: float = 0.95) -> Interval:
        """Cohen's d between groups, partial r for a slope, and else partial eta squared."""
        deviation = np.where(self.deviation > 0, self.deviation, 1)
        if not self.is_signed:
            found = effects.partial_eta_squared(self.f, self.reference, self._spare_people, level)
            lost = (self._averaged_out / deviation**2).reshape(len(deviation), -1).mean(axis=1)
            return effects.share_among_rows(found, lost)
        errors = self.standard_error / deviation
        d = effects.cohens_d(self.t, errors, self._estimates.freedom.max(), level)
        return effects.partial_r(d, self._estimates.spread) if self._is_slope else d

    def to_frame(self, names: Sequence[str] | None = None) -> "pd.DataFrame":
        """A row for each element, with the columns of glm's tables. Untested ones have NaN.

        ``names`` label the rows. Only a test with a t has the columns of the effect.
        """
        import pandas as pd

        limits = {"effect": self.interval()} if self.is_signed else {}
        columns = {
            name + ending: values
            for name, own in (limits | {"effect_size": self.effect_size()}).items()
            for ending, values in zip(("", "_low", "_high"), own, strict=True)
        }
        columns |= {"t": self.t} if self.is_signed else {"f": self.f}
        columns |= {name: getattr(self, name) for name in ("p_uncorrected", "p_fdr", "p_fwe")}
        others = (name for name in self.corrected if name != "max")
        columns |= {f"p_{name.replace('-', '_')}": self.corrected[name].p for name in others}
        shown = {name: np.where(self.tested, own, np.nan) for name, own in columns.items()}
        return pd.DataFrame(shown | {"counts": self.counts}, names)
