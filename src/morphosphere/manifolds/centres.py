"""The Fréchet mean, the median, and the other central values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Booleans, Floats, Integers, row_dot, row_norm
from morphosphere.core.errors import InputError
from morphosphere.manifolds.manifold import Euclidean, Manifold
from morphosphere.manifolds.sets import PointSets

_HIGHEST_POWER = 16
_RESTARTS = 8
_COST_ROUNDING = 1e-9
_LONGEST_STRIDE = 8.0


class Centre(NamedTuple):
    """A central value for each set of points.

    ``deviation`` is E[distance^power]^(1/power): for the mean, the root of the variance.
    ``residual`` is the length of the step that was left. ``radius`` is the distance to the
    farthest point. ``unique`` says that the points lie in a ball small enough to have one centre,
    although medians of points on one geodesic can tie; where it is false, there may be others.
    """

    point: Floats
    deviation: Floats
    residual: Floats
    iterations: Integers
    converged: Booleans
    radius: Floats
    unique: Booleans


def frechet_mean(
    manifold: Manifold,
    points: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    power: float = 2.0,
    tolerance: float = 1e-9,
    max_iterations: int = 200,
) -> Centre:
    """Minimise the weighted sum of distance^power by Gauss-Newton steps.

    The first axis of ``points`` counts them; further leading axes, such as voxels, each get a
    centre. Weights are (n,) or (n, *batch), and a point of weight 0 may hold anything. Steps end
    below ``tolerance``, times the deviation if that is above 1. Where the centre may not be
    unique, the search starts again from several of the points and keeps the lowest minimum.
    """
    if not 1 <= power <= _HIGHEST_POWER:
        raise InputError(f"power must be from 1 to {_HIGHEST_POWER}, not {power}.")
    sets, search = (
        PointSets(manifold, points, weights),
        _Search(manifold, power, tolerance, max_iterations),
    )
    blocks = sets.map(lambda _, block, shares: search.best(block, shares))
    fields = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    return Centre(*(field.reshape((*sets.batch, *field.shape[1:]))[()] for field in fields))


def frechet_median(
    manifold: Manifold, points: ArrayLike, weights: ArrayLike | None = None
) -> Centre:
    """Minimise the weighted sum of distances. Up to half of the weight may be wildly wrong."""
    return frechet_mean(manifold, points, weights, power=1.0, max_iterations=1000)


class _Search(NamedTuple):
    manifold: Manifold
    power: float
    tolerance: float
    max_iterations: int

    def best(self, points: Floats, weights: Floats) -> Centre:
        if self.manifold.unrolls:
            flat = self._replace(manifold=Euclidean(self.manifold.dimension))
            centre = flat.best(self.manifold.chart(points[0], points), weights)
            return centre._replace(point=self.manifold.unchart(points[0], centre.point))
        best = self.descend(self.manifold.rough_mean(points, weights), points, weights)
        doubtful = np.flatnonzero(~best.unique)
        if not len(doubtful):
            return best
        points, weights = points[:, doubtful], weights[:, doubtful]
        # Each start is the point farthest from all earlier ones, whatever the points' order.
        gaps = self.manifold.distance(best.point[doubtful], points)
        for _ in range(min(_RESTARTS, len(points))):
            start = points[gaps.argmax(axis=0), np.arange(len(doubtful))]
            gaps = np.minimum(gaps, self.manifold.distance(start, points))
            other = self.descend(start, points, weights)
            lower = (
                other.deviation < best.deviation[doubtful] * (1 - _COST_ROUNDING) - self.tolerance
            )
            for kept, new in zip(best, other, strict=True):
                kept[doubtful[lower]] = new[lower]
        return best

    def descend(self, start: Floats, points: Floats, weights: Floats) -> Centre:
        """Each stride is the secant estimate from the last step, and is cut if the cost rises."""
        manifold, here = self.manifold, np.array(start)
        step, cost, distances = self.survey(here, points, weights)
        strides = np.full(len(here), 1 / max(1, self.power - 1))
        iterations = np.zeros(len(here), int)
        for _ in range(self.max_iterations):
            if not len(active := np.flatnonzero(~self.settled(step, cost))):
                break
            iterations[active] += 1
            which = slice(None) if len(active) == len(here) else active
            move = strides[active, None] * step[active]
            trial = manifold.unchart(here[active], move)
            new_step, new_cost, new_distances = self.survey(
                trial, points[:, which], weights[:, which]
            )
            back, squared = manifold.chart(trial, here[active]), row_dot(move, move)
            bend = (row_dot(step[active], move) + row_dot(new_step, back)) / squared
            lower = new_cost <= cost[active] * (1 + _COST_ROUNDING)
            secant = 1 / np.maximum(bend, 1 / _LONGEST_STRIDE)
            strides[active] = np.where(lower, secant, np.minimum(secant, strides[active] / 2))
            moved = active[lower]
            here[moved], step[moved], cost[moved] = trial[lower], new_step[lower], new_cost[lower]
            distances[:, moved] = new_distances[:, lower]
        reach = manifold.reach(here, points, distances).max(axis=0)
        unique = reach < (1 - 1e-9 if self.power == 2 else 0.5)
        deviation, converged = cost ** (1 / self.power), self.settled(step, cost)
        radius = distances.max(axis=0)
        return Centre(here, deviation, row_norm(step), iterations, converged, radius, unique)

    def settled(self, step: Floats, cost: Floats) -> Booleans:
        scale: Floats = np.maximum(1, cost ** (1 / self.power))
        return row_norm(step) <= self.tolerance * scale

    def survey(
        self, base: Floats, points: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The Gauss-Newton step, the cost and the distances."""
        if self.power == 2:
            step, distances = self.manifold.mean_step(base, points, weights)
            return step, (weights * distances**2).sum(axis=0), distances
        step, distances = self.manifold.pull(base, points, lambda d: self.reweighted(weights, d))
        if self.power == 1:
            # Points underfoot have no direction, but hold the median (Vardi and Zhang's rule).
            held = np.where(self.underfoot(distances), weights, 0).sum(axis=0)
            step *= (1 - held / np.maximum(row_norm(step), np.maximum(held, 1e-300)))[:, None]
        pulls = self.reweighted(weights, distances).sum(axis=0)
        step /= np.where(pulls > 0, pulls, 1)[:, None]
        return step, (weights * distances**self.power).sum(axis=0), distances

    def underfoot(self, distances: Floats) -> Booleans:
        return distances <= 10 * self.tolerance

    def reweighted(self, weights: Floats, distances: Floats) -> Floats:
        far = ~self.underfoot(distances)
        return far * weights * np.where(far, distances, 1) ** (self.power - 2)
