"""Geodesic regression."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.jacobi import misfit
from morphosphere.manifolds.manifold import Manifold
from morphosphere.manifolds.sets import one_set


@dataclass(frozen=True, eq=False)
class GeodesicFit:
    """The model exp(base, sum of (covariate - centre) * slope), with a tangent slope for each.

    ``r_squared`` is the share of the Fréchet variance that it explains, and ``distances`` run
    from each point to its fitted value.
    """

    manifold: Manifold
    base: Floats
    slopes: Floats
    centre: Floats
    distances: Floats
    r_squared: float
    residual: float
    converged: bool

    def predict(self, covariates: ArrayLike) -> Floats:
        """Points for covariates (n, q), or (n,) if there is one."""
        offsets = np.reshape(covariates, (-1, len(self.centre))) - self.centre
        return self.manifold.exp(self.base, np.tensordot(offsets, self.slopes, 1))


def geodesic_regression(
    manifold: Manifold,
    points: ArrayLike,
    covariates: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    tolerance: float = 1e-7,
    max_iterations: int = 500,
) -> GeodesicFit:
    """Least squares in geodesic distance, for points (n, ...) and covariates (n,) or (n, q)."""
    points = one_set(manifold, points)
    mean = frechet_mean(manifold, points, weights)
    shares = np.ones(len(points)) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    centre, whitener, scores = _whitened(covariates, shares)
    design = np.column_stack([np.ones(len(points)), scores]) * shares[:, None]

    def survey(base: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Squared distances, and the Gauss-Newton step of the base (first row) and the slopes."""
        squared, by_velocity, by_base = misfit(
            manifold, base, scores @ slopes, points, by_base=True
        )
        assert by_base is not None
        return squared, -np.vstack([design[:, :1].T @ by_base, design[:, 1:].T @ by_velocity])

    base, stride = mean.point, 1.0
    slopes: Floats = design[:, 1:].T @ manifold.chart(base, points)
    squared, step = survey(base, slopes)
    enough = tolerance * max(1, float(mean.deviation))
    for _ in range(max_iterations):
        if np.linalg.norm(step) <= enough:
            break
        trial = manifold.unchart(base, stride * step[0])
        trial_slopes = manifold.carry(base, trial, slopes + stride * step[1:])
        trial_squared, trial_step = survey(trial, trial_slopes)
        if shares @ trial_squared > shares @ squared * (1 + 1e-12):
            stride /= 2
            continue
        left = np.vdot(manifold.carry(base, trial, step), trial_step) / np.vdot(step, step)
        stride = min(stride / max(float(1 - left), 0.25), 8)
        base, slopes, squared, step = trial, trial_slopes, trial_squared, trial_step
    explained = 1 - shares @ squared / mean.deviation**2 if mean.deviation > tolerance else 0.0
    residual = float(np.linalg.norm(step))
    tangents = manifold.tangent(base, whitener @ slopes)
    return GeodesicFit(
        manifold,
        base,
        tangents,
        centre,
        np.sqrt(squared),
        float(explained),
        residual,
        residual <= enough,
    )


def _whitened(covariates: ArrayLike, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The covariates' means, and a matrix that gives them unit covariance, and its result."""
    values, count = np.asarray(covariates, float), len(shares)
    if values.ndim not in (1, 2) or len(values) != count or not np.isfinite(values).all():
        raise InputError(f"each of the {count} points needs one row of finite covariates.")
    values = values.reshape(count, -1)
    centre, ranges = shares @ values, np.ptp(values[shares > 0], axis=0)
    weighted = (values - centre) * np.sqrt(shares)[:, None]
    if not ranges.all() or np.linalg.matrix_rank(weighted / ranges, 1e-9) < len(centre):
        raise InputError("the covariates are constant or collinear, or outnumber the points.")
    whitener = np.linalg.inv(np.linalg.qr(weighted, mode="r"))
    return centre, whitener, (values - centre) @ whitener
