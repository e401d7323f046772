"""Fit a weighted spherical-harmonic series to values at scattered points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm, check_bandwidth, check_degree
from morphosphere.surface.spharm.degree import DegreeChoice, select_degree
from morphosphere.surface.spharm.normal_equations import NormalEquations, standardised
from morphosphere.surface.spharm.residual_fitting import fit_residuals
from morphosphere.surface.spharm.scattered import checked_directions, evaluate_spharm

_MOST_ITERATIONS = 400


@dataclass(frozen=True, eq=False)
class SpharmFit:
    """A fitted series and its solver's status.

    ``residual`` is |Y'(f - Yc)| / |Y'f| for the centred values f: zero at the least-squares fit.
    """

    series: Spharm
    converged: bool
    residual: float
    iterations: int
    choice: DegreeChoice | None
    points: Floats
    values: Floats

    @cached_property
    def smoothed(self) -> Floats:
        """The weighted series at the fitted points."""
        return evaluate_spharm(self.series, self.points)

    @property
    def rmse(self) -> float:
        """Root mean square distance between the values and the weighted series."""
        return math.sqrt(((self.smoothed - self.values) ** 2).sum() / len(self.values))


def fit_spharm(
    values: Floats,
    points: Floats,
    *,
    degree: int | None = None,
    bandwidth: float = 1e-4,
    method: Literal["least-squares", "irf"] = "least-squares",
    passes: int = 20,
    tolerance: float = 1e-10,
) -> SpharmFit:
    """Fit values (n,) or (n, channels), given in the directions (n, 3).

    The coefficients minimise the unweighted sum of squares |f - Yc|^2; the bandwidth then weights
    degree l by exp(-l(l+1) bandwidth). Without a degree, the forward F test chooses one.
    "irf" is iterative residual fitting: one degree at a time, in at most ``passes`` sweeps.
    """
    values, points = np.asarray(values, np.float64), checked_directions(points)
    _check(values, points, degree, method, passes, tolerance)
    check_bandwidth(bandwidth)
    if degree is not None:
        return _fit(values, points, degree, bandwidth, method, passes, tolerance)
    choice = select_degree(values, points, bandwidth)
    while True:
        fit = _fit(values, points, choice.degree, bandwidth, method, passes, tolerance)
        if fit.converged or method == "irf" or choice.degree == 0:
            return replace(fit, choice=choice)
        choice = DegreeChoice(3 * choice.degree // 4, "gaps in the sampling", choice.p_values)


def _fit(
    values: Floats,
    points: Floats,
    degree: int,
    bandwidth: float,
    method: str,
    passes: int,
    tolerance: float,
) -> SpharmFit:
    columns, mean, scale = standardised(values)
    equations = NormalEquations(points, columns, degree, accuracy=max(tolerance, 1e-12))
    whole = equations.size(equations.right_side, degree)
    if method == "irf":
        solution = fit_residuals(equations, tolerance * whole, passes)
    else:
        solution = equations.solve(degree, equations.start(), tolerance * whole, _MOST_ITERATIONS)
    coefficients = equations.grid.unpack(solution.packed, degree) * scale
    coefficients[0] += mean * math.sqrt(4 * math.pi)
    series = Spharm(coefficients.reshape(-1, *values.shape[1:]), bandwidth)
    residual = equations.size(solution.remainder, degree) / whole if whole else 0.0
    return SpharmFit(
        series, solution.converged, residual, solution.iterations, None, points, values
    )


def _check(
    values: Floats, points: Floats, degree: int | None, method: str, passes: int, tolerance: float
) -> None:
    if values.ndim not in (1, 2) or len(values) != len(points) or values.size == 0:
        raise InputError(f"values of shape {values.shape} do not match {len(points)} points.")
    if not np.isfinite(values).all():
        raise InputError(
            f"{(~np.isfinite(values)).sum()} values are NaN or infinite. Fill them first, "
            "with `fill_outside`."
        )
    if method not in ("least-squares", "irf"):
        raise InputError(f"method must be least-squares or irf, not {method!r}.")
    if passes < 1 or not 0 < tolerance < 1:
        raise InputError(
            f"passes must be 1 or more and tolerance between 0 and 1, not {passes} and {tolerance}."
        )
    if degree is not None:
        check_degree(degree)
        if (degree + 1) ** 2 > len(points):
            raise InputError(
                f"degree {degree} has {(degree + 1) ** 2} coefficients, but the sphere has only "
                f"{len(points)} points. Lower degree to {math.isqrt(len(points)) - 1} or less, "
                "or use a denser sphere."
            )
