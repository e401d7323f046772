"""Fit ODFs that are non-negative in every direction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion.attenuation import require_attenuation
from morphosphere.diffusion.even_harmonics import UNIT_MASS, hemisphere
from morphosphere.diffusion.minimum import certified_minimum
from morphosphere.diffusion.models import OdfModel
from morphosphere.diffusion.squares import FLOOR, nearest_sum_of_squares

Method = Literal["exact", "least-squares", "grid", "eigenvalue"]
MOST_EIGENVALUE_VOXELS = 2000
GRID_LEVEL = 3
_LARGEST_GAP = 1e-3
_BLOCK, _SOLVER_BLOCK = 4096, 256


@dataclass(frozen=True, eq=False)
class OdfFit:
    """For each voxel: float32 ``coefficients`` of unit integral, and what is known of them.

    ``minimum`` is a proven lower bound over all directions. ``misfit`` is the RMS residual of the
    model's target. ``mass`` is the integral before scaling. ``gap`` is the most, as a share, that
    another sum of squares could save of what the constraint added to the objective.
    """

    coefficients: Floats
    minimum: Floats
    misfit: Floats
    mass: Floats
    constrained: Booleans
    gap: Floats

    @property
    def converged(self) -> bool:
        """Whether the solver closed its duality gap in every voxel."""
        return bool((self.gap <= _LARGEST_GAP).all())


def voxel_rows(signal: Floats, volumes: int) -> Floats:
    """A finite signal (..., volumes) as (voxels, volumes)."""
    signal = np.asarray(signal)
    if signal.shape[-1:] != (volumes,) or not np.isfinite(signal).all():
        raise InputError(
            f"the signal must be finite and of shape (..., {volumes}), not {signal.shape}."
        )
    return signal.reshape(-1, volumes)


def fit_odf(
    attenuation: Floats,
    model: OdfModel,
    method: Method = "exact",
    progress: Callable[[int, int], None] | None = None,
) -> OdfFit:
    """Fit S/S0 (..., directions), which is first clipped to 0.001..0.999.

    A least-squares fit that is proven non-negative stays as it is. Under "exact", any other becomes
    the best-fitting sum of squares. The other methods guarantee nothing. Signal that was not
    divided by S0 is refused. ``progress`` is told how many voxels the constraint has just been
    applied to, and how many need it in all.
    """
    shape, attenuation = np.shape(attenuation)[:-1], voxel_rows(attenuation, len(model.basis))
    count, width = len(attenuation), model.basis.shape[1]
    require_attenuation(attenuation)
    coefficients = np.empty((count, width), np.float32)
    minimum, misfit, mass, gap = np.zeros((4, count))

    def store(rows: slice | Integers, target: Floats, free: Floats, fitted: Floats) -> Floats:
        """Returns the most that rounding changed a value by."""
        mass[rows] = np.maximum(fitted[:, 0], 1e-9 * row_norm(free)) / UNIT_MASS
        scaled = fitted / mass[rows, None]
        coefficients[rows], misfit[rows] = scaled, model.misfit(target, fitted - free)
        return np.asarray(row_norm(coefficients[rows] - scaled) * math.sqrt(width / (4 * math.pi)))

    def fit_freely(start: int, stop: int) -> None:
        free = model.free_odf(target := model.target(attenuation[start:stop]))
        store(slice(start, stop), target, free, free)

    def constrain(start: int, stop: int) -> None:
        rows = negative[start:stop]
        free = model.free_odf(target := model.target(attenuation[rows]))
        if method == "exact":
            fitted, gap[rows] = nearest_sum_of_squares(free, model.covariance)
            minimum[rows] = FLOOR - store(rows, target, free, fitted)
        else:
            store(rows, target, free, _by_older_method(free, model.covariance, method))
            minimum[rows] = certified_minimum(coefficients[rows])
        if progress:
            progress(len(rows), len(negative))

    in_blocks(fit_freely, count, block=_BLOCK)
    minimum[:] = certified_minimum(coefficients, sign_only=method != "least-squares")
    constrained = (minimum < 0) & (method != "least-squares")
    negative = np.flatnonzero(constrained)
    if method == "eigenvalue" and len(negative) > MOST_EIGENVALUE_VOXELS:
        raise InputError(
            f"{len(negative):,} voxels need the constraint, and the slow eigenvalue method is "
            f"limited to {MOST_EIGENVALUE_VOXELS:,}. Use a smaller mask, or the method exact."
        )
    in_blocks(constrain, len(negative), block=1 if method == "eigenvalue" else _SOLVER_BLOCK)
    maps: tuple[Any, ...] = (coefficients, minimum, misfit, mass, constrained, gap)
    return OdfFit(*(values.reshape(shape + values.shape[1:]) for values in maps))


def _by_older_method(free: Floats, covariance: Floats, method: str) -> Floats:
    if method == "grid":
        from morphosphere.diffusion.on_grid import nearest_on_grid

        return nearest_on_grid(free, covariance, hemisphere(GRID_LEVEL).directions)
    if method == "eigenvalue":
        from morphosphere.diffusion.eigenvalues import nearest_by_eigenvalues

        return nearest_by_eigenvalues(free, covariance)
    raise InputError(f"method must be exact, least-squares, grid or eigenvalue, not {method!r}.")
